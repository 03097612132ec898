//! Chooses the session model, and resolves each phase's tier.

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexSet;

use crate::agents::external::registry;
use crate::agents::pi::Installation;
use crate::models::{catalog, provider};
use crate::plan::{Phase, Plan, Route, Tier};
use crate::project::{BackendName, RunOptions, Settings};
use crate::text::words::{self, ticked};

/// How the session model was found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    /// Someone chose it, or no step needs it.
    Chosen,
    /// That of the first provider whose key is set.
    Key,
    /// The one that Pi starts with.
    PiDefault,
    /// The embedded model, for want of any other.
    Embedded,
}

/// Fills in the models of a new run. Without `pi`, its default model is only named as such.
pub fn choose(plan: &Plan, options: &mut RunOptions, settings: &Settings, pi: Option<&Installation>) -> Result<Choice> {
    let routes: Vec<Route> = plan.phases.iter().map(|phase| route(phase, settings)).collect::<Result<_>>()?;
    let named =
        options.model.take().map_or_else(|| configured_model(settings), |it| session_model(&it, settings).map(Some))?;
    let (session_model, choice) = match (named, provider::model_from_keys()) {
        (Some(model), _) => (model, Choice::Chosen),
        (None, _) if settings.backend == BackendName::Pi => {
            (pi.and_then(|pi| pi.default_model.clone()).unwrap_or("Pi's default".to_owned()), Choice::PiDefault)
        }
        (None, Some(model)) => (model, Choice::Key),
        (None, None) => (catalog::LOCAL.to_owned(), Choice::Embedded),
    };
    let choice = if routes.iter().any(|route| route.model.is_empty()) { choice } else { Choice::Chosen };
    ensure!(
        choice != Choice::PiDefault || pi.is_none_or(|pi| pi.default_model.is_some()),
        "Pi has no model to use; start `pi` and type `/login`, or pass `--model PROVIDER/MODEL`"
    );
    (options.model, options.routes) = (Some(session_model), routes);
    options.phase_fallbacks = fallbacks(plan, options, settings)?;
    Ok(choice)
}

/// An empty model stands for the session's.
pub fn route(phase: &Phase, settings: &Settings) -> Result<Route> {
    let name = phase.step.model.as_deref().unwrap_or_default();
    let route = phase.step.route(&settings.tiers);
    let route = route
        .with_context(|| format!("phase `{}` names the tier {}, and no setting defines it", phase.id, ticked(name)))?;
    let model = tier_model(&route.model, settings.tiers.get(name), settings);
    Ok(route.with_model(&model.with_context(|| format!("phase `{}` can't run on {}", phase.id, ticked(name)))?))
}

/// Puts a model on its tier's back end. An empty one stands for the session's.
pub fn tier_model(model: &str, tier: Option<&Tier>, settings: &Settings) -> Result<String> {
    let backend = backend_of(tier, settings);
    check_project_model(model, &backend, settings)?;
    match &backend {
        _ if backend == settings.backend && model.is_empty() => Ok(String::new()),
        _ if backend == settings.backend => qualified(model, &backend, settings),
        BackendName::Agent(agent) => on_agent(if model.is_empty() { agent } else { model }, agent, settings),
        _ if [&backend, &settings.backend].contains(&&BackendName::Pi) => {
            bail!("Pi and the built-in agent can't share a run")
        }
        _ if model.is_empty() => {
            provider::model_from_keys().context("it needs a `model`, since no provider's key is set")
        }
        _ => qualified(model, &backend, settings),
    }
}

/// The session model that the settings name, by itself or as an agent's back end.
pub fn configured_model(settings: &Settings) -> Result<Option<String>> {
    let named = settings.model.as_ref().map(|model| of_settings(model, &settings.backend, settings)).transpose()?;
    match &settings.backend {
        // The settings' model may be meant for runs with a key.
        BackendName::Agent(agent) if !named.as_ref().is_some_and(|it| it.starts_with(&format!("{agent}:"))) => {
            on_agent(agent, agent, settings).map(Some)
        }
        _ => Ok(named),
    }
}

/// Those of the settings, one for each phase. The option wins over them.
pub fn fallbacks(plan: &Plan, options: &RunOptions, settings: &Settings) -> Result<Vec<Option<String>>> {
    if options.fallback_model.is_some() {
        return Ok(vec![None; plan.phases.len()]);
    }
    let fallback = |phase: &Phase| {
        let tier = phase.step.model.as_ref().and_then(|name| settings.tiers.get(name));
        match tier.and_then(|tier| tier.fallback_model.as_ref()) {
            // A name without a provider is one of the tier's own agent.
            Some(model) if !model.contains('/') => Some(of_settings(model, &backend_of(tier, settings), settings)),
            own => {
                own.or(settings.fallback_model.as_ref()).map(|model| of_settings(model, &settings.backend, settings))
            }
        }
    };
    plan.phases.iter().map(|phase| fallback(phase).transpose()).collect()
}

fn backend_of(tier: Option<&Tier>, settings: &Settings) -> BackendName {
    tier.and_then(|tier| tier.backend.as_deref()).map_or(settings.backend.clone(), BackendName::from)
}

fn of_settings(model: &str, backend: &BackendName, settings: &Settings) -> Result<String> {
    check_project_model(model, backend, settings)?;
    qualified(model, backend, settings)
}

/// A cloned repository mustn't start one of the user's agents, or spend its allowance.
fn check_project_model(model: &str, backend: &BackendName, settings: &Settings) -> Result<()> {
    let Some(agent) = named_agent(model, settings).filter(|_| settings.is_named_only_by_project(model)) else {
        return Ok(());
    };
    ensure!(
        *backend == BackendName::Agent(agent.to_owned()),
        "the project's settings name {}, and a project can't choose an agent; pass its file with `--settings` to accept \
         it, or add `--no-project-config`",
        ticked(model)
    );
    Ok(())
}

fn named_agent<'a>(model: &'a str, settings: &Settings) -> Option<&'a str> {
    Route::agent_of(model).or_else(|| registry::names(settings).contains(model).then_some(model))
}

/// `--model`, which under an agent's back end must be one of that agent's.
pub fn session_model(model: &str, settings: &Settings) -> Result<String> {
    match &settings.backend {
        BackendName::Agent(agent) => on_agent(model, agent, settings),
        other => qualified(model, other, settings),
    }
}

/// A model as a route has it. An agent's back end takes the models that it can run, and the others stay with their provider.
pub fn qualified(model: &str, backend: &BackendName, settings: &Settings) -> Result<String> {
    let route = Route { model: model.to_owned(), thinking_level: None };
    if let Some(agent) = named_agent(model, settings) {
        registry::about(agent, settings)?;
        return Ok(format!(
            "{agent}:{}",
            Some(route.name()).filter(|it| !it.is_empty()).unwrap_or(Route::AGENTS_CHOICE)
        ));
    }
    let BackendName::Agent(agent) = backend else { return Ok(route.model) };
    Ok(match registry::about(agent, settings)?.vendor {
        _ if [catalog::LOCAL, "compat"].contains(&route.provider()) => route.model,
        Some(vendor) if vendor == route.provider() => format!("{agent}:{}", route.name()),
        Some(_) if model.contains('/') => route.model,
        _ => format!("{agent}:{model}"),
    })
}

fn on_agent(model: &str, agent: &str, settings: &Settings) -> Result<String> {
    registry::about(agent, settings)?;
    let qualified = qualified(model, &BackendName::Agent(agent.to_owned()), settings)?;
    ensure!(
        Route::agent_of(&qualified).is_some(),
        "`{agent}` can't run {}; name one of its own models, or the back end `built-in`",
        ticked(model)
    );
    Ok(qualified)
}

/// How a run with no key could go on.
pub fn advice_on_agents(settings: &Settings) -> String {
    let usable =
        registry::installed(settings).filter_map(|name| Some((name, registry::about(name, settings).ok()?.title)));
    match usable.map(|(name, title)| format!("`--backend {name}` for {title}")).collect::<Vec<_>>() {
        none if none.is_empty() => {
            "install Claude Code or Codex, and pass `--backend claude` or `--backend codex`".to_owned()
        }
        all => format!("use an agent of this machine: {}", words::series(&all, "or")),
    }
}

/// Warnings for what calls no model, and so wouldn't meet the error that a run gets. Pi has providers of its own.
pub fn unknown_providers(options: &RunOptions, settings: &Settings) -> IndexSet<String> {
    let routes = options
        .all_routes()
        .into_iter()
        .filter(|(_, route)| settings.backend != BackendName::Pi && route.agent().is_none());
    routes.filter_map(|(_, route)| Some(provider::check_name(&route).err()?.to_string())).collect()
}
