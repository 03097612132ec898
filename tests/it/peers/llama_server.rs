//! llama.cpp's server: its three wire formats on the weights that the embedded model converted, and its answers beside that model's.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::Stdio;

use super::Stopped;
use crate::embedded::{MODEL, cache, with_model_cache};
use crate::support::tiny_model::{self, FAMILIES};
use crate::support::*;

fn ask(port: u16, request: &str, body: &str) -> std::io::Result<String> {
    let (mut stream, mut reply) = (TcpStream::connect(("127.0.0.1", port))?, String::new());
    write!(
        stream,
        "{request} HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )?;
    stream.read_to_string(&mut reply).map(|_| reply)
}

fn serve(test: &Test, weights: &Path, options: &[&str]) -> (Stopped, u16) {
    let port = free_port();
    let mut server = test.program("llama-server");
    server.args(["--host", "127.0.0.1", "--port", &port.to_string(), "--temp", "0", "--jinja"]).args(options);
    let server =
        Stopped(server.arg("--model").arg(weights).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    wait_for("llama-server", || ask(port, "GET /health", "").is_ok_and(|it| it.starts_with("HTTP/1.1 200")));
    (server, port)
}

#[test]
#[ignore = "needs llama-server; see tests/peers/run"]
fn it_writes_what_the_tests_expect_of_each_family() {
    let written = FAMILIES.map(|(family, _)| {
        let test = Test::new().file("tiny.gguf", tiny_model::gguf(family));
        let asked = "<assignment workflow=\"spec\" phase=\"a\">\nWrite anything on two\n</assignment>";
        let schema = &tiny_model::spec()["phases"][0]["step"]["schema"];
        let system = format!("Do the assignment. Answer with one JSON object of this schema:\n{schema}");
        let body = json!({"messages": [{"role": "system", "content": system}, {"role": "user", "content": asked}],
                          "grammar": r#"root ::= "{\"t\": \"" [a-z]{16} "\"}""#});
        let (_server, port) = serve(&test, &test.path("tiny.gguf"), &["-ctk", "f32", "-ctv", "f32", "-fa", "off"]);
        let reply = ask(port, "POST /v1/chat/completions", &body.to_string()).unwrap();
        (family, reply.split_once(r#"{\"t\": \""#).expect(&reply).1[..16].to_owned())
    });
    assert_eq!(written, FAMILIES.map(|(family, letters)| (family, letters.to_owned())));
}

#[test]
#[ignore = "needs llama-server; see tests/peers/run"]
fn chat_completions_messages_and_responses() {
    let schema = json!({"type": "object", "properties": {"word": {"type": "string", "maxLength": 20}},
                        "required": ["word"], "additionalProperties": false});
    let spec = |prompt: &str| json!({"phases": [single("a", prompt).step("schema", schema.clone())]}).to_string();
    let test = Test::new().file("spec.json", spec("Name a fruit.")).file("long.json", spec(&"word ".repeat(3000)));
    let test = with_model_cache(test);
    test.ultra(&["run", "spec.json", "--model", MODEL]).status(0);
    let mut models = fs::read_dir(cache().join("ultra/models")).unwrap().map(|entry| entry.unwrap().path());
    let weights =
        models.find(|path| path.to_str().is_some_and(|it| it.contains("135M") && it.ends_with(".gguf"))).unwrap();
    let template = repository("tests/peers/tools.jinja");
    let (_server, port) =
        serve(&test, &weights, &["--ctx-size", "2048", "--chat-template-file", template.to_str().unwrap()]);

    let url = format!("http://127.0.0.1:{port}");
    let test = test.env("ANTHROPIC_BASE_URL", &url).env("ANTHROPIC_API_KEY", "none").env("OPENAI_API_KEY", "none");
    let test = test.env("OPENAI_BASE_URL", &format!("{url}/v1")).env("ULTRA_BASE_URL", &format!("{url}/v1"));
    for model in ["compat/smol", "anthropic/smol", "openai/smol"] {
        let run = |spec: &str| test.ultra(&["run", spec, "--model", model, "--format", "json"]);
        let aggregate = run("spec.json").status(0).json();
        assert!(aggregate["return"][0]["word"].is_string(), "{model}: {aggregate}");
        assert!(aggregate["usage"]["inputTokens"].as_u64() > Some(0), "{model}: {aggregate}");
        run("long.json").status(3).at("/phaseFailures/a/0/code", json!("session")).stderr_has("context");
    }
}
