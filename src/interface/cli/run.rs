//! `ultra run`

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;

use super::models::{Models, Origin};
use super::{Exit, arguments, load, surroundings};
use crate::engine::{Aggregate, Args, Engine, Options, Status, envelope};
use crate::interface::view::progress::{self, Progress};
use crate::interface::view::terminal::{self, Delivery};
use crate::interface::view::{outcome, report};
use crate::plan::Plan;
use crate::runtime::agent::{BuiltIn, provider};
use crate::runtime::store::RunFolder;
use crate::runtime::{Folders, Settings, runner};
use crate::text::words::{self, ticked};

#[derive(clap::Args)]
pub(super) struct Run {
    /// A spec or plan file, the name of a saved workflow, or - for standard input
    spec: PathBuf,
    /// Values for the workflow's `params`, in order. Without `params`, one JSON object
    #[arg(value_name = "TOKEN", allow_negative_numbers = true)]
    tokens: Vec<String>,
    /// A file with the arguments as one JSON object, or - for standard input
    #[arg(long, value_name = "FILE")]
    args: Option<PathBuf>,
    /// How to print the result
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// The model of each step that names none
    #[arg(long, value_name = "PROVIDER/MODEL")]
    model: Option<String>,
    /// The Chat Completions server of `compat/` models, such as http://localhost:8080/v1
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// The most agents that run at once [default: 8]
    #[arg(long, value_name = "N")]
    concurrency: Option<NonZeroUsize>,
    /// Run the phases one after another
    #[arg(long)]
    sequential: bool,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    /// The report, for people
    #[default]
    Human,
    /// The full aggregate
    Json,
    /// At most 50 KB of JSON, for a model's context
    Envelope,
}

impl Run {
    pub fn execute(self) -> Result<Exit> {
        let both_piped = self.spec == *"-" && self.args.as_ref().is_some_and(|path| path == "-");
        ensure!(!both_piped, "the spec and `--args` can't both come from standard input");
        let (folders, mut settings) = surroundings()?;
        let Some(load::Workflow { plan, .. }) = load::workflow(&self.spec, &folders, &settings)? else {
            return Ok(Exit::InvalidSpec);
        };
        let plan = Arc::new(plan);
        settings.base_url = self.base_url.clone().or(settings.base_url);
        let models = Models::choose(&plan, self.model.clone(), &settings)?;
        self.vet(&models, &plan, &settings)?;

        let args = Args::new(&arguments::collect(&plan, self.args.as_deref(), &self.tokens)?);
        let concurrency = self.concurrency.map_or(settings.concurrency, NonZeroUsize::get);
        let options = Options { concurrency, sequential: self.sequential, routes: models.routes.clone() };
        let engine = Engine::new(plan.clone(), args, options)?;

        let tokio = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let exit = tokio.block_on(self.drive(engine, plan, &models, &settings, &folders));
        // A search that an abort cut off may still be walking a large folder.
        tokio.shutdown_background();
        exit
    }

    /// Refuses a choice of models that the user can't have meant.
    fn vet(&self, models: &Models, plan: &Plan, settings: &Settings) -> Result<()> {
        let has_tools = plan.phases.iter().any(|phase| !phase.step.tools.is_empty());
        if has_tools && models.origin == Origin::Fallback && Models::needs_session(plan, settings) {
            bail!(
                "{} uses tools, and the embedded model is too small for them; set {}, or pass `--model PROVIDER/MODEL`",
                ticked(&plan.name),
                words::series(&provider::key_variables().map(str::to_owned).collect::<Vec<_>>(), "or"),
            );
        }
        let in_play = models.routes.iter().map(|route| &route.model).chain([&models.session]);
        if self.base_url.is_some() && !in_play.into_iter().any(|model| model.starts_with("compat/")) {
            bail!("`--base-url` is for `compat/` models, and this run has none; add `--model compat/NAME`");
        }
        Ok(())
    }

    async fn drive(
        &self,
        mut engine: Engine,
        plan: Arc<Plan>,
        models: &Models,
        settings: &Settings,
        folders: &Folders,
    ) -> Result<Exit> {
        announce(&plan, models, settings);
        let backend = BuiltIn::new(&plan, &models.routes, settings, folders, progress::preparation()).await?;
        let store = RunFolder::create(folders)?;
        let (started, progress) = (Instant::now(), Arc::new(Progress::new(plan)));
        runner::drive(&mut engine, Arc::new(backend), progress.clone(), runner::interruption()?).await;
        progress.finish();

        let mut aggregate = engine.into_aggregate(store.identity());
        if let Err(error) = store.save(&aggregate) {
            // What was paid for is still printed.
            aggregate.execution_status = Status::Aborted;
            aggregate.abort_reason = Some(format!("{error:#}"));
            aggregate.full_output_path.clear();
        }
        let printed = self.print(&aggregate);
        terminal::tell_styled(&outcome::render(&aggregate, started.elapsed()));
        if printed.context("the run ended, but its result wasn't printed")? == Delivery::ReaderLeft {
            terminal::warn("standard output was closed before the whole result was printed");
        }
        Ok(match aggregate.execution_status {
            Status::Finished => Exit::Success,
            Status::Incomplete => Exit::Incomplete,
            Status::Aborted => Exit::Aborted,
        })
    }

    fn print(&self, aggregate: &Aggregate) -> Result<Delivery> {
        match self.format {
            Format::Human => terminal::print(&report::of_run(aggregate)),
            Format::Json => terminal::print_json(aggregate),
            Format::Envelope => terminal::print(&(envelope::render(aggregate) + "\n")),
        }
    }
}

fn announce(plan: &Plan, models: &Models, settings: &Settings) {
    let used: indexmap::IndexSet<String> = models.routes.iter().map(|route| route.model.clone()).collect();
    let why = match models.origin {
        _ if !Models::needs_session(plan, settings) => "",
        Origin::Chosen => "",
        Origin::Key => ", the default for your key",
        Origin::Fallback => ", the embedded model, since no provider's key is set",
    };
    terminal::tell(&format!("Running {} on {}{why}", plan.name, words::series(&Vec::from_iter(used), "and")));
}
