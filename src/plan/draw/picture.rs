//! What a picture shows: a card for each phase and one for the result, and the arrows between them.

use std::collections::{BTreeMap, HashMap};

use super::agents::Agents;
use super::escape::is_unprintable;
use crate::plan::order::Graph;
use crate::plan::{EdgeKind, Effect, Over, Phase, Plan, Route, Selector, Source};

pub struct Picture<'a> {
    pub(super) plan: &'a Plan,
    pub(super) title: String,
    /// Such as `3 phases, 4 to 34 agents`.
    pub(super) subtitle: String,
    /// One for each phase, in order, and then the result's.
    pub(super) cards: Vec<Card>,
    pub(super) arrows: Vec<Arrow>,
}

pub(super) struct Card {
    pub name: String,
    /// Such as `fan-out, 3 agents`.
    pub headline: String,
    /// Such as `("model", "local")`.
    pub facts: Vec<(&'static str, String)>,
    pub look: Look,
    pub is_conditional: bool,
    /// How many phases must end one after another before this one can start.
    pub stage: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Look {
    Phase(Effect),
    Result,
}

pub(super) struct Arrow {
    pub from: usize,
    pub to: usize,
    pub kind: ArrowKind,
    /// The selectors that it carries.
    pub cargo: Vec<Cargo>,
    pub is_streamed: bool,
}

pub(super) struct Cargo {
    /// Such as `over {scan.results[].files[]}`.
    pub selector: String,
    pub of_type: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ArrowKind {
    Data,
    Stream,
    /// It carries only a `when`.
    Condition,
    /// It carries only failures.
    Recovery,
    Order,
}

impl<'a> Picture<'a> {
    /// `routes` has the model of each phase, and `types` the type of each selector, where it is known.
    pub fn new(plan: &'a Plan, routes: &[Route], types: &HashMap<Selector, String>) -> Self {
        let (agents, stages) = (Agents::of_each_phase(plan), Graph::of(plan).stages());
        let (mut cards, mut arrows) = (Vec::new(), Vec::new());
        for (index, phase) in plan.phases.iter().enumerate() {
            cards.push(card(plan, phase, agents[index], &routes[index], stages[index]));
            let whole = phase.when.iter().map(|it| ("when", it)).chain(phase.over_selector().map(|it| ("over", it)));
            let mut read = by_source(whole.chain(phase.tokens().map(|token| ("reads", token))));
            for edge in &phase.after {
                let read = read.remove(&edge.phase.0).unwrap_or_default();
                arrows.push(arrow(plan, types, (edge.phase.0, index), edge.kind, &read));
            }
        }

        let outputs = || [("return", &plan.result)].into_iter().chain(plan.report.iter().map(|it| ("report", it)));
        for (source, read) in by_source(outputs()) {
            arrows.push(arrow(plan, types, (source, cards.len()), EdgeKind::Data, &read));
        }
        let from_arguments = outputs().filter(|(_, selector)| selector.phase().is_none());
        cards.push(Card {
            name: "Result".to_owned(),
            headline: String::new(),
            facts: from_arguments.map(|(key, selector)| (key, line(&plan.spell(selector)))).collect(),
            look: Look::Result,
            is_conditional: false,
            stage: usize::MAX,
        });
        let phases = format!("{} phase{}", plan.phases.len(), if plan.phases.len() == 1 { "" } else { "s" });
        Self { plan, title: line(&plan.name), subtitle: format!("{phases}, {}", Agents::total(&agents)), cards, arrows }
    }

    /// The phases that can run together.
    pub(super) fn stages(&self) -> BTreeMap<usize, Vec<&Card>> {
        let mut stages: BTreeMap<usize, Vec<&Card>> = BTreeMap::new();
        for card in self.cards.iter().filter(|card| card.look != Look::Result) {
            stages.entry(card.stage).or_default().push(card);
        }
        stages
    }
}

fn card(plan: &Plan, phase: &Phase, agents: Agents, route: &Route, stage: usize) -> Card {
    let step = &phase.step;
    let headline = match (&phase.over, phase.concurrency) {
        (None, _) => agents.to_string(),
        (Some(_), None) => format!("fan-out, {agents}"),
        (Some(_), Some(limit)) => format!("fan-out, {agents}, {limit} at once"),
    };
    let tier = step.model.as_ref().filter(|&name| *name != route.model).map(|tier| format!("{tier}: "));
    // A selector that reads a phase stands on its arrow.
    let of_argument = |selector: Option<&Selector>| selector.filter(|it| it.phase().is_none()).map(|it| plan.spell(it));
    let items = match &phase.over {
        Some(Over::Items(items)) => serde_json::to_string(items).ok(),
        _ => of_argument(phase.over_selector()),
    };
    let listed = |names: Vec<String>| (!names.is_empty()).then(|| names.join(", "));
    let facts = [
        ("task", step.summary.as_ref().map(|summary| plan.spell_template(summary))),
        ("when", of_argument(phase.when.as_ref())),
        ("over", items),
        ("model", Some(format!("{}{route}", tier.unwrap_or_default()))),
        ("tools", listed(step.tools.clone())),
        ("flags", listed(step.flags.keys().cloned().collect())),
        ("loads", listed(step.dynamic_extensions.clone())),
    ];
    Card {
        name: phase.id.clone(),
        headline: headline + if phase.effect == Effect::Writing { ", writes" } else { "" },
        facts: facts.into_iter().filter_map(|(key, text)| Some((key, line(&text?)))).collect(),
        look: Look::Phase(phase.effect),
        is_conditional: phase.when.is_some(),
        stage,
    }
}

/// Selectors, each with the word that says where it stands.
type Read<'a> = indexmap::IndexSet<(&'static str, &'a Selector)>;

fn by_source<'a>(selectors: impl Iterator<Item = (&'static str, &'a Selector)>) -> BTreeMap<usize, Read<'a>> {
    let mut read: BTreeMap<usize, Read> = BTreeMap::new();
    for (site, selector) in selectors {
        if let Some(source) = selector.phase() {
            read.entry(source.0).or_default().insert((site, selector));
        }
    }
    read
}

fn arrow(
    plan: &Plan,
    types: &HashMap<Selector, String>,
    (from, to): (usize, usize),
    edge: EdgeKind,
    read: &Read,
) -> Arrow {
    let kind = match edge {
        EdgeKind::Order => ArrowKind::Order,
        _ if read.iter().all(|(_, selector)| matches!(selector.source, Source::Failures(_))) => ArrowKind::Recovery,
        _ if read.iter().all(|(site, _)| *site == "when") => ArrowKind::Condition,
        EdgeKind::Stream => ArrowKind::Stream,
        EdgeKind::Data => ArrowKind::Data,
    };
    let cargo = |&(site, selector): &(&str, &Selector)| Cargo {
        selector: line(&format!("{site} {}", plan.spell(selector))),
        // All that matters of a condition is whether it is empty.
        of_type: types.get(selector).filter(|_| site != "when").map(|text| line(text)),
    };
    Arrow { from, to, kind, cargo: read.iter().map(cargo).collect(), is_streamed: edge == EdgeKind::Stream }
}

fn line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ").replace(is_unprintable, "")
}

/// The most characters on one line of a card or an arrow.
const LONGEST_LINE: usize = 64;
const MOST_CARGO: usize = 4;

pub(super) fn clip(text: &str) -> String {
    console::truncate_str(text, LONGEST_LINE, "…").into_owned()
}

impl Card {
    /// What stands under the name.
    pub fn lines(&self) -> Vec<String> {
        let facts = self.facts.iter().map(|(key, text)| clip(&format!("{key} {text}")));
        [self.headline.clone()].into_iter().filter(|headline| !headline.is_empty()).chain(facts).collect()
    }
}

impl Arrow {
    /// The label's lines, each with whether it is a type.
    pub fn lines(&self) -> Vec<(String, bool)> {
        let mut lines = Vec::new();
        for cargo in self.cargo.iter().take(MOST_CARGO) {
            lines.push((clip(&cargo.selector), false));
            lines.extend(cargo.of_type.as_ref().map(|text| (clip(text), true)));
        }
        lines.extend(self.cargo.get(MOST_CARGO).map(|_| (format!("and {} more", self.cargo.len() - MOST_CARGO), true)));
        lines.extend(self.is_streamed.then(|| ("streamed".to_owned(), true)));
        lines
    }
}

impl ArrowKind {
    pub const ALL: [Self; 5] = [Self::Data, Self::Stream, Self::Condition, Self::Recovery, Self::Order];

    pub fn name(self) -> &'static str {
        match self {
            Self::Data => "data",
            Self::Stream => "streamed",
            Self::Condition => "condition",
            Self::Recovery => "recovery",
            Self::Order => "order only",
        }
    }

    pub fn colour(self) -> &'static str {
        match self {
            Self::Data => "#475569",
            Self::Stream => "#0f766e",
            Self::Condition => "#7c3aed",
            Self::Recovery => "#dc2626",
            Self::Order => "#94a3b8",
        }
    }
}

impl Look {
    pub const PHASES: [Self; 3] =
        [Self::Phase(Effect::Pure), Self::Phase(Effect::Reading), Self::Phase(Effect::Writing)];

    /// A name, a fill and a border.
    pub fn style(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Phase(Effect::Pure) => ("no tools", "#f8fafc", "#64748b"),
            Self::Phase(Effect::Reading) => ("reads", "#eff6ff", "#2563eb"),
            Self::Phase(Effect::Writing) => ("writes", "#fff7ed", "#ea580c"),
            Self::Result => ("result", "#f0fdf4", "#16a34a"),
        }
    }
}
