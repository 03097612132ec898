//! A real Temporal server on loopback, from the `temporal` on the PATH.

use std::fs::{self, File};
use std::process::{Child, Command};
use std::thread::sleep;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::free_port;
use super::server::PATIENCE;

pub struct Temporal {
    pub address: String,
    process: Option<Child>,
    state: TempDir,
}

impl Temporal {
    pub fn start() -> Self {
        let mut server =
            Self { address: format!("127.0.0.1:{}", free_port()), process: None, state: TempDir::new().unwrap() };
        server.revive();
        server
    }

    /// Temporal picks more ports by itself, and ends if one is taken before it listens. So it gets three tries.
    pub fn revive(&mut self) {
        let log = tempfile::NamedTempFile::new().unwrap();
        let is_up = (0..3).any(|_| self.launch(log.as_file()));
        assert!(is_up, "Temporal didn't start:\n{}", fs::read_to_string(&log).unwrap());
    }

    fn launch(&mut self, log: &File) -> bool {
        self.kill();
        let mut command = self.command();
        command.args(["server", "start-dev", "--headless", "--ip", "127.0.0.1", "--db-filename", "state.db", "--port"]);
        command.arg(self.address.rsplit(':').next().unwrap());
        command.stdout(log.try_clone().unwrap()).stderr(log.try_clone().unwrap());
        self.process = Some(command.spawn().unwrap());
        let start = Instant::now();
        while self.is_running() && start.elapsed() < PATIENCE {
            sleep(Duration::from_millis(100));
            if self.is_registered() {
                return true;
            }
        }
        false
    }

    fn is_running(&mut self) -> bool {
        self.process.as_mut().is_some_and(|process| process.try_wait().unwrap().is_none())
    }

    fn is_registered(&self) -> bool {
        self.ask(&["operator", "namespace", "describe", "--namespace", "default"]).contains("Registered")
    }

    pub fn kill(&mut self) {
        self.process.take().into_iter().for_each(|mut process| drop(process.kill().and_then(|()| process.wait())));
    }

    pub fn ask(&self, words: &[&str]) -> String {
        String::from_utf8(self.command().args(words).args(["--address", &self.address]).output().unwrap().stdout)
            .unwrap()
    }

    /// All that the server has on disk.
    pub fn stored(&self) -> String {
        let files = fs::read_dir(self.state.path()).unwrap().flatten();
        String::from_utf8_lossy(&files.flat_map(|it| fs::read(it.path())).flatten().collect::<Vec<_>>()).into_owned()
    }

    fn command(&self) -> Command {
        let mut command = Command::new("temporal");
        command.current_dir(self.state.path()).env("TEMPORAL_VERSION_CHECK_DISABLED", "1");
        command
    }
}

impl Drop for Temporal {
    fn drop(&mut self) {
        self.kill();
    }
}
