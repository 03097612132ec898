//! What holds for the runs of generated specs.

use std::sync::Arc;

use serde_json::json;

use super::generate::{self, Dice, roll};
use super::simulate::{plan_despite_types, simulate};
use crate::compiler::shape::{Kinds, Shape, Shapes};
use crate::compiler::{Context, Use, analyse};
use crate::engine::eval::select::select;
use crate::engine::{Aggregate, Args, FailureCode, Value};
use crate::plan::draw::Agents;
use crate::plan::{Over, Selector, Source};
use crate::text::{Code, Diagnostic};

/// Prompts, results and failures don't depend on timing, and each phase runs as many agents as its picture says.
pub fn any_order_gives_the_sequential_result(bytes: &[u8]) {
    let dice = &mut Dice::new(bytes);
    let spec = generate::spec(dice).to_string();
    let Some(plan) = plan_despite_types(&spec).map(Arc::new) else { return };
    let sequential = simulate(&plan, 1, true, |_| 0).expect("it reads no arguments");
    let shuffled = simulate(&plan, 1 + roll(dice, 8), false, |running| roll(dice, running)).expect("it ran before");
    assert_eq!(shuffled.prompts, sequential.prompts, "{spec}");
    assert_eq!(json!(shuffled.aggregate), json!(sequential.aggregate), "{spec}");
    let pictured = Agents::of_each_phase(&plan);
    assert_eq!([pictured.len(), shuffled.aggregate.phases.len()], [plan.phases.len(); 2], "{spec}");
    for (agents, phase) in pictured.iter().zip(&shuffled.aggregate.phases) {
        assert!((agents.least..=agents.most.unwrap_or(usize::MAX)).contains(&phase.ran), "{agents} in {spec}");
    }
}

/// Every selected value fits its inferred type, what is reported as empty is empty, and a filter fails only on an
/// item that got a diagnostic or whose schema allows anything.
pub fn types_are_sound(bytes: &[u8]) {
    let spec = generate::spec(&mut Dice::new(bytes)).to_string();
    let Some(plan) = plan_despite_types(&spec).map(Arc::new) else { return };
    let aggregate = simulate(&plan, 1, true, |_| 0).expect("it reads no arguments").aggregate;
    let analysis = analyse(&spec, &Context::default());
    let model = analysis.model.as_ref().expect("it has a plan");
    let check = |found: &Use, selected: &Value| {
        let token = &spec[found.token.span.range()];
        assert!(admits(&model.shapes, found.shape, selected), "{token} gave {} in {spec}", selected.to_json());
        let is_reported_empty = has(&analysis.diagnostics, found, &[Code::ImpossibleField, Code::NeverMatches]);
        assert!(!is_reported_empty || selected.as_array() == Some(&[]), "{token} isn't empty in {spec}");
    };
    for (found, selector) in model.uses().filter_map(|found| Some((found, found.selector.as_ref()?))) {
        evaluate(selector, &aggregate).inspect(|selected| check(found, selected));
    }
    assert_eq!([model.facts.len(), aggregate.phase_failures.len()], [plan.phases.len(); 2], "{spec}");
    for ((phase, facts), (_, failures)) in plan.phases.iter().zip(&model.facts).zip(&aggregate.phase_failures) {
        let items = match &phase.over {
            Some(Over::Items(items)) => items.iter().map(Value::from).collect(),
            Some(Over::Selector(over)) => evaluate(over, &aggregate).expect("it reads a phase"),
            None => continue,
        };
        let mut may_fail = model.shapes.kinds(facts.item) | Kinds::NULL == Kinds::ALL;
        for (found, selector) in facts.uses.iter().filter_map(|found| Some((found, found.selector.as_ref()?))) {
            may_fail |= has(&analysis.diagnostics, found, &[Code::NotAnArray, Code::NotAlwaysAnArray]);
            let items = items.elements().into_iter().flatten().filter(|_| selector.source == Source::Item);
            items.filter_map(|item| select(selector, item).ok()).for_each(|selected| check(found, &selected));
        }
        assert!(may_fail || failures.iter().all(|it| it.code != FailureCode::Session), "a filter failed in {spec}");
    }
}

fn has(diagnostics: &[Diagnostic], found: &Use, codes: &[Code]) -> bool {
    diagnostics.iter().any(|it| codes.contains(&it.code) && found.token.span.range().contains(&it.span.start))
}

fn evaluate(selector: &Selector, aggregate: &Aggregate) -> Option<Value> {
    selector.phase().map(|_| aggregate.select(selector, &Args::default()))
}

fn admits(shapes: &Shapes, shape: Shape, value: &Value) -> bool {
    shapes.kinds(shape).meets(Kinds::of(&json!(value)))
        && match value.bare() {
            Value::String(text) => shapes.strings(shape).is_none_or(|strings| strings.contains(&**text)),
            Value::Array(elements) => elements.iter().all(|element| admits(shapes, shapes.element(shape), element)),
            Value::Object(fields) => {
                fields.iter().all(|(name, field)| admits(shapes, shapes.member(shape, name).shape, field))
                    && shapes
                        .field_names(shape)
                        .iter()
                        .all(|it| value.peek(it).is_some() || !shapes.member(shape, it).required)
            }
            _ => true,
        }
}
