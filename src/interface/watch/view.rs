//! What the live view knows: the run, the rows of its list, and where the user is.

use anyhow::Result;

use super::pane::Pane;
use crate::engine::Status;
use crate::journal::{Attempt, Journal, Overview, StepState};
use crate::plan::PhaseId;
use crate::runner::StoredOutcomes;

pub(super) struct View {
    pub journal: Journal,
    pub overview: Overview,
    pub rows: Vec<Row>,
    pub selected: usize,
    /// The first row in sight, and how many fit.
    pub top: usize,
    pub page: usize,
    /// Until the user moves, the selection stays on a running agent.
    pub is_following: bool,
    pub pane: Pane,
    /// Whether the transcript has the whole window, and the keys.
    pub is_zoomed: bool,
    pub dialog: Option<Dialog>,
    /// What came of the last order, or the run's newest warning.
    pub message: Option<String>,
    warnings_shown: usize,
    pub has_left: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Row {
    pub phase: PhaseId,
    /// `None` is the phase's own row.
    pub attempt: Option<usize>,
}

/// The agent is named when a dialog opens, so rows that move meanwhile can't change who is meant.
pub(super) enum Dialog {
    Steer {
        agent: String,
        text: String,
    },
    /// `None` is the whole run.
    Abort(Option<String>),
}

impl View {
    pub fn new(journal: Journal) -> Result<Self> {
        // In a run that goes on, a step that waits for a retry may yet keep its result.
        let folder = journal.folder.clone();
        Ok(Self {
            overview: if folder.is_driven() {
                Overview::read(&journal)?
            } else {
                StoredOutcomes::inspect(folder)?.overview
            },
            journal,
            rows: Vec::new(),
            selected: 0,
            top: 0,
            page: 1,
            is_following: true,
            pane: Pane::default(),
            is_zoomed: false,
            dialog: None,
            message: None,
            warnings_shown: 0,
            has_left: false,
        })
    }

    pub fn refresh(&mut self) -> Result<()> {
        let place = |view: &Self, row: Row| (row.phase, row.attempt.map(|id| view.overview.attempts[id].agent.index));
        let was_at = self.rows.get(self.selected).map(|&row| place(self, row));
        self.overview.refresh(&self.journal)?;
        if let Some(newest) = self.overview.warnings[self.warnings_shown..].last() {
            (self.message, self.warnings_shown) = (Some(format!("warning: {newest}")), self.overview.warnings.len());
        }
        self.rows.clear();
        for phase in (0..self.overview.phases.len()).map(PhaseId) {
            let steps = self.overview.steps(phase).map(|attempt| Some(attempt.id));
            self.rows.extend([None].into_iter().chain(steps).map(|attempt| Row { phase, attempt }));
        }
        self.selected =
            self.rows.partition_point(|&row| Some(place(self, row)) < was_at).min(self.rows.len().saturating_sub(1));
        let is_running = |attempt: &Attempt| attempt.state == StepState::Running;
        if self.is_following && self.overview.status == Status::Running && !self.attempt().is_some_and(is_running) {
            self.selected = self.find(0, is_running).unwrap_or(self.selected);
        }
        let attempt = self.rows.get(self.selected).and_then(|row| Some(&self.overview.attempts[row.attempt?]));
        self.pane.follow(&self.journal, attempt)
    }

    pub fn attempt(&self) -> Option<&Attempt> {
        Some(&self.overview.attempts[self.rows.get(self.selected)?.attempt?])
    }

    /// The first such agent's row at or after `start`, going round.
    pub fn find(&self, start: usize, is_wanted: impl Fn(&Attempt) -> bool) -> Option<usize> {
        let is_wanted = |&at: &usize| self.rows[at].attempt.is_some_and(|id| is_wanted(&self.overview.attempts[id]));
        (start..self.rows.len()).chain(0..start).find(is_wanted)
    }
}
