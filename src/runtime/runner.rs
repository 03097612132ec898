//! Drives the engine with tokio: one task for each running step.

use std::io;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::agent::{Activity, Backend, Control};
use crate::engine::{AgentId, Assignment, Command, Engine, Event, FailureCode, Fault, News, Outcome};

/// Whoever shows a run while it goes on.
pub trait Observer: Send + Sync {
    fn news(&self, news: News);
    fn activity(&self, agent: AgentId, activity: Activity);
}

/// Runs until the engine finishes. `stop` ends with the reason to abort, if there ever is one.
pub async fn drive(
    engine: &mut Engine,
    backend: Arc<dyn Backend>,
    observer: Arc<dyn Observer>,
    stop: impl Future<Output = String>,
) {
    raise_open_file_limit();
    let mut stop = std::pin::pin!(stop.fuse());
    let cancel = CancellationToken::new();
    let mut steps = JoinSet::new();
    loop {
        while let Some(command) = engine.poll() {
            match command {
                Command::Start(assignment) => {
                    let control = Control::new(assignment.agent, cancel.child_token(), observer.clone());
                    steps.spawn(run_step(backend.clone(), assignment, control));
                }
                Command::CancelAll => cancel.cancel(),
                Command::Tell(news) => observer.news(news),
                Command::Finish => return,
            }
        }
        let event = tokio::select! {
            biased;
            reason = &mut stop => Event::Abort(reason),
            Some(ended) = steps.join_next() => ended.expect("a step's task catches its own panic"),
        };
        engine.handle(event);
    }
}

/// A bug in one step must not lose the results of the others.
async fn run_step(backend: Arc<dyn Backend>, assignment: Assignment, control: Control) -> Event {
    let agent = assignment.agent;
    let outcome = AssertUnwindSafe(backend.run(assignment, control)).catch_unwind().await;
    let crashed = |_| Outcome::from(Fault::new(FailureCode::Session, "the step crashed; this is a bug in Ultra"));
    Event::Ended(agent, outcome.unwrap_or_else(crashed))
}

/// Takes over Ctrl-C, `kill` and a closed terminal from now on, and ends when one of them comes.
pub fn interruption() -> io::Result<impl Future<Output = String>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    Ok(async move {
        let cause = tokio::select! {
            _ = interrupt.recv() => "Ctrl-C",
            _ = terminate.recv() => "SIGTERM",
            _ = hangup.recv() => "SIGHUP",
        };
        format!("stopped by {cause}")
    })
}

/// Each request in flight holds a socket, and the usual soft limit is 256 or 1,024.
fn raise_open_file_limit() {
    const ENOUGH: u64 = 10_240;
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    if current.is_some_and(|current| current < ENOUGH) {
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(maximum.unwrap_or(ENOUGH).min(ENOUGH)), maximum });
    }
}
