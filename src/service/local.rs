//! Sets a run up on this machine: its pool, what it reuses, its back end and its folder.

use std::num::NonZeroUsize;
use std::sync::Arc;

use anyhow::{Result, ensure};
use indexmap::IndexSet;

use super::events::Event;
use super::launch::Launch;
use super::models::Choice;
use crate::agents::external::{Account, SignedIn};
use crate::agents::{BackendSetup, ChosenBackend};
use crate::journal::{Lock, RunFolder};
use crate::models::{catalog, provider};
use crate::plan::Phase;
use crate::project::{BackendName, Price, RunOptions};
use crate::runner::{Invocation, Retry, Reuse, StoredOutcomes};
use crate::system::{git, signals};

/// An invocation that is ready, with the right to drive its run.
pub(super) struct LocalRun {
    pub invocation: Invocation,
    pub lock: Lock,
}

pub(super) enum Origin {
    New(Choice),
    Resumed { stored: Box<StoredOutcomes>, lock: Lock, retry: Retry },
}

impl Launch {
    pub async fn set_up(mut self, chosen: ChosenBackend, origin: Origin) -> Result<LocalRun> {
        let (choice, earlier) = match &origin {
            Origin::New(choice) => (Some(*choice), None),
            Origin::Resumed { stored, .. } => (None, Some(&**stored)),
        };
        chosen.check(&self.options)?;
        for (model, price) in chosen.installation().into_iter().flat_map(|pi| &pi.models) {
            if let Some(price) = price {
                self.settings.prices.0.entry(model.clone()).or_insert(*price);
            }
        }
        let (agents, bills) = self.sign_in().await?;
        self.check_prices(earlier)?;
        self.check_git()?;
        let pool = self.pool();
        let engine = self.job.engine(&RunOptions { concurrency: None, ..self.options.clone() }, pool)?;
        self.check_reuse(earlier)?;
        let reuse = self.reuse(earlier)?;
        self.announce(choice, None, &bills);

        let Self { job, options, folders, settings, warnings, attachments } = self;
        let reporter = warnings.reporter;
        let setup = BackendSetup {
            job: &job,
            options: &options,
            folders: &folders,
            settings: &settings,
            agents: &agents,
            finished: &earlier.map(|stored| stored.overview.finished_phases()).unwrap_or_default(),
            on_preparation: Arc::new(move |progress| reporter(Event::Preparation(progress))),
        };
        // From here on the caller listens for signals, so that nothing is left half made.
        tokio::task::yield_now().await;
        let (backend, servers) = chosen.start(&setup).await?;
        let (stored, lock, retry) = match origin {
            Origin::Resumed { stored, lock, retry } => (*stored, lock, retry),
            Origin::New(_) => {
                let (folder, lock) = RunFolder::create(&folders, &job, &options, &attachments.files()?)?;
                (StoredOutcomes::open(folder)?, lock, Retry::Refused)
            }
        };
        let takes_checkpoint = !options.no_checkpoint;
        let invocation = Invocation::new(job, options, engine, backend, stored);
        Ok(LocalRun {
            invocation: Invocation { reuse, retry, takes_checkpoint, servers, warnings: warnings.all, ..invocation },
            lock,
        })
    }

    /// Gives the lines on who pays, too. One that names a key is a warning, which every front end shows.
    async fn sign_in(&mut self) -> Result<(SignedIn, Vec<String>)> {
        let Self { options, folders, settings, warnings, .. } = self;
        let agents = SignedIn::all(options, folders, settings, |warning| warnings.add(warning)).await?;
        for (model, Account { model: real, is_subscription, .. }) in agents.accounts() {
            let price =
                [Some(model), real.as_ref()].into_iter().flatten().find_map(|it| catalog::price(it, &settings.prices));
            settings
                .prices
                .0
                .extend(price.map(|price| (model.clone(), Price { subscription: *is_subscription, ..price })));
            options.endpoints.extend(real.clone().map(|real| (model.clone(), real)));
        }
        let (by_key, others): (Vec<_>, Vec<_>) = agents.bills().partition(|(_, uses_key)| *uses_key);
        warnings.extend(by_key.into_iter().map(|(line, _)| line));
        if let BackendName::Agent(agent) = &settings.backend {
            let models: IndexSet<_> = options.all_routes().into_iter().map(|(_, route)| route.model).collect();
            warnings.extend(models.into_iter().filter_map(|model| {
                let key = provider::paying_key(&model)?;
                Some(format!("`{model}` doesn't run on `{agent}`, and is paid by the API key in {key}"))
            }));
        }
        Ok((agents, others.into_iter().map(|(line, _)| line).collect()))
    }

    fn check_git(&self) -> Result<()> {
        let Self { job, options, .. } = self;
        ensure!(
            options.no_checkpoint || !job.plan.phases.iter().any(Phase::can_write) || git::is_installed(),
            "its steps can change files, and a checkpoint of those needs git; install it, or pass `--no-checkpoint`"
        );
        Ok(())
    }

    /// How many agents may run at once. One that found no file to open would be dropped, so the pool shrinks to fit.
    fn pool(&mut self) -> usize {
        const RESERVED_FILES: u64 = 48;
        let has_agents = self.options.all_routes().iter().any(|(_, route)| route.agent().is_some());
        let has_children = has_agents || self.options.backend() == BackendName::Pi || self.job.plan.has_tools();
        let (limit, files_each) = (signals::raise_open_file_limit(), if has_children { 8 } else { 1 });
        let room = usize::try_from(limit.saturating_sub(RESERVED_FILES) / files_each).unwrap_or(usize::MAX).max(1);
        let wanted = self.options.concurrency.map_or(self.settings.concurrency, NonZeroUsize::get);
        if wanted > room {
            self.warnings.add(format!(
                "a concurrency of {wanted} needs more open files than the limit of {limit}, so at most {room} agents run \
                 at once; `ulimit -n` or the service's LimitNOFILE raises it"
            ));
        }
        wanted.min(room)
    }

    /// Both runs would pay for the steps that the other has yet to finish.
    fn check_reuse(&self, earlier: Option<&StoredOutcomes>) -> Result<()> {
        let is_new = earlier.is_none_or(|stored| stored.overview.options.reuse != self.options.reuse);
        let Some(id) = self.options.reuse.as_deref().filter(|id| is_new && *id != Reuse::ALL) else { return Ok(()) };
        ensure!(
            !RunFolder::find(&self.folders, id)?.is_driven(),
            "run {id} is still going, so its remaining steps would be paid for twice; wait for it, or abort it first"
        );
        Ok(())
    }

    /// A run that is resumed goes on even if the one that it reused is gone or damaged.
    pub(super) fn reuse(&mut self, earlier: Option<&StoredOutcomes>) -> Result<Option<Reuse>> {
        let Self { job, options, folders, warnings, .. } = self;
        let opened = match options.reuse.as_deref() {
            None => return Ok(None),
            Some(Reuse::ALL) => RunFolder::of_project(folders).and_then(|runs| {
                let others = runs.filter(|run| earlier.is_none_or(|own| own.journal.folder.id != run.id));
                Reuse::of_any(others, job, options, |warning| warnings.add(warning))
            }),
            Some(id) => RunFolder::find(folders, id).and_then(|source| Reuse::of_run(source, job, options)),
        };
        match opened {
            Err(error) if earlier.is_some_and(|stored| stored.overview.options.reuse == self.options.reuse) => {
                self.warnings.add(format!("nothing more is reused: {error:#}"));
                Ok(None)
            }
            opened => opened.map(Some),
        }
    }
}
