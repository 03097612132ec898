//! Settings, in layers from the defaults up to the environment. Flags come on top of these.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, from_value};

use super::agent::BackendName;
use super::prices::Prices;
use super::tools::mcp::ServerConfig;
use super::{Folders, files};
use crate::plan::{ThinkingLevel, Tier, Tiers};
use crate::text::words::{self, ticked};

const KEYS: [&str; 12] = [
    "backend",
    "model",
    "baseUrl",
    "modelTiers",
    "concurrency",
    "maxRetries",
    "requestRetries",
    "maxTurns",
    "idleSeconds",
    "fanoutToolAllowlist",
    "prices",
    "mcpServers",
];

/// A cloned repository isn't trusted with an endpoint, a key or a command, nor with what `--max-cost` counts.
const USER_ONLY_KEYS: [&str; 5] = ["backend", "baseUrl", "apiKey", "mcpServers", "prices"];

#[derive(Clone, Debug)]
pub struct Settings {
    pub backend: BackendName,
    /// The session model, if someone chose one.
    pub model: Option<String>,
    /// The server of `compat/` models.
    pub base_url: Option<String>,
    pub tiers: Tiers,
    pub concurrency: usize,
    /// Reminders to an agent that stops without a result.
    pub max_retries: u32,
    pub request_retries: u32,
    pub max_turns: u32,
    pub idle: Duration,
    pub fanout_allowlist: BTreeSet<String>,
    pub prices: Prices,
    pub mcp_servers: BTreeMap<String, ServerConfig>,
    /// What was wrong with the files, short of an error.
    pub warnings: Vec<String>,
}

impl Default for Settings {
    fn default() -> Self {
        let tier = |(name, instructions): (&str, &str)| {
            (name.to_owned(), Tier { instructions: Some(instructions.to_owned()), ..Tier::default() })
        };
        let tiers = [
            ("fast", "Look-ups, extraction and simple labels."),
            ("balanced", "Everyday reading, writing and review."),
            ("deep", "Hard reasoning, and judging other agents' work."),
        ];
        Self {
            backend: BackendName::default(),
            model: None,
            base_url: None,
            tiers: tiers.map(tier).into(),
            concurrency: 8,
            max_retries: 2,
            request_retries: 4,
            max_turns: 200,
            idle: Duration::from_secs(600),
            fanout_allowlist: BTreeSet::new(),
            prices: Prices::default(),
            mcp_servers: BTreeMap::new(),
            warnings: Vec::new(),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Owner {
    User,
    Project,
}

impl Settings {
    /// `chosen` is a file that the user named, and so trusts.
    pub fn load(folders: &Folders, chosen: Option<&Path>) -> Result<Self> {
        let trusts_pi_project = folders.trusts_project && folders.pi_trust != Some(false);
        let layers = [
            (true, folders.pi.join("settings.json"), "/ultra", Owner::User),
            (trusts_pi_project, folders.working.join(".pi/settings.json"), "/ultra", Owner::Project),
            (true, folders.config.join("settings.json"), "", Owner::User),
            (folders.trusts_project, folders.project.join("settings.json"), "", Owner::Project),
        ];
        let mut settings = Self::default();
        for (_, path, pointer, owner) in layers.iter().filter(|(counts, path, ..)| *counts && path.is_file()) {
            settings.apply_file(path, pointer, *owner)?;
        }
        chosen.into_iter().try_for_each(|path| settings.apply_file(path, "", Owner::User))?;
        settings.mcp_servers.retain(|_, server| !server.disabled);
        settings.mcp_servers.values().for_each(ServerConfig::guard_secrets);
        let variable = |name: &str| env::var(name).ok().filter(|value| !value.is_empty());
        settings.model = variable("ULTRA_MODEL").or(settings.model);
        settings.base_url = variable("ULTRA_BASE_URL").or(settings.base_url);
        Ok(settings)
    }

    fn apply_file(&mut self, path: &Path, pointer: &str, owner: Owner) -> Result<()> {
        let source = files::read_source(path)?;
        if source.text.trim().is_empty() {
            return Ok(());
        }
        let entries = match files::parse_json(&source)?.pointer_mut(pointer).map(Value::take) {
            None => return Ok(()),
            Some(Value::Object(entries)) => entries,
            Some(_) => bail!("{}: Ultra's settings must be a JSON object", source.name),
        };
        for (key, value) in entries {
            if owner == Owner::Project && USER_ONLY_KEYS.contains(&key.as_str()) {
                let why = "a project can't name an endpoint, a key, a command or a price";
                self.warnings.push(format!("{}: `{key}` is ignored, since {why}", source.name));
            } else if !self.set(&key, value).with_context(|| format!("{}: invalid `{key}`", source.name))? {
                let hint = words::closest(&key, KEYS).map(|meant| format!("; {}", meant.question()));
                let hint = hint.unwrap_or_default();
                self.warnings.push(format!("{}: {} isn't a setting, and is ignored{hint}", source.name, ticked(&key)));
            }
        }
        Ok(())
    }

    /// Gives `false` for an unknown key.
    fn set(&mut self, key: &str, value: Value) -> Result<bool> {
        const AT_LEAST_ONE: &str = "expected a whole number of 1 or more";
        const WHOLE: &str = "expected a whole number";
        match key {
            "backend" => self.backend = from_value(value)?,
            "model" => self.model = from_value(value)?,
            "baseUrl" => self.base_url = from_value(value)?,
            "concurrency" => self.concurrency = from_value::<NonZeroUsize>(value).ok().context(AT_LEAST_ONE)?.get(),
            "maxRetries" => self.max_retries = from_value(value).ok().context(WHOLE)?,
            "requestRetries" => self.request_retries = from_value(value).ok().context(WHOLE)?,
            "maxTurns" => self.max_turns = from_value::<NonZeroU32>(value).ok().context(AT_LEAST_ONE)?.get(),
            "idleSeconds" => {
                self.idle =
                    Duration::from_secs(from_value::<NonZeroU32>(value).ok().context(AT_LEAST_ONE)?.get().into());
            }
            "fanoutToolAllowlist" => {
                let names: Vec<String> = from_value(value).ok().context("expected an array of tool names")?;
                self.fanout_allowlist.extend(names);
            }
            "modelTiers" => {
                for (name, changes) in from_value::<BTreeMap<String, TierChanges>>(value)? {
                    changes.apply(self.tiers.entry(name).or_default());
                }
            }
            "prices" => {
                let Prices(prices) = from_value(value)?;
                ensure!(!prices.values().any(|price| price.is_negative()), "a price can't be negative");
                self.prices.0.extend(prices);
            }
            "mcpServers" => self.mcp_servers.extend(from_value::<BTreeMap<String, ServerConfig>>(value)?),
            "$schema" => {}
            _ => return Ok(false),
        }
        Ok(true)
    }
}

/// A field that is left out keeps its value, and `null` clears it.
#[derive(Default, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    rename_all = "camelCase",
    expecting = "a tier such as {\"model\": \"PROVIDER/MODEL\"}"
)]
struct TierChanges {
    #[serde(deserialize_with = "given")]
    model: Option<Option<String>>,
    #[serde(deserialize_with = "given")]
    thinking_level: Option<Option<ThinkingLevel>>,
    #[serde(deserialize_with = "given")]
    instructions: Option<Option<String>>,
}

fn given<'de, T: Deserialize<'de>, D: Deserializer<'de>>(value: D) -> Result<Option<T>, D::Error> {
    T::deserialize(value).map(Some)
}

impl TierChanges {
    fn apply(self, tier: &mut Tier) {
        tier.model = self.model.unwrap_or(tier.model.take());
        tier.thinking_level = self.thinking_level.unwrap_or(tier.thinking_level);
        tier.instructions = self.instructions.unwrap_or(tier.instructions.take());
    }
}
