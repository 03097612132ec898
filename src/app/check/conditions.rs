//! A gateway's conditions, against the variables that can be set by then.

use super::data_flow::Variables;
use super::types::Type;
use crate::app::feel::{Condition, Kind};
use crate::text::words::{self, ticked};
use crate::text::{Code, Report, Span};

struct Typist<'a> {
    variables: &'a Variables<'a>,
    span: Span,
    report: &'a mut Report,
}

pub(super) fn check(condition: &Condition, span: Span, variables: &Variables, report: &mut Report) {
    Typist { variables, span, report }.truth(condition);
}

impl Typist<'_> {
    fn truth(&mut self, condition: &Condition) {
        if let Some(kind) = self.type_of(condition).kind.filter(|&kind| kind != Kind::Boolean) {
            self.clash(format!("{} is {kind}, where only `true` counts", subject(condition)));
        }
    }

    fn type_of(&mut self, condition: &Condition) -> Type {
        match condition {
            Condition::Literal(value) => return Type::of_values([value].into_iter()),
            Condition::Name(name) => return self.variable(name),
            Condition::Not(inner) => self.truth(inner),
            Condition::All(parts) | Condition::Any(parts) => parts.iter().for_each(|part| self.truth(part)),
            Condition::Compare(left, comparator, right) => {
                let (one, other) = if matches!(**left, Condition::Literal(_)) { (right, left) } else { (left, right) };
                let (own, theirs) = (self.type_of(one), self.type_of(other));
                let why = match (&**other, own.kind, theirs.kind) {
                    (_, Some(kind @ (Kind::Boolean | Kind::Compound)), _) if comparator.is_ordering() => {
                        Some(format!("is {kind}, which has no order"))
                    }
                    (Condition::Literal(value), ..) => own.never_meets(value, comparator.is_ordering()),
                    (_, Some(own), Some(theirs)) if own != theirs => {
                        Some(format!("is {own}, and {} is {theirs}", subject(other)))
                    }
                    _ => None,
                };
                why.into_iter().for_each(|why| self.clash(format!("{} {why}", subject(one))));
            }
        }
        Type::of_kind(Kind::Boolean)
    }

    fn variable(&mut self, name: &str) -> Type {
        self.variables.get(name).cloned().unwrap_or_else(|| {
            let help = match words::closest(name, self.variables.keys().copied()) {
                Some(meant) => meant.question(),
                None => {
                    "variables are the outputs of decisions, and the fields of replies and of tasks' forms".to_owned()
                }
            };
            let message = format!("nothing before this gateway sets {}", ticked(name));
            self.report.add(Code::BrokenBinding, self.span, message).help(help);
            Type::default()
        })
    }

    fn clash(&mut self, message: String) {
        self.report.add(Code::TypeClash, self.span, message);
    }
}

fn subject(condition: &Condition) -> String {
    match condition {
        Condition::Name(name) => ticked(name),
        Condition::Literal(value) => value.to_string(),
        _ => "one side".to_owned(),
    }
}
