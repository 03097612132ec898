//! One entry of the setting `mcpServers`, in the form that other MCP clients use too.

use std::collections::BTreeMap;
use std::env;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::runtime::keys;

/// `npx` may have to fetch the server first.
const STARTUP_SECONDS: u32 = 60;

/// Other clients' fields are ignored, so that an entry can be pasted.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a server such as {\"command\": \"…\"} or {\"url\": \"…\"}")]
pub struct ServerConfig {
    #[serde(rename = "type")]
    pub(super) transport: Option<String>,
    pub(super) command: Option<String>,
    pub(super) args: Vec<String>,
    pub(super) env: BTreeMap<String, String>,
    pub(super) cwd: Option<PathBuf>,
    pub(super) url: Option<String>,
    pub(super) headers: BTreeMap<String, String>,
    startup_seconds: Option<NonZeroU32>,
}

impl ServerConfig {
    pub(super) fn startup_limit(&self) -> Duration {
        Duration::from_secs(self.startup_seconds.map_or(STARTUP_SECONDS, NonZeroU32::get).into())
    }

    /// Has what this server gets as a credential treated as a key: hidden in text, and kept from other tools.
    pub fn guard_secrets(&self) {
        let is_credential = |name: &str| {
            ["key", "token", "secret", "password", "auth"].iter().any(|it| name.to_lowercase().contains(it))
        };
        for (_, value) in self.env.iter().chain(&self.headers).filter(|(name, _)| is_credential(name)) {
            variables_in(value).for_each(keys::guard_variable);
            expand(value).iter().filter_map(|value| value.split_whitespace().last()).for_each(keys::guard_value);
        }
    }
}

fn variables_in(text: &str) -> impl Iterator<Item = &str> {
    text.split("${").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0))
}

/// Puts the environment's value in place of each `${NAME}`.
pub(super) fn expand(text: &str) -> Result<String> {
    variables_in(text).try_fold(text.to_owned(), |expanded, name| {
        let value = env::var(name).ok().with_context(|| format!("its settings use ${{{name}}}, which isn't set"))?;
        Ok(expanded.replacen(&format!("${{{name}}}"), &value, 1))
    })
}
