//! One entry of the setting `mcpServers`, in the form that other MCP clients use too.

use std::collections::BTreeMap;
use std::env;
use std::num::NonZeroU32;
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
    pub(super) cwd: Option<String>,
    pub(super) url: Option<String>,
    pub(super) headers: BTreeMap<String, String>,
    pub disabled: bool,
    startup_seconds: Option<NonZeroU32>,
}

impl ServerConfig {
    pub(super) fn startup_limit(&self) -> Duration {
        Duration::from_secs(self.startup_seconds.map_or(STARTUP_SECONDS, NonZeroU32::get).into())
    }

    /// Has what this server gets as a credential treated as a key: hidden in text, and kept from other tools.
    pub fn guard_secrets(&self) {
        let is_credential = |name: &str| {
            ["key", "token", "secret", "password", "authorization"].iter().any(|end| name.to_lowercase().ends_with(end))
        };
        let credentials = self.env.iter().chain(&self.headers).filter(|(name, _)| is_credential(name));
        // The last word, so that `Bearer` stays readable.
        for secret in credentials.filter_map(|(_, value)| value.split_whitespace().last()) {
            match variables_in(secret).next().filter(|name| secret.len() == name.len() + "${}".len()) {
                Some(variable) => keys::guard_variable(variable),
                None => expand(secret).iter().for_each(|value| keys::guard_value(value)),
            }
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
