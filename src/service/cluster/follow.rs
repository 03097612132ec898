//! Reports on a cluster's run as if it were local. The run doesn't need this process.

use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::time::{sleep, timeout};

use super::deduplicator::Deduplicator;
use super::reach::POLL;
use crate::cluster::Mirror;
use crate::runner::{RunEvent, StoredOutcomes};
use crate::service::ending::Ending;
use crate::service::events::Event;
use crate::service::gate::Gate;
use crate::service::launch::Launch;
use crate::system::signals::{self, Interruption};

const PATIENCE: Duration = Duration::from_secs(10);

struct Follower<'a> {
    mirror: Mirror,
    queue: &'a str,
    deduplicator: Deduplicator,
}

/// Ctrl-C aborts the run. Any other signal, such as that of a terminal that closes, only ends the following.
pub(super) async fn to_the_end(
    mirror: Mirror,
    launch: &Launch,
    queue: &str,
    gate: &Gate,
    stop: impl Future<Output = Interruption>,
) -> Result<Ending> {
    let (folder, Launch { job, options, warnings, .. }) = (mirror.folder(), launch);
    (warnings.reporter)(Event::Started { id: &folder.id, folder: Some(&folder), job, options });
    let mut follower = Follower { mirror, queue, deduplicator: Deduplicator::new(warnings.reporter.clone()) };
    let interruption = tokio::select! {
        () = follower.follow() => None,
        interruption = stop => Some(interruption),
    };
    if let Some(interruption) = interruption {
        let is_aborted = interruption == Interruption::CTRL_C;
        if !is_aborted || !follower.abort(interruption.to_string()).await? {
            return Ok(Ending::Left { id: folder.id, is_aborted });
        }
    }
    let aggregate = StoredOutcomes::open(folder)?.replay(job)?;
    let verdict = gate.judge(&aggregate);
    Ok(Ending::Ended(Box::new(aggregate), verdict))
}

impl Follower<'_> {
    /// Waits out any outage.
    async fn follow(&mut self) {
        let (started, mut asked) = (Instant::now(), Instant::now());
        loop {
            let hear = |event: RunEvent| self.deduplicator.tell(event);
            // Temporal is asked only now and then, to learn of a run that was ended there.
            let is_running = if self.mirror.has_ended() || asked.elapsed() > PATIENCE / 2 {
                asked = Instant::now();
                self.mirror.refresh(hear).await
            } else {
                self.mirror.pull(hear).await.map(|()| true)
            };
            match is_running {
                Ok(false) => return,
                Ok(true) if self.mirror.has_ended() => continue,
                Ok(true) => {}
                Err(error) => {
                    self.deduplicator.tell(RunEvent::Warning(format!("{error:#}; still waiting for the run")))
                }
            }
            if !self.mirror.has_begun() && started.elapsed() > PATIENCE {
                self.deduplicator.tell(RunEvent::Warning(format!(
                    "no worker has taken the run yet; start `ultra worker` with this server, this store and the queue `{}`. \
                     One that is running says in its log why it doesn't take it",
                    self.queue
                )));
            }
            sleep(POLL).await;
        }
    }

    /// Gives whether the run was seen to end.
    async fn abort(&mut self, reason: String) -> Result<bool> {
        self.mirror.abort(reason).await?;
        Ok(tokio::select! {
            followed = timeout(PATIENCE, self.follow()) => followed.is_ok(),
            _ = signals::interruption()? => false,
        })
    }
}
