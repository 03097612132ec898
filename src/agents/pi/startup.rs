//! From a step to a Pi child that is ready for its assignment. Whatever fails here fails before any request.

use std::path::Path;
use std::sync::atomic::Ordering;

use anyhow::{Context, Result, bail, ensure};
use futures::future::BoxFuture;
use serde_json::{Value, json};

use super::backend::Pi;
use super::builder::Builder;
use super::child::Child;
use super::conversation::{PiConversation, State};
use super::flags;
use super::installation::Extension;
use super::protocol::{Declaration, PiTool, Setup};
use super::setup::PhaseSetup;
use crate::agents::backend::{Backend, Task};
use crate::agents::handle::AttemptHandle;
use crate::agents::session;
use crate::engine::{FailureCode, Fault};
use crate::system::{keys, lock};
use crate::text::words::ticked;
use crate::tools::{Blocked, Tool};
use crate::workspace::RUN_MARK;

/// About what Pi's system prompt and tools add to a request.
const OWN_PROMPT_BYTES: usize = 8000;

impl Pi {
    async fn start<'a>(
        &'a self,
        setup: &'a PhaseSetup,
        task: Task,
        handle: &AttemptHandle,
    ) -> Result<PiConversation<'a>> {
        let (step, route, run_folder) = (&setup.phase.step, &setup.route, self.folders.runs.join(handle.run_id()));
        let dynamic = self.snapshots(setup, &run_folder.join("extensions"))?;
        let paths: Vec<_> = dynamic.iter().map(|extension| extension.path.clone()).collect();
        let loaded = [self.installation.extensions.clone(), dynamic].concat();
        let flags = flags::effective(&self.inherited_flags, &step.flags, &loaded)?;

        let mut command = self.command(&paths, &flags, setup.needs_mcp());
        command.args(["--model", &route.model]).env(RUN_MARK, handle.run_id()).current_dir(&task.working);
        command.args(route.thinking_level.iter().flat_map(|level| ["--thinking".to_owned(), level.to_string()]));
        command.envs(setup.compat.as_ref().map(|provider| ("ULTRA_PI_COMPAT", json!(provider).to_string())));
        let (mut child, ready) = Child::start(command).await.context("Pi didn't start")?;
        let chosen = ready.model.unwrap_or_default();
        ensure!(chosen == route.model, "Pi chose {} in place of `{}`", ticked(&chosen), route.model);

        let is_strict = setup.is_strict.load(Ordering::Relaxed);
        let is_given = |tool: &&PiTool| step.is_builder() || step.tools.contains(&tool.name);
        let mut tools: Vec<&Tool> = ready.tools.iter().filter(is_given).filter_map(PiTool::replacement).collect();
        let blocked = (!step.tools.is_empty()).then(Blocked::tool);
        tools.extend(setup.remote_tools.iter().chain(blocked).map(|tool| &**tool));
        let mut declare: Vec<_> =
            tools.iter().map(|it| Declaration::new(&it.name, &it.description, it.parameters.clone())).collect();
        declare.extend(step.is_builder().then(Builder::declarations).into_iter().flatten());
        declare.push(setup.output_tool(is_strict));
        let mut activate = Vec::new();
        for name in step.tools.iter().filter(|name| declare.iter().all(|own| own.name != **name)) {
            check_active(name, &ready.tools, &loaded)?;
            activate.push(name.clone());
        }
        if step.is_builder() {
            let is_available =
                |tool: &&PiTool| tool.is_active && tool.replacement().is_none() && !step.tools.contains(&tool.name);
            activate.extend(ready.tools.iter().filter(is_available).map(|tool| tool.name.clone()));
        }
        activate.extend(declare.iter().map(|own| own.name.clone()));
        let (instructions, context_files) = (setup.instructions.trim_end(), &self.context_files);
        let key_variables = keys::guarded_variables();
        child
            .answer(&Setup { declare, activate, instructions, context_files, key_variables, mask: keys::MASK })
            .await?;
        child.response().await?;

        Ok(PiConversation {
            child,
            setup,
            tools,
            builder: step.is_builder().then(|| Builder::new(self, run_folder.join("working-copies"))),
            workspace: task.workspace(handle.run_id(), None),
            idle: self.idle,
            is_strict,
            bytes: OWN_PROMPT_BYTES + task.prompt.text.len(),
            unsent: vec![task.prompt.text],
            attachments: task.attachments,
            state: State::default(),
        })
    }

    fn snapshots(&self, setup: &PhaseSetup, folder: &Path) -> Result<Vec<Extension>> {
        let mut pinned = lock(&setup.pinned);
        if pinned.is_none() {
            let names = setup.phase.step.dynamic_extensions.iter();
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

impl Backend for Pi {
    fn run<'a>(&'a self, task: Task, handle: &'a AttemptHandle) -> BoxFuture<'a, Result<Value, Fault>> {
        Box::pin(async move {
            let setup = &self.setups[&(task.phase, task.route.clone())];
            let started = tokio::select! {
                biased;
                fault = handle.aborted() => return Err(fault),
                started = self.start(setup, task, handle) => started,
            };
            let mut conversation =
                started.map_err(|error| Fault::new(FailureCode::Session, keys::redact(format!("{error:#}"))))?;
            let result = session::run(&mut conversation, &setup.limits, Vec::new(), handle).await;
            conversation.child.end().await;
            result
        })
    }
}
