//! All that is reported between a request and its ending.

use std::sync::Arc;

use super::models::Choice;
use crate::journal::RunFolder;
use crate::models::Preparation;
use crate::project::{Job, RunOptions};
use crate::runner::RunEvent;
use crate::text::Checked;

pub type Reporter = Arc<dyn Fn(Event<'_>) + Send + Sync>;

pub enum Event<'a> {
    /// What the checker found in a spec that may still run.
    Checked(&'a Checked),
    /// The request is sound, and its back end is set up next.
    Starting(&'a Start<'a>),
    Preparation(Preparation),
    /// The run has its id. A dry run has no folder.
    Started {
        id: &'a str,
        folder: Option<&'a RunFolder>,
        job: &'a Job,
        options: &'a RunOptions,
    },
    /// Only warnings come before `Started`.
    Run(&'a RunEvent),
    /// In a dry run: what the agent that has just started would be asked.
    Prompt(&'a str),
    /// In a dry run: a phase that had no agent, with its template, or else its prompt after a dropped step.
    Unreached {
        phase: &'a str,
        prompt: &'a str,
        is_after_failure: bool,
    },
}

pub struct Start<'a> {
    pub job: &'a Job,
    pub options: &'a RunOptions,
    /// How the session model was found. A run that is resumed has it already.
    pub choice: Option<Choice>,
    /// Whose workers take it, on a cluster.
    pub queue: Option<&'a str>,
    /// Who pays for each coding agent.
    pub bills: &'a [String],
}

/// Reports each warning at once, and keeps it for the run to store.
pub struct Warnings {
    pub reporter: Reporter,
    pub all: Vec<String>,
}

impl Warnings {
    pub fn add(&mut self, message: String) {
        (self.reporter)(Event::Run(&RunEvent::Warning(message.clone())));
        self.all.push(message);
    }

    pub fn extend(&mut self, messages: impl IntoIterator<Item = String>) {
        for message in messages {
            self.add(message);
        }
    }
}
