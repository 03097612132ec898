//! Providers' keys. They come only from the environment, and go only to their provider.

mod mask;
mod shape;

use std::collections::BTreeSet;
use std::env;
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};

pub use mask::{MASK, Redacted, Redactor};
pub use shape::{looks_random, names_credential};

use self::mask::Finder;
use super::sync::lock;

pub const ANTHROPIC: &[&str] = &["ANTHROPIC_API_KEY"];
pub const OPENAI: &[&str] = &["OPENAI_API_KEY"];
/// With both set, the last wins, as in Google's SDK.
pub const GOOGLE: &[&str] = &["GEMINI_API_KEY", "GOOGLE_API_KEY"];
pub const OPENROUTER: &[&str] = &["OPENROUTER_API_KEY"];
pub const OLLAMA: &[&str] = &["OLLAMA_API_KEY"];
pub const COMPAT: &[&str] = &["ULTRA_API_KEY"];
/// The model hub's token, and tokens that other programs use for the same providers.
const OTHERS: &[&str] = &[
    "HF_TOKEN",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_OAUTH_TOKEN",
    "AZURE_OPENAI_API_KEY",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CODEX_API_KEY",
];

static SECRETS: LazyLock<Mutex<Secrets>> = LazyLock::new(|| {
    let mut secrets = Secrets::default();
    let providers = [ANTHROPIC, OPENAI, GOOGLE, OPENROUTER, OLLAMA, COMPAT, OTHERS];
    for name in providers.into_iter().flatten() {
        secrets.add_variable(name);
        if let Some(provider) = name.strip_suffix("API_KEY") {
            secrets.add_headers(&format!("{provider}CUSTOM_HEADERS"));
        }
    }
    Mutex::new(secrets)
});

#[derive(Default)]
struct Secrets {
    variables: BTreeSet<String>,
    values: BTreeSet<String>,
    /// Made when it is first needed after a change.
    finder: Option<Arc<Finder>>,
}

impl Secrets {
    fn add_variable(&mut self, name: &str) {
        self.variables.insert(name.to_owned());
        if let Some(value) = get(&[name]) {
            self.add_value(&value);
        }
    }

    /// The variable has a line `Name: value` for each header.
    fn add_headers(&mut self, variable: &str) {
        let Some(headers) = get(&[variable]) else { return };
        self.variables.insert(variable.to_owned());
        for (name, value) in headers.lines().filter_map(|line| line.split_once(':')) {
            if let Some(secret) =
                value.split_whitespace().last().filter(|it| names_credential(name) || looks_random(it))
            {
                self.add_value(secret);
            }
        }
    }

    fn add_value(&mut self, value: &str) {
        if !shape::is_placeholder(value) && self.values.insert(value.to_owned()) {
            self.finder = None;
        }
    }
}

fn secrets() -> MutexGuard<'static, Secrets> {
    lock(&SECRETS)
}

fn finder() -> Arc<Finder> {
    let Secrets { values, finder, .. } = &mut *secrets();
    finder.get_or_insert_with(|| Arc::new(Finder::of(values))).clone()
}

/// The first of these variables that is set.
pub fn get(names: &[&str]) -> Option<String> {
    names.iter().filter_map(|name| env::var(name).ok()).map(|key| key.trim().to_owned()).find(|key| !key.is_empty())
}

/// From now on, this variable counts as a key too.
pub fn guard_variable(name: &str) {
    secrets().add_variable(name);
}

/// Keeps it from children, and leaves its value alone in text.
pub fn withhold_variable(name: &str) {
    secrets().variables.insert(name.to_owned());
}

pub fn guarded_variables() -> Vec<String> {
    secrets().variables.iter().cloned().collect()
}

/// For a key that another program has found: each variable that holds it counts as a key too.
pub fn guard_key(key: &str) {
    guard_value(key);
    for (name, value) in env::vars_os() {
        if key.len() >= shape::SHORTEST_KEY && value.to_string_lossy().trim() == key {
            guard_variable(&name.to_string_lossy());
        }
    }
}

pub fn guard_value(value: &str) {
    secrets().add_value(value);
}

/// Keeps keys out of a child's environment. On Linux it can't read them from Ultra's either, unless it is root.
pub fn withhold(command: &mut Command) {
    for name in &secrets().variables {
        command.env_remove(name);
    }
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable);
}

/// Hides keys in text from outside: a server may echo one, and a tool may read one from a file.
pub fn redact(text: String) -> String {
    if is_in(&text) { String::from_utf8_lossy(&finder().hide(text.as_bytes())).into_owned() } else { text }
}

/// For a server's error, which is no ordinary text: even a key that is a plain word is hidden there.
pub fn redact_error(text: String) -> String {
    let variables = guarded_variables();
    let keys = variables.iter().filter_map(|name| get(&[name])).filter(|key| key.len() >= shape::SHORTEST_KEY);
    keys.fold(redact(text), |text, key| text.replace(&key, MASK))
}

/// Whether a key, or a long piece of one, stands in this text.
pub fn is_in(text: &str) -> bool {
    finder().is_in(text.as_bytes())
}

/// The same, for many texts.
pub fn detector() -> impl Fn(&str) -> bool {
    let finder = finder();
    move |text| finder.is_in(text.as_bytes())
}

impl Default for Redactor {
    fn default() -> Self {
        Self::new(finder())
    }
}
