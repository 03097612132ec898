//! Providers' keys. They come only from the environment, and go only to their provider.

use std::env;
use std::sync::LazyLock;

pub const ANTHROPIC: &[&str] = &["ANTHROPIC_API_KEY"];
pub const OPENAI: &[&str] = &["OPENAI_API_KEY"];
pub const GOOGLE: &[&str] = &["GEMINI_API_KEY", "GOOGLE_API_KEY"];
pub const OPENROUTER: &[&str] = &["OPENROUTER_API_KEY"];
pub const OLLAMA: &[&str] = &["OLLAMA_API_KEY"];
pub const COMPAT: &[&str] = &["ULTRA_API_KEY"];
/// The model hub's token, and tokens that other programs use for the same providers.
const OTHERS: &[&str] = &["HF_TOKEN", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_OAUTH_TOKEN", "AZURE_OPENAI_API_KEY"];

/// A shorter value is a placeholder such as `none`, and hiding it would garble ordinary text.
const SHORTEST_SECRET: usize = 8;

static SECRETS: LazyLock<Vec<String>> =
    LazyLock::new(|| variables().filter_map(|name| get(&[name])).filter(|key| key.len() >= SHORTEST_SECRET).collect());

pub fn variables() -> impl Iterator<Item = &'static str> {
    [ANTHROPIC, OPENAI, GOOGLE, OPENROUTER, OLLAMA, COMPAT, OTHERS].into_iter().flatten().copied()
}

/// The first of these variables that is set.
pub fn get(names: &[&str]) -> Option<String> {
    names.iter().filter_map(|name| env::var(name).ok()).map(|key| key.trim().to_owned()).find(|key| !key.is_empty())
}

/// Hides keys in text from outside: a server may echo one, and a tool may read one from a file.
pub fn redact(text: String) -> String {
    SECRETS.iter().fold(text, |text, key| if text.contains(key) { text.replace(key, "[key hidden]") } else { text })
}
