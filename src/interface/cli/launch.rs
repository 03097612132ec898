//! What `run` and `resume` both do: refuse what can't work, drive one sitting, and print how it ended.

use anyhow::{Result, bail, ensure};
use futures::future::join_all;
use indexmap::IndexSet;

use super::audience::Audience;
use super::gate::{self, Gate};
use super::models::Choice;
use super::options::{Flags, Format, may_be_stored};
use super::{Exit, block_on};
use crate::interface::view::{progress, terminal};
use crate::plan::{Plan, Route};
use crate::runtime::agent::{BackendName, Survey};
use crate::runtime::runner::{self, Archive, Reuse, Sitting};
use crate::runtime::store::{Job, Lock, RunFolder, RunOptions};
use crate::runtime::tools::mcp;
use crate::runtime::{Folders, Settings};
use crate::text::words;

pub(super) struct Launch {
    pub job: Job,
    pub options: RunOptions,
    pub folders: Folders,
    pub settings: Settings,
}

pub(super) enum Start {
    New(Choice),
    Again { archive: Box<Archive>, lock: Lock, retry_dropped: bool },
}

pub(super) fn survey(plan: &Plan, folders: &Folders, settings: &Settings) -> Result<Survey> {
    let survey = block_on(Survey::of(plan, folders, settings))?;
    survey.warnings().for_each(|warning| terminal::warn(&warning));
    Ok(survey)
}

impl Launch {
    pub fn new(
        job: Job,
        stored: RunOptions,
        flags: &Flags,
        (folders, mut settings): (Folders, Settings),
    ) -> Result<Self> {
        let mut options = RunOptions { backend: settings.backend, ..flags.over(stored, &folders)? };
        ensure!(!flags.drafts || Format::of(&options) == Format::Events, "`--drafts` needs `--format events`");
        let flags = &flags.standing;
        if flags.config.settings.is_some() {
            for (phase, route) in job.plan.phases.iter().zip(&mut options.routes) {
                *route = Route::of(&phase.step, &settings.tiers).unwrap_or(route.clone());
            }
        }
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
        ensure!(flags.pi_flag.is_empty() || options.backend == BackendName::Pi, "`--pi-flag` needs `--backend pi`");
        settings.base_url =
            flags.base_url.clone().or(options.base_url.clone()).or(settings.base_url).or(options.last_base_url);
        options.last_base_url = settings.base_url.clone().filter(|url| may_be_stored(url));
        Ok(Self { job, options, folders, settings })
    }

    /// Runs it in this process.
    pub fn execute(mut self, survey: Survey, start: Start) -> Result<Exit> {
        survey.check(&self.options)?;
        for (model, price) in survey.installation().into_iter().flat_map(|pi| &pi.models) {
            price.iter().for_each(|price| _ = self.settings.prices.0.entry(model.clone()).or_insert(*price));
        }
        block_on(self.sit(survey, start))
    }

    /// All that can be refused without a back end. `earlier` is the run so far, if it is resumed.
    pub fn check(&mut self, earlier: Option<&Archive>) -> Result<Gate> {
        self.check_prices(earlier)?;
        self.job.args.check(&self.job.plan)?;
        Gate::new(&self.job, &self.options)
    }

    async fn sit(mut self, survey: Survey, start: Start) -> Result<Exit> {
        let (choice, earlier) = match &start {
            Start::New(choice) => (Some(*choice), None),
            Start::Again { archive, .. } => (None, Some(&**archive)),
        };
        let gate = self.check(earlier)?;
        let engine = self.job.engine(&RunOptions { concurrency: Some(self.pool()), ..self.options.clone() }, 1)?;
        let reuse = self.reuse(earlier)?;
        let place = format!(", in {}", self.job.working.display());
        self.announce(choice, if choice.is_none() { &place } else { "" });
        let Self { job, options, folders, settings } = self;
        let mut stop = Box::pin(runner::interruption()?);
        let finished = earlier.map(|archive| archive.overview.finished_phases()).unwrap_or_default();
        let prepare = async {
            let servers = mcp::start_for(&job.plan, &settings, &job.working).await?;
            let place = (&folders, &settings);
            let backend = survey.into_backend(&finished, &job, &options, &servers, place, progress::preparation());
            anyhow::Ok((backend.await?, servers))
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

        let audience = Audience::gather(&archive.journal.folder, &job, &options);
        let sitting = Sitting { job, options, engine, backend, archive, reuse, retry_dropped, replica: None };
        let aggregate = sitting.drive(audience.clone(), stop).await;
        drop(lock);
        audience.disperse();
        join_all(servers.into_iter().map(mcp::Server::stop)).await.iter().flatten().for_each(|it| terminal::warn(it));
        audience.present(aggregate?, &gate).await
    }

    /// How many agents may run at once. One that found no file to open would be dropped, so the pool shrinks to fit.
    fn pool(&self) -> usize {
        const RESERVED_FILES: u64 = 48;
        let has_children = self.options.backend == BackendName::Pi || self.job.plan.has_tools();
        let (limit, files_each) = (runner::raise_open_file_limit(), if has_children { 6 } else { 1 });
        let room = usize::try_from(limit.saturating_sub(RESERVED_FILES) / files_each).unwrap_or(usize::MAX).max(1);
        let wanted = self.options.concurrency.unwrap_or(self.settings.concurrency);
        if wanted > room {
            terminal::warn(&format!(
                "a concurrency of {wanted} needs more open files than the limit of {limit}, so at most {room} agents run \
                 at once; `ulimit -n` or the service's LimitNOFILE raises it"
            ));
        }
        wanted.min(room)
    }

    /// A run that is resumed goes on even if the one that it reused is gone or damaged.
    fn reuse(&self, earlier: Option<&Archive>) -> Result<Option<Reuse>> {
        let Some(id) = &self.options.reuse else { return Ok(None) };
        let opened =
            RunFolder::find(&self.folders, id).and_then(|source| Reuse::open(source, &self.job, &self.options.trust));
        match earlier {
            Some(archive) if archive.overview.options.reuse == self.options.reuse => {
                Ok(opened.inspect_err(|error| terminal::warn(&format!("nothing more is reused: {error:#}"))).ok())
            }
            _ => opened.map(Some),
        }
    }

    /// The models of earlier sittings count too.
    fn check_prices(&mut self, earlier: Option<&Archive>) -> Result<()> {
        let mut routes = self.options.resolved_routes();
        if let Some(archive) = earlier {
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

    /// Only a new run has a `choice`.
    pub fn announce(&self, choice: Option<Choice>, place: &str) {
        let models: IndexSet<String> = self.options.resolved_routes().into_iter().map(|route| route.model).collect();
        let why = match choice {
            Some(Choice::Chosen) | None => "",
            Some(Choice::Key) => ", the default for your key",
            Some(Choice::PiDefault) => ", Pi's default",
            Some(Choice::Fallback) => ", the embedded model, since no provider's key is set",
        };
        terminal::tell(&format!(
            "{}{} {}on {}{why}{place}",
            if choice.is_some() { terminal::RUNNING } else { terminal::RESUMING },
            self.job.plan.name,
            if self.options.backend == BackendName::Pi { "in Pi, " } else { "" },
            words::series(&Vec::from_iter(models), "and")
        ));
    }
}
