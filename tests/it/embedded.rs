//! The embedded model, really run. The smallest one is fetched once, into the usual caches.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use crate::support::tiny_model::{self, FAMILIES};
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

    let too_long = with_model_cache(Test::phases([single("a", &"word ".repeat(9000))]));
    too_long.ultra(&["run", "spec.json", "--model", MODEL]).status(3).stderr_has("reads at most 8192");
}

#[test]
fn a_model_that_cant_be_had_is_refused() {
    let test = Test::phases([single("a", "Hi")]).file("bad.gguf", "no model").env("HF_ENDPOINT", "URL");
    let test = test.file("cut.gguf", &tiny_model::gguf("llama")[..50_000]);
    let refuses = |model: &str, part: &str| test.ultra(&["run", "spec.json", "--model", model]).refused(part);
    refuses("local/bad.gguf", "it is no GGUF file");
    refuses("local/cut.gguf", "it is cut off");
    refuses("local/nope", "no such file");
    test.script("", [Reply::say("No model")]);
    refuses("local/owner/name/a.gguf", "is no model");
    // That wasn't kept.
    test.script("", [Reply::status(404)]);
    refuses("local/owner/name/a.gguf", "can't fetch");
    refuses("local", "can't fetch");
}

#[test]
fn each_family_writes_what_llama_cpp_does_alone_or_beside_other_steps() {
    for (family, letters) in FAMILIES {
        let test = Test::spec(tiny_model::spec()).file("tiny.gguf", tiny_model::gguf(family));
        for concurrency in ["1", "3"] {
            let words =
                ["run", "spec.json", "--model", "local/tiny.gguf", "--format", "json", "--concurrency", concurrency];
            test.ultra(&words).status(0).at("/return/1/t", json!(letters));
        }
    }
}

#[test]
fn a_download_that_breaks_goes_on_where_it_stopped_and_is_made_once() {
    let (weights, hub) = (tiny_model::gguf("llama"), TcpListener::bind("127.0.0.1:0").unwrap());
    let test = Test::spec(tiny_model::spec()).env("HF_ENDPOINT", &format!("http://{}", hub.local_addr().unwrap()));
    let served = std::thread::spawn(move || {
        [("200 OK", 0, 1000), ("206 Partial Content", 999, weights.len())].map(|(status, start, end)| {
            let (mut stream, length) = (hub.accept().unwrap().0, weights.len() - start);
            let head: String =
                BufReader::new(&stream).lines().map(Result::unwrap).take_while(|it| !it.is_empty()).collect();
            write!(stream, "HTTP/1.1 {status}\r\netag: \"1\"\r\ncontent-length: {length}\r\n\r\n").unwrap();
            stream.write_all(&weights[start..end]).map(|()| head).unwrap()
        })
    });
    for _ in 0..2 {
        let words = ["run", "spec.json", "--model", "local/owner/name/tiny.gguf", "--format", "json"];
        test.ultra(&words).status(0).at("/return/1/t", json!(FAMILIES[0].1));
    }
    let [first, second] = served.join().unwrap();
    assert_has(&first, "GET /owner/name/resolve/main/tiny.gguf ");
    assert_has(&second, "range: bytes=999-if-range: \"1\"");
}
