//! The plan: a checked workflow, lowered to what a run needs.
//!
//! The compiler and the run meet only here, so a stored plan runs as a fresh one does. A plan has no spans, so
//! reformatting a spec keeps its hash. Pure, and imports no other folder.

pub mod draw;
mod edge;
mod file;
mod model;
pub mod order;
pub mod output_schema;
mod selector;
pub mod subschemas;
pub mod tools;

use std::collections::BTreeMap;
use std::ops::Index;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use edge::{Edge, EdgeKind, PhaseId};
pub use file::LoadError;
pub use model::{Route, ThinkingLevel, Tier, Tiers, is_concrete_model};
pub use selector::{Filter, Part, Selector, Source, Template, is_name, is_phase_id};
pub use tools::Effect;

pub const MAX_PHASES: usize = 10_000;
pub const MAX_ITEMS: usize = 1_000_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Plan {
    pub name: String,
    pub description: Option<String>,
    /// The names of positional arguments. Without them, arguments come as one JSON object.
    pub params: Option<Vec<String>>,
    pub schemas: Vec<Value>,
    pub phases: Vec<Phase>,
    #[serde(rename = "return")]
    pub result: Selector,
    pub report: Option<Selector>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Phase {
    pub id: String,
    pub description: Option<String>,
    pub when: Option<Selector>,
    /// What a fan-out runs over. A `single` phase has none.
    pub over: Option<Over>,
    pub concurrency: Option<usize>,
    pub write_isolation: Option<String>,
    pub step: Step,
    pub effect: Effect,
    /// The earlier phases that this one waits for or streams from.
    pub after: Vec<Edge>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Over {
    Items(Vec<Value>),
    Selector(Selector),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Step {
    pub prompt: Template,
    pub summary: Option<Template>,
    /// A tier or a concrete model. Tiers are looked up when a run starts.
    pub model: Option<String>,
    pub thinking_level: Option<ThinkingLevel>,
    pub tools: Vec<String>,
    /// An index into [`Plan::schemas`].
    pub schema: Option<usize>,
    pub flags: BTreeMap<String, Flag>,
    pub dynamic_extensions: Vec<String>,
}

/// The value of an extension flag.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a boolean or a string")]
pub enum Flag {
    Switch(bool),
    Text(String),
}

impl Plan {
    pub fn numbered_phases(&self) -> impl Iterator<Item = (PhaseId, &Phase)> {
        self.phases.iter().enumerate().map(|(index, phase)| (PhaseId(index), phase))
    }

    pub fn has_tools(&self) -> bool {
        self.phases.iter().any(|phase| !phase.step.tools.is_empty())
    }

    pub fn selectors(&self) -> impl Iterator<Item = &Selector> {
        self.phases.iter().flat_map(Phase::selectors).chain([&self.result]).chain(&self.report)
    }

    pub fn schema_of(&self, phase: &Phase) -> Option<&Value> {
        phase.step.schema.map(|index| &self.schemas[index])
    }

    /// A selector as a spec would write it.
    pub fn spell(&self, selector: &Selector) -> String {
        selector.spell(|phase| &self[phase].id)
    }

    /// A template as a spec would write it.
    pub fn spell_template(&self, template: &Template) -> String {
        let spell = |part: &Part| match part {
            Part::Text(text) => text.clone(),
            Part::Token(selector) => self.spell(selector),
        };
        template.0.iter().map(spell).collect()
    }
}

impl Index<PhaseId> for Plan {
    type Output = Phase;

    fn index(&self, id: PhaseId) -> &Phase {
        &self.phases[id.0]
    }
}

impl Phase {
    /// Whether one of its tools can change a file, even if it is trusted not to.
    pub fn can_write(&self) -> bool {
        self.effect == Effect::Writing || self.step.tools.iter().any(|tool| tools::has_effects(tool))
    }

    pub fn over_selector(&self) -> Option<&Selector> {
        match &self.over {
            Some(Over::Selector(selector)) => Some(selector),
            _ => None,
        }
    }

    /// The tokens of the prompt and the summary.
    pub fn tokens(&self) -> impl Iterator<Item = &Selector> {
        std::iter::once(&self.step.prompt).chain(&self.step.summary).flat_map(Template::tokens)
    }

    pub fn selectors(&self) -> impl Iterator<Item = &Selector> {
        self.when.iter().chain(self.over_selector()).chain(self.tokens())
    }

    /// What `effect` must be.
    fn effect_of_tools(&self) -> Effect {
        let tools = self.step.tools.iter().map(String::as_str);
        Effect::of_tools(tools, self.lacks_isolation(), self.step.uses_extensions())
    }

    /// Whether items share the working folder with no owner, so that none of them may change it.
    pub fn lacks_isolation(&self) -> bool {
        self.over.is_some() && self.write_isolation.is_none()
    }
}

impl Step {
    /// Gives `None` if the step names a tier that `tiers` lacks.
    pub fn route(&self, tiers: &Tiers) -> Option<Route> {
        let (model, tier_level) = match self.model.as_deref() {
            None => (None, None),
            Some(name) => match tiers.get(name) {
                Some(tier) => (tier.model.as_deref(), tier.thinking_level),
                None if is_concrete_model(name) => (Some(name), None),
                None => return None,
            },
        };
        let model = model.unwrap_or_default().to_owned();
        Some(Route { model, thinking_level: self.thinking_level.or(tier_level) })
    }

    pub fn is_builder(&self) -> bool {
        self.tools.iter().any(|tool| tools::BUILDER.contains(&tool.as_str()))
    }

    pub fn uses_extensions(&self) -> bool {
        !self.flags.is_empty() || !self.dynamic_extensions.is_empty()
    }
}
