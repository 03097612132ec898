//! Makes the [`Model`] of a route.

use anyhow::{Context, Result};
use rig_core::DynModel;
use rig_core::operation::Completion;
use rig_core::providers::anthropic::completion::CacheTtl;
use rig_core::providers::anthropic::wire::AnthropicConfig;
use rig_core::providers::gemini::GeminiConfig;
use rig_core::providers::ollama::OllamaConfig;
use rig_core::providers::openai::wire::{Auth, Dialect as ChatDialect, OPENROUTER, OpenAIConfig};
use rig_reqwest::ReqwestClient;
use rig_reqwest::reqwest::{Client, Url, redirect};

use super::call_indices::WithCallIndices;
use super::remote::Remote;
use super::{Dialect, Provider};
use crate::plan::Route;
use crate::runtime::agent::OnPreparation;
use crate::runtime::agent::model::{Brief, Model};
use crate::runtime::{Folders, Settings};

/// Anthropic demands an output limit. This one is for a model that rig's table lacks.
const FALLBACK_MAX_TOKENS: u64 = 32_000;

/// Shares one HTTP client, and one copy of each embedded model, among the phases of a run.
pub struct Connector<'a> {
    settings: &'a Settings,
    http: Option<ReqwestClient>,
    #[cfg(feature = "local")]
    embedded: crate::runtime::agent::local::Library,
}

impl<'a> Connector<'a> {
    #[cfg_attr(not(feature = "local"), expect(unused_variables))]
    pub fn new(settings: &'a Settings, folders: &Folders, on_preparation: OnPreparation) -> Self {
        Self {
            settings,
            http: None,
            #[cfg(feature = "local")]
            embedded: crate::runtime::agent::local::Library::new(folders.cache.join("models"), on_preparation),
        }
    }

    pub async fn connect(&mut self, route: &Route, brief: Brief) -> Result<Box<dyn Model>> {
        let Some(provider) = Provider::of(route)? else {
            #[cfg(feature = "local")]
            return self.embedded.open(route.name(), brief).await;
            #[cfg(not(feature = "local"))]
            anyhow::bail!("this build has no embedded model; build Ultra with its `local` feature");
        };
        let url = provider.url(self.settings)?;
        let wire = wire(provider.dialect, route.name(), provider.key(route)?, &url, self.http()?);
        let server = url.origin().ascii_serialization();
        Ok(Box::new(Remote::new(wire, provider.dialect, server, route.thinking_level, brief)?))
    }

    fn http(&mut self) -> Result<ReqwestClient> {
        if let Some(http) = &self.http {
            return Ok(http.clone());
        }
        let client = Client::builder()
            .user_agent(concat!("ultra/", env!("CARGO_PKG_VERSION")))
            // It limits each read and not the whole reply, so a slow stream isn't taken for a silent one.
            .read_timeout(self.settings.idle)
            .connect_timeout(self.settings.idle.min(std::time::Duration::from_secs(30)))
            // A redirect would carry the key to another host.
            .redirect(redirect::Policy::none())
            .build()
            .context("can't set up HTTP")?;
        Ok(self.http.insert(client.into()).clone())
    }
}

fn wire(dialect: Dialect, name: &str, key: String, url: &Url, http: ReqwestClient) -> DynModel<Completion> {
    let url = url.as_str().trim_end_matches('/');
    match dialect {
        Dialect::Anthropic => {
            let mut model = AnthropicConfig::new(key).with_base_url(url).connect(http).completion(name);
            model.wire.default_max_tokens.get_or_insert(FALLBACK_MAX_TOKENS);
            // The tools and the system prompt are the same for all steps of a phase.
            model.wire.static_prefix_cache_ttl = Some(CacheTtl::FiveMinutes);
            model.erase()
        }
        Dialect::OpenAi => OpenAIConfig::new(key).with_base_url(url).connect(http).responses(name).erase(),
        Dialect::Google => GeminiConfig::new(key).with_base_url(url).connect(http).completion(name).erase(),
        Dialect::OpenRouter => {
            OpenAIConfig::with_key(&OPENROUTER, key).with_base_url(url).connect(http).chat(name).erase()
        }
        // Only Ollama's own API can set the context size.
        Dialect::Ollama => {
            OllamaConfig::new().with_base_url(url).with_api_key(key).connect(http).native_completion(name).erase()
        }
        Dialect::Compat => {
            let mut config = OpenAIConfig::with_key(&ChatDialect::gateway("compat", "", ""), key).with_base_url(url);
            config.auth = Auth::OptionalBearer;
            rig_core::driver::Model::new(config.chat(name), WithCallIndices(http)).erase()
        }
    }
}
