//! From a request to a run that is ready. All that can be refused is refused here, before any agent starts.

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};

use super::drive::{Mode, PreparedRun};
use super::ending::Refusal;
use super::events::{Event, Reporter, Warnings};
use super::gate::Gate;
use super::launch::Launch;
use super::local::Origin;
use super::locked::LockedRun;
use super::models::{self, Choice};
use super::request::{NewRun, Reruns, RunRequest, Work};
use super::workflow::Loaded;
use super::{arguments, cluster, resume};
use crate::agents::ChosenBackend;
use crate::models::provider;
use crate::plan::Plan;
use crate::project::inputs::{self, Attachments, Reader};
use crate::project::{Job, RunOptions, Settings};
use crate::runner::Retry;
use crate::system::{files, keys};
use crate::text::words::{self, ticked};
use crate::tools::mcp;

pub async fn prepare(request: RunRequest, reporter: Reporter) -> Result<PreparedRun, Refusal> {
    if request.inputs().into_iter().filter(|path| inputs::is_standard_input(path)).count() > 1 {
        return Err(anyhow!("only one input can come from standard input").into());
    }
    if request.output.is_some() && request.placement.detach {
        return Err(anyhow!("`--detach` leaves before there is an output; later, use `ultra show RUN -o FILE`").into());
    }
    let warnings = Warnings { reporter: reporter.clone(), all: Vec::new() };
    let (mode, gate) = match &request.work {
        Work::New(new) => {
            let (mut launch, choice, chosen) = new_launch(&request, new, warnings).await?;
            let gate = launch.gate(&request.options)?;
            launch.check_new(&new.arguments, &gate)?;
            launch.check_output(request.output.as_ref())?;
            launch.warn_of_costs();
            (new_mode(&request, new, launch, choice, chosen).await?, gate)
        }
        Work::Resume { run, reruns } => resumed(&request, run, reruns, warnings).await?,
    };
    Ok(PreparedRun { mode, gate, reporter })
}

async fn new_launch(
    request: &RunRequest,
    new: &NewRun,
    mut warnings: Warnings,
) -> Result<(Launch, Choice, ChosenBackend), Refusal> {
    let mut options = request.options.clone();
    let (folders, settings) = options.config.load_for_run(request.folders.clone())?;
    warnings.extend(settings.warnings.clone());
    let Loaded { plan, checked, .. } = new.workflow.load(&folders, &settings)?;
    if let Some(checked) = &checked {
        (warnings.reporter)(Event::Checked(checked));
    }
    mcp::guard_secrets_for(&plan, &settings);
    if keys::is_in(&plan.to_file()) {
        return Err(
            anyhow!("{} holds one of your keys, which a model would get; take it out", ticked(&plan.name)).into()
        );
    }
    // Read before anything waits, since a terminal may hold them up, and Ctrl-C must then end the process.
    let (args, Reader { attachments, matched, .. }) = new.arguments.collect(&plan, |warning| warnings.add(warning))?;
    let inputs = request.inputs().into_iter().chain(matched.iter().map(PathBuf::as_path));
    options.input_files =
        inputs.filter_map(|path| path.canonicalize().ok()).filter(|path| path.to_str().is_some()).collect();

    // Neither a dry run nor a submitter starts an agent, so neither needs anything of Pi.
    let is_here = !request.placement.is_given()? && !new.dry_run;
    let chosen = if is_here { ChosenBackend::of(&plan, &folders, &settings).await? } else { ChosenBackend::BuiltIn };
    warnings.extend(chosen.warnings());
    let choice = models::choose(&plan, &mut options, &settings, chosen.installation())?;
    if !new.dry_run {
        check_choice(choice, &plan, &options, &settings, is_here)?;
    }
    let context_files = chosen.context_files(&folders, |warning| warnings.add(warning))?;
    let job = Job { plan, args, context_files, working: folders.working.clone() };
    let mut launch = Launch { job, options, folders, settings, warnings, attachments };
    launch.resolve(request, false)?;
    Ok((launch, choice, chosen))
}

fn check_choice(choice: Choice, plan: &Plan, options: &RunOptions, settings: &Settings, is_here: bool) -> Result<()> {
    ensure!(
        is_here || matches!(choice, Choice::Chosen | Choice::Key),
        "the workers have the keys, so name the model with `--model PROVIDER/MODEL`"
    );
    ensure!(
        choice != Choice::Embedded || !plan.has_tools() && !options.has_gate(),
        "{} {}, and the embedded model is too small for that; set {}, or pass `--model PROVIDER/MODEL`, or {}",
        ticked(&plan.name),
        if plan.has_tools() { "uses tools" } else { "is to decide a gate" },
        words::series(&provider::key_variables().map(str::to_owned).collect::<Vec<_>>(), "or"),
        models::advice_on_agents(settings),
    );
    Ok(())
}

async fn new_mode(
    request: &RunRequest,
    new: &NewRun,
    mut launch: Launch,
    choice: Choice,
    chosen: ChosenBackend,
) -> Result<Mode> {
    Ok(if new.dry_run {
        launch.warnings.extend(models::unknown_providers(&launch.options, &launch.settings));
        launch
            .check_prices(None)
            .unwrap_or_else(|error| launch.warnings.add(format!("a real run is refused: {error}")));
        let answers = new.answers.as_ref().map(|path| arguments::object(&files::read_source(path)?)).transpose()?;
        Mode::Dry(Box::new(launch), answers)
    } else if request.placement.is_given()? {
        Mode::Cluster(Box::new(cluster::prepare_new(&request.placement, &request.options, launch, choice).await?))
    } else {
        Mode::Local(Box::new(launch.set_up(chosen, Origin::New(choice)).await?))
    })
}

async fn resumed(request: &RunRequest, name: &str, reruns: &Reruns, mut warnings: Warnings) -> Result<(Mode, Gate)> {
    let RunRequest { options: given, placement, folders, .. } = request;
    let Some(folder) = placement.local_run(folders, name)? else {
        let (run, gate) = cluster::prepare_resumed(request, name, reruns, warnings).await?;
        return Ok((Mode::Cluster(Box::new(run)), gate));
    };
    let (stored, lock) = LockedRun::open(folder)?.read()?;
    let job = stored.journal.job()?;
    ensure!(
        job.working.is_dir() || !job.plan.has_tools(),
        "the run's tools work in {}, and that folder is gone",
        job.working.display(),
    );
    let mut options = resume::options(request, reruns, &stored.overview.options, &stored.overview)?;
    let (folders, settings) = options.config.load_for_run(folders.clone().moved_to(job.working.clone()))?;
    warnings.extend(settings.warnings.clone());
    let chosen = ChosenBackend::of(&job.plan, &folders, &settings).await?;
    warnings.extend(chosen.warnings());
    let mut launch = Launch { job, options, folders, settings, warnings, attachments: Attachments::default() };
    launch.resolve(request, launch.options.backend() != stored.overview.options.backend())?;
    launch.check_resumed(given, &stored.overview)?;
    launch.check_output(request.output.as_ref())?;
    resume::check_batches(&stored.journal, &launch.options, &stored.overview, reruns)?;
    let gate = launch.gate(given)?;
    let retry = if reruns.cancels_batches { Retry::CancelBatches } else { Retry::asked(reruns.retry_dropped) };
    let origin = Origin::Resumed { stored: Box::new(stored), lock, retry };
    Ok((Mode::Local(Box::new(launch.set_up(chosen, origin).await?)), gate))
}
