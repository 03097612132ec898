//! What an attempt had done when it was cut off, as its session needs it to go on.

use std::collections::VecDeque;

use super::transcript::{Entry, EntryKind};
use crate::models::Reply;
use crate::system::keys;

/// The note after a call that was in the transcript, and hadn't started when the run was stopped.
pub(super) const NOT_BEGUN: &str = "The run was stopped before this call began.";

pub enum Logged {
    /// The operator's message, as the model got it.
    Steering(String),
    /// What the agent must be told before it goes on. It is the last of a log.
    Notice(String),
    /// With the entries that the session made of it: its text, its calls and their results, and any reminder.
    Reply(Box<Reply>, VecDeque<Entry>),
}

/// The form in which a reply is stored. One with a key in it isn't kept, so its attempt can't go on.
pub fn stored_form(reply: &Reply) -> String {
    serde_json::to_string(reply).ok().filter(|json| !keys::is_in(json)).unwrap_or_default()
}

/// Each reply comes with the number of entries before it. Gives `None` if one is missing, or if there is none.
pub fn read(entries: &[Entry], replies: &[(usize, String)]) -> Option<Vec<Logged>> {
    let (mut log, mut replies) = (Vec::new(), replies.iter().peekable());
    replies.peek()?;
    for number in 0..=entries.len() {
        while let Some((_, json)) = replies.next_if(|(before, _)| *before <= number) {
            log.push(Logged::Reply(serde_json::from_str(json).ok()?, VecDeque::new()));
        }
        let Some(entry) = entries.get(number) else { break };
        match (entry.kind, log.last_mut()) {
            (EntryKind::Note, Some(Logged::Reply(_, made))) if entry.text == NOT_BEGUN => drop(made.pop_back()),
            (EntryKind::Assignment | EntryKind::Queued | EntryKind::Note, _) => {}
            (EntryKind::Steering, _) => log.push(Logged::Steering(entry.text.clone())),
            (_, Some(Logged::Reply(_, made))) => made.push_back(entry.clone()),
            _ => return None,
        }
    }
    Some(log)
}
