//! Checks `--columns` against the tables, and against the filters that would need another column.

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexSet;

use crate::engine::Value;
use crate::engine::columns::split_filters;
use crate::plan::{Filter, Selector, Source};
use crate::project::{Job, RunOptions};
use crate::text::words::{self, ticked};

pub(super) fn check(job: &Job, options: &RunOptions) -> Result<()> {
    let mut seen = IndexSet::new();
    for (name, chosen) in &options.columns {
        ensure!(seen.insert(name), "`--columns` names `{name}` twice; list all its columns at once");
        let table = job
            .args
            .0
            .get(name)
            .with_context(|| format!("`--columns` names `{name}`, which is no argument of this run"))?;
        let rows = table.as_array().filter(|rows| rows.iter().all(|row| matches!(row, Value::Object(_))));
        let rows = rows.with_context(|| format!("`--columns` needs a table, and the argument `{name}` is none"))?;
        let all = names_in(rows);
        for column in chosen.iter().filter(|_| !rows.is_empty()) {
            require(column, &all, &format!("`{name}`"))?;
        }
        for (selector, filters) in filters_on_shown(job, name) {
            for Filter::Truthy(field) | Filter::Equals(field, _) | Filter::GroupBy(field) in filters {
                ensure!(
                    chosen.contains(field) || !all.contains(field.as_str()),
                    "`{}` needs the column `{field}`; add it to `--columns`",
                    job.plan.spell(selector)
                );
            }
        }
    }
    Ok(())
}

/// The fields that any of these records has, in order.
pub fn names_in<'a>(records: impl IntoIterator<Item = &'a Value>) -> IndexSet<&'a str> {
    let mut names = IndexSet::new();
    for record in records {
        if let Value::Object(fields) = record.bare() {
            names.extend(fields.iter().map(|(name, _)| &**name));
        }
    }
    names
}

/// Fails with the names that `owner` has.
pub(super) fn require(name: &str, all: &IndexSet<&str>, owner: &str) -> Result<()> {
    if all.contains(name) {
        return Ok(());
    }
    let listed =
        || format!("it has {}", words::series(&all.iter().take(30).map(|it| ticked(it)).collect::<Vec<_>>(), "and"));
    bail!(
        "{owner} has no {}; {}",
        ticked(name),
        words::closest(name, all.iter().copied()).map_or_else(listed, |it| it.question())
    )
}

/// Those that work on the argument's rows once the other columns are gone.
fn filters_on_shown<'a>(job: &'a Job, argument: &'a str) -> impl Iterator<Item = (&'a Selector, &'a [Filter])> {
    let reads_it = move |selector: &&Selector| matches!(&selector.source, Source::Arg(name) if name == argument);
    job.plan.selectors().filter(reads_it).map(|it| (it, split_filters(it).1.get(..1).unwrap_or_default()))
}
