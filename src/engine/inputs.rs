//! A run's arguments, and the check that they can do what the plan needs of them.

use indexmap::IndexMap;
use serde::Serialize;

use super::Value;
use super::eval::select::select;
use crate::plan::{MAX_ITEMS, Plan, Selector, Source};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Args(pub IndexMap<String, Value>);

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum InputError {
    #[error(
        "the argument `{name}` is {found}, and {user} needs it as an array; try `--lines {name}=FILE` or `--arg {name}=@FILE.csv`, or `--files` for documents"
    )]
    NotAnArray { name: String, found: &'static str, user: String },
    #[error("{user} would fan out over {count} items, and the limit is {MAX_ITEMS}")]
    TooManyItems { count: usize, user: String },
}

impl Args {
    pub fn new(values: &serde_json::Map<String, serde_json::Value>) -> Self {
        Self(values.iter().map(|(name, value)| (name.clone(), value.into())).collect())
    }

    /// A missing argument is the empty string.
    pub fn get(&self, name: &str) -> Value {
        self.0.get(name).cloned().unwrap_or_else(|| "".into())
    }

    /// Makes sure that no selector will fail on an argument, except in a phase that the arguments alone skip.
    pub fn check(&self, plan: &Plan) -> Result<(), InputError> {
        for phase in &plan.phases {
            let user = || format!("phase `{}`", phase.id);
            if let Some(when) = &phase.when
                && self.select(when, false, user)?.is_some_and(|condition| !condition.runs_phase())
            {
                continue;
            }
            if let Some(over) = phase.over_selector()
                && let Some(items) = self.select(over, true, user)?
                && let Some(count) = items.as_array().map(<[Value]>::len).filter(|&count| count > MAX_ITEMS)
            {
                return Err(InputError::TooManyItems { count, user: user() });
            }
            phase.tokens().try_for_each(|token| self.select(token, false, user).map(drop))?;
        }
        self.select(&plan.result, false, || "`return`".to_owned())?;
        plan.report.iter().try_for_each(|report| self.select(report, false, || "`report`".to_owned()).map(drop))
    }

    /// The selector's value, if it reads an argument.
    pub fn select(
        &self,
        selector: &Selector,
        fans_out: bool,
        user: impl Fn() -> String,
    ) -> Result<Option<Value>, InputError> {
        let Source::Arg(name) = &selector.source else { return Ok(None) };
        let selected = select(selector, self.get(name)).ok().filter(|value| !fans_out || value.as_array().is_some());
        selected.map(Some).ok_or_else(|| InputError::NotAnArray {
            name: name.clone(),
            found: self.0.get(name).map_or("missing", Value::kind),
            user: user(),
        })
    }
}
