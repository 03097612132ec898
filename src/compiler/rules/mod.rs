//! Checks on the finished model, one file each. A rule only reads and reports.

mod always_true;
mod builder_tools;
mod early_item;
mod ignored_over;
mod join_key;
mod undeclared_arg;
mod unknown_tool;
mod unused;
mod write_isolation;

use super::{Context, Model};
use crate::text::Report;

type Rule = fn(&Model, &Context, &mut Report);

/// `unused` comes after `undeclared_arg`, whose findings silence it.
const RULES: [Rule; 9] = [
    write_isolation::check,
    builder_tools::check,
    unknown_tool::check,
    always_true::check,
    join_key::check,
    ignored_over::check,
    early_item::check,
    undeclared_arg::check,
    unused::check,
];

pub(super) fn check(model: &Model, context: &Context, report: &mut Report) {
    RULES.iter().for_each(|rule| rule(model, context, report));
}
