//! One selector from outside a spec, checked against a plan as if it were that plan's `return`.

use serde_json::{Map, Value, json};

use super::{Context, analyse};
use crate::plan::{Over, Phase, Plan, Selector};
use crate::text::Diagnostic;

/// The braces may be left out. The diagnostics' spans mean nothing to the caller.
pub fn compile(plan: &Plan, text: &str) -> (Option<Selector>, Vec<Diagnostic>) {
    let braced = if text.trim_start().starts_with('{') { text.to_owned() } else { format!("{{{text}}}") };
    let schemas: Map<String, Value> =
        plan.schemas.iter().cloned().enumerate().map(|(at, it)| (at.to_string(), it)).collect();
    let phases: Value = plan.phases.iter().map(|phase| outline(plan, phase)).collect();
    let spec = json!({"return": braced, "schemas": schemas, "phases": phases}).to_string();
    let mut analysis = analyse(&spec, &Context::default());
    let end = json!({"return": braced}).to_string().len();
    analysis.diagnostics.retain(|diagnostic| diagnostic.span.start < end);
    (analysis.model.and_then(|model| model.outputs.into_iter().next()?.selector), analysis.diagnostics)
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
