//! What can be refused before any step starts on Pi: models, tools and dynamic extensions that aren't there.

use anyhow::{Context, Result, bail, ensure};

use super::builder::Builder;
use super::child::Child;
use super::{Outfit, Pi, flags};
use crate::plan::tools::OUTPUT;
use crate::plan::{PhaseId, Route};
use crate::runtime::agent::provider::LOCAL;
use crate::runtime::catalog;
use crate::text::words::{self, ticked};

impl Pi {
    /// A phase that earlier sittings have finished needs nothing any more.
    pub(super) async fn preflight(&self, finished: &[PhaseId]) -> Result<()> {
        let mut follows_builder = false;
        for (_, outfit) in self.phases.iter().enumerate().filter(|(index, _)| !finished.contains(&PhaseId(*index))) {
            let check = async {
                self.check_model(outfit)?;
                let names = &outfit.phase.step.dynamic_extensions;
                names.iter().try_for_each(|name| catalog::check_name(name))?;
                // The builder may yet publish or mend them.
                if follows_builder && !names.is_empty() { Ok(()) } else { self.check_tools(outfit).await }
            };
            check.await.with_context(|| format!("phase `{}` can't run on Pi", outfit.phase.id))?;
            follows_builder |= outfit.phase.step.is_builder();
        }
        Ok(())
    }

    /// Pi would take a near name for another model, in silence.
    fn check_model(&self, Outfit { route, compat, .. }: &Outfit) -> Result<()> {
        let (Route { model, .. }, models) = (route, &self.installation.models);
        if compat.is_some() || models.contains_key(model) {
            return Ok(());
        }
        ensure!(route.provider() != LOCAL, "the embedded model runs only on the built-in back end");
        let hint = words::closest(model, models.keys().map(String::as_str))
            .map_or("`pi --list-models` lists those it has".to_owned(), |it| it.question());
        bail!("Pi has no model {}, or no login for it; {hint}", ticked(model))
    }

    async fn check_tools(&self, outfit: &Outfit) -> Result<()> {
        let step = &outfit.phase.step;
        let (mut loaded, mut dynamic) = (self.installation.extensions.clone(), Vec::new());
        for name in &step.dynamic_extensions {
            let published = self.catalog.get(name)?;
            self.catalog.verified(&published)?;
            if let Some(tool) = published.tools.iter().find(|tool| loaded.iter().any(|it| it.tools.contains(tool))) {
                bail!("the dynamic extension `{name}` has the tool `{tool}`, and so has one that loads before it");
            }
            let path = self.catalog.folder(&published).join(catalog::ENTRY_POINT);
            loaded.push(super::Extension { path: path.clone(), tools: published.tools, flags: published.flags });
            dynamic.push(path);
        }
        let mut known: Vec<String> = self.installation.tools.iter().map(|tool| tool.name.clone()).collect();
        known.extend(loaded.iter().flat_map(|extension| extension.tools.clone()));
        known.extend(outfit.remote_tools.iter().map(|tool| tool.name.clone()));
        let missing = |known: &[String]| {
            step.tools.iter().find(|tool| !known.contains(tool) && !Builder::has(tool) && *tool != OUTPUT)
        };
        // A flag may make an extension register more, which only a child with that flag can show.
        if missing(&known).is_some() {
            // A bad flag fails its step, as the format says.
            let Ok(flags) = flags::effective(&self.inherited_flags, &step.flags, &loaded) else { return Ok(()) };
            if !flags.is_empty() {
                let (child, ready) = Child::start(self.command(&dynamic, &flags, outfit.needs_mcp())).await?;
                child.end().await;
                known.extend(ready.tools.into_iter().map(|tool| tool.name));
            }
        }
        if let Some(tool) = missing(&known) {
            let hint = words::closest(tool, known.iter().map(String::as_str))
                .map_or("`ultra tools --backend pi` lists them".to_owned(), |it| it.question());
            bail!("there is no tool {}; {hint}", ticked(tool));
        }
        match step.tools.iter().find_map(|tool| self.installation.broken_tools.get_key_value(tool)) {
            Some((tool, why)) => bail!("its tool `{tool}` doesn't work: {why}"),
            None => Ok(()),
        }
    }
}
