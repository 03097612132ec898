//! Carries shapes through selectors, and reports what can't work.
//!
//! After a mistake the value is unknown, so that one mistake gives one diagnostic.

use std::collections::HashSet;

use super::model::written;
use super::shape::{Kinds, Member, Shape, Shapes};
use super::spec::{Lookup, Over, Workflow};
use super::template::{FilterKind, FilterSyntax, Head, Name};
use super::{Model, Site, Use};
use crate::plan::{PhaseId, Source};
use crate::text::words::{self, json_escaped, ticked};
use crate::text::{Code, Report, Span, Spanned};

pub(super) fn infer(model: &mut Model, report: &mut Report) {
    let Model { spec, shapes, facts, outputs, .. } = model;
    let results = facts.iter().map(|facts| facts.result).collect();
    let mut inference =
        Inference { spec, shapes, results, items: Vec::new(), asked_for_schema: HashSet::new(), report };
    for (index, facts) in facts.iter_mut().enumerate() {
        if let Some(Spanned { value: Over::Items(items), span }) = written(spec, PhaseId(index)).0.over.spanned() {
            facts.item = shapes.of_items(items, span.head());
        }
        for found in &mut facts.uses {
            inference.infer(found, facts.item);
            if found.site == Site::Over {
                facts.item = shapes.element(found.shape);
            }
        }
        inference.items.push(facts.item);
    }
    outputs.iter_mut().for_each(|found| inference.infer(found, Shape::UNKNOWN));
}

struct Inference<'a> {
    spec: &'a Workflow,
    shapes: &'a Shapes,
    results: Vec<Shape>,
    items: Vec<Shape>,
    /// The phases that have had their `missing-schema`.
    asked_for_schema: HashSet<PhaseId>,
    report: &'a mut Report,
}

impl Inference<'_> {
    fn infer(&mut self, found: &mut Use, item: Shape) {
        let shapes = self.shapes;
        let Some(selector) = &found.selector else { return };
        let mut shape = match (&selector.source, &found.token.head) {
            (Source::Project(id, _) | Source::Flatten(id, _), Head::Results { field: Some(field), flatten, .. }) => {
                found.records.push(self.results[id.0]);
                self.project(self.results[id.0], field, *flatten).unwrap_or(Shape::UNKNOWN)
            }
            (Source::Results(id), _) => {
                shapes.array_of(shapes.either([self.results[id.0], shapes.of_kinds(Kinds::NULL)]))
            }
            (Source::Failures(id), _) => shapes.array_of(shapes.failure(self.items[id.0])),
            (Source::Item, Head::Item(span)) if !selector.filters.is_empty() => self.filtered_item(item, *span),
            (Source::Item, _) => item,
            _ => Shape::UNKNOWN,
        };
        for filter in &found.token.filters {
            let record = shapes.element(shape);
            found.records.push(record);
            shape = self.filter(record, filter).unwrap_or(Shape::UNKNOWN);
        }
        found.shape = shape;
    }

    fn project(&mut self, record: Shape, field: &Name, flatten: Option<Span>) -> Option<Shape> {
        let shapes = self.shapes;
        let value = self.member(record, field)?.shape;
        let present = Kinds::ALL - Kinds::NULL;
        let Some(brackets) = flatten else { return Some(shapes.array_of(shapes.only(value, present))) };
        let kinds = shapes.kinds(value);
        if !kinds.meets(Kinds::ARRAY) {
            let message = format!("{} is {kinds}, so `[]` has nothing to flatten", ticked(field));
            let diagnostic = self.report.add(Code::FlattenNonArray, brackets, message);
            diagnostic.help("remove `[]`, or take a field that holds an array").fix(brackets, "", false);
            diagnostic.related(shapes.origin(value), "its schema");
            return None;
        }
        Some(shapes.array_of(shapes.either([shapes.element(value), shapes.only(value, present - Kinds::ARRAY)])))
    }

    fn filtered_item(&mut self, item: Shape, span: Span) -> Shape {
        let kinds = self.shapes.kinds(item);
        let (code, verb, shape) = match kinds - Kinds::ARRAY {
            Kinds::NONE => return item,
            _ if kinds | Kinds::NULL == Kinds::ALL => return item,
            _ if kinds.meets(Kinds::ARRAY) => (Code::NotAlwaysAnArray, "can be", item),
            _ => (Code::NotAnArray, "is", Shape::UNKNOWN),
        };
        let message = format!("a filter needs an array, and `item` {verb} {}", kinds - Kinds::ARRAY);
        let diagnostic = self.report.add(code, span, message);
        diagnostic.help("to choose among the items, filter `over` instead");
        diagnostic.related(self.shapes.origin(item), "the items come from here");
        shape
    }

    fn filter(&mut self, record: Shape, filter: &FilterSyntax) -> Option<Shape> {
        let shapes = self.shapes;
        let member = self.member(record, &filter.field)?;
        let record = shapes.only(record, Kinds::OBJECT);
        match &filter.kind {
            FilterKind::Truthy => self.check_truthy(member, filter),
            FilterKind::Equals(value) => self.check_equals(member, filter, value)?,
            FilterKind::GroupBy => {
                self.check_string(member, filter, "`groupBy` groups only by strings")?;
                return Some(shapes.array_of(shapes.group(member.shape, record)));
            }
        }
        Some(shapes.array_of(record))
    }

    /// On a field that may be missing or null, `where` is a fair test of presence.
    fn check_truthy(&mut self, member: Member, filter: &FilterSyntax) {
        let strings = self.shapes.strings(member.shape).filter(|strings| !strings.contains(""));
        let truthy = Kinds::OBJECT | Kinds::ARRAY | if strings.is_some() { Kinds::STRING } else { Kinds::NONE };
        let kinds = self.shapes.kinds(member.shape);
        if !member.required || !kinds.is_only(truthy) {
            return;
        }
        let field = &filter.field.value;
        let help = match strings.as_ref().and_then(|strings| strings.first()).filter(|_| kinds.meets(Kinds::STRING)) {
            Some(example) => format!("compare it, as in `where {field} == {}`", serde_json::json!(example)),
            None => "even `[]` and `{}` pass; add a boolean field to the schema, and filter on that".to_owned(),
        };
        let message = format!("this keeps every record, since {} is never false or empty", ticked(field));
        let diagnostic = self.report.add(Code::NonBooleanFilter, filter.field.span, message);
        diagnostic.help(help).related(self.shapes.origin(member.shape), "its schema");
    }

    fn check_equals(&mut self, member: Member, filter: &FilterSyntax, value: &Spanned<String>) -> Option<()> {
        let is_flag = self.shapes.kinds(member.shape).meets(Kinds::BOOLEAN);
        let help = if is_flag { "test a boolean with `where FIELD` alone" } else { "`==` compares only strings" };
        self.check_string(member, filter, help)?;
        let Some(strings) = self.shapes.strings(member.shape).filter(|it| !it.contains(&value.value)) else {
            return Some(());
        };
        let message = format!("{} is never {}", ticked(&filter.field), ticked(value));
        let known = || strings.iter().map(String::as_str);
        let diagnostic = self.report.add_unknown(Code::NeverMatches, Spanned::new(value, value.span), message, known);
        diagnostic.related(self.shapes.origin(member.shape), "its values are listed here");
        if let Some(fix) = &mut diagnostic.fix {
            // The value is a JSON string inside a JSON string.
            fix.replacement = json_escaped(&format!("\"{}\"", fix.replacement));
        }
        None
    }

    fn check_string(&mut self, member: Member, filter: &FilterSyntax, help: &str) -> Option<()> {
        let kinds = self.shapes.kinds(member.shape);
        if kinds.meets(Kinds::STRING) {
            return Some(());
        }
        let message = format!("this selects nothing, since {} is {kinds}", ticked(&filter.field));
        let diagnostic = self.report.add(Code::NeverMatches, filter.field.span, message);
        diagnostic.help(help).related(self.shapes.origin(member.shape), "its schema");
        None
    }

    /// Looks a field up in records. Gives `None` if there is nothing more to say about it.
    fn member(&mut self, record: Shape, field: &Name) -> Option<Member> {
        let shapes = self.shapes;
        let (kinds, member) = (shapes.kinds(record), shapes.member(record, field));
        let name = ticked(field);
        let possible = shapes.kinds(member.shape) != Kinds::NONE;
        if kinds == Kinds::NONE || possible && member.declared {
            return possible.then_some(member);
        }
        let (code, message, note) = if !kinds.meets(Kinds::OBJECT) {
            (Code::ImpossibleField, format!("each element is {kinds}, so none has a field {name}"), "their schema")
        } else if !possible {
            (Code::ImpossibleField, format!("these records can't have a field {name}"), "this schema rules it out")
        } else if let Some(phase) = shapes.schemaless_phase(record) {
            self.ask_for_schema(phase, field);
            return None;
        } else if kinds.meets(Kinds::NUMBER) && kinds.meets(Kinds::BOOLEAN) && shapes.field_names(record).is_empty() {
            // The schema doesn't even say that these are records.
            return None;
        } else {
            (Code::UndeclaredField, format!("the schema doesn't declare a field {name}"), "this schema")
        };
        let names = if self.report.wants_suggestions() { shapes.field_names(record) } else { Default::default() };
        let known =
            || names.iter().map(String::as_str).filter(|&known| known != field.value && crate::plan::is_name(known));
        let diagnostic = self.report.add_unknown(code, Spanned::new(field, field.span), message, known);
        if !kinds.meets(Kinds::OBJECT) && kinds.meets(Kinds::ARRAY) {
            diagnostic.help("to reach the records inside the arrays, flatten them: `results[].FIELD[]`");
        }
        diagnostic.related(shapes.origin(record), note);
        None
    }

    fn ask_for_schema(&mut self, phase: PhaseId, field: &Name) {
        if self.asked_for_schema.insert(phase) {
            let id = &written(self.spec, phase).0.id;
            let name = words::ticked(id.get().map_or("?", String::as_str));
            let message = format!("{name} has no schema, so nothing makes its results have {}", ticked(field));
            let diagnostic = self.report.add(Code::MissingSchema, field.span, message);
            diagnostic.related(id.span, "this phase").help("give its step a `schema` that requires the field");
        }
    }
}
