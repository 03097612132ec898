//! Finds a run's agents and their accounts, before any step starts.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use tokio::sync::Semaphore;

use super::agent::{Account, Agent, Session, Setup};
use super::process::Program;
use super::registry;
use crate::agents::events::Activity;
use crate::agents::handle::AttemptHandle;
use crate::plan::Route;
use crate::project::{Folders, RunOptions, Settings, expand};
use crate::system::{clock, git, keys, links, memory};

const LONGEST_START: Duration = Duration::from_secs(120);

/// By model.
#[derive(Default)]
pub struct SignedIn(IndexMap<String, Arc<Ready>>);

pub(super) struct Ready {
    pub agent: &'static dyn Agent,
    pub program: Program,
    account: Account,
    /// For the processes of this agent, and for those of any that are starting.
    pub room: Arc<Semaphore>,
    starts: Arc<Semaphore>,
}

impl SignedIn {
    pub async fn all(
        options: &RunOptions,
        folders: &Folders,
        settings: &Settings,
        mut warn: impl FnMut(String),
    ) -> Result<Self> {
        let (mut all, mut rooms) = (Self::default(), IndexMap::new());
        let routes = options.all_routes().into_iter().filter_map(|(_, route)| Some((route.agent()?.to_owned(), route)));
        let mut starts = None;
        for (name, route) in routes {
            let agent = registry::find(&name, settings)?;
            let about = agent.about();
            if route.thinking_level.is_some() && !about.takes_thinking_level {
                warn(format!("`{name}` has only its own thinking level, so `{route}` runs at that"));
            }
            if all.0.contains_key(&route.model) {
                continue;
            }
            let program = program(&name, folders, settings)?;
            let asked = clock::timeout(LONGEST_START, agent.account(&program, route.agents_model())).await;
            let account = asked.context("it gave no answer").flatten();
            let account = account
                .map_err(|error| anyhow::anyhow!(keys::redact(format!("can't use `{}`: {error:#}", route.model))))?;
            let is_chosen = options.concurrency.is_some() || settings.concurrency != Settings::default().concurrency;
            let room = || {
                if is_chosen {
                    Semaphore::MAX_PERMITS
                } else {
                    (memory::available_mebibytes() / 2 / about.mebibytes).max(1) as usize
                }
            };
            let room = rooms.entry(name).or_insert_with(|| Arc::new(Semaphore::new(room()))).clone();
            let cores = || Arc::new(Semaphore::new(thread::available_parallelism().map_or(1, usize::from)));
            all.0.insert(
                route.model,
                Arc::new(Ready { agent, program, account, room, starts: starts.get_or_insert_with(cores).clone() }),
            );
        }
        Ok(all)
    }

    pub fn accounts(&self) -> impl Iterator<Item = (&String, &Account)> {
        self.0.iter().map(|(model, ready)| (model, &ready.account))
    }

    /// For each model, a line on who pays, and whether that may be a key that only happens to be set.
    pub fn bills(&self) -> impl Iterator<Item = (String, bool)> {
        self.0.iter().map(|(model, ready)| {
            let Account { version, model: real, payer, uses_key, estimates_tokens, .. } = &ready.account;
            let on = real.as_ref().map(|real| format!(" on {real}")).unwrap_or_default();
            let estimated = if *estimates_tokens { "; tokens may be estimated" } else { "" };
            (format!("`{model}` is {} {version}{on}, paid by {payer}{estimated}", ready.agent.about().title), *uses_key)
        })
    }

    pub(super) fn ready(&self, route: &Route) -> Arc<Ready> {
        self.0[&route.model].clone()
    }
}

impl Ready {
    /// Starting takes seconds of a core, so more at once would only make each slower.
    pub async fn start(&self, setup: &Setup, handle: &AttemptHandle) -> Result<Box<dyn Session>> {
        handle.report(Activity::Held);
        let _core = self.starts.acquire().await?;
        handle.report(Activity::Asking);
        clock::timeout(LONGEST_START, self.agent.start(&self.program, &self.account, setup))
            .await
            .context("it hung while it started")?
    }
}

fn program(name: &str, folders: &Folders, settings: &Settings) -> Result<Program> {
    let entry = settings.agents.get(name).cloned().unwrap_or_default();
    let mut variables = entry.env;
    for (variable, value) in &mut variables {
        *value = expand(value).with_context(|| format!("can't use `{name}`"))?;
        if keys::names_credential(variable) {
            keys::guard_key(value);
        }
    }
    let (path, folder) = (registry::program(name, settings)?, folder(name, folders)?);
    Ok(Program { path, args: entry.args, env: variables, prefers_key: entry.use_key, folder })
}

fn folder(name: &str, folders: &Folders) -> Result<PathBuf> {
    let folder = links::resolve(&std::path::absolute(folders.runs.with_file_name("agents").join(name))?)?;
    // The user's own settings may be in a repository at their home.
    let home = env::home_dir().and_then(|home| fs::canonicalize(home).ok());
    let clone =
        git::repository_of(&folder).filter(|top| Some(*top) != home.as_deref() && folders.working.starts_with(top));
    ensure!(
        clone.is_none(),
        "Ultra's folder is inside this repository, where `{name}` would run the repository's hooks and plug-ins; set ULTRA_HOME to \
         a folder outside it"
    );
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&folder)
        .with_context(|| format!("can't make {}", folder.display()))?;
    Ok(folder)
}
