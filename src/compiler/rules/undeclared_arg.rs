//! Where there are `params`, an argument outside them is most likely misspelt.

use std::collections::HashSet;

use crate::compiler::template::Head;
use crate::compiler::{Context, Model};
use crate::text::words::ticked;
use crate::text::{Code, Report, Spanned};

pub(super) fn check(model: &Model, _: &Context, report: &mut Report) {
    let Some(params) = model.params() else { return };
    let names = || params.iter().map(|param| param.value.as_str());
    let declared: HashSet<&str> = names().collect();
    for found in model.uses().filter(|found| found.selector.is_some()) {
        if let Head::Arg(name) = &found.token.head
            && !declared.contains(name.as_str())
        {
            let message = format!("{} isn't among `args.params`", ticked(name));
            report.add_unknown(Code::UndeclaredArg, Spanned::new(name, name.span), message, names);
        }
    }
}
