//! `cargo bench --bench pi`, with `pi` on the PATH: the CPU time of a step on Pi, beside that of a bare Pi child.

#[expect(dead_code, reason = "the benchmark needs only a part of the tests' server")]
#[path = "../it/support/server.rs"]
mod server;

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, fs};

use serde_json::json;
use wait4::Wait4;

use self::server::{Reply, Server};

const ROUNDS: usize = 5;
const STEPS: u32 = 10;
const COUNTER: &str = "import { appendFileSync } from 'node:fs';
    export default (pi) => pi.on('session_start', () => appendFileSync('starts', '.'));";

fn main() {
    let server = Server::start(|request| match request.agent.as_str() {
        "" => Reply::chat([json!({"content": "Hello"})], "stop"),
        _ => Reply::submit(json!({})),
    });
    let home = tempfile::tempdir().unwrap();
    let (home, agent) = (home.path(), home.path().join(".pi/agent"));
    let mock = json!({"baseUrl": server.url, "api": "openai-completions", "apiKey": "none", "models": [{"id": "m"}]});
    fs::create_dir_all(agent.join("extensions")).unwrap();
    fs::write(agent.join("models.json"), json!({"providers": {"mock": mock}}).to_string()).unwrap();
    fs::write(agent.join("extensions/counter.ts"), COUNTER).unwrap();
    // Pi compiles each extension the first time that it sees it.
    run(home, 1);

    // The three take turns, so that a machine that slows down slows them alike.
    let round = |_| ((0..STEPS).map(|_| bare(home)).sum::<Duration>() / STEPS, run(home, 1), run(home, 1 + STEPS));
    let rounds: Vec<_> = (0..ROUNDS).map(round).collect();
    let median = |time: fn(&(Duration, Duration, Duration)) -> Duration| {
        let mut times: Vec<Duration> = rounds.iter().map(time).collect();
        times.sort();
        times[ROUNDS / 2]
    };
    let (child, step) = (median(|it| it.0), median(|it| it.2.saturating_sub(it.1) / STEPS));
    println!("A bare Pi child that answers one prompt: {child:.0?} of CPU");
    println!("Each further step on Pi: {step:.0?}, or {:.2} times that", step.div_duration_f64(child));
    println!("Once a run, for the probe: {:.0?}", median(|it| it.1).saturating_sub(step));
    fs::remove_file(home.join("starts")).unwrap();
    run(home, STEPS);
    println!("Pi processes in a run of {STEPS} steps: {}", fs::read(home.join("starts")).unwrap().len());
}

fn bare(home: &Path) -> Duration {
    let mut pi = start("pi", &["--mode", "rpc", "--no-session", "--model", "mock/m"], home);
    writeln!(pi.stdin.as_ref().unwrap(), "{}", json!({"type": "prompt", "message": "Hi"})).unwrap();
    let mut lines = BufReader::new(pi.stdout.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().contains("agent_settled")));
    cpu_time(pi)
}

fn run(home: &Path, steps: u32) -> Duration {
    let phase = json!({"id": "a", "kind": "fanout", "over": Vec::from_iter(0..steps), "step": {"prompt": "{item}"}});
    fs::write(home.join("spec.json"), json!({"phases": [phase]}).to_string()).unwrap();
    let words = ["run", "spec.json", "--backend", "pi", "--model", "mock/m", "--concurrency", "1"];
    cpu_time(start(env!("CARGO_BIN_EXE_ultra"), &words, home))
}

fn start(program: &str, words: &[&str], home: &Path) -> Child {
    let mut command = Command::new(program);
    command.args(words).current_dir(home).env_clear().env("PATH", env::var_os("PATH").unwrap());
    command.env("HOME", home).env("PI_OFFLINE", "1").env("PI_SKIP_VERSION_CHECK", "1");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap()
}

/// With that of the children that it has waited for.
fn cpu_time(mut child: Child) -> Duration {
    drop(child.stdin.take());
    let ended = child.wait4().unwrap();
    assert!(ended.status.success());
    ended.rusage.utime + ended.rusage.stime
}
