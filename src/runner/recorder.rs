//! Takes one attempt's events to the journal, the budget and the observer.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use futures::future::BoxFuture;
use serde_json::Value;

use super::attempt_files::AttemptFiles;
use super::batches::Sender;
use super::effects::Effects;
use super::events::RunEvent;
use super::ledger::{Reservation, Spender};
use super::recall::NextAttempt;
use super::state::Run;
use crate::agents::{
    Activity, AttemptEvent, AttemptHandle, Entry, EntryKind, Landing, Operation, Supervisor, keep_end_of_draft, log,
};
use crate::engine::{AgentId, Assignment, Key, Usage};
use crate::journal::{Change, FileChange, WorktreeRecord};
use crate::models::provider::batch;
use crate::models::{History, Remote, Reply, RequestError};
use crate::plan::tools::reports_its_changes;
use crate::plan::{Effect, Route};
use crate::project::Caps;
use crate::system::lock;
use crate::workspace::{LeftFile, fingerprint};

pub(super) struct AttemptRecorder {
    run: Arc<Run>,
    agent: AgentId,
    key: Key,
    attempt: usize,
    pub files: Arc<AttemptFiles>,
    /// Where its tools work.
    pub folder: Mutex<PathBuf>,
    state: Mutex<State>,
}

struct State {
    route: Route,
    entries: usize,
    usage: Usage,
    doing: String,
    draft: String,
    reservation: Option<Reservation>,
    /// Whether the reply on its way comes from a batch.
    is_in_batch: bool,
    /// Both are for the attempt after this one.
    steering: Vec<String>,
    effects: Effects,
}

impl Supervisor for AttemptRecorder {
    fn on_event(&self, event: AttemptEvent) {
        match event {
            AttemptEvent::Activity(Activity::Used(usage)) => self.spend(usage, None),
            AttemptEvent::Activity(activity) => self.note(activity),
            AttemptEvent::Draft(part, text) => {
                let mut state = lock(&self.state);
                state.draft += &text;
                keep_end_of_draft(&mut state.draft);
                self.show(&state);
                if self.run.options.drafts {
                    (self.run.observer)(RunEvent::Draft(self.agent, part, text));
                }
            }
            AttemptEvent::Entry(entry) => self.record(&entry),
            AttemptEvent::Wrote(path) => self.note_write(&path),
            AttemptEvent::Landed(edits) => self.note_files(FileChange::Edited {
                attempts: vec![self.attempt],
                undo: None,
                edits,
                is_pending: false,
            }),
            AttemptEvent::Left { base, tree } => {
                let record = WorktreeRecord { number: 0, base, tree: Some(tree) };
                self.note_files(FileChange::Worktree { attempt: self.attempt, record });
            }
            AttemptEvent::ReplyBroke => self.note_broken_reply(),
            AttemptEvent::Warning(message) => self.run.warn_once(&message),
            AttemptEvent::Route(route) => self.reroute(route),
            AttemptEvent::AbortRun(reason) => self.run.budget.refuse(reason),
        }
    }

    fn on_reply(&self, reply: &Reply, usage: Usage) {
        let is_kept = self.run.backend.can_continue(&lock(&self.state).route);
        self.spend(usage, is_kept.then(|| log::stored_form(reply)));
    }

    fn sync(&self) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(async { self.run.journal.durable().await.map_err(|error| format!("{error:#}")) })
    }

    fn admit(&self) -> Result<(), String> {
        if self.is_bought() { Ok(()) } else { self.run.budget.admit() }
    }

    fn reserve<'a>(&'a self, bytes: usize, handle: &'a AttemptHandle) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(async move {
            self.files.let_others_land();
            if lock(&self.state).reservation.is_some() {
                return self.admit();
            }
            let (budget, spender) = (&self.run.budget, self.spender(&lock(&self.state)));
            let is_batched =
                batch::takes(&self.run.options, &self.run.job.plan[self.agent.phase], &lock(&self.state).route);
            let reservation = if self.is_bought() {
                budget.reserve_now(spender, bytes, true)
            } else {
                budget.reserve(spender, bytes, is_batched, handle).await?
            };
            lock(&self.state).reservation = Some(reservation);
            Ok(())
        })
    }

    fn begin(&self, operation: Operation) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(async { self.files.begin(operation).await.map_err(|error| format!("{error:#}")) })
    }

    fn end(&self, is_still_running: bool) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(async move { self.files.end(is_still_running).await.map_err(|error| format!("{error:#}")) })
    }

    fn land<'a>(&'a self, result: &'a Value, handle: &'a AttemptHandle) -> BoxFuture<'a, Result<Landing, String>> {
        Box::pin(async { self.files.land(result, handle).await.map_err(|error| format!("{error:#}")) })
    }

    fn is_bought(&self) -> bool {
        self.run.batches.has_bought(self.key, &lock(&self.state).route.model)
    }

    fn in_batch<'a>(
        &'a self,
        model: &'a Remote,
        history: &'a History,
        handle: &'a AttemptHandle,
    ) -> BoxFuture<'a, Result<Reply, RequestError>> {
        Box::pin(async move {
            let (run, name) = (&self.run, lock(&self.state).route.model.clone());
            let sender = Sender {
                model,
                journal: &run.journal,
                budget: &run.budget,
                handle,
                warn: &|message| run.warn(message),
            };
            let reply = run.batches.request(self.key, &name, history, &sender).await?;
            lock(&self.state).is_in_batch = true;
            Ok(reply)
        })
    }
}

impl AttemptRecorder {
    pub fn new(
        run: Arc<Run>,
        &Assignment { agent, key, .. }: &Assignment,
        attempt: usize,
        next: &mut NextAttempt,
    ) -> Self {
        let (entries, usage) = next.continued.as_ref().map(|it| (it.entries, it.usage)).unwrap_or_default();
        let (route, effects) = (next.route.clone(), std::mem::take(&mut next.effects));
        let state = State {
            route,
            entries,
            usage,
            effects,
            doing: String::new(),
            draft: String::new(),
            steering: Vec::new(),
            reservation: None,
            is_in_batch: false,
        };
        let files = AttemptFiles::new(run.clone(), agent, attempt);
        Self { folder: Mutex::new(run.job.working.clone()), run, agent, key, attempt, files, state: Mutex::new(state) }
    }

    pub fn record(&self, entry: &Entry) {
        let mut state = lock(&self.state);
        self.run.journal.record(self.attempt, state.entries, entry);
        state.entries += 1;
        if entry.kind == EntryKind::Queued {
            state.steering.push(entry.text.clone());
        }
        if self.run.job.plan[self.agent.phase].effect == Effect::Writing && !self.files.has_worktree() {
            state.effects.observe(entry);
            if entry.kind != EntryKind::Call && entry.tool.as_deref().is_some_and(|tool| !reports_its_changes(tool)) {
                for path in &state.effects.files {
                    self.note_fingerprint(path);
                }
            }
        }
    }

    /// Of the whole attempt, in any invocation.
    pub fn usage(&self) -> Usage {
        lock(&self.state).usage
    }

    pub fn hand_on(&self, next: &mut NextAttempt) {
        let mut state = lock(&self.state);
        self.run.budget.spend(self.spender(&state), Usage::default(), state.reservation.take());
        next.steering.append(&mut state.steering);
        (next.route, next.effects) = (state.route.clone(), std::mem::take(&mut state.effects));
    }

    fn note(&self, activity: Activity) {
        let mut state = lock(&self.state);
        if activity == Activity::Asking {
            state.draft.clear();
        }
        state.doing = activity.to_string();
        self.show(&state);
        drop(state);
        (self.run.observer)(RunEvent::Activity(self.agent, activity));
    }

    fn spend(&self, usage: Usage, reply: Option<String>) {
        let (run, mut state) = (&self.run, lock(&self.state));
        state.usage += usage;
        let row = std::mem::take(&mut state.is_in_batch).then_some(self.key);
        match reply {
            Some(reply) => run.journal.reply(self.attempt, state.entries, reply, state.usage, row),
            None => run.journal.spend(self.attempt, state.usage),
        }
        let is_first_unmetered = usage.incomplete && run.budget.note_unmetered();
        run.budget.spend(self.spender(&state), usage, state.reservation.take());
        state.draft.clear();
        self.show(&state);
        drop(state);
        if is_first_unmetered {
            run.warn(
                "a reply came with no token counts, so the run's usage is too low, and its cost unknown".to_owned(),
            );
        }
        (run.observer)(RunEvent::Activity(self.agent, Activity::Used(usage)));
    }

    fn note_broken_reply(&self) {
        if let Some(reservation) = &lock(&self.state).reservation {
            let ((phase, model), usage) = (reservation.spender.clone(), self.run.budget.assume_billed(reservation));
            self.run.journal.write_all(vec![Change::ReplyBroke { phase: phase.0, model, usage }]);
        }
        let options = &self.run.options;
        let price = options.prices.0.get(&lock(&self.state).route.model);
        // Otherwise each Ctrl-C would warn of a bill, also on a model that is free.
        if price.is_some_and(|price| price.input + price.output > 0.0) || options.caps() != Caps::default() {
            self.run.warn_once(
                "some replies broke off; the provider may bill them, and the run's usage and cost leave them out",
            );
        }
    }

    fn spender(&self, state: &State) -> Spender {
        (self.agent.phase, state.route.model.clone())
    }

    fn reroute(&self, route: Route) {
        let mut state = lock(&self.state);
        if route != state.route
            && let Some(&definition) = self.run.definition_ids.get(&(self.agent.phase, route.clone()))
        {
            self.run.journal.redefine(self.attempt, definition);
            state.route = route;
        }
    }

    fn note_write(&self, path: &Path) {
        let job = &self.run.job;
        let path = path.strip_prefix(&*lock(&self.folder)).unwrap_or(path).display().to_string();
        self.run.journal.note_write(self.attempt, &path);
        if self.files.has_worktree() {
            return;
        }
        self.run.changes.claim(&path);
        self.note_fingerprint(&path);
        lock(&self.state).effects.files.insert(path.clone());
        if let Some(first) = lock(&self.run.owners).claim(self.agent, self.key, &path) {
            let [first, second] = [first, self.agent].map(|agent| agent.name(&job.plan));
            self.run
                .warn(format!("`{first}` and `{second}` both wrote {path}, so one may have undone the other's work"));
        }
    }

    fn note_files(&self, change: FileChange) {
        self.run.journal.write_all(vec![Change::Files(change)]);
    }

    /// By this a resume tells whether someone else has changed the file, even after a crash.
    fn note_fingerprint(&self, path: &str) {
        if !self.run.is_on_cluster {
            let fingerprint = fingerprint(&self.run.job.working.join(path));
            self.run.journal.note_left(path.to_owned(), LeftFile { fingerprint, is_claimed: true });
        }
    }

    fn show(&self, state: &State) {
        self.run.journal.show(self.attempt, state.doing.clone(), state.draft.clone());
    }
}
