//! `ultra run`

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use clap::Args;

use super::arguments::{self, Arguments};
use super::cluster::Placement;
use super::launch::{self, Launch, Start};
use super::models::{self, Choice};
use super::options::Flags;
use super::{Exit, dry_run, load};
use crate::runtime::agent::{Survey, provider};
use crate::runtime::store::Job;
use crate::runtime::{files, inputs};
use crate::text::words::{self, ticked};

#[derive(Args)]
pub(super) struct Run {
    /// A spec or plan file, the name of a saved workflow, or - for standard input
    spec: PathBuf,
    #[command(flatten)]
    arguments: Arguments,
    /// Call no model and no tool; show each prompt and count
    #[arg(long, help_heading = "Testing", conflicts_with_all = ["reuse", "temporal"])]
    dry_run: bool,
    /// Results for the dry run: an object from agent or phase id to a result, or to null for a dropped step
    #[arg(long, value_name = "FILE", requires = "dry_run", help_heading = "Testing")]
    answers: Option<PathBuf>,
    #[command(flatten)]
    flags: Flags,
    #[command(flatten)]
    cluster: Placement,
}

impl Run {
    pub fn execute(self) -> Result<Exit> {
        let others = [Some(&*self.spec), self.answers.as_deref(), self.flags.standing.config.settings.as_deref()];
        let piped =
            others.into_iter().flatten().chain(self.arguments.files()).filter(|it| inputs::is_standard_input(it));
        ensure!(piped.count() <= 1, "only one input can come from standard input");
        let (folders, settings) = self.flags.standing.config.load()?;
        let Some(load::Workflow { plan, .. }) = load::workflow(&self.spec, &folders, &settings)? else {
            return Ok(Exit::InvalidSpec);
        };
        let args = self.arguments.collect(&plan)?;
        let is_on_cluster = self.cluster.is_given()?;
        // Neither starts an agent here, so neither needs anything of Pi.
        let survey =
            if self.dry_run || is_on_cluster { Survey::BuiltIn } else { launch::survey(&plan, &folders, &settings)? };
        let (options, choice) =
            models::choose(&plan, self.flags.standing.model.clone(), &settings, survey.installation())?;
        ensure!(
            !is_on_cluster || matches!(choice, Choice::Chosen | Choice::Key),
            "the workers have the keys, so name the model with `--model PROVIDER/MODEL`"
        );
        let has_tools = plan.has_tools();
        ensure!(
            choice != Choice::Fallback || self.dry_run || !has_tools && self.flags.fail_if.is_none(),
            "{} {}, and the embedded model is too small for that; set {}, or pass `--model PROVIDER/MODEL`",
            ticked(&plan.name),
            if has_tools { "uses tools" } else { "is to decide a gate" },
            words::series(&provider::key_variables().map(str::to_owned).collect::<Vec<_>>(), "or"),
        );
        let job = Job {
            args,
            plan: Arc::new(plan),
            context_files: survey.context_files(&folders)?,
            working: folders.working.clone(),
        };
        let launch = Launch::new(job, options, &self.flags, (folders, settings))?;
        if self.dry_run {
            models::warn_of_providers(&launch.options.resolved_routes(), &launch.settings);
            let answers = self.answers.map(|path| arguments::object(&files::read_source(&path)?)).transpose()?;
            dry_run::execute(&launch.job, &launch.options, answers, &launch.folders)
        } else if is_on_cluster {
            self.cluster.start(launch, choice, &self.flags)
        } else {
            launch.execute(survey, Start::New(choice))
        }
    }
}
