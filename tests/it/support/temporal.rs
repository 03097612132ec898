//! A real Temporal server on loopback, from the `temporal` on the PATH.

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use tempfile::TempDir;

pub struct Temporal {
    pub address: String,
    process: Option<Child>,
    state: TempDir,
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

impl Temporal {
    pub fn start() -> Self {
        let mut server =
            Self { address: format!("127.0.0.1:{}", free_port()), process: None, state: TempDir::new().unwrap() };
        server.revive();
        server
    }

    pub fn revive(&mut self) {
        let mut command = self.command();
        command.args(["server", "start-dev", "--headless", "--ip", "127.0.0.1", "--db-filename", "state.db", "--port"]);
        let port = self.address.rsplit(':').next().unwrap();
        self.process = Some(command.arg(port).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        let is_up = (0..600).any(|_| {
            sleep(Duration::from_millis(100));
            self.ask(&["operator", "namespace", "describe", "--namespace", "default"]).contains("Registered")
        });
        assert!(is_up, "Temporal didn't start");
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
        let files = std::fs::read_dir(self.state.path()).unwrap().flatten();
        String::from_utf8_lossy(&files.flat_map(|it| std::fs::read(it.path())).flatten().collect::<Vec<_>>())
            .into_owned()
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
