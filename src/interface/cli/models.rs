//! Chooses the session model, and resolves each phase's tier.

use anyhow::{Context, Result, ensure};
use indexmap::IndexSet;

use crate::interface::view::terminal;
use crate::plan::{Phase, Plan, Route};
use crate::runtime::Settings;
use crate::runtime::agent::pi::Installation;
use crate::runtime::agent::{BackendName, provider};
use crate::runtime::store::RunOptions;
use crate::text::words::ticked;

/// How the session model was found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Choice {
    /// Someone chose it, or no step needs it.
    Chosen,
    /// That of the first provider whose key is set.
    Key,
    /// The one that Pi starts with.
    PiDefault,
    /// The embedded model, for want of any other.
    Fallback,
}

/// Gives options that have only the models set. Without `pi`, its default model is only named as such.
pub(super) fn choose(
    plan: &Plan,
    flag: Option<String>,
    settings: &Settings,
    pi: Option<&Installation>,
) -> Result<(RunOptions, Choice)> {
    let route = |phase: &Phase| {
        Route::of(&phase.step, &settings.tiers).with_context(|| {
            let tier = ticked(phase.step.model.as_deref().unwrap_or_default());
            format!("phase `{}` names the tier {tier}, and no setting defines it", phase.id)
        })
    };
    let routes: Vec<Route> = plan.phases.iter().map(route).collect::<Result<_>>()?;
    let (session_model, choice) = match (flag.or_else(|| settings.model.clone()), provider::model_from_keys()) {
        (Some(model), _) => (model, Choice::Chosen),
        (None, _) if settings.backend == BackendName::Pi => {
            (pi.and_then(|pi| pi.default_model.clone()).unwrap_or("Pi's default".to_owned()), Choice::PiDefault)
        }
        (None, Some(model)) => (model, Choice::Key),
        (None, None) => (provider::LOCAL.to_owned(), Choice::Fallback),
    };
    let choice = if routes.iter().any(|route| route.model.is_empty()) { choice } else { Choice::Chosen };
    ensure!(
        choice != Choice::PiDefault || pi.is_none_or(|pi| pi.default_model.is_some()),
        "Pi has no model to use; start `pi` and type `/login`, or pass `--model PROVIDER/MODEL`"
    );
    Ok((RunOptions { session_model, routes, ..RunOptions::default() }, choice))
}

/// For commands that call no model, and so wouldn't meet the error that a run gets. Pi has providers of its own.
pub(super) fn warn_of_providers(routes: &[Route], settings: &Settings) {
    let routes = routes.iter().filter(|_| settings.backend != BackendName::Pi);
    let errors: IndexSet<String> = routes.filter_map(|it| Some(provider::check_name(it).err()?.to_string())).collect();
    errors.iter().for_each(|error| terminal::warn(error));
}
