//! The driver's side of `--isolate`: it lands the steps' offers one at a time, in the store and then in its checkout.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::checkout::Checkout;
use super::landings::Landings;
use super::layout::{Offer, Start, StoredLanding, StoredRun};
use crate::project::Folders;
use crate::system::atomic;
use crate::text::words;
use crate::workspace::checkpoint::{Edit, Reach, Version};

/// All of it blocks.
pub(super) struct Lander {
    checkout: Checkout,
    landings: Landings,
    /// How many of them have reached the checkout, and the file there that says so. None is brought twice, since
    /// someone may have changed it or taken it back.
    applied: usize,
    record: PathBuf,
}

impl Lander {
    pub fn open(run: StoredRun, start: &Start, folders: &Folders) -> Result<Self> {
        let checkout = Checkout::open(&folders.working, &folders.runs)?;
        let record = checkout.store().path_in_repository(&format!("ultra-landed/{}", run.id))?;
        let applied = fs::read_to_string(&record).ok().and_then(|text| text.parse().ok()).unwrap_or(0);
        let mut landings = Landings::open(run, start, checkout.store().clone())?;
        landings.catch_up().map(|()| Self { checkout, landings, applied, record })
    }

    /// A step's result and changes, if it has landed.
    pub fn landed(&self, step: &str) -> Option<(String, Vec<Edit>)> {
        self.landings.results.get(step).map(|(number, result)| (result.clone(), self.landings.all[*number].clone()))
    }

    /// Does nothing if the offer conflicts with later landings, or has to be verified with them.
    pub fn land(&mut self, step: &str, offer: &Offer) -> Result<()> {
        let store = self.checkout.store().clone();
        let own = store.unpack(&offer.changes)?;
        self.landings.catch_up()?;
        while !self.landings.results.contains_key(step) {
            let others = self.landings.since(offer.after);
            let (edits, conflicts) = store.rebase(&own, &others)?;
            if !conflicts.is_empty() || offer.is_verified && !others.is_empty() {
                break;
            }
            let changes = if edits == own { offer.changes.clone() } else { store.pack(&edits)? };
            self.landings.append(&StoredLanding { step: step.to_owned(), result: offer.result.clone(), changes })?;
        }
        Ok(())
    }

    /// Brings the checkout up to the last landing, from wherever an earlier driver has left it. Others' changes stay.
    pub fn update_checkout(&mut self) -> Result<()> {
        let (store, index) = (self.checkout.store().clone(), &mut self.checkout.index);
        let edits = self.landings.since(self.applied);
        let paths: Vec<PathBuf> = edits.iter().map(|edit| edit.path.clone()).collect();
        store.clear_drafts(&edits);
        index.snapshot(Reach::NamedOnly, &paths)?;
        let (files, unread): (_, HashMap<_, _>) = (store.files(&index.tree)?, index.skipped.drain(..).collect());
        // A checkout that lacks the submitter's uncommitted work gets it with each file that the run changes.
        let committed: HashSet<(&PathBuf, Option<&Version>)> =
            self.landings.uncommitted.iter().map(|edit| (&edit.path, edit.old.as_ref())).collect();
        let (mut due, mut blocked) = (Vec::new(), Vec::new());
        for edit in &edits {
            let now = files.get(&edit.path);
            match if committed.contains(&(&edit.path, now)) { Ok(edit.new.clone()) } else { store.merge(edit, now)? } {
                Ok(new) if !unread.contains_key(&edit.path) => {
                    due.extend((new.as_ref() != now).then(|| Edit { path: edit.path.clone(), old: now.cloned(), new }))
                }
                _ => blocked.push(&edit.path),
            }
        }
        ensure!(
            blocked.is_empty(),
            "in the driver's checkout, {}, other changes to {} conflict with the run's; take those back or move them away, \
             and `ultra resume` goes on",
            store.root.display(),
            words::paths(blocked)
        );
        store.apply(&due)?;
        self.applied = self.landings.all.len();
        atomic::write(&self.record, self.applied.to_string().as_bytes())
    }
}
