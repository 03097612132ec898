//! Thinking levels, in the form that one model takes.

use rig_core::DynModel;
use rig_core::completion::{CompletionRequest, Effort, Reasoning};
use rig_core::operation::Completion;

use crate::plan::ThinkingLevel;

/// Each level above `off`, as an effort and as a budget of tokens.
const FORMS: [(ThinkingLevel, Effort, u32); 6] = [
    (ThinkingLevel::Minimal, Effort::Minimal, 1024),
    (ThinkingLevel::Low, Effort::Low, 2048),
    (ThinkingLevel::Medium, Effort::Medium, 8192),
    (ThinkingLevel::High, Effort::High, 16_384),
    (ThinkingLevel::XHigh, Effort::XHigh, 24_576),
    (ThinkingLevel::Max, Effort::Max, 31_000),
];

/// The setting nearest to `level` that rig can write for this model, or `None` if the model doesn't think.
pub(super) fn nearest(level: ThinkingLevel, model: &DynModel<Completion>) -> Option<Reasoning> {
    let mut forms = FORMS;
    forms.sort_by_key(|&(other, ..)| (other as u8).abs_diff(level as u8));
    let efforts = forms.iter().map(|&(_, effort, _)| Reasoning::Effort(effort));
    let budgets = forms.iter().map(|&(.., tokens)| Reasoning::Budget { tokens });
    let mut candidates =
        (level == ThinkingLevel::Off).then_some(Reasoning::Off).into_iter().chain(efforts).chain(budgets);
    // A stream sends nothing until it is polled.
    candidates.find(|&reasoning| model.stream(CompletionRequest::new("?").reasoning(reasoning)).is_ok())
}
