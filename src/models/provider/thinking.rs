//! Thinking levels, in the form that one model takes.

use super::dialect::Dialect;
use crate::models::catalog::{Listed, ThinkingForm};
use crate::plan::ThinkingLevel::{self, High, Low, Max, Medium, Minimal, Off, XHigh};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Thinking {
    Off,
    Effort(ThinkingLevel),
    /// In tokens.
    Budget(u32),
}

/// The nearest to `level` that the model has, or `None` if it doesn't think.
pub(super) fn nearest(level: ThinkingLevel, dialect: Dialect, listed: Option<&Listed>) -> Option<Thinking> {
    let levels: &[ThinkingLevel] = match (listed, dialect) {
        (Some(listed), _) => &listed.levels,
        (None, Dialect::Compat) => &[level],
        (None, Dialect::Ollama) => &[Off, Low, Medium, High],
        // A model that isn't listed is most likely newer, and those always think.
        (None, Dialect::Anthropic | Dialect::OpenAi) => &[Low, Medium, High, XHigh, Max],
        (None, Dialect::Google | Dialect::OpenRouter) => &[Low, Medium, High],
    };
    let allowed = levels.iter().copied().filter(|&it| it != Off || level == Off);
    let level = allowed.min_by_key(|&it| (it as u8).abs_diff(level as u8))?;
    Some(match (level, listed.and_then(|it| it.thinking)) {
        (Off, _) => Thinking::Off,
        (Minimal, Some(ThinkingForm::Budget)) => Thinking::Budget(1024),
        (Low, Some(ThinkingForm::Budget)) => Thinking::Budget(2048),
        (Medium, Some(ThinkingForm::Budget)) => Thinking::Budget(8192),
        (_, Some(ThinkingForm::Budget)) => Thinking::Budget(16_384),
        _ => Thinking::Effort(level),
    })
}

impl Thinking {
    /// As OpenAI names it.
    pub fn effort(self) -> serde_json::Value {
        match self {
            Self::Off => "none".into(),
            Self::Effort(level) => serde_json::json!(level),
            Self::Budget(_) => "medium".into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::models::catalog;

    #[test]
    fn a_model_gets_the_nearest_level_that_it_has() {
        let of = |level, model: &str| nearest(level, Dialect::Anthropic, catalog::find(model).as_ref());
        assert_eq!(of(Off, "anthropic/claude-sonnet-5-6"), Some(Thinking::Effort(Low)));
        assert_eq!(of(Off, "anthropic/not-yet-listed"), Some(Thinking::Effort(Low)));
        assert_eq!(of(Off, "anthropic/claude-haiku-5-5"), Some(Thinking::Off));
        assert_eq!(of(Minimal, "anthropic/claude-haiku-5-5"), Some(Thinking::Effort(Low)));
        assert_eq!(of(Max, "anthropic/claude-haiku-4-5"), Some(Thinking::Budget(16_384)));
        assert_eq!(of(High, "openai/gpt-4o"), None);
    }
}
