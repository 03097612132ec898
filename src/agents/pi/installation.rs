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
use crate::project::{ContextFiles, FlagSpec, Folders, Price};
use crate::system::keys;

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
    /// Pi's MCP servers start only if their tools are needed.
    pub async fn probe(folders: &Folders, needs_mcp: bool) -> Result<Self> {
        let launcher = Launcher::new(folders)?;
        let command = launcher.command(&[], &BTreeMap::new(), needs_mcp);
        let installation = match Self::of_child(command, folders, &[]).await {
            Ok(installation) => installation,
            Err(failure) => return Err(launcher.diagnose(failure).await),
        };
        launcher::check_version(&installation.version)?;
        for name in &installation.key_variables {
            keys::guard_variable(name);
        }
        Ok(installation)
    }

    /// `added` are the extensions that the command names, and Pi wouldn't find itself.
    pub(super) async fn of_child(mut command: Command, folders: &Folders, added: &[PathBuf]) -> Result<Self> {
        command.arg("-e").arg(launcher::unpack(folders, PROBE)?);
        let (mut child, ready) = Child::start(command).await?;
        let context_files = &ContextFiles::default();
        let (declare, activate, key_variables) = Default::default();
        child
            .answer(&Setup { declare, activate, instructions: "", context_files, key_variables, mask: keys::MASK })
            .await?;
        child.response().await?;
        let request = json!({"extensions": added});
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
