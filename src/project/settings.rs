//! Settings, in layers from the defaults up to the environment. Flags come on top of these.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use super::folders::Folders;
use super::mcp_server::ServerConfig;
use super::prices::Prices;
use super::settings_file::{AgentEntry, BackendName, ServiceTier, SettingsFile, set};
use crate::compiler;
use crate::plan::{Tier, Tiers};
use crate::system::{files, keys, links};
use crate::text::Source;
use crate::text::words::ticked;

/// A cloned repository isn't trusted with an endpoint, a key or a command, nor with what `--max-cost` counts.
const USER_ONLY_KEYS: [&str; 6] = ["agents", "backend", "baseUrl", "apiKey", "mcpServers", "prices"];

#[derive(Clone, Debug)]
pub struct Settings {
    pub backend: BackendName,
    /// The session model, if someone chose one.
    pub model: Option<String>,
    pub fallback_model: Option<String>,
    /// The server of `compat/` models.
    pub base_url: Option<String>,
    pub tiers: Tiers,
    pub concurrency: usize,
    /// Reminders to an agent that stops without a result.
    pub max_reminders: u32,
    pub request_retries: u32,
    pub max_turns: u32,
    /// The user's, and those by which a project lowers them.
    pub user_caps: Caps,
    pub project_caps: Caps,
    pub idle: Duration,
    pub fanout_allowlist: BTreeSet<String>,
    pub prices: Prices,
    pub service_tier: ServiceTier,
    pub mcp_servers: BTreeMap<String, ServerConfig>,
    pub agents: BTreeMap<String, AgentEntry>,
    /// Each model that a file names, and whether one of the user's does.
    pub is_users_model: BTreeMap<String, bool>,
    /// What was wrong with the files, short of an error.
    pub warnings: Vec<String>,
}

/// The most that a run may use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Caps {
    pub tokens: Option<u64>,
    /// In US dollars.
    pub cost: Option<f64>,
}

/// Settings that came through a pipe, as a run stores them.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Piped {
    Text(String),
    /// They may hold a secret.
    Withheld,
}

impl Piped {
    pub fn of(source: Source) -> Result<Self> {
        let mut alone = Settings::default();
        alone.read(&source, "", Owner::User)?;
        let may_hold_secret = keys::is_in(&source.text)
            || source.text.contains("apiKey")
            || alone.base_url.is_some_and(|url| !may_be_stored(&url))
            || alone.agents.values().any(|agent| !agent.env.is_empty())
            || alone.mcp_servers.values().any(ServerConfig::may_hold_secret);
        Ok(if may_hold_secret { Self::Withheld } else { Self::Text(source.text) })
    }
}

impl Caps {
    pub fn lowered_to(self, other: Self) -> Self {
        Self {
            tokens: self.tokens.into_iter().chain(other.tokens).min(),
            cost: self.cost.into_iter().chain(other.cost).reduce(f64::min),
        }
    }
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
            fallback_model: None,
            base_url: None,
            tiers: tiers.map(tier).into(),
            concurrency: 8,
            max_reminders: 2,
            request_retries: 4,
            max_turns: 200,
            user_caps: Caps::default(),
            project_caps: Caps::default(),
            idle: Duration::from_secs(600),
            fanout_allowlist: BTreeSet::new(),
            prices: Prices::default(),
            service_tier: ServiceTier::default(),
            mcp_servers: BTreeMap::new(),
            agents: BTreeMap::new(),
            is_users_model: BTreeMap::new(),
            warnings: Vec::new(),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Owner {
    User,
    Project,
}

/// A place where settings may be.
pub struct Layer {
    pub name: &'static str,
    pub path: PathBuf,
    /// To Ultra's part of the file.
    pub pointer: &'static str,
    owner: Owner,
}

impl Settings {
    /// Those that count. The later wins.
    pub fn layers(folders: &Folders) -> Vec<Layer> {
        let trusts_pi_project = folders.trusts_project && folders.pi_trust != Some(false);
        let layers = [
            (true, "Pi", folders.pi.clone(), "/ultra", Owner::User),
            (trusts_pi_project, "Pi project", folders.working.join(".pi"), "/ultra", Owner::Project),
            (true, "user", folders.config.clone(), "", Owner::User),
            (folders.trusts_project, "project", folders.project.clone(), "", Owner::Project),
        ];
        let counting = layers.into_iter().filter(|(counts, ..)| *counts);
        counting
            .map(|(_, name, folder, pointer, owner)| Layer { name, path: folder.join("settings.json"), pointer, owner })
            .collect()
    }

    /// The files of the user and the project, `chosen`, and the environment.
    pub fn load(folders: &Folders, chosen: Option<&Source>) -> Result<Self> {
        let mut settings = Self::default();
        for Layer { path, pointer, owner, .. } in Self::layers(folders).iter().filter(|it| it.path.is_file()) {
            if *owner == Owner::Project {
                links::check(folders.boundary(), path)?;
            }
            settings.read(&files::read_source(path)?, pointer, *owner)?;
        }
        if let Some(source) = chosen {
            settings.read(source, "", Owner::User)?;
        }
        settings.mcp_servers.retain(|_, server| !server.disabled);
        for server in settings.mcp_servers.values() {
            server.guard_secrets(false);
        }
        let variable = |name: &str| env::var(name).ok().filter(|value| !value.is_empty());
        settings.is_users_model.extend(variable("ULTRA_MODEL").map(|model| (model, true)));
        settings.model = variable("ULTRA_MODEL").or(settings.model);
        settings.base_url = variable("ULTRA_BASE_URL").or(settings.base_url);
        Ok(settings)
    }

    fn read(&mut self, source: &Source, pointer: &str, owner: Owner) -> Result<()> {
        if source.text.trim().is_empty() {
            return Ok(());
        }
        let mut entries = match files::parse_json(source)?.pointer_mut(pointer).map(Value::take) {
            None => return Ok(()),
            Some(Value::Object(entries)) => entries,
            Some(_) => bail!("{}: Ultra's settings must be a JSON object", source.name),
        };
        for key in USER_ONLY_KEYS {
            if owner == Owner::Project && entries.shift_remove(key).is_some() {
                let why = "a project can't name an endpoint, a key, a command or a price";
                self.warnings.push(format!("{}: `{key}` is ignored, since {why}", source.name));
            }
        }
        let tiers = entries.get_mut("modelTiers").and_then(Value::as_object_mut).filter(|_| owner == Owner::Project);
        for (name, tier) in tiers.into_iter().flatten() {
            if tier.as_object_mut().and_then(|tier| tier.shift_remove("backend")).is_some() {
                let (file, tier) = (&source.name, ticked(name));
                self.warnings
                    .push(format!("{file}: the `backend` of {tier} is ignored, since a project can't choose one"));
            }
        }
        let file = SettingsFile::read(entries.into()).with_context(|| source.name.clone())?;
        self.warnings.extend(file.warnings().map(|warning| format!("{}: {warning}", source.name)));
        self.apply(file, owner);
        Ok(())
    }

    fn apply(&mut self, file: SettingsFile, owner: Owner) {
        for model in file.models() {
            *self.is_users_model.entry(model.clone()).or_default() |= owner == Owner::User;
        }
        set(&mut self.backend, file.backend);
        set(&mut self.model, file.model);
        set(&mut self.fallback_model, file.fallback_model);
        set(&mut self.service_tier, file.service_tier);
        set(&mut self.base_url, file.base_url);
        set(&mut self.concurrency, file.concurrency);
        set(&mut self.max_reminders, file.max_retries);
        set(&mut self.request_retries, file.request_retries);
        set(&mut self.max_turns, file.max_turns);
        set(&mut self.idle, file.idle_seconds.map(|seconds| Duration::from_secs(seconds.into())));
        let caps = if owner == Owner::User { &mut self.user_caps } else { &mut self.project_caps };
        *caps = Caps { tokens: file.max_tokens.or(caps.tokens), cost: file.max_cost.or(caps.cost) };
        for (name, changes) in file.model_tiers {
            changes.apply(self.tiers.entry(name).or_default());
        }
        self.fanout_allowlist.extend(file.fanout_tool_allowlist);
        self.prices.0.extend(file.prices.0);
        self.agents.extend(file.agents);
        self.mcp_servers.extend(file.mcp_servers);
    }

    /// What the checker needs of them.
    pub fn for_checker(&self) -> compiler::Context {
        compiler::Context {
            tiers: self.tiers.clone(),
            fanout_allowlist: self.fanout_allowlist.clone(),
            mcp_servers: self.mcp_servers.keys().cloned().collect(),
            has_extensions: self.backend == BackendName::Pi,
        }
    }

    pub fn is_named_only_by_project(&self, model: &str) -> bool {
        self.is_users_model.get(model) == Some(&false)
    }

    pub fn caps(&self) -> Caps {
        self.user_caps.lowered_to(self.project_caps)
    }
}

/// A key may stand in a URL's user, password or query.
pub fn may_be_stored(url: &str) -> bool {
    Url::parse(url).is_ok_and(|url| url.username().is_empty() && url.password().is_none() && url.query().is_none())
}
