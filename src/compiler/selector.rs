//! One selector from outside a spec, checked against a plan as if it stood at that plan's end.

use serde_json::{Map, Value, json};

use super::{Context, analyse};
use crate::plan::{Over, Phase, Plan, Selector};
use crate::text::Diagnostic;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// As in `return`.
    Value,
    /// As in `when`.
    Condition,
}

/// The braces may be left out. The diagnostics' spans mean nothing to the caller.
pub fn compile(plan: &Plan, text: &str, purpose: Purpose) -> (Option<Selector>, Vec<Diagnostic>) {
    let braced = if text.trim_start().starts_with('{') { text.to_owned() } else { format!("{{{text}}}") };
    let schemas: Map<String, Value> =
        plan.schemas.iter().cloned().enumerate().map(|(at, it)| (at.to_string(), it)).collect();
    let phases: Value = plan.phases.iter().map(|phase| outline(plan, phase)).collect();
    let mut spec = json!({"schemas": schemas, "phases": phases, "return": braced});
    if purpose == Purpose::Condition {
        spec.as_object_mut().map(|fields| fields.shift_remove("return"));
        let longest_id = plan.phases.iter().map(|phase| phase.id.len()).max().unwrap_or(0);
        let gate = json!({"id": "_".repeat(longest_id + 1), "kind": "single", "step": {"prompt": "-"}, "when": braced});
        spec["phases"].as_array_mut().into_iter().for_each(|phases| phases.push(gate.clone()));
    }
    // Either way, the selector is the last string of the text.
    let spec = spec.to_string();
    let start = spec.rfind(&json!(braced).to_string()).unwrap_or(0);
    let mut analysis = analyse(&spec, &Context::default());
    analysis.diagnostics.retain(|diagnostic| diagnostic.span.start >= start);
    let found = analysis.model.and_then(|model| model.uses().find(|it| it.token.span.start >= start)?.selector.clone());
    (found, analysis.diagnostics)
}

/// All of a phase that types depend on.
fn outline(plan: &Plan, phase: &Phase) -> Value {
    let mut outline = json!({"id": phase.id, "kind": "single", "step": {"prompt": "-"}});
    if let Some(schema) = phase.step.schema {
        outline["step"]["schema"] = schema.to_string().into();
    }
    if let Some(over) = &phase.over {
        outline["kind"] = "fanout".into();
        outline["over"] = match over {
            Over::Items(items) => json!(items),
            Over::Selector(selector) => plan.spell(selector).into(),
        };
    }
    outline
}
