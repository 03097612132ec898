//! The command line of a Pi child, and what to say when there is no Pi that can run it.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use serde_json::{Value, json};
use tokio::process::Command;

use crate::models::provider;
use crate::plan::{Flag, Route};
use crate::project::{Folders, Settings};
use crate::system::{atomic, hash, keys};
use crate::workspace::UNATTENDED;

const OLDEST_PI: [u32; 2] = [1, 10];
const OLDEST_NODE: [u32; 2] = [22, 19];
const HOW_TO_INSTALL: &str = "`npm install -g @earendil-works/pi-coding-agent`";
const BRIDGE: &str = include_str!("bridge.ts");

#[derive(Clone, Debug)]
pub(super) struct Launcher {
    program: OsString,
    folders: Folders,
    bridge: PathBuf,
}

impl Launcher {
    pub fn new(folders: &Folders) -> Result<Self> {
        Ok(Self { program: program(), folders: folders.clone(), bridge: unpack(folders, BRIDGE)? })
    }

    /// Pi loads `extensions` in their order, ahead of those that it finds itself.
    pub fn command(&self, extensions: &[PathBuf], flags: &BTreeMap<String, Flag>, needs_mcp: bool) -> Command {
        let mut command = Command::new(&self.program);
        // Context files are read once a run, and the bridge hands them in.
        command.args(["--mode", "rpc", "--no-session", "--no-context-files", "--exclude-tools", "run_workflow"]);
        command.args((!needs_mcp).then_some("--no-mcp"));
        let trust = if self.folders.trusts_project { self.folders.pi_trust } else { Some(false) };
        command.args(trust.map(|trusts| if trusts { "--approve" } else { "--no-approve" }));
        for extension in [&self.bridge].into_iter().chain(extensions) {
            command.arg("-e").arg(extension);
        }
        // Pi reads `--name=false` as true.
        command.args(flags.iter().filter_map(|(name, value)| match value {
            Flag::Switch(is_on) => is_on.then(|| format!("--{name}")),
            Flag::Text(text) => Some(format!("--{name}={text}")),
        }));
        command.current_dir(&self.folders.working).env("ULTRA_PI_CHILD", "1").env("PI_SKIP_VERSION_CHECK", "1");
        command.envs(UNATTENDED);
        command
    }

    /// An old Pi or Node fails in words that don't say so.
    pub async fn diagnose(&self, failure: anyhow::Error) -> anyhow::Error {
        let (pi, node) = tokio::join!(version_of(Path::new(&self.program)), version_of(Path::new("node")));
        let needs_node = "Pi needs Node 22.19 or later, from nodejs.org or conda-forge";
        match (pi, node) {
            (Ok(Some(version)), _) => check_version(&version).err().unwrap_or_else(|| {
                let is_silent = failure.to_string().ends_with("exit status: 0");
                failure.context(if is_silent {
                    "Pi didn't start, perhaps since an extension opens a dialog at once"
                } else {
                    "Pi didn't start"
                })
            }),
            (Err(_), _) => anyhow!(
                "`--backend pi` needs Pi 1.10 or later, and `{}` can't be run; install it with {HOW_TO_INSTALL}, or \
                 name it in ULTRA_PI. {needs_node}",
                self.program.display()
            ),
            (_, Ok(Some(node))) if is_older(&node, OLDEST_NODE) => anyhow!("{needs_node}, and this Node is {node}"),
            (_, Err(_)) => anyhow!("{needs_node}, and there is no `node`"),
            _ => failure.context("Pi didn't start"),
        }
    }
}

fn program() -> OsString {
    env::var_os("ULTRA_PI").filter(|it| !it.is_empty()).unwrap_or("pi".into())
}

/// That of the user's Pi, if it is one that Ultra can use.
pub async fn version() -> Result<String> {
    let program = program();
    let missing = || anyhow!("`{}` can't be run; install it with {HOW_TO_INSTALL}", program.display());
    let version = version_of(Path::new(&program)).await.ok().flatten().ok_or_else(missing)?;
    check_version(&version).map(|()| version)
}

pub(super) fn check_version(version: &str) -> Result<()> {
    let too_old = anyhow!("`--backend pi` needs Pi 1.10 or later, and this is {version}; run {HOW_TO_INSTALL}");
    if is_older(version, OLDEST_PI) { Err(too_old) } else { Ok(()) }
}

/// The path stays the same from run to run, so that Pi compiles the file only once.
pub(super) fn unpack(folders: &Folders, source: &str) -> Result<PathBuf> {
    let path = folders.cache.join("pi").join(hash(source)).join("index.ts");
    atomic::update(&path, source.as_bytes()).map(|()| path)
}

/// Pi has no `compat` provider, so the bridge registers this one.
pub(super) fn compat_provider(route: &Route, settings: &Settings) -> Result<Value> {
    let model = json!({
        "id": route.name(), "name": route.name(), "input": ["text", "image"],
        "reasoning": route.thinking_level.is_some(),
        "thinkingLevelMap": {"off": "none", "xhigh": "xhigh", "max": "max"},
        "cost": {"input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0},
        "contextWindow": u32::MAX, "maxTokens": 1 << 20,
        "compat": {"supportsStrictMode": true, "supportsDeveloperRole": false, "supportsStore": false,
                   "maxTokensField": "max_completion_tokens"},
    });
    let key = keys::get(keys::COMPAT).map_or("none".to_owned(), |_| format!("${}", keys::COMPAT[0]));
    let url = provider::compat_url(settings)?;
    Ok(json!({"baseUrl": url.as_str(), "api": "openai-completions", "apiKey": key, "models": [model]}))
}

/// Gives `None` if the program starts, and then fails.
async fn version_of(program: &Path) -> std::io::Result<Option<String>> {
    let output = Command::new(program).arg("--version").output().await?;
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).trim().to_owned();
    Ok(output.status.success().then_some(printed))
}

fn is_older(version: &str, oldest: [u32; 2]) -> bool {
    let numbers: Vec<u32> = version.trim_start_matches('v').split('.').map_while(|it| it.parse().ok()).collect();
    numbers.len() >= 2 && numbers[..] < oldest[..]
}
