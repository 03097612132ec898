//! What the user's Pi has: models, extensions, tools and context files. One child finds that out, once a run.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, bail};
use serde::Deserialize;
use serde_json::json;
use tokio::process::Command;

use super::child::Child;
use super::launcher::{self, Launcher};
use super::protocol::{PiTool, Question, Setup};
use crate::plan::tools::MCP_PREFIX;
use crate::runtime::catalog::FlagSpec;
use crate::runtime::prices::Price;
use crate::runtime::{ContextFiles, Folders, keys};

const PROBE: &str = include_str!("probe.ts");

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Installation {
    version: String,
    /// In the order in which Pi loads them.
    pub extensions: Vec<Extension>,
    /// Those that Pi has a login or a key for, by `PROVIDER/MODEL`.
    pub models: BTreeMap<String, Option<Price>>,
    key_variables: Vec<String>,
    pub context_files: ContextFiles,
    /// By a tool's name, why it can't work.
    pub broken_tools: BTreeMap<String, String>,
    #[serde(skip)]
    pub default_model: Option<String>,
    #[serde(skip)]
    pub tools: Vec<PiTool>,
    #[serde(skip)]
    pub extension_errors: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Extension {
    pub path: PathBuf,
    pub tools: Vec<String>,
    pub flags: Vec<FlagSpec>,
}

impl Installation {
    /// Only the `needed` tools are tried out, and Pi's MCP servers start only if one of them may be theirs.
    pub async fn probe(folders: &Folders, needed: &[&str]) -> Result<Self> {
        let launcher = Launcher::new(folders)?;
        let needs_mcp = needed.iter().any(|tool| tool.starts_with(MCP_PREFIX));
        let command = launcher.command(&[], &BTreeMap::new(), needs_mcp);
        let installation = match Self::of_child(command, folders, &[], needed).await {
            Ok(installation) => installation,
            Err(failure) => return Err(launcher.diagnose(failure).await),
        };
        launcher::check_version(&installation.version)?;
        installation.key_variables.iter().for_each(|name| keys::guard_variable(name));
        Ok(installation)
    }

    /// `added` are the extensions that the command names, and Pi wouldn't find itself.
    pub(super) async fn of_child(
        mut command: Command,
        folders: &Folders,
        added: &[PathBuf],
        needed: &[&str],
    ) -> Result<Self> {
        command.arg("-e").arg(launcher::unpack(folders, PROBE)?);
        let (mut child, ready) = Child::start(command).await?;
        let context_files = &ContextFiles::default();
        let (declare, activate, key_variables) = Default::default();
        child.answer(&Setup { declare, activate, instructions: "", context_files, key_variables }).await?;
        child.response().await?;
        let request = json!({"extensions": added, "tools": needed});
        let Question::Report(report) = child.inquire(&format!("/ultra-probe {request}")).await? else {
            bail!("an extension made a request of its own while Pi started")
        };
        let extension_errors = std::mem::take(&mut child.extension_errors);
        child.end().await;
        let found: Self = serde_json::from_value(report)?;
        let default_model = ready.model.filter(|model| found.models.contains_key(model));
        Ok(Self { default_model, tools: ready.tools, extension_errors, ..found })
    }
}
