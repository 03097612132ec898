//! What `run` and `resume` both do: refuse what can't work, drive one sitting, and print how it ended.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use indexmap::IndexSet;

use super::Exit;
use super::models::Choice;
use super::options::{Flags, Format};
use crate::engine::{Aggregate, Status, envelope};
use crate::interface::view::events::Events;
use crate::interface::view::progress::{self, Progress};
use crate::interface::view::terminal::{self, Delivery};
use crate::interface::view::{outcome, report};
use crate::interface::watch::Hotkey;
use crate::runtime::agent::BuiltIn;
use crate::runtime::runner::{self, Archive, Notice, Observer, Reuse, Sitting};
use crate::runtime::store::{Job, Lock, RunFolder, RunOptions};
use crate::runtime::{Folders, Settings};
use crate::text::words;

pub(super) struct Launch {
    job: Job,
    options: RunOptions,
    folders: Folders,
    settings: Settings,
}

pub(super) enum Start {
    New(Choice),
    Again { archive: Box<Archive>, lock: Lock, retry_dropped: bool },
}

impl Launch {
    pub fn new(job: Job, stored: RunOptions, flags: &Flags, folders: Folders, mut settings: Settings) -> Result<Self> {
        let mut options = flags.over(stored, &folders)?;
        let routes = options.resolved_routes();
        let is_compat = |model: &str| model.starts_with("compat/");
        ensure!(
            flags.base_url.is_none()
                || is_compat(&options.session_model)
                || routes.iter().any(|route| is_compat(&route.model)),
            "`--base-url` is for `compat/` models, and this run has none; add `--model compat/NAME`"
        );
        ensure!(options.trust.is_empty() || options.reuse.is_some(), "`--trust` needs `--reuse RUN`");
        settings.base_url = flags.base_url.clone().or(options.base_url.clone()).or(settings.base_url);
        options.prices.update(&routes, &settings.prices);
        if let Some(route) = routes.iter().find(|route| !options.prices.0.contains_key(&route.model)) {
            ensure!(
                options.max_cost.is_none(),
                "`--max-cost` needs the price of `{0}`, which is unknown; put \"prices\": {{\"{0}\": {{\"input\": USD, \
                 \"output\": USD}}}} in the settings, for a million tokens each, or use `--max-tokens`",
                route.model
            );
        }
        Ok(Self { job, options, folders, settings })
    }

    pub fn execute(self, start: Start) -> Result<Exit> {
        let tokio = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let exit = tokio.block_on(self.sit(start));
        // A search that an abort cut off may still be walking a large folder.
        tokio.shutdown_background();
        exit
    }

    async fn sit(self, start: Start) -> Result<Exit> {
        let engine = self.job.engine(&self.options, self.settings.concurrency)?;
        let reuse = self.reuse()?;
        self.announce(&start);
        let Self { job, options, folders, settings } = self;
        let backend =
            BuiltIn::new(&job, &options.resolved_routes(), &settings, &folders, progress::preparation()).await?;
        let stop = runner::interruption()?;
        let (archive, lock, retry_dropped) = match start {
            Start::Again { archive, lock, retry_dropped } => (*archive, lock, retry_dropped),
            Start::New(_) => {
                let (folder, lock) = RunFolder::create(&folders, &job, &options)?;
                (Archive::open(folder)?, lock, false)
            }
        };

        let (format, folder) = (Format::of(&options), archive.journal.folder.clone());
        let progress = Arc::new(Progress::new(job.plan.clone(), format != Format::Events));
        let hotkey = progress.is_live().then(|| Hotkey::listen(folder.clone(), progress.clone())).flatten();
        terminal::tell(&format!(
            "Run {}{}",
            folder.id,
            if hotkey.is_some() { "; press w to watch and steer" } else { "" }
        ));
        progress.start();
        let events = (format == Format::Events).then(|| Events::start(&folder.id, &job, &options));
        let audience = Arc::new(Audience { progress, events });
        let (started, continuation) = (Instant::now(), options.clone());
        let sitting = Sitting { job, options, engine, backend: Arc::new(backend), archive, reuse, retry_dropped };
        let aggregate = sitting.drive(audience.clone(), stop).await;
        drop((hotkey, lock));
        audience.progress.finish();

        let aggregate = aggregate?;
        let (status, ending) =
            (aggregate.execution_status, outcome::render(&aggregate, &continuation, started.elapsed()));
        // A reader may stall for ever, and Ctrl-C must still work.
        let printed = tokio::select! {
            printed = tokio::task::spawn_blocking(move || print(format, &aggregate, &audience)) => printed?,
            _ = runner::interruption()? => return Ok(Exit::Aborted),
        };
        if printed.as_ref().is_ok_and(|delivery| *delivery == Delivery::ReaderLeft) {
            terminal::warn("standard output was closed before the whole result was printed");
        }
        terminal::tell_styled(&ending);
        printed.context("the run ended, but its result wasn't printed")?;
        Ok(match status {
            Status::Finished => Exit::Success,
            Status::Incomplete => Exit::Incomplete,
            Status::Aborted | Status::Running | Status::Dead => Exit::Aborted,
        })
    }

    fn reuse(&self) -> Result<Option<Reuse>> {
        let Some(id) = &self.options.reuse else { return Ok(None) };
        let Ok(source) = RunFolder::find(&self.folders, id) else {
            terminal::warn(&format!("run {id} is gone, so nothing more is reused"));
            return Ok(None);
        };
        Reuse::open(source, &self.job, &self.options.trust).map(Some)
    }

    fn announce(&self, start: &Start) {
        let models: IndexSet<String> = self.options.resolved_routes().into_iter().map(|route| route.model).collect();
        let (verb, more) = match start {
            Start::New(Choice::Chosen) => ("Running", String::new()),
            Start::New(Choice::Key) => ("Running", ", the default for your key".to_owned()),
            Start::New(Choice::Fallback) => {
                ("Running", ", the embedded model, since no provider's key is set".to_owned())
            }
            Start::Again { .. } => ("Resuming", format!(", in {}", self.job.working.display())),
        };
        terminal::tell(&format!(
            "{verb} {} on {}{more}",
            self.job.plan.name,
            words::series(&Vec::from_iter(models), "and")
        ));
    }
}

struct Audience {
    progress: Arc<Progress>,
    events: Option<Events>,
}

impl Observer for Audience {
    fn notice(&self, notice: &Notice) {
        self.progress.notice(notice);
        self.events.iter().for_each(|events| events.notice(notice));
    }
}

fn print(format: Format, aggregate: &Aggregate, audience: &Audience) -> Result<Delivery> {
    match (format, &audience.events) {
        (_, Some(events)) => events.finish(aggregate),
        (Format::Json, _) => terminal::print_json(aggregate),
        (Format::Envelope, _) => terminal::print(&format!("{}\n", envelope::of(aggregate))),
        _ => terminal::print(&report::of_run(aggregate)),
    }
}
