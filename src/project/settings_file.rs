//! One file of settings, as it is written.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, ensure};
use indexmap::IndexMap;
use serde::de::{Error, IgnoredAny};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::mcp_server::ServerConfig;
use super::prices::Prices;
use crate::plan::{ThinkingLevel, Tier, is_name};
use crate::text::words::{self, ticked};

/// For suggesting the key that was meant.
const KEYS: [&str; 17] = [
    "agents",
    "backend",
    "model",
    "fallbackModel",
    "baseUrl",
    "modelTiers",
    "concurrency",
    "maxRetries",
    "requestRetries",
    "maxTurns",
    "maxCost",
    "maxTokens",
    "idleSeconds",
    "fanoutToolAllowlist",
    "prices",
    "serviceTier",
    "mcpServers",
];

/// What is left out keeps the value of the files before. Where there are two `Option`s, `null` clears that value.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct SettingsFile {
    pub backend: Option<BackendName>,
    #[serde(deserialize_with = "given")]
    pub model: Option<Option<String>>,
    #[serde(deserialize_with = "given")]
    pub fallback_model: Option<Option<String>>,
    #[serde(deserialize_with = "given")]
    pub base_url: Option<Option<String>>,
    pub model_tiers: BTreeMap<String, TierChanges>,
    #[serde(deserialize_with = "at_least::<1, _, _>")]
    pub concurrency: Option<usize>,
    #[serde(deserialize_with = "at_least::<0, _, _>")]
    pub max_retries: Option<u32>,
    #[serde(deserialize_with = "at_least::<0, _, _>")]
    pub request_retries: Option<u32>,
    #[serde(deserialize_with = "at_least::<1, _, _>")]
    pub max_turns: Option<u32>,
    #[serde(deserialize_with = "at_least::<1, _, _>")]
    pub max_tokens: Option<u64>,
    #[serde(deserialize_with = "dollars")]
    pub max_cost: Option<f64>,
    #[serde(deserialize_with = "at_least::<1, _, _>")]
    pub idle_seconds: Option<u32>,
    pub fanout_tool_allowlist: Vec<String>,
    pub prices: Prices,
    pub service_tier: Option<ServiceTier>,
    pub mcp_servers: BTreeMap<String, ServerConfig>,
    pub agents: BTreeMap<String, AgentEntry>,
    #[serde(flatten)]
    unknown: IndexMap<String, IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    rename_all = "camelCase",
    expecting = "a tier such as {\"model\": \"PROVIDER/MODEL\"}"
)]
pub(super) struct TierChanges {
    #[serde(deserialize_with = "given")]
    backend: Option<Option<String>>,
    #[serde(deserialize_with = "given")]
    model: Option<Option<String>>,
    #[serde(deserialize_with = "given")]
    fallback_model: Option<Option<String>>,
    #[serde(deserialize_with = "given")]
    thinking_level: Option<Option<ThinkingLevel>>,
    #[serde(deserialize_with = "given")]
    instructions: Option<Option<String>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum BackendName {
    #[default]
    BuiltIn,
    Pi,
    /// A coding agent.
    #[serde(untagged)]
    Agent(String),
}

/// How to start a coding agent. One that Ultra doesn't know by its name must speak ACP.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    rename_all = "camelCase",
    expecting = "an agent such as {\"command\": \"PROGRAM\"}"
)]
pub struct AgentEntry {
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// The user's word that it has no tools but those that it is served.
    pub own_tools_off: bool,
    /// Whether a key in the environment wins over a subscription.
    pub use_key: bool,
}

impl From<&str> for BackendName {
    fn from(name: &str) -> Self {
        match name {
            "built-in" => Self::BuiltIn,
            "pi" => Self::Pi,
            agent => Self::Agent(agent.to_owned()),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ServiceTier {
    #[default]
    Standard,
    /// Half the price, and slower.
    Flex,
}

impl SettingsFile {
    pub fn read(entries: Value) -> Result<Self> {
        let file: Self = serde_path_to_error::deserialize(entries)
            .map_err(|error| anyhow!("invalid {}: {}", ticked(&error.path().to_string()), error.inner()))?;
        ensure!(
            !file.prices.0.values().any(|price| price.is_negative()),
            "invalid `prices`: a price can't be negative"
        );
        for name in file.agents.keys() {
            ensure!(
                is_name(name) && !["built-in", "pi", "local"].contains(&name.as_str()),
                "invalid `agents`: {} can't name one",
                ticked(name)
            );
        }
        Ok(file)
    }

    pub fn models(&self) -> impl Iterator<Item = &String> {
        let of_tiers = self.model_tiers.values().flat_map(|tier| [&tier.model, &tier.fallback_model]);
        of_tiers.chain([&self.model, &self.fallback_model]).flatten().flatten()
    }

    /// An unknown key may be one of a later release, so it is no error.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.unknown.keys().filter(|key| *key != "$schema").map(|key| {
            let hint = words::closest(key, KEYS).map(|meant| format!("; {}", meant.question()));
            format!("{} isn't a setting, and is ignored{}", ticked(key), hint.unwrap_or_default())
        })
    }
}

impl TierChanges {
    pub fn apply(self, tier: &mut Tier) {
        set(&mut tier.backend, self.backend);
        set(&mut tier.model, self.model);
        set(&mut tier.fallback_model, self.fallback_model);
        set(&mut tier.thinking_level, self.thinking_level);
        set(&mut tier.instructions, self.instructions);
    }
}

pub(super) fn set<T>(setting: &mut T, given: Option<T>) {
    if let Some(value) = given {
        *setting = value;
    }
}

fn given<'de, T: Deserialize<'de>, D: Deserializer<'de>>(value: D) -> Result<Option<T>, D::Error> {
    T::deserialize(value).map(Some)
}

/// serde's own message would name a Rust type.
fn at_least<'de, const LEAST: u64, T: TryFrom<u64>, D: Deserializer<'de>>(value: D) -> Result<Option<T>, D::Error> {
    let number = u64::deserialize(value).ok().filter(|&number| number >= LEAST).and_then(|it| it.try_into().ok());
    number.map(Some).ok_or_else(|| D::Error::custom(format!("expected a whole number of {LEAST} or more")))
}

fn dollars<'de, D: Deserializer<'de>>(value: D) -> Result<Option<f64>, D::Error> {
    let amount = f64::deserialize(value).ok().filter(|&amount| amount > 0.0);
    amount.map(Some).ok_or_else(|| D::Error::custom("expected US dollars above zero, such as 2.5"))
}
