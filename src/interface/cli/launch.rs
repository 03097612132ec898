//! What `run` and `resume` both do: refuse what can't work, drive one sitting, and print how it ended.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use futures::future::join_all;
use indexmap::IndexSet;

use super::backend::Survey;
use super::gate::{self, Gate};
use super::models::Choice;
use super::options::{Flags, Format, may_be_stored};
use super::{Exit, block_on};
use crate::interface::view::events::Events;
use crate::interface::view::outcome;
use crate::interface::view::progress::Progress;
use crate::interface::view::terminal::{self, Delivery};
use crate::interface::watch::Hotkey;
use crate::plan::Route;
use crate::runtime::runner::{self, Archive, Notice, Observer, Reuse, Sitting};
use crate::runtime::store::{Job, Lock, RunFolder, RunOptions};
use crate::runtime::tools::mcp;
use crate::runtime::{Folders, Settings};
use crate::text::words;

pub(super) struct Launch {
    job: Job,
    options: RunOptions,
    folders: Folders,
    settings: Settings,
    survey: Survey,
}

pub(super) enum Start {
    New(Choice),
    Again { archive: Box<Archive>, lock: Lock, retry_dropped: bool },
}

impl Launch {
    pub fn new(
        job: Job,
        stored: RunOptions,
        flags: &Flags,
        (folders, mut settings): (Folders, Settings),
        survey: Survey,
    ) -> Result<Self> {
        let mut options = RunOptions { backend: settings.backend, ..flags.over(stored, &folders)? };
        let flags = &flags.standing;
        let routes = options.resolved_routes();
        let is_compat = |model: &str| model.starts_with("compat/");
        ensure!(
            flags.base_url.is_none()
                || is_compat(&options.session_model)
                || routes.iter().any(|route| is_compat(&route.model)),
            "`--base-url` is for `compat/` models, and this run has none; add `--model compat/NAME`"
        );
        ensure!(options.trust.is_empty() || options.reuse.is_some(), "`--trust` needs `--reuse RUN`");
        gate::check_phases(&job.plan, "--trust", &options.trust)?;
        ensure!(flags.pi_flag.is_empty() || survey.installation().is_some(), "`--pi-flag` needs `--backend pi`");
        survey.check(&options)?;
        for (model, price) in survey.installation().into_iter().flat_map(|pi| &pi.models) {
            price.iter().for_each(|price| _ = settings.prices.0.entry(model.clone()).or_insert(*price));
        }
        settings.base_url =
            flags.base_url.clone().or(options.base_url.clone()).or(settings.base_url).or(options.last_base_url);
        options.last_base_url = settings.base_url.clone().filter(|url| may_be_stored(url));
        Ok(Self { job, options, folders, settings, survey })
    }

    pub fn execute(self, start: Start) -> Result<Exit> {
        block_on(self.sit(start))
    }

    async fn sit(mut self, start: Start) -> Result<Exit> {
        self.check_prices(&start)?;
        let engine = self.job.engine(&self.options, self.settings.concurrency)?;
        let (gate, reuse) = (Gate::new(&self.job, &self.options)?, self.reuse(&start)?);
        self.announce(&start);
        let Self { job, options, folders, settings, survey } = self;
        let mut stop = Box::pin(runner::interruption()?);
        let finished =
            if let Start::Again { archive, .. } = &start { archive.overview.finished_phases() } else { Vec::new() };
        let prepare = async {
            let servers = mcp::start_for(&job.plan, &settings, &job.working).await?;
            anyhow::Ok((survey.into_backend(&finished, &job, &options, &servers, &settings, &folders).await?, servers))
        };
        let (backend, servers) = tokio::select! {
            prepared = prepare => prepared?,
            _ = &mut stop => return Ok(Exit::Aborted),
        };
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
        let sitting = Sitting { job, options, engine, backend, archive, reuse, retry_dropped };
        let aggregate = sitting.drive(audience.clone(), stop).await;
        drop((hotkey, lock));
        audience.progress.finish();
        join_all(servers.into_iter().map(mcp::Server::stop)).await.iter().flatten().for_each(|it| terminal::warn(it));

        let aggregate = aggregate?;
        let (exit, verdict) = gate.judge(&aggregate);
        let ending = outcome::render(&aggregate, &continuation, started.elapsed());
        // A reader may stall for ever, and Ctrl-C must still work.
        let printed = tokio::select! {
            printed = tokio::task::spawn_blocking(move || format.print(&aggregate, audience.events.as_ref())) => printed?,
            _ = runner::interruption()? => return Ok(Exit::Aborted),
        };
        if printed.as_ref().is_ok_and(|delivery| *delivery == Delivery::ReaderLeft) {
            terminal::warn("standard output was closed before the whole result was printed");
        }
        terminal::tell_styled(&ending);
        verdict.iter().for_each(|verdict| terminal::tell(verdict));
        printed.context("the run ended, but its result wasn't printed").map(|_| exit)
    }

    /// A run that is resumed goes on even if the one that it reused is gone or damaged.
    fn reuse(&self, start: &Start) -> Result<Option<Reuse>> {
        let Some(id) = &self.options.reuse else { return Ok(None) };
        let opened =
            RunFolder::find(&self.folders, id).and_then(|source| Reuse::open(source, &self.job, &self.options.trust));
        match start {
            Start::Again { archive, .. } if archive.overview.options.reuse == self.options.reuse => {
                Ok(opened.inspect_err(|error| terminal::warn(&format!("nothing more is reused: {error:#}"))).ok())
            }
            _ => opened.map(Some),
        }
    }

    /// The models of earlier sittings count too.
    fn check_prices(&mut self, start: &Start) -> Result<()> {
        let mut routes = self.options.resolved_routes();
        if let Start::Again { archive, .. } = start {
            let used = archive.overview.spending().into_iter();
            routes.extend(used.map(|spent| Route { model: spent.model, thinking_level: None }));
        }
        self.options.prices.update(&routes, &self.settings.prices);
        match routes.iter().find(|route| !self.options.prices.0.contains_key(&route.model)) {
            Some(Route { model, .. }) if self.options.max_cost.is_some() => bail!(
                "`--max-cost` needs the price of `{model}`, which is unknown; put \"prices\": {{\"{model}\": {{\"input\": \
                 USD, \"output\": USD}}}} in the settings, for a million tokens each, or use `--max-tokens`"
            ),
            _ => Ok(()),
        }
    }

    fn announce(&self, start: &Start) {
        let models: IndexSet<String> = self.options.resolved_routes().into_iter().map(|route| route.model).collect();
        let (verb, more) = match start {
            Start::New(Choice::Chosen) => ("Running", String::new()),
            Start::New(Choice::Key) => ("Running", ", the default for your key".to_owned()),
            Start::New(Choice::PiDefault) => ("Running", ", Pi's default".to_owned()),
            Start::New(Choice::Fallback) => {
                ("Running", ", the embedded model, since no provider's key is set".to_owned())
            }
            Start::Again { .. } => ("Resuming", format!(", in {}", self.job.working.display())),
        };
        terminal::tell(&format!(
            "{verb} {} {}on {}{more}",
            self.job.plan.name,
            if self.survey.installation().is_some() { "in Pi, " } else { "" },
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
