//! The counts, tokens and time of each phase, and a row for each running agent.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use console::{Style, measure_text_width, truncate_str};
use indexmap::IndexMap;

use super::pace::Pace;
use super::quiet::Quiet;
use crate::agents::Activity;
use crate::engine::{AgentId, News, Origin};
use crate::interface::view::figures;
use crate::interface::view::terminal::one_line;
use crate::plan::{PhaseId, Plan};
use crate::project::{Prices, RunOptions};
use crate::runner::RunEvent;
use crate::text::words;

const MAX_REASONS: usize = 10;
/// In a log, each step of a phase this small gets a line.
const FEW_ITEMS: usize = 20;
const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];

pub(super) struct Board {
    plan: Arc<Plan>,
    prices: Prices,
    thinning: &'static str,
    name_width: usize,
    /// The phases that have items and haven't ended.
    open: BTreeMap<PhaseId, Tally>,
    running: BTreeMap<AgentId, Row>,
    /// The steps for which an earlier outcome didn't serve, by the reason.
    reruns: IndexMap<String, Vec<AgentId>>,
    pub is_hidden: bool,
}

#[derive(Default)]
struct Tally {
    items: usize,
    more_to_come: bool,
    ok: usize,
    dropped: usize,
    stored: usize,
    reused: usize,
    left_out: usize,
    tokens: u64,
    cost: f64,
    lacks_price: bool,
    started: Option<Instant>,
    pace: Pace,
    quiet: Quiet,
}

struct Row {
    summary: String,
    model: String,
    doing: String,
    started: Instant,
}

impl Board {
    pub fn new(plan: Arc<Plan>, options: &RunOptions) -> Self {
        let name_width = plan.phases.iter().map(|phase| phase.id.len()).max().unwrap_or(0).min(24);
        Self {
            plan,
            prices: options.prices.clone(),
            thinning: options.thinning(),
            name_width,
            open: BTreeMap::new(),
            running: BTreeMap::new(),
            reruns: IndexMap::new(),
            is_hidden: false,
        }
    }

    /// Gives the line that a log would have for this.
    pub fn notify(&mut self, event: &RunEvent) -> Option<String> {
        match event {
            RunEvent::News(news) => self.news(news),
            RunEvent::Started { agent, summary, why, model } => {
                self.open.entry(agent.phase).or_default().started.get_or_insert_with(Instant::now);
                self.running.insert(
                    *agent,
                    Row {
                        summary: one_line(summary),
                        model: model.clone(),
                        doing: String::new(),
                        started: Instant::now(),
                    },
                );
                if let Some(why) = why {
                    self.reruns.entry(one_line(why)).or_default().push(*agent);
                }
                None
            }
            RunEvent::Activity(agent, Activity::Used(usage)) => {
                let tally = self.open.get_mut(&agent.phase)?;
                tally.tokens = tally.tokens.saturating_add(usage.total());
                let cost = self.running.get(agent).and_then(|row| self.prices.cost(&row.model, *usage));
                (tally.cost, tally.lacks_price) =
                    (tally.cost + cost.unwrap_or(0.0), tally.lacks_price || cost.is_none());
                self.line_if_due(agent.phase)
            }
            RunEvent::Activity(agent, activity) => {
                let row = self.running.get_mut(agent)?;
                row.doing = one_line(&activity.to_string());
                let tally = self.open.get_mut(&agent.phase)?;
                if tally.pace.observe(agent.index, activity) {
                    return Some(format!("  {}: {}", self.plan[agent.phase].id, outlook(tally)));
                }
                let is_worth_a_line = match activity {
                    // A rate limit's refusals are many, and the phase's line says it all.
                    Activity::Retrying { after, cause } => {
                        !after.is_zero() && (tally.items <= FEW_ITEMS || tally.quiet.is_new(cause))
                    }
                    other => matches!(other, Activity::Steered(_)),
                };
                is_worth_a_line.then(|| format!("  {} {}", agent.name(&self.plan), row.doing))
            }
            RunEvent::Draft(..) => None,
            RunEvent::Warning(message) => {
                Some(format!("{} {}", paint("warning:", Style::new().yellow().bold()), one_line(message)))
            }
        }
    }

    fn news(&mut self, news: &News) -> Option<String> {
        match *news {
            News::Items { phase, count, left_out, more_to_come } => {
                let tally = self.open.entry(phase).or_default();
                (tally.items, tally.left_out, tally.more_to_come) = (count, left_out, more_to_come);
                None
            }
            News::StepEnded { agent, ref failure, origin, .. } => {
                let tally = self.open.get_mut(&agent.phase)?;
                *(if failure.is_some() { &mut tally.dropped } else { &mut tally.ok }) += 1;
                tally.stored += usize::from(origin == Origin::Stored);
                tally.reused += usize::from(origin == Origin::Reused);
                let row = self.running.remove(&agent)?;
                tally.pace.end_step(agent.index);
                if tally.items > FEW_ITEMS {
                    let Some((code, message)) = failure.as_ref().filter(|(_, message)| tally.quiet.is_new(message))
                    else {
                        return self.line_if_due(agent.phase);
                    };
                    let (name, message) = (agent.name(&self.plan), one_line(&words::clip(message, 200)));
                    return Some(format!("  {name} dropped[{code}]: {message} (others like it are only counted)"));
                }
                let end = failure.as_ref().map_or_else(|| "done".to_owned(), |(code, _)| format!("dropped[{code}]"));
                Some(format!(
                    "  {} {end} in {}: {}",
                    agent.name(&self.plan),
                    figures::time(row.started.elapsed()),
                    row.summary
                ))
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

    fn line_if_due(&mut self, phase: PhaseId) -> Option<String> {
        let tally = self.open.get_mut(&phase).filter(|tally| tally.items > FEW_ITEMS)?;
        let is_due = tally.quiet.is_line_due(tally.started?);
        is_due.then(|| {
            let tally = &self.open[&phase];
            format!("{}  {}", self.phase_line(" ".to_owned(), phase, tally), outlook(tally)).trim_end().to_owned()
        })
    }

    /// The phases that an abort cut off, and why steps ran again.
    pub fn closing_lines(&self) -> Vec<String> {
        let cut_off =
            self.open.iter().map(|(&phase, tally)| self.phase_line(paint('✗', Style::new().red()), phase, tally));
        let reruns = self.reruns.iter().take(MAX_REASONS).map(|(why, agents)| {
            let names: Vec<String> = agents.iter().map(|agent| agent.name(&self.plan)).collect();
            format!(
                "Ran {}{}: {why}",
                if names.len() > 1 { "each of " } else { "" },
                words::list(names.iter().map(String::as_str), "and")
            )
        });
        let more =
            (self.reruns.len() > MAX_REASONS).then(|| "`ultra show RUN --steps` has the other reasons.".to_owned());
        cut_off.chain(reruns).chain(more).collect()
    }

    /// Fits a window of this size, since a line that wraps or scrolls away can't be redrawn.
    pub fn draw(&self, rows: usize, columns: usize) -> String {
        let room = if self.is_hidden { 0 } else { rows.saturating_sub(2).max(1) };
        // Each phase gets its share of the rows, so that a wide fan-out doesn't hide the phases after it.
        let share = (room / self.open.len().max(1)).saturating_sub(1);
        let mut lines = Vec::new();
        for (&phase, tally) in self.open.iter().take(room) {
            let frame = tally.started.map_or(0, |started| started.elapsed().as_millis() as usize / 100);
            let line = self.phase_line(paint(SPINNER[frame % SPINNER.len()], Style::new().cyan()), phase, tally);
            let outlook = paint(outlook(tally), Style::new().dim());
            // In a narrow window, what holds the phase back takes the row of one of its agents.
            let needs_row = measure_text_width(&line) + 2 + measure_text_width(&outlook) >= columns && share > 1;
            let share = share - usize::from(needs_row);
            lines.extend(if needs_row {
                vec![line, format!("    {outlook}")]
            } else {
                vec![format!("{line}  {outlook}")]
            });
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
        let notes = [
            (tally.dropped, "dropped"),
            (tally.stored, "from before"),
            (tally.reused, "reused"),
            (tally.left_out, &format!("left out by {}", self.thinning)),
        ];
        let notes: String =
            notes.iter().filter(|note| note.0 > 0).map(|(count, what)| format!(", {count} {what}")).collect();
        let time = figures::time(tally.started.map(|started| started.elapsed()).unwrap_or_default());
        let cost = if tally.cost > 0.0 && !tally.lacks_price {
            format!("  {}", figures::cost(Some(tally.cost)))
        } else {
            String::new()
        };
        let cost = paint(format!("{} tokens{cost}  {time}", figures::tokens(tally.tokens)), Style::new().dim());
        format!("{mark} {name}  {}/{}{more} done{notes}  {cost}", tally.ok, tally.items)
    }
}

/// When the phase should end, and what holds it back.
fn outlook(tally: &Tally) -> String {
    let left =
        tally.pace.time_for(tally.items.saturating_sub(tally.ok + tally.dropped)).filter(|_| !tally.more_to_come);
    let left = left.map(|left| format!("about {} left", figures::time(left)));
    let hold = tally.pace.hold().map(|what| format!("waiting for {}", one_line(what)));
    Vec::from_iter(left.into_iter().chain(hold)).join("; ")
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
