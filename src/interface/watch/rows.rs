//! A run, a phase and an agent, each on one line.

use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};

use crate::engine::{Spending, Status};
use crate::interface::view::figures;
use crate::interface::view::terminal::one_line;
use crate::journal::{Attempt, Overview, StepState};
use crate::plan::PhaseId;

const AGENTS_IN_DIGEST: usize = 8;

/// The run in a few lines. Of a wide phase, the agents that are running or dropped are shown first.
pub(super) fn digest(overview: &Overview, run_id: &str) -> Vec<Line<'static>> {
    let mut lines = vec![totals(overview, run_id)];
    for id in (0..overview.phases.len()).map(PhaseId) {
        let mut steps: Vec<&Attempt> = overview.steps(id).collect();
        steps.sort_by_key(|step| (step.state != StepState::Running, step.state == StepState::Done));
        let hidden = steps.split_off(steps.len().min(AGENTS_IN_DIGEST)).len();
        steps.sort_by_key(|step| step.agent.index);
        lines.push(phase(overview, id).into());
        lines.extend(steps.into_iter().map(|step| Line::from(agent(overview, step))));
        lines.extend((hidden > 0).then(|| Line::from(format!("   … and {hidden} more").dim())));
    }
    lines
}

/// How far the phases that have opened are, in plain words.
pub fn standing(overview: &Overview) -> String {
    let opened = (0..overview.phases.len()).filter(|&index| overview.phases[index].items.is_some());
    let words = |index: usize| Line::from(phase(overview, PhaseId(index))).to_string().replace("  ", " ");
    Some(opened.map(words).collect::<Vec<_>>().join("; ")).filter(|it| !it.is_empty()).unwrap_or("starting".to_owned())
}

pub(super) fn totals(overview: &Overview, run_id: &str) -> Line<'static> {
    let (usage, cost) = Spending::total(&overview.spending());
    let time = figures::between(overview.started, (overview.status != Status::Running).then_some(overview.last_active));
    let colour = match overview.status {
        Status::Running => Style::new().cyan(),
        Status::Finished => Style::new().green(),
        Status::Incomplete => Style::new().yellow(),
        Status::Aborted | Status::Dead => Style::new().red(),
    };
    let rest = format!("  {}  {}  {}", figures::time(time), figures::usage(usage, cost), run_id);
    Line::from(vec![
        Span::styled(format!("{} ", overview.status), colour).bold(),
        one_line(&overview.workflow).bold(),
        one_line(&rest).dim(),
    ])
}

pub(super) fn phase(overview: &Overview, id: PhaseId) -> Vec<Span<'static>> {
    let (phase, mut counts) = (&overview.phases[id.0], [0; 3]);
    for step in overview.steps(id) {
        match step.state {
            StepState::Done => counts[0] += 1,
            StepState::Running => counts[1] += 1,
            StepState::Dropped(_) | StepState::CutOff => counts[2] += 1,
            StepState::Superseded | StepState::Undone => {}
        }
    }
    let others = [(counts[1], "running"), (counts[2], "dropped")].into_iter().filter(|(count, _)| *count > 0);
    let state = match phase.items {
        None => if phase.has_ended { "skipped" } else { "waiting" }.to_owned(),
        Some(items) => format!(
            "{}/{items} done{}",
            counts[0],
            others.map(|(it, word)| format!(", {it} {word}")).collect::<String>()
        ),
    };
    vec![one_line(&phase.name).bold().underlined(), format!("  {state}").into()]
}

pub(super) fn agent(overview: &Overview, attempt: &Attempt) -> Vec<Span<'static>> {
    let mark = match attempt.state {
        StepState::Running => "●".cyan(),
        StepState::Done => "✓".green(),
        StepState::Dropped(_) | StepState::CutOff => "✗".red(),
        StepState::Superseded | StepState::Undone => "○".dim(),
    };
    let state = attempt.doing.clone().unwrap_or_else(|| attempt.to_string());
    let spent = format!(
        "{}  {} tokens",
        figures::time_of(overview, attempt),
        figures::tokens(overview.spent_on(attempt).0.total())
    );
    vec![
        " ".into(),
        mark,
        format!(" #{} {}", attempt.agent.index, one_line(&attempt.summary)).into(),
        format!("  {spent}  {}", one_line(&state)).dim(),
    ]
}
