//! Asks a provider which models its key can reach.

use std::time::Duration;

use anyhow::{Result, anyhow};
use serde_json::Value;

use super::dialect::Dialect;
use super::table::Provider;
use crate::project::Settings;
use crate::system::keys;

const PATIENCE: Duration = Duration::from_secs(20);
const MAX_PAGES: usize = 20;
/// Words in the names of OpenAI's models that can't run a step.
const NOT_FOR_TEXT: [&str; 11] = [
    "embedding",
    "tts",
    "whisper",
    "transcribe",
    "audio",
    "realtime",
    "image",
    "dall-e",
    "sora",
    "moderation",
    "davinci",
];

impl Provider {
    /// Each as `PROVIDER/MODEL`, in the order of their names.
    pub async fn models(&self, settings: &Settings) -> Result<Vec<String>> {
        let endpoint = self.endpoint(&Settings { idle: PATIENCE, ..settings.clone() })?;
        let (path, size, cursor) = match self.dialect {
            Dialect::Anthropic => ("v1/models", Some(("limit", "1000")), "after_id"),
            Dialect::Google => ("v1beta/models", Some(("pageSize", "1000")), "pageToken"),
            Dialect::Ollama => ("api/tags", None, ""),
            _ => ("models", None, ""),
        };
        let (mut models, mut next) = (Vec::new(), None::<String>);
        for _ in 0..MAX_PAGES {
            let query: Vec<_> = size.into_iter().chain(next.as_deref().map(|next| (cursor, next))).collect();
            let page = endpoint
                .json(endpoint.get(path, &query))
                .await
                .map_err(|error| anyhow!(keys::redact_error(error.message)))?;
            let listed = ["data", "models"].into_iter().filter_map(|key| page[key].as_array()).flatten();
            models
                .extend(listed.filter_map(|model| self.usable_name(model)).map(|name| format!("{}/{name}", self.name)));
            next = page["nextPageToken"]
                .as_str()
                .or(page["last_id"].as_str().filter(|_| page["has_more"] == true))
                .map(str::to_owned);
            if cursor.is_empty() || next.as_ref().is_none_or(String::is_empty) {
                break;
            }
        }
        models.sort();
        models.dedup();
        Ok(models)
    }

    fn usable_name<'a>(&self, model: &'a Value) -> Option<&'a str> {
        let name = model["id"].as_str().or(model["name"].as_str())?;
        let lacks =
            |key: &str, wanted: &str| model[key].as_array().is_some_and(|all| all.iter().all(|it| it != wanted));
        match self.dialect {
            Dialect::OpenAi if NOT_FOR_TEXT.iter().any(|word| name.contains(word)) => None,
            Dialect::OpenRouter if lacks("supported_parameters", "tools") => None,
            Dialect::Google => {
                name.strip_prefix("models/").filter(|_| !lacks("supportedGenerationMethods", "generateContent"))
            }
            _ => Some(name),
        }
    }
}
