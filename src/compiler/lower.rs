//! A model without errors to its [`Plan`].

use indexmap::IndexMap;
use serde_json::Value;

use super::spec::{self, Kind, List, Lookup, SchemaRef};
use super::{Model, Site, Use, dialects, model};
use crate::plan::{Over, Part, Phase, PhaseId, Plan, Selector, Source, Step, Template, order, tools};

/// Gives `None` only if the model has errors after all.
pub(super) fn lower(model: &Model, default_name: &str) -> Option<Plan> {
    let mut schemas = Schemas { model, used: IndexMap::new() };
    let mut phases: Vec<Phase> = model.phases().map(|it| lower_phase(it, &mut schemas)).collect::<Option<_>>()?;
    let edges = order::edges(&phases);
    phases.iter_mut().zip(edges).for_each(|(phase, edges)| phase.after = edges);

    let output = |site: Site| selector(model.outputs.iter().filter(|found| found.site == site));
    let last = Selector { source: Source::Results(PhaseId(phases.len().checked_sub(1)?)), filters: Vec::new() };
    Some(Plan {
        name: model.spec.name.get().map_or(default_name, String::as_str).to_owned(),
        description: model.spec.description.get().cloned(),
        params: model.params().map(|params| params.iter().map(|param| param.value.clone()).collect()),
        schemas: schemas.used.into_values().map(dialects::standardise).collect(),
        phases,
        result: output(Site::Return).unwrap_or(last),
        report: output(Site::Report),
    })
}

fn lower_phase<'a>(phase: model::Phase<'a>, schemas: &mut Schemas<'a>) -> Option<Phase> {
    let over = match phase.spec.over.get().filter(|_| phase.is(Kind::Fanout)) {
        None => None,
        Some(spec::Over::Items(items)) => Some(Over::Items(items.clone())),
        Some(spec::Over::Selector(_)) => Some(Over::Selector(selector(phase.at(Site::Over))?)),
    };
    let step = phase.step;
    let tools: indexmap::IndexSet<&String> = step.tools.each().map(|tool| tool.value).collect();
    let flags = step.flags.get().into_iter().flatten();
    Some(Phase {
        id: phase.name().to_owned(),
        description: phase.spec.description.get().cloned(),
        when: selector(phase.at(Site::When)),
        over,
        concurrency: phase.spec.concurrency.get().map(|limit| limit.get()),
        write_isolation: phase.spec.write_isolation.get().map(|rationale| rationale.0.clone()),
        step: Step {
            prompt: template(&step.prompt.get()?.0, phase.at(Site::Prompt)),
            summary: step.summary.get().map(|summary| template(summary, phase.at(Site::Summary))),
            model: step.model.get().cloned(),
            thinking_level: step.thinking_level.get().copied(),
            tools: tools.into_iter().filter(|tool| *tool != tools::OUTPUT).cloned().collect(),
            schema: step.schema.get().and_then(|schema| schemas.index(phase.id, schema)),
            flags: flags.filter_map(|(name, flag)| Some((name.clone(), flag.get()?.clone()))).collect(),
            dynamic_extensions: step.dynamic_extensions.each().map(|name| name.0.clone()).collect(),
        },
        effect: phase.effect(),
        after: Vec::new(),
    })
}

fn selector<'a>(mut uses: impl Iterator<Item = &'a Use>) -> Option<Selector> {
    uses.next()?.selector.clone()
}

fn template<'a>(text: &str, uses: impl Iterator<Item = &'a Use>) -> Template {
    let literal = |text: &str| (!text.is_empty()).then(|| Part::Text(text.to_owned()));
    let mut parts = Vec::new();
    let mut copied = 0;
    for found in uses {
        parts.extend(literal(&text[copied..found.token.range.start]));
        parts.extend(found.selector.clone().map(Part::Token));
        copied = found.token.range.end;
    }
    parts.extend(literal(&text[copied..]));
    Template(parts)
}

/// The schemas that steps use. A named one is stored once.
struct Schemas<'a> {
    model: &'a Model,
    used: IndexMap<SchemaKey<'a>, &'a Value>,
}

#[derive(PartialEq, Eq, Hash)]
enum SchemaKey<'a> {
    Named(&'a str),
    Inline(PhaseId),
}

impl<'a> Schemas<'a> {
    fn index(&mut self, phase: PhaseId, schema: &'a SchemaRef) -> Option<usize> {
        let (key, schema) = match schema {
            SchemaRef::Name(name) => (SchemaKey::Named(name), self.model.spec.schemas.get()?.get(name)?.get()?),
            SchemaRef::Inline(schema) => (SchemaKey::Inline(phase), schema),
        };
        Some(self.used.insert_full(key, schema).0)
    }
}
