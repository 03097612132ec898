//! `ultra run --dry-run`

use anyhow::Result;
use console::style;
use serde_json::{Map, Value};

use super::Exit;
use super::gate::Gate;
use super::options::Format;
use crate::engine::{AgentId, Aggregate, News};
use crate::interface::view::events::Events;
use crate::interface::view::terminal;
use crate::plan::{PhaseId, Plan, Source};
use crate::runtime::dry_run::{self, DryRun};
use crate::runtime::runner::Notice;
use crate::runtime::store::{Job, RunOptions};
use crate::runtime::{Folders, files};
use crate::text::words::count;

pub(super) fn execute(
    job: &Job,
    options: &RunOptions,
    answers: Option<Map<String, Value>>,
    folders: &Folders,
) -> Result<Exit> {
    let (plan, format, gate) = (&job.plan, Format::of(options), Gate::new(job, options)?);
    let has_answers = answers.is_some();
    let mut dry_run = DryRun::new(job, options, answers.unwrap_or_default())?;
    job.args.check(plan)?;
    let (events, routes) =
        ((format == Format::Events).then(|| Events::start(dry_run::RUN_ID, job, options)), options.resolved_routes());
    // Standard output is asked again at the end, which reports a failure to write.
    let show = |text: String| drop((format == Format::Human).then(|| terminal::print(&text)));
    let notice = |notice: &Notice| {
        events.iter().for_each(|events| events.notice(notice));
        match notice {
            Notice::News(News::Items { phase, count: items, left_out, .. }) => {
                show(heading(&format!("{}: {} on {}", plan[*phase].id, count(*items, "agent"), routes[phase.0])));
                if *left_out > 0 {
                    terminal::tell(&format!("`{}`: {left_out} left out by --limit", plan[*phase].id));
                }
            }
            Notice::Warning(message) => terminal::warn(message),
            _ => {}
        }
    };
    let path = folders.runs.with_file_name("dry-run.json");
    let mut aggregate = dry_run.run(path.display().to_string(), notice, |_, prompt| show(paragraph(prompt)))?;
    if format == Format::Human {
        unreached(plan, &mut dry_run, &aggregate, has_answers)?.into_iter().for_each(show);
        show(heading("Result"));
    }
    let saved = path.parent().map_or(Ok(()), std::fs::create_dir_all).map_err(Into::into);
    if saved.and_then(|()| files::replace(&path, |file| Ok(serde_json::to_writer(file, &aggregate)?))).is_err() {
        aggregate.full_output_path.clear();
    }
    format.print(&aggregate, events.as_ref())?;

    terminal::tell_styled("\n");
    for phase in &aggregate.phases {
        let dropped = if phase.dropped > 0 { format!(", {} dropped", phase.dropped) } else { String::new() };
        terminal::tell(&format!("{}: {}{dropped}", phase.id, count(phase.ran, "agent")));
    }
    terminal::tell(&format!("The dry run is {}. No model and no tool was called.", aggregate.execution_status));
    let (exit, verdict) = gate.judge(&aggregate);
    verdict.iter().for_each(|verdict| terminal::tell(verdict));
    Ok(exit)
}

/// What the phases that ran no agent would be asked: after a failure if they recover one, and else as a template.
fn unreached(plan: &Plan, dry_run: &mut DryRun, aggregate: &Aggregate, has_answers: bool) -> Result<Vec<String>> {
    let idle: Vec<PhaseId> =
        plan.numbered_phases().map(|(id, _)| id).filter(|id| aggregate.phases[id.0].ran == 0).collect();
    let failures_read = |id: &PhaseId| {
        plan[*id]
            .selectors()
            .filter_map(|it| if let Source::Failures(source) = it.source { Some(source) } else { None })
    };
    let mut after_failure: Vec<Option<String>> = vec![None; plan.phases.len()];
    if !has_answers
        && idle.iter().flat_map(failures_read).map(|phase| dry_run.drop_step(AgentId { phase, index: 0 })).count() > 0
    {
        let keep_first =
            |agent: AgentId, prompt: &str| _ = after_failure[agent.phase.0].get_or_insert_with(|| prompt.to_owned());
        dry_run.run(String::new(), |_| {}, keep_first)?;
    }
    let describe = |id: PhaseId| match &after_failure[id.0] {
        Some(prompt) => {
            heading(&format!("{}: no agent this time; after a dropped step it would be asked", plan[id].id))
                + &paragraph(prompt)
        }
        None => {
            heading(&format!("{}: no agent this time; its prompt is", plan[id].id))
                + &paragraph(&plan.spell_template(&plan[id].step.prompt))
        }
    };
    Ok(idle.into_iter().map(describe).collect())
}

fn heading(text: &str) -> String {
    format!("{}\n\n", style(format!("── {}", terminal::one_line(text))).bold())
}

fn paragraph(text: &str) -> String {
    format!("{}\n\n", terminal::clean(text))
}
