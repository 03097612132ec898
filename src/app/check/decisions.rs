//! A decision's bindings, against its table and the shapes that fill it.

use std::rc::Rc;

use super::checker::Checker;
use super::types::Type;
use crate::app::dmn::{self, Domain, HitPolicy, Table};
use crate::app::feel::{Cell, Comparator, Expression, Kind, Value};
use crate::app::graph::Node;
use crate::app::model::Field;
use crate::app::xml;
use crate::text::Code;
use crate::text::words::{self, ticked};

impl<'g> Checker<'g> {
    pub(super) fn decisions(&mut self) {
        for decision in self.graph.every("dec:Decision") {
            let Some(table) = self.table(decision) else { continue };
            let inputs: Vec<&str> = table.variables().into_iter().collect();
            let columns: Vec<&str> = table.outputs.iter().map(|output| output.name.as_str()).collect();
            for (predicate, what, known) in [("dec:input", "input", &inputs), ("dec:output", "output", &columns)] {
                let names = decision.all(predicate).into_iter().flat_map(|binding| binding.all("dec:variable"));
                for name in names.filter(|name| !known.contains(&name.text())) {
                    let help = format!("it has {}", words::list(known.iter().copied(), "and"));
                    self.broken(name, format!("the table `{}` has no {what} {name}", table.id)).help(help);
                }
            }
            for name in inputs.iter().filter(|name| binding_of(decision, name).is_none()) {
                self.error(
                    Code::MissingEdge,
                    decision,
                    format!("{decision} has no `dec:input` for the table's input `{name}`"),
                );
            }
            for (predicate, key) in [("dec:input", "dec:variable"), ("dec:output", "dec:processVariable")] {
                let bindings = decision.all(predicate).into_iter().filter(|binding| binding.has(key));
                self.distinct(&format!("`{key}`"), bindings.map(|it| (it.one(key).text(), it.at(it.one(key).span))));
            }
            self.tables.insert(decision.text(), Rc::new(table));
        }
    }

    fn table(&mut self, decision: Node<'g>) -> Option<Table> {
        let (model, id) = (self.need(decision, "seam:inModel"), decision.one("dec:payloadElement"));
        if let Some(&second) = decision.all("seam:inModel").get(1) {
            self.broken(second, format!("{decision} may have only one `seam:inModel`, which leads to its file"));
        }
        let file = self.need(model, "seam:renderPayload");
        let payload = self.payload(file).filter(|_| id.exists())?;
        let source = payload.source.clone();
        let document = xml::parse(&source, "DMN", &mut payload.report)?;
        match dmn::find(&document, id.text()) {
            Ok(node) => dmn::table(node, &mut payload.report),
            Err(ids) => {
                self.broken(id, format!("{file} has no decision with the id {id}")).help =
                    (!ids.is_empty()).then(|| format!("it has {}", words::list(ids, "and")));
                None
            }
        }
    }

    /// Each input must come from a shape that the task or its decision reads.
    pub(super) fn decision_inputs(&mut self, task: Node<'g>) {
        let decision = task.one("seam:decidedBy");
        let Some(table) = self.tables.get(decision.text()).cloned() else { return };
        let shapes = [task.all("seam:reads"), decision.all("seam:reads")].concat();
        let mut domains: Vec<Domain> = table.inputs.iter().map(|_| Domain::default()).collect();
        for binding in table.variables().into_iter().filter_map(|name| binding_of(decision, name)) {
            let path = binding.one("dec:fromPath");
            let Some(field) = shapes.iter().find_map(|shape| shape.field_at(path)) else {
                if shapes.is_empty() {
                    self.need(task, "seam:reads");
                } else if path.exists() && shapes.iter().all(|shape| shape.has_facts()) {
                    self.broken(path, format!("no shape that {task} reads has a field at {path}"));
                }
                continue;
            };
            let columns =
                table.inputs.iter().enumerate().filter(|(_, it)| it.name == binding.one("dec:variable").text());
            for (column, _) in columns {
                domains[column] = domain(field, binding.has("dec:measure"));
                self.column(decision, &table, column, binding, field);
            }
        }
        if let Some(payload) = self.payload(decision.one("seam:inModel").one("seam:renderPayload")) {
            dmn::check_coverage(&table, &domains, &mut payload.report);
        }
    }

    fn column(&mut self, decision: Node<'g>, table: &Table, column: usize, binding: Node<'g>, field: Field<'g>) {
        let input = &table.inputs[column];
        let given = if binding.has("dec:measure") { Type::of_kind(Kind::Number) } else { Type::of_field(field) };
        let is_converted =
            input.kind == Some(Kind::Number) && given.kind == Some(Kind::String) && given.strings.is_none();
        if let Some((wanted, found)) = input.kind.zip(given.kind).filter(|(wanted, found)| !wanted.meets(*found)) {
            if !is_converted {
                let message = format!("the table's input `{}` is {wanted}, and this gives {found}", input.name);
                self.error(Code::TypeClash, binding.one("dec:fromPath"), message);
            }
            return;
        }
        let Some(payload) = self.payload(decision.one("seam:inModel").one("seam:renderPayload")) else { return };
        for (cell, span) in table.rules.iter().map(|rule| &rule.cells[column]) {
            let bounds = cell.tests.iter().flatten().filter_map(|(comparator, it)| Some((comparator, it.constant()?)));
            for (comparator, value) in bounds.filter(|(_, value)| value.kind() != Some(Kind::Compound)) {
                given.check_zone(&value, *span, &mut payload.report);
                if let Some(why) = given.never_meets(&value, comparator.is_ordering()) {
                    payload.report.add(Code::TypeClash, *span, format!("the input {} {why}", ticked(&input.name)));
                }
            }
        }
    }

    /// The variables that a decision sets.
    pub(super) fn decision_outputs(&self, decision: Node<'g>) -> Vec<(&'g str, Type)> {
        let table = self.tables.get(decision.text());
        let type_of = |binding: Node| {
            let table = table?;
            let column = table.outputs.iter().position(|it| it.name == binding.one("dec:variable").text())?;
            Some(match table.policy {
                policy if policy.gives_list() => Type::of_kind(Kind::Compound),
                HitPolicy::Count => Type::of_kind(Kind::Number),
                _ => Type::of_entries(table.entries_of(column)),
            })
        };
        let bindings = decision.all("dec:output").into_iter();
        bindings.map(|it| (it.one("dec:processVariable").text(), type_of(it).unwrap_or_default())).collect()
    }
}

fn binding_of<'g>(decision: Node<'g>, input: &str) -> Option<Node<'g>> {
    decision.all("dec:input").into_iter().find(|binding| binding.one("dec:variable").text() == input)
}

/// The values that fit a field, or their lengths.
fn domain(field: Field, is_measured: bool) -> Domain {
    let value = |text: &str| match field.kind() {
        kind if is_measured || kind == Kind::Number => text.parse().map_or(Value::Null, Value::Number),
        Kind::Boolean => Value::Boolean(text == "true"),
        Kind::String => Value::String(text.to_owned()),
        _ => Value::String(text.to_owned()).typed().into_owned(),
    };
    let test = |comparator: Comparator, text: &str| (comparator, Expression::Literal(value(text)));
    let tests: Vec<Vec<_>> = if is_measured {
        let most = field.rule.all("sh:maxLength").into_iter().map(|it| test(Comparator::AtMost, it.text()));
        vec![most.chain([test(Comparator::AtLeast, "0")]).collect()]
    } else if field.options().is_empty() {
        vec![field.bounds().map(|(comparator, bound)| test(comparator, bound.text())).collect()]
    } else {
        field.options().into_iter().map(|option| vec![test(Comparator::Equal, option)]).collect()
    };
    Domain { allowed: Cell { is_negated: false, tests }, is_whole: is_measured || field.datatype() == "integer" }
}
