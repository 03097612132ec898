//! The transcript of the selected agent, wrapped once and not for every frame.

use anyhow::Result;
use ratatui::style::{Style, Stylize};
use ratatui::text::Line;

use crate::agents::{Entry, EntryKind};
use crate::interface::view::{terminal, transcript};
use crate::journal::{Attempt, Journal, StepState};

#[derive(Default)]
pub(super) struct Pane {
    attempt: Option<usize>,
    entries: Vec<Entry>,
    /// The reply that is coming in, or else the cause of a failure.
    ending: Option<(&'static str, String)>,
    /// The first so many entries, wrapped to this width.
    lines: Vec<Line<'static>>,
    wrapped: (usize, usize),
    /// The first line in sight. `None` keeps the end in sight.
    top: Option<usize>,
    last_top: usize,
}

impl Pane {
    pub fn follow(&mut self, journal: &Journal, attempt: Option<&Attempt>) -> Result<()> {
        if self.attempt != attempt.map(|it| it.id) {
            *self = Self { attempt: attempt.map(|it| it.id), ..Self::default() };
        }
        let Some(attempt) = attempt else { return Ok(()) };
        self.entries.extend(journal.transcript(attempt, self.entries.len())?);
        self.ending = match attempt.state {
            StepState::Dropped(_) => journal.outcome(attempt)?.err().map(|fault| ("dropped", fault.message)),
            _ => attempt.draft.clone().filter(|draft| !draft.is_empty()).map(|draft| ("coming in", draft)),
        };
        Ok(())
    }

    pub fn scroll(&mut self, lines: isize) {
        self.top =
            Some(self.top.unwrap_or(self.last_top).saturating_add_signed(lines)).filter(|&top| top < self.last_top);
    }

    pub fn in_sight(&mut self, width: usize, height: usize) -> Vec<Line<'static>> {
        if self.wrapped.1 != width {
            (self.lines, self.wrapped) = (Vec::new(), (0, width));
        }
        for entry in &self.entries[self.wrapped.0..] {
            self.lines.extend(section(&transcript::title(entry), &entry.text, colour(entry.kind), width));
        }
        self.wrapped.0 = self.entries.len();
        let ending = self.ending.iter().flat_map(|(title, text)| section(title, text, Style::new().yellow(), width));
        let ending: Vec<Line> = ending.collect();
        self.last_top = (self.lines.len() + ending.len()).saturating_sub(height);
        self.lines.iter().chain(&ending).skip(self.top.unwrap_or(self.last_top)).take(height).cloned().collect()
    }
}

fn section(title: &str, text: &str, style: Style, width: usize) -> Vec<Line<'static>> {
    let text = terminal::clean(text.trim_end()).replace('\t', "    ");
    let lines = textwrap::wrap(&text, width.max(1)).into_iter().map(|line| Line::raw(line.into_owned()));
    [Line::styled(format!("── {title}"), style).bold()].into_iter().chain(lines).collect()
}

fn colour(kind: EntryKind) -> Style {
    match kind {
        EntryKind::Queued | EntryKind::Steering => Style::new().magenta(),
        EntryKind::Error => Style::new().red(),
        EntryKind::Note | EntryKind::Reminder => Style::new().yellow(),
        _ => Style::new().cyan(),
    }
}
