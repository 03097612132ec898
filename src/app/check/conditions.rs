//! A diagram's expressions, against the variables and entities that can be there by then.

use super::types::{Type, Variables};
use crate::app::bpmn::Formula;
use crate::app::feel::{self, Comparator, Expression, Kind, Operator, Temporal, Value};
use crate::text::words::{self, ticked};
use crate::text::{Code, Report, Span};

struct Typist<'a> {
    /// A field of an entity goes by `SHAPE.FIELD`.
    variables: &'a Variables,
    /// Those of filters, `some` and `every`.
    bound: Vec<String>,
    span: Span,
    report: &'a mut Report,
}

/// `wanted` has the kinds that the result may be of.
pub(super) fn check(formula: &Formula, wanted: &[Kind], variables: &Variables, report: &mut Report) {
    if let Some(expression) = &formula.expression {
        Typist { variables, bound: Vec::new(), span: formula.span, report }.expect(expression, wanted);
    }
}

impl Typist<'_> {
    fn expect(&mut self, expression: &Expression, wanted: &[Kind]) {
        if let Some(kind) = self.type_of(expression).kind.filter(|kind| !wanted.iter().any(|it| it.meets(*kind))) {
            let need = if wanted == [Kind::Boolean] {
                "only `true` counts".to_owned()
            } else {
                format!("{} is needed", wanted[0])
            };
            self.clash(format!("{} is {kind}, where {need}", subject(expression)));
        }
    }

    fn type_of(&mut self, expression: &Expression) -> Type {
        match expression {
            Expression::Name(name) => return self.variable(name),
            Expression::Path(start, names) => return self.path(start, names),
            Expression::Arithmetic(first, rest) => {
                let first = self.type_of(first).kind;
                let kind = rest.iter().fold(first, |left, (operator, right)| self.result(left, *operator, right));
                return Type { kind, strings: None };
            }
            Expression::Call(function, arguments) if function.name == "not" => {
                self.expect(&arguments[0], &[Kind::Boolean])
            }
            Expression::All(parts) | Expression::Any(parts) => {
                parts.iter().for_each(|it| self.expect(it, &[Kind::Boolean]))
            }
            Expression::Compare(left, comparator, right) => self.compare(left, *comparator, right),
            Expression::In(value, cell) => {
                for (comparator, bound) in cell.tests.iter().flatten() {
                    match self.type_of(bound).kind {
                        Some(Kind::Compound) => _ = self.type_of(value),
                        _ => self.compare(value, *comparator, bound),
                    }
                }
            }
            Expression::Quantified { name, list, test, .. } => {
                self.type_of(list);
                self.bound.push(name.clone());
                self.expect(test, &[Kind::Boolean]);
                self.bound.pop();
            }
            Expression::Filter(list, test) => {
                self.type_of(list);
                self.bound.extend(expression.bound_name().map(str::to_owned));
                self.expect(test, &[Kind::Boolean, Kind::Number]);
                self.bound.pop();
                return Type::default();
            }
            other => {
                other.parts().into_iter().for_each(|part| _ = self.type_of(part));
                return Type::of_expression(other);
            }
        }
        Type::of_kind(Kind::Boolean)
    }

    fn compare(&mut self, left: &Expression, comparator: Comparator, right: &Expression) {
        let (one, other) = if left.constant().is_some() { (right, left) } else { (left, right) };
        let (own, theirs, constant) = (self.type_of(one), self.type_of(other), other.constant());
        let why = match (&constant, own.kind, theirs.kind) {
            (_, Some(kind @ (Kind::Boolean | Kind::Compound)), _) if comparator.is_ordering() => {
                Some(format!("is {kind}, which has no order"))
            }
            (Some(value), ..) => own.never_meets(value, comparator.is_ordering()),
            (_, Some(own), Some(theirs)) if !own.meets(theirs) => {
                Some(format!("is {own}, and {} is {theirs}", subject(other)))
            }
            _ => None,
        };
        why.into_iter().for_each(|why| self.clash(format!("{} {why}", subject(one))));
        constant.inspect(|value| own.check_zone(value, self.span, self.report));
    }

    /// Found by trying the operator on one value of each kind.
    fn result(&mut self, left: Option<Kind>, operator: Operator, right: &Expression) -> Option<Kind> {
        let right = self.type_of(right).kind;
        let (left, right) = left.zip(right).filter(|(left, right)| ![*left, *right].contains(&Kind::String))?;
        let found = operator.apply(&sample(left), &sample(right)).and_then(|it| it.kind());
        if found.is_none() {
            self.clash(format!("this has no value for {left} and {right}"));
        }
        found
    }

    fn path(&mut self, start: &Expression, names: &[String]) -> Type {
        let (mut found, rest) = match start {
            Expression::Name(shape) if !self.variables.contains_key(shape) && !self.bound.contains(shape) => {
                (self.variable(&format!("{shape}.{}", names[0])), &names[1..])
            }
            _ => (self.type_of(start), names),
        };
        for name in rest {
            let Some(kind) = found.kind.filter(|kind| !matches!(kind, Kind::String | Kind::Compound)) else {
                return Type::default();
            };
            found = Type { kind: feel::property(&sample(kind), name).and_then(|it| it.kind()), strings: None };
            if found.kind.is_none() && name != "timezone" {
                self.clash(format!("{kind} has no {}", ticked(name)));
            }
        }
        found
    }

    fn variable(&mut self, name: &str) -> Type {
        if self.bound.iter().any(|it| it == name) {
            return Type::default();
        }
        self.variables.get(name).cloned().unwrap_or_else(|| {
            let of_entity =
                self.variables.keys().find(|it| it.rsplit_once('.').is_some_and(|(_, field)| field == name));
            let help = match (of_entity, words::closest(name, self.variables.keys().map(String::as_str))) {
                (Some(field), _) => format!("did you mean {}?", ticked(field)),
                (_, Some(meant)) => meant.question(),
                _ => "variables are the outputs of decisions, and the fields of replies, messages and tasks' forms; \
                      an entity's field is `SHAPE.FIELD`"
                    .to_owned(),
            };
            self.report
                .add(Code::BrokenBinding, self.span, format!("nothing before this sets {}", ticked(name)))
                .help(help);
            Type::default()
        })
    }

    fn clash(&mut self, message: String) {
        self.report.add(Code::TypeClash, self.span, message);
    }
}

fn sample(kind: Kind) -> Value {
    let text = match kind {
        Kind::Number => return Value::Number(1.into()),
        Kind::Date => "2000-01-01",
        Kind::Time => "00:00:00Z",
        Kind::DateTime => "2000-01-01T00:00:00Z",
        Kind::Duration => "P1D",
        Kind::Months => "P1M",
        Kind::Boolean | Kind::String | Kind::Compound => "",
    };
    Temporal::parse(text).map_or(Value::Null, Value::Temporal)
}

fn subject(expression: &Expression) -> String {
    match (expression, expression.constant()) {
        (Expression::Name(name), _) => ticked(name),
        (Expression::Path(start, names), _) if let Expression::Name(name) = &**start => {
            ticked(&format!("{name}.{}", names.join(".")))
        }
        (_, Some(value)) => value.to_string(),
        _ => "a part of this".to_owned(),
    }
}
