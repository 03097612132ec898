//! One entry of the setting `mcpServers`, in the form that other MCP clients use too.

use std::collections::BTreeMap;
use std::env;
use std::num::NonZeroU32;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::system::keys;

/// `npx` may have to fetch the server first.
const STARTUP_SECONDS: u32 = 60;

/// Other clients' fields are ignored, so that an entry can be pasted.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a server such as {\"command\": \"…\"} or {\"url\": \"…\"}")]
pub struct ServerConfig {
    #[serde(rename = "type")]
    pub transport: Option<String>,
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub cwd: Option<String>,
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    pub disabled: bool,
    startup_seconds: Option<NonZeroU32>,
}

impl ServerConfig {
    pub fn startup_limit(&self) -> Duration {
        Duration::from_secs(self.startup_seconds.map_or(STARTUP_SECONDS, NonZeroU32::get).into())
    }

    /// Keeps this server's credentials from other tools, and has them hidden in text.
    ///
    /// A name says little, as `SORT_KEY` shows. So of a server that isn't used, only what looks random is hidden.
    pub fn guard_secrets(&self, is_used: bool) {
        for secret in self.credentials() {
            let variable = variables_in(secret).next().filter(|name| secret.len() == name.len() + "${}".len());
            if let Some(variable) = variable {
                keys::withhold_variable(variable.split_once(":-").map_or(variable, |(name, _)| name));
            }
            if let Some(value) = expand(secret).ok().filter(|value| is_used || keys::looks_random(value)) {
                keys::guard_value(value.trim());
            }
        }
    }

    /// Whether a secret may be written out in it, in place of a `${NAME}`.
    pub fn may_hold_secret(&self) -> bool {
        let is_secret_url = |text: &&String| text.contains("://") && text.contains(['@', '?']) && !text.contains("${");
        let mut texts = self.args.iter().chain(&self.url).chain(self.env.values()).chain(self.headers.values());
        self.credentials().any(|it| !it.contains("${")) || texts.any(|it| is_secret_url(&it) || keys::looks_random(it))
    }

    /// The last word of each, so that `Bearer` stays readable.
    fn credentials(&self) -> impl Iterator<Item = &str> {
        let entries = self.env.iter().chain(&self.headers).filter(|(name, _)| keys::names_credential(name));
        entries.filter_map(|(_, value)| value.split_whitespace().last())
    }
}

fn variables_in(text: &str) -> impl Iterator<Item = &str> {
    text.split("${").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0))
}

/// Puts the environment's value in place of each `${NAME}`, or `${NAME:-DEFAULT}`.
pub fn expand(text: &str) -> Result<String> {
    variables_in(text).try_fold(text.to_owned(), |expanded, reference| {
        let value = match reference.split_once(":-") {
            Some((name, default)) => env::var(name).ok().filter(|it| !it.is_empty()).unwrap_or(default.to_owned()),
            None => env::var(reference)
                .ok()
                .with_context(|| format!("its settings use ${{{reference}}}, which isn't set"))?,
        };
        Ok(expanded.replacen(&format!("${{{reference}}}"), &value, 1))
    })
}
