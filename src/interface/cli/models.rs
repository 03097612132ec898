//! `ultra models`

use anyhow::Result;
use clap::{Args, ValueEnum};
use futures::future::join_all;
use serde_json::{Value, json};

use super::executor::block_on;
use super::settings;
use crate::interface::view::table;
use crate::interface::view::terminal::{self, one_line};
use crate::models::{Provider, catalog, provider};
use crate::plan::Tier;
use crate::project::{BackendName, Config, Price, Settings};
use crate::service::Exit;
use crate::service::models::{configured_model, tier_model};
use crate::text::words;

#[derive(Args)]
pub(super) struct Models {
    /// Only the models with this in their name
    #[arg(value_name = "TEXT")]
    filter: Option<String>,
    /// How to print the models
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// The Chat Completions server of `compat/` models, such as http://localhost:8080/v1
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    #[command(flatten)]
    config: Config,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    /// Two tables
    #[default]
    Human,
    /// One object, with `date`, `models`, `session` and `tiers`
    Json,
}

impl Models {
    pub fn execute(self) -> Result<Exit> {
        let (_, mut settings) = settings::load(&self.config)?;
        settings.base_url = self.base_url.or(settings.base_url);
        let mut models = block_on(async { Ok(reachable(&settings).await) })?;
        let filter = self.filter.unwrap_or_default().to_lowercase();
        models.retain(|model| model.to_lowercase().contains(&filter));
        let session =
            configured_model(&settings)?.or_else(provider::model_from_keys).unwrap_or(catalog::LOCAL.to_owned());
        for (name, tier) in settings.tiers.clone() {
            let model = tier_model(tier.model.as_deref().unwrap_or_default(), Some(&tier), &settings)?;
            settings.tiers.insert(name, Tier { model: Some(model).filter(|it| !it.is_empty()), ..tier });
        }
        match self.format {
            Format::Json => terminal::print_json(&record(&models, &session, &settings))?,
            Format::Human => terminal::print(&tables(&models, &session, &settings))?,
        };
        Ok(Exit::Success)
    }
}

/// A provider that doesn't answer is reported, and hides no other's models.
async fn reachable(settings: &Settings) -> Vec<String> {
    let providers: Vec<_> = Provider::configured(settings).collect();
    if providers.is_empty() && settings.backend == BackendName::BuiltIn {
        let variables: Vec<_> = provider::key_variables().map(str::to_owned).collect();
        terminal::tell(&format!("No provider has a key; set {}.", words::series(&variables, "or")));
    }
    let mut models = Vec::new();
    for (provider, listed) in providers.iter().zip(join_all(providers.iter().map(|it| it.models(settings))).await) {
        match listed {
            Ok(listed) => models.extend(listed),
            Err(error) => terminal::warn(&format!("the models of `{}` can't be listed: {error:#}", provider.name)),
        }
    }
    models.extend(cfg!(feature = "local").then(|| catalog::LOCAL.to_owned()));
    models
}

fn record(models: &[String], session: &str, settings: &Settings) -> Value {
    let price = |model: &str| catalog::price(model, &settings.prices);
    let tier = |(name, tier): (&String, &Tier)| {
        let model = tier.model.as_deref().unwrap_or(session);
        let fallback = tier.fallback_model.as_ref().or(settings.fallback_model.as_ref());
        json!({"tier": name, "model": model, "thinkingLevel": tier.thinking_level, "fallbackModel": fallback, "price": price(model)})
    };
    json!({
        "date": catalog::date(),
        "models": models.iter().map(|model| json!({"model": model, "price": price(model)})).collect::<Value>(),
        "session": session,
        "tiers": settings.tiers.iter().map(tier).collect::<Value>(),
    })
}

fn tables(models: &[String], session: &str, settings: &Settings) -> String {
    let model =
        |model: &String| [one_line(model)].into_iter().chain(cells(catalog::price(model, &settings.prices))).collect();
    let tier = |(name, tier): (&str, &Tier)| {
        let fallback = tier.fallback_model.as_ref().or(settings.fallback_model.as_ref());
        let level = tier.thinking_level.map(|level| level.to_string());
        [name, tier.model.as_deref().unwrap_or(session), level.as_deref().unwrap_or("-"), fallback.map_or("-", |it| it)]
            .map(one_line)
            .to_vec()
    };
    let tiers = settings.tiers.iter().map(|(name, tier)| (name.as_str(), tier));
    format!(
        "{}\nUS dollars a million tokens, as listed on {} or given in your settings.\n\n{}",
        table::text(
            &["model", "input", "output", "cache read", "cache write", "long context"],
            models.iter().map(model)
        ),
        catalog::date(),
        table::text(
            &["tier", "model", "thinking", "falls back on"],
            tiers.chain([("(none)", &Tier::default())]).map(tier)
        ),
    )
}

fn cells(price: Option<Price>) -> Vec<String> {
    let Some(price) = price else { return vec!["unknown".to_owned()] };
    let amounts =
        [price.input, price.output, price.cache_read.unwrap_or(price.input), price.cache_write.unwrap_or(price.input)];
    let long = price.long.map(|long| format!("{} and {} above {}k", long.input, long.output, long.above / 1000));
    amounts.iter().map(f64::to_string).chain(long).collect()
}
