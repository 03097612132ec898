//! From a step to a Pi child that is ready for its assignment. Whatever fails here fails before any request.

use std::path::Path;
use std::sync::atomic::Ordering;

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;

use super::builder::Builder;
use super::child::Child;
use super::conversation::{PiConversation, State};
use super::protocol::{Declaration, PiTool, Setup};
use super::{Extension, Outfit, Pi, flags};
use crate::plan::tools::BUILT_IN;
use crate::runtime::agent::Control;
use crate::runtime::keys;
use crate::runtime::lock;
use crate::runtime::tools::{RUN_MARK, Workspace};
use crate::text::words::ticked;

impl Pi {
    pub(super) async fn start<'a>(
        &'a self,
        outfit: &'a Outfit,
        prompt: String,
        control: &Control,
    ) -> Result<PiConversation<'a>> {
        let (step, route, run_folder) = (&outfit.phase.step, &outfit.route, self.folders.runs.join(control.run_id()));
        let dynamic = self.snapshots(outfit, &run_folder.join("extensions"))?;
        let paths: Vec<_> = dynamic.iter().map(|extension| extension.path.clone()).collect();
        let loaded = [self.installation.extensions.clone(), dynamic].concat();
        let flags = flags::effective(&self.inherited_flags, &step.flags, &loaded)?;

        let mut command = self.command(&paths, &flags, outfit.needs_mcp());
        command.args(["--model", &route.model]).env(RUN_MARK, control.run_id());
        command.args(route.thinking_level.iter().flat_map(|level| ["--thinking".to_owned(), level.to_string()]));
        command.envs(outfit.compat.as_ref().map(|provider| ("ULTRA_PI_COMPAT", json!(provider).to_string())));
        let (mut child, ready) = Child::start(command).await.context("Pi didn't start")?;
        let chosen = ready.model.unwrap_or_default();
        ensure!(chosen == route.model, "Pi chose {} in place of `{}`", ticked(&chosen), route.model);

        let is_strict = outfit.is_strict.load(Ordering::Relaxed);
        let remote = outfit.remote_tools.iter();
        let mut declare: Vec<_> =
            remote.map(|it| Declaration::new(&it.name, &it.description, it.parameters.clone())).collect();
        declare.extend(step.is_builder().then(Builder::declarations).into_iter().flatten());
        declare.push(outfit.output_tool(is_strict));
        let mut activate = Vec::new();
        for name in step.tools.iter().filter(|name| declare.iter().all(|own| own.name != **name)) {
            check_active(name, &ready.tools, &loaded)?;
            activate.push(name.clone());
        }
        if step.is_builder() {
            let is_available = |tool: &&PiTool| {
                (tool.is_active || BUILT_IN.contains(&tool.name.as_str()) && tool.is_usable())
                    && !self.installation.broken_tools.contains_key(&tool.name)
                    && !step.tools.contains(&tool.name)
            };
            activate.extend(ready.tools.iter().filter(is_available).map(|tool| tool.name.clone()));
        }
        activate.extend(declare.iter().map(|own| own.name.clone()));
        let (instructions, context_files) = (outfit.instructions.trim_end(), &self.context_files);
        let key_variables = keys::guarded_variables();
        child.answer(&Setup { declare, activate, instructions, context_files, key_variables }).await?;
        child.response().await?;

        Ok(PiConversation {
            child,
            outfit,
            builder: step.is_builder().then(|| Builder::new(self, run_folder.join("working-copies"))),
            workspace: Workspace::new(self.folders.working.clone(), control.run_id(), None),
            idle: self.idle,
            is_strict,
            unsent: vec![prompt],
            state: State::default(),
        })
    }

    fn snapshots(&self, outfit: &Outfit, folder: &Path) -> Result<Vec<Extension>> {
        let mut pinned = lock(&outfit.pinned);
        if pinned.is_none() {
            let names = outfit.phase.step.dynamic_extensions.iter();
            *pinned = Some(names.map(|name| self.catalog.get(name)).collect::<Result<_>>()?);
        }
        let snapshots = pinned.iter().flatten().map(|published| {
            let path = self.catalog.snapshot(published, folder)?;
            Ok(Extension { path, tools: published.tools.clone(), flags: published.flags.clone() })
        });
        snapshots.collect()
    }
}

fn check_active(name: &str, tools: &[PiTool], loaded: &[Extension]) -> Result<()> {
    let tool = tools.iter().find(|it| it.name == name).with_context(|| format!("Pi has no tool {}", ticked(name)))?;
    if tool.is_usable() {
        return Ok(());
    }
    let owners = loaded.iter().filter(|it| it.path == *tool.owner || it.tools.contains(&tool.name));
    let flags: Vec<String> = owners.flat_map(|extension| &extension.flags).map(flags::describe).collect();
    let hint = match flags.join("; ") {
        flags if flags.is_empty() => "it has no flags".to_owned(),
        flags => format!("the step's `flags` can set {flags}"),
    };
    bail!("the tool `{name}` is still inactive after start-up. It belongs to the extension {}; {hint}", tool.owner)
}
