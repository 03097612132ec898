//! The counts, tokens and time of each phase, and a row for each running agent.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use console::{Style, measure_text_width, truncate_str};

use crate::engine::{AgentId, News};
use crate::interface::view::figures;
use crate::interface::view::terminal::one_line;
use crate::plan::{PhaseId, Plan};
use crate::runtime::agent::Activity;

const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];

pub(super) struct Board {
    plan: Arc<Plan>,
    name_width: usize,
    /// The phases that have items and haven't ended.
    open: BTreeMap<PhaseId, Tally>,
    running: BTreeMap<AgentId, Row>,
}

#[derive(Default)]
struct Tally {
    items: usize,
    more_to_come: bool,
    ok: usize,
    dropped: usize,
    tokens: u64,
    started: Option<Instant>,
}

struct Row {
    summary: String,
    doing: String,
    started: Instant,
}

impl Board {
    pub fn new(plan: Arc<Plan>) -> Self {
        let name_width = plan.phases.iter().map(|phase| phase.id.len()).max().unwrap_or(0).min(24);
        Self { plan, name_width, open: BTreeMap::new(), running: BTreeMap::new() }
    }

    /// Gives the line that a log would have for this.
    pub fn news(&mut self, news: News) -> Option<String> {
        match news {
            News::Items { phase, count, more_to_come } => {
                let tally = self.open.entry(phase).or_default();
                (tally.items, tally.more_to_come) = (count, more_to_come);
                None
            }
            News::StepStarted { agent, summary } => {
                self.open.entry(agent.phase).or_default().started.get_or_insert_with(Instant::now);
                let row = Row { summary: one_line(&summary), doing: String::new(), started: Instant::now() };
                self.running.insert(agent, row);
                None
            }
            News::StepEnded { agent, failure } => {
                let (row, tally) = (self.running.remove(&agent)?, self.open.get_mut(&agent.phase)?);
                *(if failure.is_some() { &mut tally.dropped } else { &mut tally.ok }) += 1;
                let end = failure.map_or_else(|| "done".to_owned(), |failure| format!("dropped[{}]", failure.code));
                let time = figures::time(row.started.elapsed());
                Some(format!("  {} {end} in {time}: {}", agent.name(&self.plan), row.summary))
            }
            News::PhaseEnded(phase) => Some(match self.open.remove(&phase) {
                Some(tally) if tally.dropped > 0 => self.phase_line(paint('!', Style::new().yellow()), phase, &tally),
                Some(tally) if tally.ok > 0 => self.phase_line(paint('✓', Style::new().green()), phase, &tally),
                tally => {
                    let why = if tally.is_some() { "no items" } else { "skipped" };
                    paint(format!("- {:1$}  {why}", self.plan[phase].id, self.name_width), Style::new().dim())
                }
            }),
        }
    }

    pub fn activity(&mut self, agent: AgentId, activity: Activity) -> Option<String> {
        let is_worth_a_line = matches!(activity, Activity::Retrying { .. });
        let row = self.running.get_mut(&agent)?;
        row.doing = match activity {
            Activity::Used(usage) => {
                let tally = self.open.get_mut(&agent.phase)?;
                tally.tokens = tally.tokens.saturating_add(usage.total());
                return None;
            }
            Activity::Asking => "asking".to_owned(),
            Activity::Thinking => "thinking".to_owned(),
            Activity::Writing => "writing".to_owned(),
            Activity::Held => "waiting for its turn".to_owned(),
            Activity::Calling(call) => one_line(&call),
            Activity::Retrying { after, cause } => {
                format!("retrying in {}: {}", figures::time(after), one_line(&cause))
            }
        };
        is_worth_a_line.then(|| format!("  {} {}", agent.name(&self.plan), row.doing))
    }

    /// The lines of the phases that an abort cut off.
    pub fn unfinished(&self) -> Vec<String> {
        self.open.iter().map(|(&phase, tally)| self.phase_line(paint('✗', Style::new().red()), phase, tally)).collect()
    }

    /// Fits a window of this size, since a line that wraps or scrolls away can't be redrawn.
    pub fn draw(&self, rows: usize, columns: usize) -> String {
        let room = rows.saturating_sub(2).max(1);
        // Each phase gets its share of the rows, so that a wide fan-out doesn't hide the phases after it.
        let share = (room / self.open.len().max(1)).saturating_sub(1);
        let mut lines = Vec::new();
        for (&phase, tally) in self.open.iter().take(room) {
            let frame = tally.started.map_or(0, |started| started.elapsed().as_millis() as usize / 100);
            lines.push(self.phase_line(paint(SPINNER[frame % SPINNER.len()], Style::new().cyan()), phase, tally));
            let agents = self.running.range(AgentId { phase, index: 0 }..=AgentId { phase, index: usize::MAX });
            let running = agents.clone().count();
            let shown = if running > share { share.saturating_sub(1) } else { running };
            lines.extend(agents.take(shown).map(|(agent, row)| agent_line(*agent, row, columns)));
            if shown < running && share > 0 {
                lines.push(paint(format!("    … and {} more", running - shown), Style::new().dim()));
            }
        }
        lines.iter().map(|line| truncate_str(line, columns.saturating_sub(1), "…")).collect::<Vec<_>>().join("\n")
    }

    fn phase_line(&self, mark: String, phase: PhaseId, tally: &Tally) -> String {
        let name = paint(format!("{:1$}", self.plan[phase].id, self.name_width), Style::new().bold());
        let more = if tally.more_to_come { "+" } else { "" };
        let dropped = if tally.dropped > 0 { format!(", {} dropped", tally.dropped) } else { String::new() };
        let time = figures::time(tally.started.map(|started| started.elapsed()).unwrap_or_default());
        let cost = paint(format!("{} tokens  {time}", figures::tokens(tally.tokens)), Style::new().dim());
        format!("{mark} {name}  {}/{}{more} done{dropped}  {cost}", tally.ok, tally.items)
    }
}

/// In a narrow window, the summary leaves room for what the agent is doing.
fn agent_line(agent: AgentId, row: &Row, columns: usize) -> String {
    let state = format!("{}  {}", figures::time(row.started.elapsed()), row.doing);
    let room = columns.saturating_sub(12 + measure_text_width(&state)).max(columns / 2);
    let (index, state) = (paint(format!("#{}", agent.index), Style::new().dim()), paint(state, Style::new().dim()));
    format!("    {index} {}  {state}", truncate_str(&row.summary, room, "…"))
}

fn paint(text: impl std::fmt::Display, style: Style) -> String {
    style.for_stderr().apply_to(text).to_string()
}
