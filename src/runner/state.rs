//! What the steps of an invocation share.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};

use indexmap::IndexSet;
use tokio_util::sync::CancellationToken;

use super::batches::Batches;
use super::budget::Budget;
use super::events::{Observer, RunEvent};
use super::files::Files;
use super::owners::Owners;
use super::reuse::Reuse;
use crate::agents::{AttemptHandle, Backend};
use crate::engine::{AgentId, Assignment};
use crate::journal::{Definition, NewAttempt, Writer};
use crate::plan::{PhaseId, Route};
use crate::project::{Job, RunOptions};
use crate::system::lock;
use crate::workspace::Changes;

pub(super) struct Run {
    pub id: String,
    pub job: Job,
    pub options: RunOptions,
    pub backend: Arc<dyn Backend>,
    pub observer: Observer,
    pub reuse: Option<Reuse>,
    pub journal: Writer,
    pub budget: Budget,
    pub batches: Batches,
    /// One for each phase, with its own route.
    pub definitions: Vec<Definition>,
    /// The journal's ids, with those of earlier invocations.
    pub definition_ids: HashMap<(PhaseId, Route), usize>,
    pub owners: Mutex<Owners>,
    /// The first writing phase that has run a step in this invocation.
    pub first_writer: Mutex<Option<PhaseId>>,
    /// Whether its steps run on other machines, where they outlive this driver.
    pub is_on_cluster: bool,
    pub changes: Changes,
    pub files: Files,
    /// The folder that has the images of the run's inputs.
    pub images: PathBuf,
    pub warnings: Mutex<IndexSet<String>>,
    pub cancel: CancellationToken,
    /// A child of that, for the steps that can't be in a batch.
    pub cancel_with_tools: CancellationToken,
    /// By their agents' names. They are weak, since each handle holds the run.
    pub running: Mutex<HashMap<String, Weak<AttemptHandle>>>,
    /// The attempts of the steps that failed in this invocation.
    pub failed: Mutex<HashMap<AgentId, usize>>,
}

impl Run {
    pub fn warn(&self, message: String) {
        lock(&self.warnings).insert(message.clone());
        self.journal.warn(message.clone());
        (self.observer)(RunEvent::Warning(message));
    }

    pub fn warn_once(&self, message: &str) {
        if !lock(&self.warnings).contains(message) {
            self.warn(message.to_owned());
        }
    }

    /// Stores how the writers have left their files. Call it when none is running.
    pub async fn note_changes(&self) {
        if !self.is_on_cluster {
            for (path, file) in self.changes.settle().await {
                self.journal.note_left(path, file);
            }
        }
    }

    /// Has the providers cancel the run's batches. It ends once it has the rows that they had finished.
    pub fn cancel_batches(&self, reason: &str) {
        self.budget.refuse(reason.to_owned());
        self.cancel_with_tools.cancel();
        self.batches.cancel.cancel();
    }

    pub fn new_attempt<'a>(&self, assignment: &'a Assignment, route: &Route, why: Option<String>) -> NewAttempt<'a> {
        let definition = self.definition_ids[&(assignment.agent.phase, route.clone())];
        NewAttempt { assignment, definition, why, is_reused: false, original: None }
    }
}
