//! The three wire formats that llama.cpp's server speaks, on the weights that the embedded model converted.

use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Stdio;

use super::Stopped;
use crate::embedded::{MODEL, cache, with_model_cache};
use crate::support::*;

fn is_healthy(port: u16) -> std::io::Result<bool> {
    let (mut stream, mut reply) = (TcpStream::connect(("127.0.0.1", port))?, String::new());
    stream.write_all(b"GET /health HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\r\n")?;
    stream.read_to_string(&mut reply).map(|_| reply.starts_with("HTTP/1.1 200"))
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
    let weights = models.find(|path| path.to_str().unwrap().contains("135M")).unwrap();

    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut server = test.program("llama-server");
    server.args(["--host", "127.0.0.1", "--port", &port.to_string(), "--ctx-size", "2048", "--temp", "0", "--jinja"]);
    server.arg("--model").arg(weights).arg("--chat-template-file").arg(repository("tests/peers/tools.jinja"));
    let _server = Stopped(server.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    wait_for("llama-server", || is_healthy(port).unwrap_or(false));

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
