//! The tools that start, follow and abort runs.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use rmcp::RoleServer;
use rmcp::model::ProgressNotificationParam;
use rmcp::service::RequestContext;
use serde_json::json;

use super::server::Server;
use super::tools::{Abort, RESUME, Waiting};
use crate::interface::clients::requests::{Resume, Run};
use crate::interface::watch;
use crate::journal::{Journal, Order};
use crate::project::RunOptions;
use crate::service::{Reruns, Work};
use crate::system::lock;

/// Many clients cancel a call after a minute.
const USUAL_WAIT: u32 = 50;
/// A client may take silence for a hang.
const LONGEST_SILENCE: Duration = Duration::from_secs(5);

impl Server {
    pub(super) async fn run(&self, call: Waiting<Run>, context: &RequestContext<RoleServer>) -> Result<Vec<String>> {
        self.follow(call.request.into_request()?, call.wait_seconds, context).await
    }

    pub(super) async fn resume(
        &self,
        call: Waiting<Resume>,
        context: &RequestContext<RoleServer>,
    ) -> Result<Vec<String>> {
        self.follow(call.request.into_request(), call.wait_seconds, context).await
    }

    pub(super) async fn abort(&self, Abort { run_id }: Abort) -> Result<String> {
        let folder = self.session.find(&run_id)?;
        let journal = Journal::open(folder.clone())?;
        if journal.batched_requests()? > 0 && !folder.is_driven() {
            self.cancel_batches(&folder.id).await?;
        } else {
            tokio::task::spawn_blocking(move || journal.send(&Order::AbortRun)).await??;
        }
        while folder.is_driven() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        Ok(format!("Run {} is aborted. `{RESUME}` continues it.", folder.id))
    }

    /// For a run that nothing drives.
    async fn cancel_batches(&self, id: &str) -> Result<()> {
        let work = Work::Resume { run: id.to_owned(), reruns: Reruns { cancels_batches: true, ..Reruns::default() } };
        let mut run = self.session.start(work, &RunOptions::default()).await?;
        while run.advance().await? {}
        let why = run.warnings().unwrap_or_default();
        ensure!(run.journal.batched_requests()? == 0, "a batch of run {id} isn't cancelled\n{why}");
        Ok(())
    }

    /// A call that is cancelled aborts its run, if this server drives it. One that the client only gave up on doesn't.
    async fn follow(
        &self,
        (work, options): (Work, RunOptions),
        wait_seconds: Option<u32>,
        context: &RequestContext<RoleServer>,
    ) -> Result<Vec<String>> {
        let deadline = Instant::now() + Duration::from_secs(wait_seconds.unwrap_or(USUAL_WAIT).into());
        let Some(started) = context.ct.run_until_cancelled(self.session.start(work, &options)).await else {
            bail!("the call was cancelled")
        };
        let mut run = started?;
        let id = run.journal.folder.id.clone();
        lock(&self.drivers).extend(run.driver.take().map(|it| (id.clone(), it)));
        let (mut told, mut told_at, mut notices) = (None, Instant::now(), 0);
        loop {
            let ended = run.overview.all_steps().filter(|step| step.ended.is_some()).count();
            if let Some(token) = context.meta.get_progress_token()
                && (told != Some(ended) || told_at.elapsed() > LONGEST_SILENCE)
            {
                // The protocol wants a number that grows with each notice, so the counts are in the message.
                (told, told_at, notices) = (Some(ended), Instant::now(), notices + 1);
                let message = format!("Run {id}: {}", watch::standing(&run.overview));
                let notice = ProgressNotificationParam::new(token, notices.into()).with_message(message);
                let _ = context.peer.notify_progress(notice).await;
            }
            if !run.advance().await? {
                return run.answer(&run.aggregate()?);
            }
            if context.ct.is_cancelled() {
                // The notice with the reason is handled just after the token is cancelled.
                run.advance().await?;
                let has_timed_out = lock(&self.timed_out).remove(&context.id);
                self.abort_runs(|it| it == id && !has_timed_out).await;
                bail!("the call was cancelled");
            }
            if Instant::now() >= deadline {
                let (progress, next) = (watch::standing(&run.overview), format!("Call `{RESUME}` to wait for it."));
                let status = json!({"runId": id, "executionStatus": "running", "progress": progress, "next": next});
                return Ok([status.to_string()].into_iter().chain(run.warnings()).collect());
            }
        }
    }
}
