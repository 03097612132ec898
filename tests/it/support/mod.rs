//! Runs the real binary in a temporary folder, with its own home, no keys, and a scripted provider.

pub mod office;
mod ports;
mod replies;
pub mod server;
#[cfg(feature = "temporal")]
pub mod temporal;
pub mod terminal;
#[cfg(feature = "local")]
pub mod tiny_model;

use std::collections::HashMap;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

pub use ports::free_port;
pub use serde_json::{Value, json};
pub use server::{Ending, Reply, Request};
use tempfile::TempDir;

use self::server::{PATIENCE, Server};

pub fn single(id: &str, prompt: &str) -> Value {
    json!({"id": id, "kind": "single", "step": {"prompt": prompt}})
}

pub fn fanout(id: &str, over: Value, prompt: &str) -> Value {
    json!({"id": id, "kind": "fanout", "over": over, "step": {"prompt": prompt}})
}

/// Adds fields to a phase, or to its step.
pub trait Phase {
    fn with(self, key: &str, value: Value) -> Value;
    fn step(self, key: &str, value: Value) -> Value;
}

impl Phase for Value {
    fn with(mut self, key: &str, value: Value) -> Value {
        self[key] = value;
        self
    }

    fn step(mut self, key: &str, value: Value) -> Value {
        self["step"][key] = value;
        self
    }
}

/// A file of this repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The text of all files in a folder, at any depth.
pub fn text_under(folder: &Path) -> String {
    let entries = ignore::WalkBuilder::new(folder).standard_filters(false).build();
    let files = entries.map(|entry| entry.unwrap().into_path()).filter(|path| path.is_file());
    let text = |path: PathBuf| match fs::read(path) {
        // A worker may have renamed it meanwhile.
        Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
        read => String::from_utf8_lossy(&read.unwrap()).into_owned(),
    };
    files.map(text).collect()
}

pub fn wait_for(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

#[must_use]
pub struct Test {
    home: TempDir,
    variables: Vec<(String, String)>,
    stdin: String,
    pub is_on_pi: bool,
    script: Arc<Mutex<HashMap<String, Vec<Reply>>>>,
    pub server: Server,
}

impl Test {
    pub fn new() -> Self {
        let script: Arc<Mutex<HashMap<String, Vec<Reply>>>> = Arc::default();
        let shared = script.clone();
        let server = Server::start(move |request| {
            let script = shared.lock().unwrap();
            let replies = script.get(&request.agent).or_else(|| script.get(request.agent.split('#').next()?));
            replies.map_or_else(|| Reply::submit(json!({})), |all| all[request.turn.min(all.len() - 1)].clone())
        });
        // tests/peers/run sets this, to run the tests of the built-in agent on Pi too.
        let is_on_pi = env::var_os("ULTRA_TEST_ON_PI").is_some();
        let home = TempDir::new().unwrap();
        let test = Self { home, variables: Vec::new(), stdin: String::new(), is_on_pi, script, server };
        fs::create_dir(test.path("")).unwrap();
        test
    }

    pub fn spec(spec: Value) -> Self {
        Self::new().file("spec.json", spec.to_string())
    }

    pub fn phases<const N: usize>(phases: [Value; N]) -> Self {
        Self::spec(json!({"phases": phases[..]}))
    }

    /// The replies to an agent, or to each agent of a phase. The last repeats. Without any, an agent submits `{}`.
    pub fn agent<const N: usize>(self, name: &str, replies: [Reply; N]) -> Self {
        self.script(name, replies);
        self
    }

    pub fn script<const N: usize>(&self, name: &str, replies: [Reply; N]) {
        self.script.lock().unwrap().insert(name.to_owned(), replies.into());
    }

    #[cfg(feature = "temporal")]
    pub fn forget_script(&self) {
        self.script.lock().unwrap().clear();
    }

    /// `../ultra` is the user's folder.
    pub fn file(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn settings(self, settings: Value) -> Self {
        self.file("../ultra/settings.json", settings.to_string())
    }

    /// `URL` in the value stands for the scripted server.
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.to_owned(), value.replace("URL", &self.server.url)));
        self
    }

    pub fn with_ultra_on_path(self) -> Self {
        let binaries = Path::new(env!("CARGO_BIN_EXE_ultra")).parent().unwrap().display();
        self.env("PATH", &format!("{binaries}:{}", env::var("PATH").unwrap()))
    }

    pub fn on_pi(self) -> Self {
        Self { is_on_pi: true, ..self }
    }

    pub fn stdin(self, text: &str) -> Self {
        Self { stdin: text.to_owned(), ..self }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().canonicalize().unwrap().join("project").join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Any program, in the test's folder and environment.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.path("")).env_clear().env("PATH", env::var_os("PATH").unwrap());
        command.env("HOME", self.home.path()).env("ULTRA_HOME", self.home.path().join("ultra"));
        command.env("PI_OFFLINE", "1").env("PI_SKIP_VERSION_CHECK", "1");
        command.envs(self.variables.iter().cloned());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    #[track_caller]
    pub fn git(&self, words: &[&str]) {
        let mut git = self.program("git");
        git.args(["-c", "user.name=Test", "-c", "user.email=test@example.com"]).args(words);
        Ran::from(git.spawn().unwrap()).status(0);
    }

    /// Makes the project a repository, with all its files in one commit.
    pub fn committed(self) -> Self {
        for words in [&["init"][..], &["add", "--all"], &["commit", "--allow-empty", "--message", "Start"]] {
            self.git(words);
        }
        self
    }

    pub fn link(self, name: &str, target: &str) -> Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(target, self.path(name)).unwrap();
        self
    }

    /// A shell's script, in which `ultra` is the binary and has the scripted model.
    pub fn shell(&self, script: &str) -> Ran {
        let mut shell = self.program("bash");
        let binaries = Path::new(env!("CARGO_BIN_EXE_ultra")).parent().unwrap().display();
        shell.env("PATH", format!("{binaries}:{}", env::var("PATH").unwrap()));
        shell.env("ULTRA_MODEL", "compat/scripted").env("ULTRA_BASE_URL", &self.server.url);
        Ran::from(shell.args(["-c", script]).spawn().unwrap())
    }

    pub fn start(&self, words: &[&str]) -> Child {
        let mut child = self.program(env!("CARGO_BIN_EXE_ultra")).args(words).spawn().unwrap();
        let _ = child.stdin.take().unwrap().write_all(self.stdin.as_bytes());
        child
    }

    pub fn ultra(&self, words: &[&str]) -> Ran {
        Ran::from(self.start(words))
    }

    /// Starts `ultra run` with these words, on the scripted server.
    pub fn start_run(&self, words: &[&str]) -> Child {
        let backend: &[&str] = if self.is_on_pi { &["--backend", "pi"] } else { &[] };
        self.start(&[&["run", "--model", "compat/scripted", "--base-url", &self.server.url], backend, words].concat())
    }

    pub fn run_with(&self, words: &[&str]) -> Ran {
        Ran::from(self.start_run(&[&["spec.json", "--format", "json"], words].concat()))
    }

    pub fn run(&self) -> Ran {
        self.run_with(&[])
    }

    /// `ultra resume last` with these words, printing JSON.
    pub fn resume(&self, words: &[&str]) -> Ran {
        self.ultra(&[&["resume", "last", "--format", "json"], words].concat())
    }

    /// Starts a run of spec.json, and waits until this agent has sent its first request.
    pub fn run_until(&self, agent: &str, words: &[&str]) -> Child {
        let child = self.start_run(&[&["spec.json"], words].concat());
        wait_for(agent, || !self.requests(agent).is_empty());
        child
    }

    /// Lets the replies go that were held `until` this name.
    pub fn release(&self, name: &str) {
        self.server.release(name);
    }

    /// The folders of the stored runs, the oldest first.
    pub fn run_folders(&self) -> Vec<PathBuf> {
        let mut folders: Vec<_> =
            fs::read_dir(self.path("../ultra/runs")).unwrap().map(|it| it.unwrap().path()).collect();
        folders.sort();
        folders
    }

    /// The text of all files of the stored runs.
    pub fn stored(&self) -> String {
        text_under(&self.path("../ultra/runs"))
    }

    /// The agents in the order of their requests, since the last call.
    pub fn take_asked(&self) -> Vec<String> {
        self.server.log().requests.drain(..).map(|request| request.agent).collect()
    }

    pub fn requests(&self, agent: &str) -> Vec<Request> {
        self.server.log().requests.iter().filter(|request| request.agent == agent).cloned().collect()
    }

    pub fn request_count(&self) -> usize {
        self.server.log().requests.len()
    }

    /// The texts of the messages with this role, in the agent's last request.
    pub fn messages(&self, agent: &str, role: &str) -> Vec<String> {
        let request = self.requests(agent).pop().unwrap_or_else(|| panic!("{agent} never ran"));
        let messages = request.body["messages"].as_array().unwrap().iter().filter(|message| message["role"] == role);
        let text = |content: &Value| content.as_str().or(content[0]["text"].as_str()).unwrap_or_default().to_owned();
        messages.map(|message| text(&message["content"])).collect()
    }

    /// What stands between the agent's `<assignment>` tags.
    pub fn prompt(&self, agent: &str) -> String {
        let whole = self.messages(agent, "user").remove(0);
        whole.split_once('\n').unwrap().1.rsplit_once("\n<assigned-to").unwrap().0.to_owned()
    }

    /// Whether `later` sent its first request before `earlier` had its last reply.
    pub fn overlapped(&self, earlier: &str, later: &str) -> bool {
        self.requests(earlier).last().unwrap().answered.is_none_or(|end| self.requests(later)[0].arrived < end)
    }
}

#[derive(Debug)]
pub struct Ran {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Child> for Ran {
    fn from(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Ran {
    #[track_caller]
    pub fn status(self, expected: i32) -> Self {
        assert_eq!(self.status, Some(expected), "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("no JSON:\n{}\n{}", self.stdout, self.stderr))
    }

    #[track_caller]
    pub fn at(self, pointer: &str, expected: Value) -> Self {
        assert_eq!(self.json().pointer(pointer), Some(&expected), "at {pointer} of {}", self.stdout);
        self
    }

    #[track_caller]
    pub fn stdout_has(self, part: &str) -> Self {
        assert_has(&self.stdout, part);
        self
    }

    #[track_caller]
    pub fn stderr_has(self, part: &str) -> Self {
        assert_has(&self.stderr, part);
        self
    }

    /// It ended with status 2 and one message, which has this part.
    #[track_caller]
    pub fn refused(self, part: &str) {
        assert_eq!((self.stderr.matches("error:").count(), self.stdout.as_str()), (1, ""), "{}", self.stderr);
        self.status(2).stderr_has(part);
    }
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is missing from:\n{text}");
}
