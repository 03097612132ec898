//! `cargo bench --features temporal --bench cluster`, with `temporal` on the PATH: the figures of docs/cluster.md.

#[expect(dead_code, reason = "the benchmark needs only a part of the tests' server")]
#[path = "../it/support/server.rs"]
mod server;
#[expect(dead_code, reason = "the benchmark doesn't look into the server's files")]
#[path = "../it/support/temporal.rs"]
mod temporal;

use std::fs;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use wait4::Wait4;

use self::server::{Reply, Server};
use self::temporal::Temporal;

struct Measured {
    time: Duration,
    driver_cpu: Duration,
    driver_bytes: u64,
    events: usize,
    store_bytes: u64,
}

fn main() {
    const STEPS: usize = 10_000;
    let Measured { time, driver_cpu, driver_bytes, events, store_bytes } = measure(STEPS, Duration::ZERO, 2, 32);
    println!(
        "| {STEPS} steps that end at once, two workers | {time:.0?}, {:.0} a second |",
        STEPS as f64 / time.as_secs_f64()
    );
    println!("| The driver | {} MiB, {:.1?} of CPU a step |", driver_bytes >> 20, driver_cpu / STEPS as u32);
    println!("| The run's history | {events} events |\n| The store | {} bytes a step |", store_bytes / STEPS as u64);
    let [one, two] = [1, 2].map(|workers| measure(160, Duration::from_secs(2), workers, 4).time);
    println!(
        "| 160 steps of 2 s, 4 slots a worker | {one:.1?} on one worker, {two:.1?} on two: {:.2} times as fast |",
        one.as_secs_f64() / two.as_secs_f64()
    );
}

fn measure(steps: usize, delay: Duration, workers: usize, slots: usize) -> Measured {
    let (temporal, home) = (Temporal::start(), tempfile::tempdir().unwrap());
    let server = Server::start(move |_| Reply { delay, ..Reply::submit(json!({"ok": true})) });
    server.log().is_off = true;
    let ultra = |words: &[&str]| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ultra"));
        command.args(words).args(["--temporal", &temporal.address, "--store", "store"]);
        command.current_dir(home.path()).env_clear().env("HOME", home.path()).stderr(Stdio::null());
        command
    };
    let phase =
        json!({"id": "a", "kind": "fanout", "over": Vec::from_iter(0..steps), "step": {"prompt": "Label {item}"}});
    fs::write(home.path().join("spec.json"), json!({"phases": [phase]}).to_string()).unwrap();

    let driver = ultra(&["worker", "--only", "drive"]).spawn().unwrap();
    let words = ["worker", "--only", "steps", "--concurrency", &slots.to_string(), "--base-url", &server.url];
    let others: Vec<Child> = (0..workers).map(|_| ultra(&words).spawn().unwrap()).collect();
    let start = Instant::now();
    let ran = ultra(&["run", "spec.json", "--model", "compat/m", "--concurrency", "64", "--format", "json"]).output();
    let time = start.elapsed();
    let drain = |mut worker: Child| {
        kill_process(Pid::from_child(&worker), Signal::TERM).unwrap();
        worker.wait4().unwrap().rusage
    };
    let driver = drain(driver);
    others.into_iter().for_each(|worker| _ = drain(worker));

    let aggregate: Value = serde_json::from_slice(&ran.unwrap().stdout).unwrap();
    assert_eq!(aggregate["phases"][0]["ok"], steps);
    assert!(server.log().turns.values().all(|&requests| requests == 1));
    let id = format!("{}/0", aggregate["runId"].as_str().unwrap());
    let history: Value = serde_json::from_str(&temporal.ask(&["workflow", "show", "-w", &id, "-o", "json"])).unwrap();
    Measured {
        time,
        driver_cpu: driver.utime + driver.stime,
        driver_bytes: driver.maxrss,
        events: history["events"].as_array().unwrap().len(),
        store_bytes: size(&home.path().join("store")),
    }
}

fn size(path: &Path) -> u64 {
    fs::read_dir(path)
        .map_or_else(|_| path.metadata().unwrap().len(), |all| all.map(|it| size(&it.unwrap().path())).sum())
}
