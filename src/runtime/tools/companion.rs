//! A program that Ultra talks to through its standard input and output. It ends, with all that it started, when this
//! is dropped.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::process::Stdio;
use std::time::Duration;

use process_wrap::tokio::ChildWrapper;
use tokio::process::{ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

use super::processes::Processes;
use crate::runtime::keys;

#[derive(Debug)]
pub struct Companion {
    _family: Processes,
    child: Box<dyn ChildWrapper>,
    errors: File,
}

impl Companion {
    /// How long it has to end by itself, once its input is closed.
    pub const GRACE: Duration = Duration::from_secs(2);

    pub fn start(mut command: Command) -> io::Result<(Self, ChildStdout, ChildStdin)> {
        let (mut family, errors) = (Processes::default(), tempfile::tempfile()?);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(errors.try_clone()?);
        let mut child = family.spawn(command)?;
        let (output, input) = child.stdout().take().zip(child.stdin().take()).expect("both are piped");
        Ok((Self { _family: family, child, errors }, output, input))
    }

    pub async fn let_end(mut self) {
        let _ = timeout(Self::GRACE, self.child.wait()).await;
    }

    /// That it has exited, and its last words, say more than a broken pipe does.
    pub async fn explain(&mut self, symptom: String) -> String {
        let exit = timeout(Duration::from_millis(200), self.child.wait()).await.ok().and_then(Result::ok);
        let mut said = Vec::new();
        let _ = self.errors.rewind().and_then(|()| (&self.errors).take(1 << 20).read_to_end(&mut said));
        let said = keys::redact(String::from_utf8_lossy(&said).into_owned());
        let said = said[said.ceil_char_boundary(said.len().saturating_sub(1000))..].trim();
        let cause = exit.map_or(symptom, |status| format!("it ended with {status}"));
        if said.is_empty() { cause } else { format!("{cause}; it said: {said}") }
    }
}
