//! The least and the most agents that a phase can run, short of an abort.

use std::fmt;

use serde_json::Value;

use crate::plan::{MAX_ITEMS, Over, Phase, Plan, Selector, Source};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Agents {
    pub least: usize,
    /// `None` if only the data sets a bound.
    pub most: Option<usize>,
}

impl Agents {
    pub fn of_each_phase(plan: &Plan) -> Vec<Self> {
        let mut all: Vec<Self> = Vec::new();
        let mut may_be_blocked = false;
        for phase in &plan.phases {
            let agents = match &phase.over {
                None => Self::exactly(1),
                Some(Over::Items(items)) => Self::exactly(items.len()),
                Some(Over::Selector(over)) => Self::selected(over, plan, &all),
            };
            let may_be_skipped = phase.when.as_ref().is_some_and(|when| Self::selected(when, plan, &all).least == 0);
            all.push(Self { least: if may_be_blocked || may_be_skipped { 0 } else { agents.least }, ..agents });
            may_be_blocked |= phase.step.is_builder();
        }
        all
    }

    pub fn total(phases: &[Self]) -> Self {
        Self { least: phases.iter().map(|it| it.least).sum(), most: phases.iter().map(|it| it.most).sum() }
    }

    fn exactly(count: usize) -> Self {
        Self { least: count, most: Some(count) }
    }

    /// One agent for each element that the selector gives.
    fn selected(selector: &Selector, plan: &Plan, earlier: &[Self]) -> Self {
        let most = match &selector.source {
            Source::Arg(_) | Source::Item => None,
            // Even a dropped step leaves its null.
            Source::Results(id) if selector.filters.is_empty() => return earlier[id.0],
            Source::Results(id) | Source::Project(id, _) | Source::Failures(id) => earlier[id.0].most,
            Source::Flatten(id, field) => earlier[id.0]
                .most
                .zip(max_items(plan, &plan[*id], field))
                .map(|(steps, each)| steps.saturating_mul(each)),
        };
        Self { least: 0, most: most.map(|most| most.min(MAX_ITEMS)) }
    }
}

/// The `maxItems` of a result's field. What isn't an array counts as one element.
fn max_items(plan: &Plan, phase: &Phase, field: &str) -> Option<usize> {
    let root = plan.schema_of(phase)?;
    let field = resolved(root, resolved(root, root)?.get("properties")?.get(field)?)?;
    let bound = |branch: &Value| match resolved(root, branch)? {
        branch if branch["type"] == "null" => Some(0),
        branch => Some(usize::try_from(branch.get("maxItems")?.as_u64()?).ok()?.max(1)),
    };
    let branches = || field.get("anyOf").or(field.get("oneOf"))?.as_array();
    bound(field).or_else(|| branches()?.iter().try_fold(0, |most, branch| Some(bound(branch)?.max(most))))
}

fn resolved<'a>(root: &'a Value, schema: &'a Value) -> Option<&'a Value> {
    let Some(target) = schema.get("$ref") else { return Some(schema) };
    root.pointer(target.as_str()?.strip_prefix('#')?).filter(|target| target.get("$ref").is_none())
}

impl fmt::Display for Agents {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match (self.least, self.most) {
            (1, Some(1)) => write!(out, "1 agent"),
            (0, Some(1)) => write!(out, "0 or 1 agent"),
            (least, Some(most)) if least == most => write!(out, "{least} agents"),
            (least, Some(most)) => write!(out, "{least} to {most} agents"),
            (least, None) => write!(out, "{least} or more agents"),
        }
    }
}
