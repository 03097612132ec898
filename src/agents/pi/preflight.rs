//! Sets Pi up for a run, and refuses what no step could do: models, tools and dynamic extensions that aren't there.

use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexSet;

use super::backend::Pi;
use super::builder::Builder;
use super::child::Child;
use super::flags;
use super::installation::Installation;
use super::launcher::{self, Launcher};
use super::setup::{CONTRACT, PhaseSetup};
use crate::agents::backend::BackendSetup;
use crate::agents::instructions::{self, ROLE};
use crate::agents::limits::SessionLimits;
use crate::models::OutputTool;
use crate::models::catalog::LOCAL;
use crate::plan::tools::OUTPUT;
use crate::plan::{PhaseId, Route};
use crate::project::{Catalog, extensions};
use crate::text::words::{self, ticked};
use crate::tools::Server;

impl Pi {
    pub async fn new(
        installation: Installation,
        setup: &BackendSetup<'_>,
        routes: IndexSet<(PhaseId, Route)>,
        servers: &[Server],
    ) -> Result<Self> {
        let BackendSetup { job, options, folders, settings, finished, .. } = *setup;
        let limits = SessionLimits::of_each(&routes, &job.plan, options, settings)?;
        let pinned: Vec<Arc<Mutex<_>>> = job.plan.phases.iter().map(|_| Arc::default()).collect();
        let setup = |((id, route), limits): ((PhaseId, Route), SessionLimits)| {
            let phase = &job.plan[id];
            let is_compat = route.provider() == "compat" && !installation.models.contains_key(&route.model);
            let contract = if phase.step.is_builder() { CONTRACT } else { "" };
            let output = OutputTool::through_pi(route.provider(), limits.schema.clone());
            let remote = servers.iter().flat_map(|server| &server.tools);
            let setup = PhaseSetup {
                compat: is_compat.then(|| launcher::compat_provider(&route, settings)).transpose()?,
                instructions: format!("{ROLE}{}\n\n{contract}", instructions::rules(phase, &folders.working, options)),
                is_strict: output.can_be_strict().into(),
                remote_tools: remote.filter(|tool| phase.step.tools.contains(&tool.name)).cloned().collect(),
                pinned: pinned[id.0].clone(),
                phase: phase.clone(),
                limits,
                route: route.clone(),
                output,
            };
            Ok(((id, route), setup))
        };
        let pi = Self {
            setups: routes.into_iter().zip(limits).map(setup).collect::<Result<_>>()?,
            launcher: Launcher::new(folders)?,
            installation,
            catalog: Catalog::of(folders),
            folders: folders.clone(),
            context_files: job.context_files.clone(),
            inherited_flags: options.pi_flags.iter().cloned().collect(),
            idle: settings.idle,
        };
        pi.preflight(finished).await.map(|()| pi)
    }

    /// A phase that earlier invocations have finished needs nothing any more.
    async fn preflight(&self, finished: &[PhaseId]) -> Result<()> {
        let mut follows_builder = false;
        for (_, setup) in self.setups.iter().filter(|((phase, _), _)| !finished.contains(phase)) {
            let check = async {
                self.check_model(setup)?;
                let names = &setup.phase.step.dynamic_extensions;
                names.iter().try_for_each(|name| extensions::check_name(name))?;
                // The builder may yet publish or mend them.
                if follows_builder && !names.is_empty() { Ok(()) } else { self.check_tools(setup).await }
            };
            check.await.with_context(|| format!("phase `{}` can't run on Pi", setup.phase.id))?;
            follows_builder |= setup.phase.step.is_builder();
        }
        Ok(())
    }

    /// Pi would take a near name for another model, in silence.
    fn check_model(&self, PhaseSetup { route, compat, .. }: &PhaseSetup) -> Result<()> {
        let (Route { model, .. }, models) = (route, &self.installation.models);
        if compat.is_some() || models.contains_key(model) {
            return Ok(());
        }
        ensure!(route.provider() != LOCAL, "the embedded model runs only on the built-in back end");
        let hint = words::closest(model, models.keys().map(String::as_str))
            .map_or("`pi --list-models` lists those it has".to_owned(), |it| it.question());
        bail!("Pi has no model {}, or no login for it; {hint}", ticked(model))
    }

    async fn check_tools(&self, setup: &PhaseSetup) -> Result<()> {
        let step = &setup.phase.step;
        let (mut loaded, mut dynamic) = (self.installation.extensions.clone(), Vec::new());
        for name in &step.dynamic_extensions {
            let published = self.catalog.get(name)?;
            self.catalog.verified(&published)?;
            if let Some(tool) = published.tools.iter().find(|tool| loaded.iter().any(|it| it.tools.contains(tool))) {
                bail!("the dynamic extension `{name}` has the tool `{tool}`, and so has one that loads before it");
            }
            let path = self.catalog.folder(&published).join(extensions::ENTRY_POINT);
            loaded.push(super::Extension { path: path.clone(), tools: published.tools, flags: published.flags });
            dynamic.push(path);
        }
        let mut known: Vec<String> = self.installation.tools.iter().map(|tool| tool.name.clone()).collect();
        known.extend(loaded.iter().flat_map(|extension| extension.tools.clone()));
        known.extend(setup.remote_tools.iter().map(|tool| tool.name.clone()));
        let missing = |known: &[String]| {
            step.tools.iter().find(|tool| !known.contains(tool) && !Builder::has(tool) && *tool != OUTPUT)
        };
        // A flag may make an extension register more, which only a child with that flag can show.
        if missing(&known).is_some() {
            // A bad flag fails its step, as the format says.
            let Ok(flags) = flags::effective(&self.inherited_flags, &step.flags, &loaded) else { return Ok(()) };
            if !flags.is_empty() {
                let (child, ready) = Child::start(self.command(&dynamic, &flags, setup.needs_mcp())).await?;
                child.end().await;
                known.extend(ready.tools.into_iter().map(|tool| tool.name));
            }
        }
        if let Some(tool) = missing(&known) {
            let hint = words::closest(tool, known.iter().map(String::as_str))
                .map_or("`ultra tools --backend pi` lists them".to_owned(), |it| it.question());
            bail!("there is no tool {}; {hint}", ticked(tool));
        }
        Ok(())
    }
}
