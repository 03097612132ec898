//! A program that Ultra talks to through its standard input and output. It ends, with all that it started, when this
//! is dropped.

use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fmt, io};

use bytes::Bytes;
use futures::StreamExt;
use futures::stream::BoxStream;
use process_wrap::tokio::ChildWrapper;
use rustix::process::Signal;
use tokio::process::{ChildStdin, Command};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::io::{ReaderStream, StreamReader};

use super::output_log::OutputLog;
use super::processes::Processes;
use crate::system::{LineLimit, lock};

const LAST_WORDS_BYTES: usize = 1000;

/// The program's standard output. It fails at a line that is too long.
pub type Output = StreamReader<BoxStream<'static, io::Result<Bytes>>, Bytes>;

pub struct StdioChild {
    _family: Processes,
    child: Box<dyn ChildWrapper>,
    errors: Arc<Mutex<OutputLog>>,
    reading_errors: JoinSet<()>,
}

impl StdioChild {
    /// How long it has to end by itself, once its input is closed.
    pub const GRACE: Duration = Duration::from_secs(2);

    pub fn start(mut command: Command) -> io::Result<(Self, Output, ChildStdin)> {
        let (mut family, errors) = (Processes::default(), Arc::<Mutex<OutputLog>>::default());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = family.spawn(command)?;
        let (output, input) = child.stdout().take().zip(child.stdin().take()).expect("both are piped");
        let mut said = ReaderStream::with_capacity(child.stderr().take().expect("it is piped"), 64 << 10);
        let (mut reading_errors, log) = (JoinSet::new(), errors.clone());
        reading_errors.spawn(async move {
            while let Some(Ok(chunk)) = said.next().await {
                lock(&log).push(&chunk);
            }
        });
        let (mut limit, log) = (LineLimit::default(), errors.clone());
        let output = ReaderStream::with_capacity(output, 64 << 10).map(move |chunk| {
            let chunk = chunk?;
            // The reader may say only that the stream has closed.
            limit.count(&chunk).inspect_err(|error| lock(&log).push(format!("\n({error})").as_bytes()))?;
            Ok(chunk)
        });
        Ok((Self { _family: family, child, errors, reading_errors }, StreamReader::new(output.boxed()), input))
    }

    pub async fn let_end(mut self) {
        let _ = timeout(Self::GRACE, self.child.wait()).await;
    }

    /// Lets it clean up, as when it is renewing a login.
    pub async fn terminate(&mut self) {
        if self.child.signal(Signal::TERM.as_raw()).is_ok() {
            let _ = timeout(Self::GRACE, self.child.wait()).await;
        }
    }

    /// That it has exited, and its last words, say more than a broken pipe does.
    pub async fn explain(&mut self, symptom: String) -> String {
        const PATIENCE: Duration = Duration::from_millis(200);
        let (exit, _) =
            tokio::join!(timeout(PATIENCE, self.child.wait()), timeout(PATIENCE, self.reading_errors.join_next()));
        let (said, _) = lock(&self.errors).tail();
        let said = said[said.ceil_char_boundary(said.len().saturating_sub(LAST_WORDS_BYTES))..].trim();
        let cause = exit.ok().and_then(Result::ok).map_or(symptom, |status| format!("it ended with {status}"));
        if said.is_empty() { cause } else { format!("{cause}; it said: {said}") }
    }
}

impl fmt::Debug for StdioChild {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.child.fmt(out)
    }
}
