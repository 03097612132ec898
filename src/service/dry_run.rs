//! A dry run, and what the phases that it doesn't reach would be asked.

use std::collections::HashMap;

use anyhow::Result;
use serde_json::{Map, Value};

use super::events::{Event, Warnings};
use super::launch::Launch;
use crate::engine::{AgentId, Aggregate};
use crate::journal::RunFolder;
use crate::plan::{PhaseId, Source};
use crate::runner::dry_run::RUN_ID;
use crate::runner::{DryRun, Reuse};
use crate::system::atomic;

pub(super) async fn run(mut launch: Launch, answers: Option<Map<String, Value>>) -> Result<Aggregate> {
    let mut reuse = launch.reuse(None)?;
    if let Some((reuse, id)) = reuse.as_mut().zip(launch.options.reuse.as_ref().filter(|id| *id != Reuse::ALL)) {
        reuse.add_precedents(RunFolder::of_project(&launch.folders)?.filter(|run| run.id < *id));
    }
    let Launch { job, options, folders, settings, warnings: Warnings { reporter, .. }, .. } = &launch;
    let shows_failures = answers.is_none() && reuse.is_none();
    let mut dry_run = DryRun::new(job, options, reuse, answers.unwrap_or_default())?;
    reporter(Event::Started { id: RUN_ID, folder: None, job, options });
    let path = folders.runs.with_file_name("dry-run.json");
    let (on_event, on_prompt) =
        (|event: &_| reporter(Event::Run(event)), |_, text: &str| reporter(Event::Prompt(text)));
    let mut aggregate = dry_run.run(settings, on_event, on_prompt).await?;

    let idle: Vec<PhaseId> =
        (0..job.plan.phases.len()).map(PhaseId).filter(|id| aggregate.phases[id.0].ran == 0).collect();
    let after_failure =
        if shows_failures { prompts_after_failure(&launch, &mut dry_run, &idle).await? } else { HashMap::new() };
    for id in idle {
        let (phase, asked) = (&job.plan[id], after_failure.get(&id));
        let prompt = &asked.cloned().unwrap_or_else(|| job.plan.spell_template(&phase.step.prompt));
        reporter(Event::Unreached { phase: &phase.id, prompt, is_after_failure: asked.is_some() });
    }

    let likely = aggregate.forecast.as_ref().and_then(|it| it.total.likely.cost);
    if let Some((_, cap)) = likely.zip(options.caps().cost).filter(|(likely, cap)| likely > cap) {
        launch.warnings.add(format!("the forecast is over the limit of ${cap}, so the run would stop before its end"));
    }
    (aggregate.warnings, aggregate.full_output_path) = (launch.warnings.all, path.display().to_string());
    if atomic::write_private(&path, |file| Ok(serde_json::to_writer(file, &aggregate)?)).is_err() {
        aggregate.full_output_path.clear();
    }
    Ok(aggregate)
}

/// The first prompt of each phase, once a step is dropped in each phase whose failures the `idle` ones read.
async fn prompts_after_failure(
    launch: &Launch,
    dry_run: &mut DryRun<'_>,
    idle: &[PhaseId],
) -> Result<HashMap<PhaseId, String>> {
    let (mut prompts, mut has_dropped) = (HashMap::new(), false);
    for selector in idle.iter().flat_map(|id| launch.job.plan[*id].selectors()) {
        if let Source::Failures(phase) = selector.source {
            dry_run.drop_step(AgentId { phase, index: 0 });
            has_dropped = true;
        }
    }
    if has_dropped {
        let keep_first =
            |agent: AgentId, prompt: &str| _ = prompts.entry(agent.phase).or_insert_with(|| prompt.to_owned());
        dry_run.run(&launch.settings, |_| {}, keep_first).await?;
    }
    Ok(prompts)
}
