//! `--commit`: each landed step as a commit. They are made at an invocation's end, so a crash only puts them off.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use indexmap::IndexMap;

use crate::journal::{EditRecord, Journal, Overview, StepState};
use crate::text::words::{clip, count, paths};
use crate::workspace::checkpoint::{Branch, Edit, Store};

pub fn branch_of(run_id: &str) -> String {
    format!("ultra/{run_id}")
}

pub(super) fn make(journal: &Journal, store: &Store, warn: impl Fn(String)) -> Result<()> {
    let (overview, isolated) = (Overview::read(journal)?, journal.worktrees()?.into_keys().collect::<HashSet<_>>());
    let has_landed = |attempt: usize| matches!(overview.attempts[attempt].state, StepState::Done | StepState::Undone);
    let (mut commits, mut times) = (IndexMap::<String, (Option<usize>, Vec<Edit>)>::new(), HashMap::new());
    for EditRecord { edit, attempts, undo, .. } in journal.edits()? {
        let (key, attempt) = match (undo, &attempts[..]) {
            // An undo changes a file once more when it is taken back.
            (Some(undo), _) => {
                let time = times.entry((undo, edit.path.clone())).and_modify(|time| *time += 1).or_insert(0);
                (format!("undo-{undo}-{time}"), None)
            }
            (None, &[attempt]) if isolated.contains(&attempt) && has_landed(attempt) => {
                (attempt.to_string(), Some(attempt))
            }
            _ => continue,
        };
        commits.entry(key).or_insert((attempt, Vec::new())).1.push(edit);
    }
    let reused =
        overview.all_steps().filter(|it| it.is_reused && journal.files_written(it).is_ok_and(|it| !it.is_empty()));
    if let reused @ 1.. = reused.count() {
        warn(format!(
            "{} made no commit; those changes were in your files before this run",
            count(reused, "reused step")
        ));
    }
    let (id, Some((first, _))) = (&journal.folder.id, journal.checkpoint()?) else { return Ok(()) };
    let mut branch = Branch::open(store, &first, &branch_of(id))?;
    for (key, (attempt, edits)) in commits {
        let (name, summary) = match attempt.map(|it| &overview.attempts[it]) {
            Some(attempt) => (overview.name(attempt), attempt.summary.replace(char::is_control, " ")),
            None => {
                ("ultra undo".to_owned(), format!("Follow `ultra undo` in {}", paths(edits.iter().map(|it| &it.path))))
            }
        };
        let message = format!("{}\n\nUltra-Run: {id}\nUltra-Agent: {name}", clip(&summary, 100));
        let left_out = branch.commit(&key, &message, &edits, attempt.is_none())?;
        if !left_out.is_empty() {
            warn(format!(
                "the commit of `{name}` leaves out {}, since a commit takes nothing of a submodule, of your uncommitted work, or from a file that git ignores",
                paths(&left_out)
            ));
        }
    }
    Ok(())
}
