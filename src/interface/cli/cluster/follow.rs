//! Shows a cluster's run as if it were local. The run doesn't need this process.

use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::time::{sleep, timeout};

use super::echo::Echo;
use super::reach::POLL;
use crate::interface::cli::Exit;
use crate::interface::cli::audience::Audience;
use crate::interface::cli::gate::Gate;
use crate::interface::cli::launch::Launch;
use crate::interface::view::terminal;
use crate::runtime::cluster::Mirror;
use crate::runtime::runner::{self, Archive, BY_CTRL_C, Notice};

const PATIENCE: Duration = Duration::from_secs(10);

struct Follower<'a> {
    mirror: Mirror,
    queue: &'a str,
    echo: Echo,
}

/// Ctrl-C aborts the run. Any other signal, such as that of a terminal that closes, only ends the following.
pub(super) async fn to_the_end(mirror: Mirror, launch: &Launch, gate: &Gate, queue: &str) -> Result<Exit> {
    let (folder, interruption) = (mirror.folder(), runner::interruption()?);
    let audience = Audience::gather(&folder, &launch.job, &launch.options);
    let mut follower = Follower { mirror, queue, echo: Echo::new(audience.clone()) };
    let farewell = tokio::select! {
        () = follower.follow() => Ok(None),
        reason = interruption => match reason.as_str() {
            BY_CTRL_C => follower.abort(reason).await,
            _ => Ok(Some("The run goes on")),
        },
    };
    audience.disperse();
    if let Some(farewell) = farewell? {
        terminal::tell(&format!("{farewell}. To see it: ultra watch {}", folder.id));
        return Ok(Exit::Aborted);
    }
    audience.present(Archive::open(folder)?.replay(&launch.job)?, gate).await
}

impl Follower<'_> {
    /// Waits out any outage.
    async fn follow(&mut self) {
        let (started, mut asked) = (Instant::now(), Instant::now());
        loop {
            let hear = |notice: Notice| self.echo.tell(notice);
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
                Err(error) => self.echo.tell(Notice::Warning(format!("{error:#}; still waiting for the run"))),
            }
            if !self.mirror.has_begun() && started.elapsed() > PATIENCE {
                self.echo.tell(Notice::Warning(format!(
                    "no worker has taken the run yet; start `ultra worker` with this server, this store and the queue `{}`",
                    self.queue
                )));
            }
            sleep(POLL).await;
        }
    }

    /// Gives what to say if the run isn't seen to end.
    async fn abort(&mut self, reason: String) -> Result<Option<&'static str>> {
        self.mirror.abort(reason).await?;
        let has_ended = tokio::select! {
            followed = timeout(PATIENCE, self.follow()) => followed.is_ok(),
            _ = runner::interruption()? => false,
        };
        Ok((!has_ended).then_some("The run is aborted, and ends when its workers have heard of that"))
    }
}
