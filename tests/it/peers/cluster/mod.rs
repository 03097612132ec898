//! Runs on a real Temporal server, with workers that are processes of their own.

mod deaths;
mod files;
mod isolate;
mod operate;
mod results;

use std::fs::{self, File};
use std::ops::Deref;
use std::path::PathBuf;
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use super::Stopped;
use crate::support::temporal::Temporal;
use crate::support::*;

struct Cluster {
    test: Test,
    temporal: Temporal,
    store: String,
    lost_after: &'static str,
}

struct Worker {
    process: Stopped,
    log: PathBuf,
}

impl Cluster {
    fn new(test: Test) -> Self {
        Self { store: test.path("../store").display().to_string(), lost_after: "1m", temporal: Temporal::start(), test }
    }

    /// For a test that waits for something to be given up on.
    fn impatient(self) -> Self {
        Self { lost_after: "8s", ..self }
    }

    fn address(&self) -> [&str; 4] {
        ["--temporal", &self.temporal.address, "--store", &self.store]
    }

    fn worker(&self, words: &[&str]) -> Worker {
        self.worker_in("", &[&["--base-url", &self.server.url], words].concat())
    }

    fn worker_in(&self, folder: &str, words: &[&str]) -> Worker {
        let log = self.path(&format!("../worker-{}.log", fastrand::u64(..)));
        let mut command = self.program(env!("CARGO_BIN_EXE_ultra"));
        command.arg("worker").args(self.address()).args(words).current_dir(self.path(folder));
        // A worker that is killed leaves its scratch folder behind.
        command.env("TMPDIR", self.path("..")).stdin(Stdio::null()).stderr(File::create(&log).unwrap());
        let worker = Worker { process: Stopped(command.spawn().unwrap()), log };
        worker.says("Worker ");
        worker
    }

    fn submit(&self, words: &[&str]) -> Child {
        let standing = ["run", "--model", "compat/scripted", "--format", "json", "--lost-after", self.lost_after];
        self.start(&[&standing, &self.address()[..], words].concat())
    }

    fn run(&self, words: &[&str]) -> Ran {
        Ran::from(self.submit(&[&["spec.json"], words].concat()))
    }

    /// As on a machine that has only the two addresses.
    fn elsewhere(&self, words: &[&str]) -> Ran {
        let mut command = self.program(env!("CARGO_BIN_EXE_ultra"));
        command.arg(words[0]).args(self.address()).args(&words[1..]).env("ULTRA_HOME", self.path("../elsewhere"));
        Ran::from(command.spawn().unwrap())
    }

    fn wait_for_requests(&self, count: usize) {
        wait_for("the requests", || self.request_count() >= count);
    }

    fn wait_for_status(&self, status: &str) -> Ran {
        let show = || self.elsewhere(&["show", "last", "--format", "json"]).status(0);
        wait_for(status, || show().json()["executionStatus"] == status);
        show()
    }

    #[track_caller]
    fn assert_each_asked_once(&self, steps: usize) {
        let log = self.server.log();
        let mut agents: Vec<&str> = log.requests.iter().map(|request| request.agent.as_str()).collect();
        agents.sort_unstable();
        assert!(agents.len() == steps && agents.windows(2).all(|pair| pair[0] != pair[1]), "{agents:?}");
    }
}

impl Deref for Cluster {
    type Target = Test;

    fn deref(&self) -> &Test {
        &self.test
    }
}

impl Worker {
    fn says(&self, part: &str) {
        wait_for(part, || fs::read_to_string(&self.log).unwrap().contains(part));
    }

    fn signal(&self, signal: Signal) {
        send(&self.process.0, signal);
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", fs::read_to_string(&self.log).unwrap_or_default());
        }
    }
}

fn send(child: &Child, signal: Signal) {
    kill_process(Pid::from_child(child), signal).unwrap();
}

fn done() -> Reply {
    Reply::submit(json!({"ok": true}))
}

/// Steps 0 and 1 end at once, and 2 to 5 when `go` is released. Then one more step joins them.
fn half_held() -> Cluster {
    let test = Test::phases([fanout("a", json!([0, 1, 2, 3, 4, 5]), "{item}"), single("b", "{a.results}")]);
    Cluster::new(test.agent("a", [done().until("go")]).agent("a#0", [done()]).agent("a#1", [done()])).impatient()
}
