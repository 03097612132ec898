//! `cargo bench`: the time and peak memory of the real binary, as a Markdown table. docs/performance.md has a copy.

#[expect(dead_code, reason = "the benchmark needs only a part of the tests' server")]
#[path = "../it/support/server.rs"]
mod server;

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs};

use serde_json::{Value, json};
use wait4::Wait4;

use self::server::{Reply, Server};

const MEASURE: &str = "--measure";

fn main() {
    if let [_, flag, work, status, runs, words @ ..] = &env::args().collect::<Vec<_>>()[..]
        && flag == MEASURE
    {
        return time(work, status.parse().unwrap(), runs.parse().unwrap(), words);
    }
    let home = tempfile::tempdir().unwrap();
    let home = home.path();
    let write = |name: &str, spec: Value| fs::write(home.join(name), spec.to_string()).unwrap();
    println!("| Work | Wall time | CPU time | Peak memory |\n|---|---|---|---|");
    measure("`check review`", home, &["check", "review"], 0, 51);
    for phases in [1000, 10_000] {
        write("chain.json", chain(phases));
        measure(&format!("`check`, {phases} phases, each with a schema"), home, &["check", "chain.json"], 0, 11);
    }
    write("doubling.json", doubling(40));
    measure("`check`, 40 doubling levels of `anyOf`", home, &["check", "doubling.json"], 1, 11);
    write("mistakes.json", json!({"phases": [phase("a", "{x.results} ".repeat(100_000), json!({}))]}));
    measure("`check`, one line with 100000 mistakes", home, &["check", "mistakes.json"], 1, 5);

    for items in [1000, 10_000, 30_000] {
        let reply = Reply::submit(json!({"id": "a", "ok": true}));
        let server = Server::start(move |_| reply.clone());
        let mut fan_out = phase("a", "Label {item}".into(), record());
        (fan_out["kind"], fan_out["over"]) = (json!("fanout"), json!(Vec::from_iter(0..items)));
        write("fan-out.json", json!({"phases": [fan_out]}));
        let words = ["run", "fan-out.json", "--model", "compat/m", "--base-url", &server.url, "--format", "json"];
        measure(&format!("`run`, a fan-out of {items}"), home, &words, 0, 1);
    }
}

/// A child's peak memory starts at its parent's, so each measurement has a fresh, small copy of this program as parent.
fn measure(work: &str, home: &Path, words: &[&str], status: i32, runs: usize) {
    let mut parent = Command::new(env::current_exe().unwrap());
    parent.args([MEASURE, work, &status.to_string(), &runs.to_string()]).args(words);
    assert!(parent.current_dir(home).env_clear().env("HOME", home).status().unwrap().success(), "{work}");
}

/// Prints the median of several runs.
fn time(work: &str, status: i32, runs: usize, words: &[String]) {
    let run = |_| {
        let mut ultra = Command::new(env!("CARGO_BIN_EXE_ultra"));
        let start = Instant::now();
        let ended = ultra.args(words).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap().wait4().unwrap();
        assert_eq!(ended.status.code(), Some(status), "{work}");
        (start.elapsed(), ended.rusage.utime + ended.rusage.stime, ended.rusage.maxrss)
    };
    let mut all: Vec<(Duration, Duration, u64)> = (0..runs).map(run).collect();
    all.sort();
    let (wall, cpu, memory) = all[runs / 2];
    println!("| {work} | {wall:.1?} | {cpu:.1?} | {} MiB |", memory >> 20);
}

fn phase(id: &str, prompt: String, schema: Value) -> Value {
    json!({"id": id, "kind": "single", "step": {"prompt": prompt, "schema": schema}})
}

fn record() -> Value {
    json!({"type": "object", "properties": {"id": {"type": "string"}, "ok": {"type": "boolean"}},
           "required": ["id", "ok"], "additionalProperties": false})
}

/// Each phase filters the results of the one before it, and no two schemas are equal.
fn chain(phases: usize) -> Value {
    let link = |index: usize| {
        let prompt = index.checked_sub(1).map_or("Go".into(), |before| format!("{{p{before}.results | where ok}}"));
        let mut schema = record();
        schema["properties"][format!("n{index}")] = json!({"type": "integer"});
        phase(&format!("p{index}"), prompt, schema)
    };
    json!({"phases": (0..phases).map(link).collect::<Value>()})
}

fn doubling(levels: usize) -> Value {
    let reference = |level: usize| json!({"$ref": format!("#/$defs/d{level}")});
    let mut schema = reference(0);
    for level in 0..levels {
        schema["$defs"][format!("d{level}")] = json!({"anyOf": [reference(level + 1), reference(level + 1)]});
    }
    schema["$defs"][format!("d{levels}")] = record();
    json!({"phases": [phase("a", "Go".into(), schema)], "return": "{a.results[].missing}"})
}
