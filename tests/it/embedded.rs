//! The embedded model, really run. The smallest one is fetched once, into the usual caches.

use crate::support::*;

pub const MODEL: &str = "local/SmolLM2-135M-Instruct";

pub fn cache() -> std::path::PathBuf {
    etcetera::BaseStrategy::cache_dir(&etcetera::choose_base_strategy().unwrap())
}

/// The model's files are shared with the user's own, and so are the settings for reaching the hub.
pub fn with_model_cache(test: Test) -> Test {
    let is_needed = |name: &str| {
        ["HF_", "SSL_CERT_"].iter().any(|it| name.starts_with(it)) || name.to_lowercase().ends_with("_proxy")
    };
    let test = test.env("XDG_CACHE_HOME", cache().to_str().unwrap());
    std::env::vars().filter(|(name, _)| is_needed(name)).fold(test, |test, (name, value)| test.env(&name, &value))
}

#[test]
fn it_extracts_fields_held_to_the_schema() {
    let schema = json!({"type": "object", "required": ["name", "version"], "additionalProperties": false, "properties": {
        "name": {"type": "string", "maxLength": 20},
        "version": {"type": "string", "pattern": "^[0-9]\\.[0-9]\\.[0-9]$"},
    }});
    let items = json!([{"name": "leftpad", "version": "1.3.0"}, {"name": "express", "version": "4.2.1"}]);
    let phase = fanout("a", items.clone(), "Give the name and version of this package: {item}").step("schema", schema);
    let ran =
        with_model_cache(Test::phases([phase])).ultra(&["run", "spec.json", "--model", MODEL, "--format", "json"]);
    let usage = ran.status(0).at("/return", items).json()["usage"].clone();
    assert!(usage["outputTokens"].as_u64() > Some(0) && usage["cacheReadTokens"].as_u64() > Some(0), "{usage}");

    let too_long = with_model_cache(Test::phases([single("a", &"word ".repeat(5000))]));
    too_long.ultra(&["run", "spec.json", "--model", MODEL]).status(3).stderr_has("reads at most 4096");
}

#[test]
fn a_model_that_cant_be_had_is_refused() {
    let test = Test::phases([single("a", "Hi")]).file("bad.gguf", "no model").env("HF_ENDPOINT", "URL");
    test.script("", [Reply::status(404)]);
    for (model, part) in
        [("local/bad.gguf", "can't load bad.gguf"), ("local/nope", "no such file"), ("local", "can't fetch")]
    {
        test.ultra(&["run", "spec.json", "--model", model]).refused(part);
    }
}
