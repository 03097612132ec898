//! The providers: their names, keys and endpoints.

use anyhow::{Context, Result, bail};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use url::Url;

use super::dialect::Dialect;
use super::http::Endpoint;
use crate::models::catalog::LOCAL;
use crate::plan::{Route, is_concrete_model};
use crate::project::Settings;
use crate::system::keys;
use crate::text::words::{self, ticked};

#[derive(Debug)]
pub struct Provider {
    pub name: &'static str,
    pub(in crate::models) dialect: Dialect,
    key_variables: &'static [&'static str],
    url_variable: &'static str,
    default_url: &'static str,
    /// The session model when this provider's key is the first that is set. Only those that need a key have one.
    default_model: Option<&'static str>,
}

pub(super) static PROVIDERS: [Provider; 6] = [
    Provider {
        name: "anthropic",
        dialect: Dialect::Anthropic,
        key_variables: keys::ANTHROPIC,
        url_variable: "ANTHROPIC_BASE_URL",
        default_url: "https://api.anthropic.com",
        default_model: Some("claude-sonnet-5-6"),
    },
    Provider {
        name: "openai",
        dialect: Dialect::OpenAi,
        key_variables: keys::OPENAI,
        url_variable: "OPENAI_BASE_URL",
        default_url: "https://api.openai.com/v1",
        default_model: Some("gpt-6.2-sol"),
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
        default_model: Some("anthropic/claude-sonnet-5.6"),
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

/// The default model of the first provider whose key is set.
pub fn model_from_keys() -> Option<String> {
    let keyed = PROVIDERS.iter().filter(|provider| provider.has_key());
    keyed.filter_map(|provider| Some(format!("{}/{}", provider.name, provider.default_model?))).next()
}

/// The variables that choose a model by being set.
pub fn key_variables() -> impl Iterator<Item = &'static str> {
    PROVIDERS.iter().filter(|provider| provider.default_model.is_some()).map(|provider| provider.key_variables[0])
}

/// The server of `compat/` models.
pub fn compat_url(settings: &Settings) -> Result<Url> {
    PROVIDERS.iter().find(|provider| provider.dialect == Dialect::Compat).expect("it is in the table").url(settings)
}

/// What tells apart the models that go by one name: the server, or the state of a file. It holds no secret.
pub fn endpoint(route: &Route, settings: &Settings) -> Option<String> {
    match Provider::of(route).ok()? {
        Some(provider) => provider.url(settings).ok().map(|url| endpoint_at(&url)),
        None => {
            let path = std::fs::canonicalize(route.name()).ok()?;
            Some(format!("{} of {:?}", path.display(), path.metadata().ok()?.modified().ok()?))
        }
    }
}

pub fn endpoint_at(url: &Url) -> String {
    keys::redact(format!("{}{}", url.origin().ascii_serialization(), url.path().trim_end_matches('/')))
}

/// The variable whose key a hosted model is billed to, if that is set.
pub fn paying_key(model: &str) -> Option<&'static str> {
    let (name, _) = model.split_once('/')?;
    let provider = PROVIDERS.iter().find(|it| it.name == name && it.default_model.is_some())?;
    provider.key_variables.iter().copied().find(|variable| keys::get(&[variable]).is_some())
}

/// Fails if no provider goes by the name in this route.
pub fn check_name(route: &Route) -> Result<()> {
    Provider::of(route).map(drop)
}

impl Provider {
    /// Fails if the route's provider is unknown, or lacks its key or endpoint.
    pub fn check(route: &Route, settings: &Settings) -> Result<()> {
        if let Some(provider) = Self::of(route)? {
            if provider.default_model.is_some() && !provider.has_key() {
                bail!("`{}` needs a key; set {}", route.model, provider.key_variables[0]);
            }
            provider.headers()?;
            provider.url(settings)?;
        }
        Ok(())
    }

    /// Gives `None` for the embedded model.
    pub(in crate::models) fn of(route: &Route) -> Result<Option<&'static Self>> {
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

    pub fn all() -> &'static [Self] {
        &PROVIDERS
    }

    /// How it is reached, in words and with no secret, or else what is missing.
    pub fn access(&self, settings: &Settings) -> Result<String> {
        let server = || self.headers().and_then(|_| self.url(settings)).map(|url| endpoint_at(&url));
        match (self.key_variables.iter().rev().find(|name| keys::get(&[name]).is_some()), self.dialect) {
            (_, Dialect::Compat) if settings.base_url.is_none() => bail!("ULTRA_BASE_URL and `baseUrl` aren't set"),
            (None, Dialect::Ollama) if keys::get(&[self.url_variable]).is_none() => {
                bail!("{} isn't set, so {} is tried", self.url_variable, self.default_url)
            }
            (Some(variable), _) => Ok(format!("{variable} is set, for {}", server()?)),
            (None, _) if self.default_model.is_some() => bail!("{} isn't set", self.key_variables[0]),
            (None, _) => server(),
        }
    }

    /// Those that have a key, or else a server that someone has named.
    pub fn configured(settings: &Settings) -> impl Iterator<Item = &'static Self> {
        PROVIDERS.iter().filter(|provider| match provider.dialect {
            Dialect::Compat => settings.base_url.is_some(),
            Dialect::Ollama => keys::get(&[provider.url_variable]).is_some(),
            _ => provider.has_key(),
        })
    }

    pub(in crate::models) fn endpoint(&self, settings: &Settings) -> Result<Endpoint> {
        Endpoint::new(self.url(settings)?, self.headers()?, settings.idle)
    }

    fn has_key(&self) -> bool {
        keys::get(self.key_variables).is_some()
    }

    /// Those of every request. The variables are the ones that the providers' own SDKs read.
    fn headers(&self) -> Result<HeaderMap> {
        let mut headers = HeaderMap::new();
        let mut add = |variable: &str, name: &str, value: &str| {
            let header = HeaderName::try_from(name.trim()).ok().zip(HeaderValue::try_from(value.trim()).ok());
            let (name, mut value) =
                header.with_context(|| format!("{variable} must have a line `Name: value` for each header"))?;
            value.set_sensitive(true);
            headers.insert(name, value);
            anyhow::Ok(())
        };
        if let Some((variable, key)) =
            self.key_variables.iter().rev().find_map(|name| Some((name, keys::get(&[name])?)))
        {
            if !key.bytes().all(|byte| byte.is_ascii_graphic()) {
                bail!("{variable} holds a space or another character that no key has");
            }
            match self.dialect {
                Dialect::Anthropic => add(variable, "x-api-key", &key)?,
                Dialect::Google => add(variable, "x-goog-api-key", &key)?,
                _ => add(variable, AUTHORIZATION.as_str(), &format!("Bearer {key}"))?,
            }
        }
        let named: &[(&str, &str)] = match self.dialect {
            Dialect::Anthropic => {
                add("", "anthropic-version", "2023-06-01")?;
                &[("ANTHROPIC_WORKSPACE_ID", "anthropic-workspace-id")]
            }
            Dialect::OpenAi => &[("OPENAI_ORG_ID", "openai-organization"), ("OPENAI_PROJECT_ID", "openai-project")],
            _ => &[],
        };
        for (variable, name) in named {
            keys::get(&[variable]).map(|value| add(variable, name, &value)).transpose()?;
        }
        let variable = self.key_variables[0].replace("API_KEY", "CUSTOM_HEADERS");
        for line in keys::get(&[&variable]).unwrap_or_default().lines().filter(|line| !line.trim().is_empty()) {
            let (name, value) = line.split_once(':').unwrap_or(("", line));
            add(&variable, name, value)?;
        }
        Ok(headers)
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
        // Anthropic's variable is often given with a part of the path.
        let text = match self.dialect {
            Dialect::Anthropic => text.trim_end_matches('/').trim_end_matches("/messages").trim_end_matches("/v1"),
            _ => &text,
        };
        let url = Url::parse(text).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        url.with_context(|| {
            format!("the endpoint of `{}` must be a URL that starts with http:// or https://", self.name)
        })
    }
}
