//! `cargo bench`: the time and peak memory of the real binary, as a Markdown table. docs/performance.md has a copy.

#[expect(dead_code, reason = "the benchmark needs only a part of the tests' server")]
#[path = "../it/support/server.rs"]
mod server;

use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{env, fs};

use serde_json::{Value, json};
use wait4::Wait4;

use self::server::{Reply, Request, Server};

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

    let row = |number: usize| {
        format!("{number},Sender {number},2026-01-31,open,\"The export fails, and shows error {number}.\"\r\n")
    };
    fs::write(
        home.join("rows.csv"),
        format!("id,sender,date,state,text\r\n{}", (0..100_000).map(row).collect::<String>()),
    )
    .unwrap();
    let mut over_rows = fan_out(0, "Label {item}");
    over_rows["over"] = json!("{args.rows}");
    write("rows.json", json!({"phases": [over_rows]}));
    let words = ["run", "rows.json", "--arg", "rows=@rows.csv", "--dry-run", "--limit", "1"];
    measure("Loading 100000 rows of CSV (`--dry-run --limit 1`)", home, &words, 0, 5);

    for items in [1000, 10_000] {
        let server = server(|_| None);
        write("fan-out.json", json!({"phases": [fan_out(items, "Label {item}")]}));
        let words = ["run", "fan-out.json", "--model", "compat/m", "--base-url", &server.url, "--format", "json"];
        measure(&format!("`run`, a fan-out of {items}"), home, &words, 0, 1);
    }
    journal_thread(10_000, home);
    resume_after(100_000, home);
    share_one_value(2000, home);
}

fn fan_out(items: usize, prompt: &str) -> Value {
    let mut fan_out = phase("a", prompt.into(), record());
    (fan_out["kind"], fan_out["over"]) = (json!("fanout"), json!(Vec::from_iter(0..items)));
    fan_out
}

/// It keeps no request, since some are large.
fn server(script: impl Fn(&Request) -> Option<Reply> + Send + Sync + 'static) -> Server {
    let reply = Reply::submit(json!({"id": "a", "ok": true}));
    let server = Server::start(move |request| script(request).unwrap_or_else(|| reply.clone()));
    server.log().is_off = true;
    server
}

/// Linux counts each thread's time apart. This reads the journal's until the run ends.
fn journal_thread(items: u32, home: &Path) {
    let server = server(|_| None);
    fs::write(home.join("steps.json"), json!({"phases": [fan_out(items as usize, "Label {item}")]}).to_string())
        .unwrap();
    let mut ultra = Command::new(env!("CARGO_BIN_EXE_ultra"));
    ultra.args(["run", "steps.json", "--model", "compat/m", "--base-url", &server.url]).current_dir(home).env_clear();
    let mut child = ultra.env("HOME", home).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let mut nanoseconds: Option<u64> = None;
    while child.try_wait().unwrap().is_none() {
        let threads = fs::read_dir(format!("/proc/{}/task", child.id())).into_iter().flatten().flatten();
        let mut named = threads.filter(|it| fs::read(it.path().join("comm")).is_ok_and(|name| name == b"journal\n"));
        let counts = named.next().and_then(|thread| fs::read_to_string(thread.path().join("schedstat")).ok());
        nanoseconds = counts.and_then(|counts| counts.split(' ').next()?.parse().ok()).or(nanoseconds);
        std::thread::sleep(Duration::from_millis(10));
    }
    if let Some(total) = nanoseconds.map(Duration::from_nanos) {
        println!("| The journal's thread, for each of {items} steps | | {:.0?} | |", total / items);
    }
}

/// The last step is dropped, and the time is that until it is asked again.
fn resume_after(finished: usize, home: &Path) {
    let asked = Arc::new(Mutex::new(None));
    let last_asked = asked.clone();
    let server = server(move |request| {
        (request.agent == "b#0").then(|| {
            *last_asked.lock().unwrap() = Some(Instant::now());
            Reply { status: 400, ..Reply::default() }
        })
    });
    let phases = [fan_out(finished, "Label {item}"), phase("b", "{a.failures}".into(), record())];
    fs::write(home.join("long.json"), json!({"phases": phases}).to_string()).unwrap();
    let words = ["run", "long.json", "--model", "compat/m", "--base-url", &server.url];
    measure(&format!("`run`, a fan-out of {finished}"), home, &words, 3, 1);
    let start = Instant::now();
    measure(&format!("`resume` after {finished} steps"), home, &["resume", "last", "--retry-dropped"], 3, 1);
    println!("| The same, until its first request | {:.1?} | | |", asked.lock().unwrap().unwrap() - start);
}

fn share_one_value(items: usize, home: &Path) {
    let server = server(|_| None);
    fs::write(home.join("shared.json"), json!({"phases": [fan_out(items, "Label {item} of {args.text}")]}).to_string())
        .unwrap();
    fs::write(home.join("args.json"), json!({"text": "word ".repeat(200_000)}).to_string()).unwrap();
    let words = ["run", "shared.json", "--args", "args.json", "--model", "compat/m", "--base-url", &server.url];
    measure(&format!("`run`, {items} steps that share 1 MB"), home, &words, 0, 1);
    let entries = |folder: &Path| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let newest = entries(&home.join(".local/share/ultra/runs")).max().unwrap();
    let bytes: u64 = entries(&newest).map(|file| file.metadata().unwrap().len()).sum();
    println!("\nThat run takes {:.1} MB of disk.", bytes as f64 / 1e6);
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
