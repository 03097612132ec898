//! Chooses the session model, and with it the model of each phase.

use anyhow::{Context, Result};

use crate::plan::{Phase, Plan, Route};
use crate::runtime::Settings;
use crate::runtime::agent::provider;
use crate::text::words::ticked;

pub(super) struct Models {
    /// What a step runs on if it names no model.
    pub session: String,
    pub origin: Origin,
    pub routes: Vec<Route>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    Chosen,
    /// That of the first provider whose key is set.
    Key,
    /// The embedded model, for want of any other.
    Fallback,
}

impl Models {
    pub fn choose(plan: &Plan, flag: Option<String>, settings: &Settings) -> Result<Self> {
        let (session, origin) = match (flag.or_else(|| settings.model.clone()), provider::model_from_keys()) {
            (Some(model), _) => (model, Origin::Chosen),
            (None, Some(model)) => (model, Origin::Key),
            (None, None) => (provider::LOCAL.to_owned(), Origin::Fallback),
        };
        let route = |phase: &Phase| {
            Route::of(&phase.step, &settings.tiers, &session).with_context(|| {
                let tier = ticked(phase.step.model.as_deref().unwrap_or_default());
                format!("phase `{}` names the tier {tier}, and no setting defines it", phase.id)
            })
        };
        Ok(Self { routes: plan.phases.iter().map(route).collect::<Result<_>>()?, session, origin })
    }

    /// Whether any step leaves its model to the session.
    pub fn needs_session(plan: &Plan, settings: &Settings) -> bool {
        let routes = plan.phases.iter().filter_map(|phase| Route::of(&phase.step, &settings.tiers, ""));
        routes.into_iter().any(|route| route.model.is_empty())
    }
}
