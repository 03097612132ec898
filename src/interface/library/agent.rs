//! Ultra's own agent, with the options and the events of the command.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, anyhow};
use clap::Parser;
use serde_json::{Value, json};

use super::Plan;
use super::error::{Error, finish};
use crate::interface::view::events::JsonEvents;
use crate::project::{Folders, RunOptions};
use crate::service::{self, BackgroundRun, Event, NewRun, Reporter, Reruns, RunRequest, Work, Workflow};

type OnEvent = Arc<dyn Fn(Value) + Send + Sync>;

/// Runs plans as `ultra run` does: with the user's settings and keys, Ultra's tools, and a journal that `ultra show` finds.
///
/// ```no_run
/// # async fn example(plan: ultra::Plan) -> Result<(), ultra::Error> {
/// let agent = ultra::Agent::new(["--model", "anthropic/claude-sonnet-5-5", "--max-cost", "2"])?
///     .on_event(|event| println!("{event}"));
/// let outcome = agent.run(&plan, &serde_json::json!({"tickets": ["The app crashes."]})).await?;
/// println!("{}", outcome.aggregate["return"]);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Agent {
    options: Options,
    working: PathBuf,
    home: Option<PathBuf>,
    on_event: Option<OnEvent>,
}

/// How a run has ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// What `ultra run --format json` prints.
    pub aggregate: Value,
    /// What the command would exit with: 0, 3 if steps were dropped, 4 if the gate fails, or 130 after an abort.
    pub exit_status: u8,
}

#[derive(Clone, Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
struct Options {
    #[arg(long)]
    drafts: bool,
    #[command(flatten)]
    run: RunOptions,
    #[command(flatten)]
    reruns: Reruns,
}

impl Agent {
    /// Takes the options of `ultra run` and `ultra resume`, a word each, but for those of inputs, output and clusters.
    ///
    /// # Errors
    ///
    /// If an option is unknown, or its value is invalid.
    pub fn new(options: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> Result<Self, Error> {
        let options = Options::try_parse_from(options).map_err(|error| {
            Error(anyhow!(
                "{}",
                error.to_string().trim_start_matches("error: ").split("\n\n").next().unwrap_or_default()
            ))
        })?;
        Ok(Self { options, working: ".".into(), home: None, on_event: None })
    }

    /// Sets where the tools work, and whose project's settings count. It is the current folder at first.
    #[must_use]
    pub fn working_folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { working: folder.into(), ..self }
    }

    /// Sets the folder of the user's settings and runs, as ULTRA_HOME does.
    #[must_use]
    pub fn home(self, folder: impl Into<PathBuf>) -> Self {
        Self { home: Some(folder.into()), ..self }
    }

    /// Has `listener` get each event that `--format events` prints. The run waits for it, so it should be quick.
    #[must_use]
    pub fn on_event(self, listener: impl Fn(Value) + Send + Sync + 'static) -> Self {
        Self { on_event: Some(Arc::new(listener)), ..self }
    }

    /// Runs a plan to its end. `args` is an object with the workflow's arguments.
    ///
    /// It needs a tokio runtime with I/O and time. Dropping the future aborts the run, which can then be resumed.
    ///
    /// # Errors
    ///
    /// Only if no step has started, as for a missing key or argument.
    pub async fn run(&self, plan: &Plan, args: &Value) -> Result<Outcome, Error> {
        if self.options.reruns != Reruns::default() {
            return Err(Error(anyhow!("a new run has no step to run again; those options are for `resume`")));
        }
        let args = args.as_object().context("`args` must be an object").map_err(Error)?;
        self.drive(Work::New(NewRun::of(Workflow::Plan(plan.inner.clone()), Some(args.clone())))).await
    }

    /// Goes on with a stored run, as `ultra resume` does. `run` is its id, or `last`.
    ///
    /// # Errors
    ///
    /// Only if no step has started.
    pub async fn resume(&self, run: &str) -> Result<Outcome, Error> {
        self.drive(Work::Resume { run: run.to_owned(), reruns: self.options.reruns.clone() }).await
    }

    async fn drive(&self, work: Work) -> Result<Outcome, Error> {
        let options = RunOptions { drafts: self.options.drafts, ..self.options.run.clone() };
        let request = RunRequest::local(work, options, self.folders().map_err(Error)?);
        let events: Arc<OnceLock<JsonEvents>> = Arc::default();
        let (reported, listener) = (events.clone(), self.on_event.clone());
        let reporter: Reporter = Arc::new(move |event| match (event, listener.clone(), reported.get()) {
            (Event::Started { id, job, options, .. }, Some(listener), _) => {
                reported.get_or_init(|| JsonEvents::start(id, job, options, move |event| listener(event)));
            }
            (Event::Run(event), _, Some(events)) => events.notify(event),
            _ => {}
        });
        let (aggregate, verdict) =
            finish(BackgroundRun::start(async move || service::prepare(request, reporter).await)).await?;
        if let Some(events) = events.get() {
            events.finish(&aggregate);
        }
        Ok(Outcome { aggregate: json!(aggregate), exit_status: verdict.exit as u8 })
    }

    fn folders(&self) -> anyhow::Result<Folders> {
        let working =
            self.working.canonicalize().with_context(|| format!("can't work in {}", self.working.display()))?;
        Folders::at(working, self.home.as_ref().map(std::path::absolute).transpose()?)
    }
}
