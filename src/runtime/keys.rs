//! Providers' keys. They come only from the environment, and go only to their provider.

use std::collections::BTreeSet;
use std::env;
use std::sync::{LazyLock, Mutex, MutexGuard};

use serde_json::Value;
use tokio::process::Command;

use crate::runtime::lock;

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

static SECRETS: LazyLock<Mutex<Secrets>> = LazyLock::new(|| {
    let mut secrets = Secrets::default();
    let providers = [ANTHROPIC, OPENAI, GOOGLE, OPENROUTER, OLLAMA, COMPAT, OTHERS];
    providers.into_iter().flatten().for_each(|name| secrets.add_variable(name));
    Mutex::new(secrets)
});

#[derive(Default)]
struct Secrets {
    variables: BTreeSet<String>,
    values: BTreeSet<String>,
}

impl Secrets {
    fn add_variable(&mut self, name: &str) {
        self.variables.insert(name.to_owned());
        get(&[name]).iter().for_each(|value| self.add_value(value));
    }

    fn add_value(&mut self, value: &str) {
        self.values.extend((value.len() >= SHORTEST_SECRET).then(|| value.to_owned()));
    }
}

fn secrets() -> MutexGuard<'static, Secrets> {
    lock(&SECRETS)
}

/// The first of these variables that is set.
pub fn get(names: &[&str]) -> Option<String> {
    names.iter().filter_map(|name| env::var(name).ok()).map(|key| key.trim().to_owned()).find(|key| !key.is_empty())
}

/// From now on, this variable counts as a key too.
pub fn guard_variable(name: &str) {
    secrets().add_variable(name);
}

pub fn guarded_variables() -> Vec<String> {
    secrets().variables.iter().cloned().collect()
}

/// For a key that another program has found: each variable that holds it counts as a key too.
pub fn guard_key(key: &str) {
    guard_value(key);
    let holders =
        env::vars_os().filter(|(_, value)| key.len() >= SHORTEST_SECRET && value.to_string_lossy().trim() == key);
    holders.for_each(|(name, _)| guard_variable(&name.to_string_lossy()));
}

pub fn guard_value(value: &str) {
    secrets().add_value(value);
}

/// Keeps keys out of a child's environment. On Linux it can't read them from Ultra's either, unless it is root.
pub fn withhold(command: &mut Command) {
    secrets().variables.iter().for_each(|name| _ = command.env_remove(name));
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable);
}

/// Hides keys in text from outside: a server may echo one, and a tool may read one from a file.
pub fn redact(text: String) -> String {
    let hide = |text: String, key: &String| if text.contains(key) { text.replace(key, "[key hidden]") } else { text };
    secrets().values.iter().fold(text, hide)
}

pub fn redact_strings(value: &mut Value) {
    match value {
        Value::String(text) => *text = redact(std::mem::take(text)),
        Value::Array(items) => items.iter_mut().for_each(redact_strings),
        Value::Object(fields) => fields.values_mut().for_each(redact_strings),
        _ => {}
    }
}
