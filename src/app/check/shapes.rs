//! Shapes, and their lifecycles.

use std::sync::LazyLock;

use oxrdf::Term;
use regex::Regex;
use regex_syntax::ast::{self, ErrorKind};

use super::checker::Checker;
use crate::app::feel::{Kind, Value};
use crate::app::graph::Node;
use crate::app::model::Field;
use crate::text::Code;

const RANGES: [(&str, &str); 6] = [
    ("sh:minLength", "sh:maxLength"),
    ("sh:minCount", "sh:maxCount"),
    ("sh:minInclusive", "sh:maxInclusive"),
    ("sh:minInclusive", "sh:maxExclusive"),
    ("sh:minExclusive", "sh:maxInclusive"),
    ("sh:minExclusive", "sh:maxExclusive"),
];

/// Any other escape is matched too, so that an escaped backslash starts nothing.
static BEYOND_PYTHON: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(\\[pPiIcC]|\(\?<[[:alpha:]]\w*>)|\\.").expect("it is valid"));

impl<'g> Checker<'g> {
    pub(super) fn shapes(&mut self) {
        let shapes = self.graph.every("sh:NodeShape");
        self.distinct("name", shapes.iter().map(|shape| (shape.local().to_lowercase(), *shape)));
        for shape in shapes {
            self.plain_name(shape);
            let fields: Vec<Field> = shape.fields().into_iter().filter(|field| field.path.iri().is_some()).collect();
            self.distinct(
                "name or path",
                fields.iter().flat_map(|it| [it.name, it.path.text()].map(|key| (key, it.rule.at(it.path.span)))),
            );
            fields.into_iter().for_each(|field| self.field(field));
        }
        for machine in self.graph.every("state:StateMachine") {
            self.lifecycle(machine);
        }
    }

    fn field(&mut self, field: Field<'g>) {
        let (name, rule, datatype) = (field.name, field.rule, field.datatype());
        if field.is_reserved() && datatype != "string" {
            self.error(Code::TypeClash, rule.one("sh:datatype"), format!("the runtime sets `{name}`, to a string"));
        }
        let list = rule.one("sh:in");
        if list.exists() && list.members().is_empty() {
            self.error(
                Code::TypeClash,
                list,
                format!("the `sh:in` of `{name}` must be a list, such as ( \"a\" \"b\" )"),
            );
        }
        let bounds: Vec<Node> = field.bounds().map(|(_, bound)| bound).collect();
        for value in list.members().into_iter().chain(rule.all("sh:defaultValue")).chain(bounds.clone()) {
            let found = match value.term() {
                Some(Term::Literal(literal)) => literal.datatype().as_str().rsplit('#').next().unwrap_or_default(),
                _ => "",
            };
            // `sh:in` compares terms, where 1 isn't 1.0.
            let is_number = field.kind() == Kind::Number && ["integer", "decimal"].contains(&found);
            let may_differ = bounds.contains(&value) || datatype == "decimal" && !list.members().contains(&value);
            if found != datatype && !(is_number && may_differ) {
                self.error(Code::TypeClash, value, format!("`{name}` is an `xsd:{datatype}`, and {value} isn't"));
            } else if field.kind().is_temporal()
                && Value::String(value.text().to_owned()).typed().kind() != Some(field.kind())
            {
                self.error(Code::TypeClash, value, format!("{value} isn't {}, in ISO 8601's form", field.kind()));
            }
        }
        // The host's dialect has more, so only what is wrong in every dialect is reported.
        let pattern = rule.one("sh:pattern");
        if let Err(error) = ast::parse::Parser::new().parse(pattern.text())
            && matches!(error.kind(), ErrorKind::GroupUnclosed | ErrorKind::GroupUnopened | ErrorKind::ClassUnclosed)
        {
            self.error(Code::InvalidSyntax, pattern, format!("this is no regular expression: {}", error.kind()));
        }
        if let Some(found) = BEYOND_PYTHON.captures_iter(pattern.text()).find_map(|found| found.get(1)) {
            let message = format!("pySHACL uses Python's regular expressions, which have no `{}`", found.as_str());
            self.error(Code::Unsupported, pattern, message);
        }
        for (low, high) in RANGES.map(|(low, high)| (rule.one(low), rule.one(high))) {
            if low.number().zip(high.number()).is_some_and(|(low, high)| low > high) {
                self.error(
                    Code::TypeClash,
                    high,
                    format!("nothing fits `{name}`, since its least is {low} and its most {high}"),
                );
            }
        }
        let default = rule.one("sh:defaultValue");
        if default.exists() && !list.members().is_empty() && !list.members().contains(&default) {
            self.error(Code::TypeClash, default, format!("the default {default} isn't in the `sh:in` of `{name}`"));
        }
        let states = field.shape.one("seam:lifecycle").all("state:hasState");
        for state in
            states.into_iter().filter(|it| name == "status" && list.exists() && !field.options().contains(&it.label()))
        {
            self.error(Code::TypeClash, list, format!("the `sh:in` of `status` lacks the state `{}`", state.label()));
        }
    }

    fn lifecycle(&mut self, machine: Node<'g>) {
        let (states, transitions) = (machine.all("state:hasState"), machine.all("state:hasTransition"));
        self.distinct("label", states.iter().map(|state| (state.label(), *state)));
        let ends = transitions.iter().flat_map(|it| [it.all("state:from"), it.all("state:to")].concat());
        for state in ends.chain(machine.all("state:initial")).chain(machine.all("state:final")) {
            if state.is_a("state:State") && !states.contains(&state) {
                self.error(Code::MissingEdge, state, format!("{machine} has no `state:hasState` {state}"));
            }
        }
        for from in
            transitions.iter().flat_map(|it| it.all("state:from")).filter(|it| machine.all("state:final").contains(it))
        {
            self.broken(from, format!("{from} is final, and this transition leaves it"));
        }
        let exits = transitions.into_iter().filter(|it| it.one("state:trigger").text() == "error");
        let sources = exits.flat_map(|exit| exit.all("state:from").into_iter().map(move |from| (from.text(), exit)));
        self.distinct("state and the trigger \"error\"", sources);
    }
}
