//! The providers: their names, keys and endpoints. rig speaks their wire formats; retries, error classes and schemas
//! are Ultra's own.

mod call_indices;
mod connect;
pub(super) mod errors;
mod output_tool;
mod remote;
mod strict;
mod thinking;

use anyhow::{Context, Result, bail};
use rig_reqwest::reqwest::Url;

pub(super) use connect::Connector;
pub(super) use output_tool::OutputTool;

use crate::plan::{Route, is_concrete_model};
use crate::runtime::{Settings, keys};
use crate::text::words::{self, ticked};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Dialect {
    Anthropic,
    OpenAi,
    Google,
    OpenRouter,
    Ollama,
    Compat,
}

#[derive(Debug)]
pub struct Provider {
    name: &'static str,
    dialect: Dialect,
    key_variables: &'static [&'static str],
    url_variable: &'static str,
    default_url: &'static str,
    /// The session model when this provider's key is the first that is set. Only those that need a key have one.
    default_model: Option<&'static str>,
}

static PROVIDERS: [Provider; 6] = [
    Provider {
        name: "anthropic",
        dialect: Dialect::Anthropic,
        key_variables: keys::ANTHROPIC,
        url_variable: "ANTHROPIC_BASE_URL",
        default_url: "https://api.anthropic.com",
        default_model: Some("claude-sonnet-5-5"),
    },
    Provider {
        name: "openai",
        dialect: Dialect::OpenAi,
        key_variables: keys::OPENAI,
        url_variable: "OPENAI_BASE_URL",
        default_url: "https://api.openai.com/v1",
        default_model: Some("gpt-6.1-sol"),
    },
    Provider {
        name: "google",
        dialect: Dialect::Google,
        key_variables: keys::GOOGLE,
        url_variable: "GOOGLE_GEMINI_BASE_URL",
        default_url: "https://generativelanguage.googleapis.com",
        default_model: Some("gemini-3.8-flash"),
    },
    Provider {
        name: "openrouter",
        dialect: Dialect::OpenRouter,
        key_variables: keys::OPENROUTER,
        url_variable: "OPENROUTER_BASE_URL",
        default_url: "https://openrouter.ai/api/v1",
        default_model: Some("anthropic/claude-sonnet-5.5"),
    },
    Provider {
        name: "ollama",
        dialect: Dialect::Ollama,
        key_variables: keys::OLLAMA,
        url_variable: "OLLAMA_HOST",
        default_url: "http://localhost:11434",
        default_model: None,
    },
    Provider {
        name: "compat",
        dialect: Dialect::Compat,
        key_variables: keys::COMPAT,
        url_variable: "ULTRA_BASE_URL",
        default_url: "",
        default_model: None,
    },
];

pub const LOCAL: &str = "local";

/// The default model of the first provider whose key is set.
pub fn model_from_keys() -> Option<String> {
    let keyed = PROVIDERS.iter().filter(|provider| keys::get(provider.key_variables).is_some());
    keyed.filter_map(|provider| Some(format!("{}/{}", provider.name, provider.default_model?))).next()
}

/// The variables that choose a model by being set.
pub fn key_variables() -> impl Iterator<Item = &'static str> {
    PROVIDERS.iter().filter(|provider| provider.default_model.is_some()).map(|provider| provider.key_variables[0])
}

/// The server of `compat/` models.
pub(super) fn compat_url(settings: &Settings) -> Result<Url> {
    PROVIDERS.iter().find(|provider| provider.dialect == Dialect::Compat).expect("it is in the table").url(settings)
}

/// Fails if no provider goes by the name in this route.
pub fn check_name(route: &Route) -> Result<()> {
    Provider::of(route).map(drop)
}

impl Provider {
    /// Fails if the route's provider is unknown, or lacks its key or endpoint.
    pub fn check(route: &Route, settings: &Settings) -> Result<()> {
        if let Some(provider) = Self::of(route)? {
            provider.key(route)?;
            provider.url(settings)?;
        }
        Ok(())
    }

    /// Gives `None` for the embedded model.
    fn of(route: &Route) -> Result<Option<&'static Self>> {
        let names = || PROVIDERS.iter().map(|provider| provider.name).chain([LOCAL]);
        if !is_concrete_model(&route.model) {
            bail!("{} isn't a model; write PROVIDER/MODEL, with {}", ticked(&route.model), words::list(names(), "or"));
        }
        let provider = PROVIDERS.iter().find(|provider| provider.name == route.provider());
        if provider.is_none() && route.provider() != LOCAL {
            let hint = words::closest(route.provider(), names())
                .map_or_else(|| format!("use {}", words::list(names(), "or")), |it| it.question());
            bail!("there is no provider {}; {hint}", ticked(route.provider()));
        }
        Ok(provider)
    }

    /// Empty if the provider needs no key and has none.
    fn key(&self, route: &Route) -> Result<String> {
        let variable = self.key_variables[0];
        match keys::get(self.key_variables) {
            None if self.default_model.is_some() => bail!("`{}` needs a key; set {variable}", route.model),
            Some(key) if !key.bytes().all(|byte| byte.is_ascii_graphic()) => {
                bail!("{variable} holds a space or another character that no key has")
            }
            key => Ok(key.unwrap_or_default()),
        }
    }

    fn url(&self, settings: &Settings) -> Result<Url> {
        let given = keys::get(&[self.url_variable]);
        let text = match (self.dialect, given) {
            (Dialect::Compat, _) => settings.base_url.clone().context(
                "a `compat/` model needs its server: pass `--base-url http://HOST:PORT/v1`, or set ULTRA_BASE_URL",
            )?,
            // Ollama's own variable may be a bare host.
            (Dialect::Ollama, Some(host)) if !host.contains("://") => {
                format!("http://{host}{}", if host.contains(':') { "" } else { ":11434" })
            }
            (_, given) => given.unwrap_or_else(|| self.default_url.to_owned()),
        };
        let url = Url::parse(&text).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        url.with_context(|| {
            format!("the endpoint of `{}` must be a URL that starts with http:// or https://", self.name)
        })
    }
}
