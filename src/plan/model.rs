//! Which model a step runs on: tiers, and the route that they resolve to.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How hard the model thinks. A model that lacks the level gets its nearest one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ThinkingLevel {
    Off,
    Minimal,
    Low,
    Medium,
    High,
    XHigh,
    Max,
}

impl ThinkingLevel {
    pub const ALL: [Self; 7] = [Self::Off, Self::Minimal, Self::Low, Self::Medium, Self::High, Self::XHigh, Self::Max];
}

impl fmt::Display for ThinkingLevel {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(out)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tier {
    /// `None` stands for the run's.
    pub backend: Option<String>,
    /// `None` stands for the session model.
    pub model: Option<String>,
    /// Where a step that would be dropped gets one more attempt.
    pub fallback_model: Option<String>,
    pub thinking_level: Option<ThinkingLevel>,
    /// When to pick this tier. It is for whoever writes the spec, and never reaches an agent.
    pub instructions: Option<String>,
}

pub type Tiers = BTreeMap<String, Tier>;

/// The concrete model of a phase.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Route {
    /// `PROVIDER/MODEL`, `local` or `AGENT:MODEL`. Until a run fills it in, the session model is empty.
    pub model: String,
    pub thinking_level: Option<ThinkingLevel>,
}

impl Route {
    pub const AGENTS_CHOICE: &str = "default";

    pub fn with_model(&self, model: &str) -> Self {
        Self { model: model.to_owned(), thinking_level: self.thinking_level }
    }

    /// The coding agent that runs it, if one does.
    pub fn agent(&self) -> Option<&str> {
        Self::agent_of(&self.model)
    }

    pub fn agent_of(model: &str) -> Option<&str> {
        model.split_once(':').map(|(agent, _)| agent).filter(|agent| !agent.contains('/'))
    }

    /// `None` leaves the choice to the agent.
    pub fn agents_model(&self) -> Option<&str> {
        Some(self.name()).filter(|name| *name != Self::AGENTS_CHOICE)
    }

    /// Or the agent.
    pub fn provider(&self) -> &str {
        self.model.split_once(['/', ':']).map_or(&self.model, |(provider, _)| provider)
    }

    /// The model's name at its provider. It is empty for plain `local`.
    pub fn name(&self) -> &str {
        self.model.split_once(['/', ':']).map_or("", |(_, name)| name)
    }
}

impl fmt::Display for Route {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.model)?;
        self.thinking_level.map_or(Ok(()), |level| write!(out, ", thinking {level}"))
    }
}

pub fn is_concrete_model(name: &str) -> bool {
    name == "local" || name.split_once('/').is_some_and(|(provider, model)| !provider.is_empty() && !model.is_empty())
}
