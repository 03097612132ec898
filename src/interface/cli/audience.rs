//! What a run shows while it goes on, and when it has ended.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::{Context, Result};

use super::Exit;
use super::gate::Gate;
use super::options::Format;
use crate::engine::Aggregate;
use crate::interface::view::events::Events;
use crate::interface::view::outcome;
use crate::interface::view::progress::Progress;
use crate::interface::view::terminal::{self, Delivery};
use crate::interface::watch::Hotkey;
use crate::runtime::lock;
use crate::runtime::runner::{self, Notice, Observer};
use crate::runtime::store::{Job, RunFolder, RunOptions};

pub(super) struct Audience {
    options: RunOptions,
    started: Instant,
    progress: Arc<Progress>,
    events: Option<Events>,
    hotkey: Mutex<Option<Hotkey>>,
}

impl Audience {
    /// Nothing else may print between this and [`Self::disperse`].
    pub fn gather(folder: &RunFolder, job: &Job, options: &RunOptions) -> Arc<Self> {
        let wants_events = Format::of(options) == Format::Events;
        let progress = Arc::new(Progress::new(job.plan.clone(), !wants_events));
        let hotkey = progress.is_live().then(|| Hotkey::listen(folder.clone(), progress.clone())).flatten();
        let hint = if hotkey.is_some() { "; press w to watch and steer" } else { "" };
        terminal::tell(&format!("Run {}{hint}", folder.id));
        progress.start();
        let events = wants_events.then(|| Events::start(&folder.id, job, options));
        Arc::new(Self { options: options.clone(), started: Instant::now(), progress, events, hotkey: hotkey.into() })
    }

    /// Gives the terminal back.
    pub fn disperse(&self) {
        drop(lock(&self.hotkey).take());
        self.progress.finish();
    }

    pub async fn present(self: Arc<Self>, aggregate: Aggregate, gate: &Gate) -> Result<Exit> {
        let (exit, verdict) = gate.judge(&aggregate);
        let ending = outcome::render(&aggregate, &self.options, self.started.elapsed());
        let print = move || Format::of(&self.options).print(&aggregate, self.events.as_ref());
        // A reader may stall for ever, and Ctrl-C must still work.
        let printed = tokio::select! {
            printed = tokio::task::spawn_blocking(print) => printed?,
            _ = runner::interruption()? => return Ok(Exit::Aborted),
        };
        if printed.as_ref().is_ok_and(|delivery| *delivery == Delivery::ReaderLeft) {
            terminal::warn("standard output was closed before the whole result was printed");
        }
        terminal::tell_styled(&ending);
        verdict.iter().for_each(|verdict| terminal::tell(verdict));
        printed.context("the run ended, but its result wasn't printed").map(|_| exit)
    }
}

impl Observer for Audience {
    fn notice(&self, notice: &Notice) {
        self.progress.notice(notice);
        self.events.iter().for_each(|events| events.notice(notice));
    }
}
