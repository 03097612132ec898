//! One attempt's conversation: ask, run the calls, remind, until there is a result or a reason to give up.
//!
//! An attempt that was cut off takes the same way again, with replies and results from its log for as long as that lasts.

use std::collections::VecDeque;

use anyhow::Result;
use serde_json::Value;
use tracing::debug;

use super::context::Outputs;
use super::conversation::Conversation;
use super::handle::AttemptHandle;
use super::limits::SessionLimits;
use super::log::{Logged, NOT_BEGUN};
use super::operation::Operation;
use super::transcript::{Entry, EntryKind};
use super::{acceptance, retry, validation};
use crate::engine::{FailureCode, Fault, Usage};
use crate::models::{Call, Reply, Stop};
use crate::plan::tools::{BLOCKED, OUTPUT, has_effects};
use crate::system::keys;
use crate::text::words::{clip, count};
use crate::tools::ToolOutput;

const MAX_INVALID_SUBMISSIONS: u32 = 5;
const MAX_REASON_CHARACTERS: usize = 4000;
const TAIL_CHARACTERS: usize = 2000;

const REMINDER: &str = "You haven't submitted a valid result, and nothing else that you write is kept. \
                        Call `structured_output` now, with the result as its arguments.";
const CUT_OFF: &str = "Your reply hit the output limit, so it was discarded and none of its calls ran. \
                       Answer again, more briefly.";

const REJECTED: &str = "The result was rejected: ";
const RECEIVED: &str = "Received. It counts only if the other calls of this reply succeed.";
const UNINFORMED: &str = "a call in the same reply failed, and it was written without knowing that";
const INTERRUPTED: &str = "The run was interrupted during this call, and has been resumed. The call may have had all of its \
                           effect, some, or none, and what your commands had left running has ended. Check before you repeat it.";

struct Session<'a, C> {
    conversation: &'a mut C,
    limits: &'a SessionLimits,
    handle: &'a AttemptHandle,
    reminders: u32,
    was_cut_off: bool,
    /// A call is in the transcript, and waits for that to be durable.
    is_about_to_call: bool,
    /// The output of a call that has ended, until it is in the transcript.
    unrecorded: Option<Entry>,
    invalid_submissions: u32,
    /// What was wrong with the last submission.
    rejection: Option<String>,
    tail: String,
    outputs: Outputs,
    /// What is left of the log, and of the entries that it has for the reply at hand.
    log: std::vec::IntoIter<Logged>,
    recorded: VecDeque<Entry>,
}

pub async fn run(
    conversation: &mut impl Conversation,
    limits: &SessionLimits,
    log: Vec<Logged>,
    handle: &AttemptHandle,
) -> Result<Value, Fault> {
    let mut session = Session {
        conversation,
        limits,
        handle,
        reminders: 0,
        was_cut_off: false,
        is_about_to_call: false,
        unrecorded: None,
        invalid_submissions: 0,
        rejection: None,
        tail: String::new(),
        outputs: Outputs::default(),
        log: log.into_iter(),
        recorded: VecDeque::new(),
    };
    let result = tokio::select! {
        biased;
        fault = handle.aborted() => Err(fault),
        result = session.converse() => result,
    };
    if let Some(output) = session.unrecorded.take() {
        handle.record(output);
    }
    if session.is_about_to_call {
        handle.record(Entry::new(EntryKind::Note, NOT_BEGUN));
    }
    result.map_err(|fault| Fault {
        message: keys::redact(fault.message),
        attempts: 1 + session.reminders,
        transcript_tail: Some(session.tail).filter(|tail| !tail.is_empty()),
        ..fault
    })
}

impl<C: Conversation> Session<'_, C> {
    async fn converse(&mut self) -> Result<Value, Fault> {
        let mut turns = 0;
        while turns < self.limits.max_turns {
            let logged = self.logged_reply();
            let is_logged = logged.is_some();
            let reply = if let Some(reply) = logged { reply } else { self.request(turns == 0).await? };
            turns += u32::from(!matches!(reply.stop, Stop::ContextFull(_)));
            for (kind, text) in [(EntryKind::Thinking, &reply.thinking), (EntryKind::Reply, &reply.text)] {
                if !text.trim().is_empty() {
                    self.note(Entry::new(kind, text));
                }
            }
            match &reply.stop {
                Stop::Halted(why) => return Err(Fault::new(FailureCode::Session, why)),
                Stop::Malformed(why) => {
                    let rejection = self.reject(why.clone())?;
                    self.say(&rejection.text);
                }
                Stop::ContextFull(why) => self.make_room(why, is_logged)?,
                Stop::OutputLimit => self.ask_for_less()?,
                Stop::Complete if reply.calls.is_empty() => self.remind(reply)?,
                Stop::Complete => {
                    if let Some(result) = self.answer(reply).await? {
                        return Ok(result);
                    }
                }
            }
        }
        Err(Fault::new(FailureCode::Session, format!("no result after {} turns (`maxTurns`)", self.limits.max_turns)))
    }

    fn logged_reply(&mut self) -> Option<Reply> {
        // What is left is an earlier invocation's notice.
        for entry in self.recorded.drain(..).filter(|entry| entry.kind == EntryKind::Reminder) {
            self.conversation.say(entry.text);
        }
        loop {
            match self.log.next()? {
                Logged::Steering(message) => self.conversation.say(message),
                Logged::Notice(message) => self.say(&message),
                Logged::Reply(reply, entries) => {
                    self.recorded = entries;
                    return Some(*reply);
                }
            }
        }
    }

    async fn request(&mut self, is_first: bool) -> Result<Reply, Fault> {
        // A crash then loses at most the reply that is on its way.
        if !is_first {
            self.handle.sync().await?;
        }
        let reply = retry::request(self.conversation, self.limits, self.handle).await?;
        let Usage { input_tokens, output_tokens, .. } = reply.usage;
        debug!(input_tokens, output_tokens, calls = reply.calls.len(), stop = ?reply.stop, "request answered");
        let is_refusal = matches!(reply.stop, Stop::Malformed(_) | Stop::ContextFull(_));
        let is_empty = reply.calls.is_empty() && reply.text.is_empty();
        let incomplete = !is_refusal && !reply.is_estimated && (input_tokens == 0 || output_tokens == 0 && !is_empty);
        let extra_nanodollars = self.limits.price.map_or(0, |price| reply.billing.extra(price, reply.usage));
        self.handle.replied(&reply, Usage { extra_nanodollars, incomplete, ..reply.usage });
        Ok(reply)
    }

    fn make_room(&mut self, why: &str, is_logged: bool) -> Result<(), Fault> {
        let notes = self.outputs.shrink();
        if notes.is_empty() {
            return Err(Fault::new(FailureCode::Session, why));
        }
        if !is_logged {
            let note = format!(
                "The context is full, so the agent no longer sees {}: {why}",
                count(notes.len(), "old tool result")
            );
            self.handle.record(Entry::new(EntryKind::Note, note));
        }
        for (index, note) in notes {
            self.conversation.replace_answer(index, note);
        }
        Ok(())
    }

    fn ask_for_less(&mut self) -> Result<(), Fault> {
        if std::mem::replace(&mut self.was_cut_off, true) {
            return Err(Fault::new(FailureCode::Session, "two replies were cut off by the model's output limit"));
        }
        self.say(CUT_OFF);
        Ok(())
    }

    fn remind(&mut self, reply: Reply) -> Result<(), Fault> {
        if self.reminders >= self.limits.max_reminders {
            let reminders = count(self.reminders as usize, "reminder");
            return Err(match &self.rejection {
                Some(why) => Fault::new(FailureCode::Schema, format!("no valid result after {reminders}: {why}")),
                None => Fault::new(FailureCode::MissingOutput, format!("no result after {reminders}")),
            });
        }
        // Providers refuse a history with an empty reply in it.
        if !reply.text.trim().is_empty() {
            self.conversation.keep(reply);
        }
        self.reminders += 1;
        self.say(REMINDER);
        Ok(())
    }

    /// Runs a reply's calls in order. Its first valid result counts, unless one of its tools fails.
    async fn answer(&mut self, reply: Reply) -> Result<Option<Value>, Fault> {
        let calls = reply.calls.clone();
        self.conversation.keep(reply);
        self.outputs.start_turn();
        let (mut result, mut has_failed) = (None, false);
        for (index, call) in calls.iter().enumerate() {
            let was_begun = !self.recorded.is_empty();
            self.note(Entry::of_tool(EntryKind::Call, &call.tool, &call.arguments));
            let mut output = if call.tool == OUTPUT {
                match validation::check(&call.arguments, self.limits.validator.as_deref()) {
                    _ if result.is_some() => ToolOutput::error("Only the first result of a reply counts.".to_owned()),
                    Err(why) => self.reject(why)?,
                    Ok(_) if has_failed => self.reject(UNINFORMED.to_owned())?,
                    Ok(valid) if calls[index..].iter().all(|call| call.tool == OUTPUT) => {
                        match self.accept(&valid).await? {
                            None => return Ok(Some(valid)),
                            Some(rejection) => rejection,
                        }
                    }
                    Ok(valid) => {
                        result = Some(valid);
                        RECEIVED.to_owned().into()
                    }
                }
            } else {
                self.call(call, was_begun).await?
            };
            if call.tool == BLOCKED && !output.is_error {
                let message = format!("the agent is blocked: {}", clip(&output.text, MAX_REASON_CHARACTERS));
                return Err(Fault::new(FailureCode::Session, message));
            }
            has_failed |= call.tool != OUTPUT && output.is_error;
            let rejection = match &result {
                Some(_) if has_failed => Some(self.reject(UNINFORMED.to_owned())?),
                Some(valid) if index + 1 == calls.len() => self.accept(valid).await?,
                _ => None,
            };
            if let Some(rejection) = rejection {
                result = None;
                // An output from the log has it already.
                if self.recorded.is_empty() {
                    output.text += &format!("\n\n{}", rejection.text);
                }
            }
            self.unrecorded = None;
            self.note(Entry::of_output(&call.tool, &output));
            self.outputs.push(call, &output);
            self.conversation.answer(output).await?;
        }
        Ok(result)
    }

    /// Gives what to tell the agent, unless its valid result counts.
    async fn accept(&mut self, result: &Value) -> Result<Option<ToolOutput>, Fault> {
        let logged = self.recorded.front().and_then(|entry| entry.text.split_once(REJECTED));
        let why = match logged {
            Some((_, why)) => Some(why.rsplit_once('\n').map_or(why, |(why, _)| why).to_owned()),
            None => {
                acceptance::rejection(result, &self.limits.verification, self.conversation.workspace(), self.handle)
                    .await?
            }
        };
        why.map(|why| self.reject(why)).transpose()
    }

    /// No call that may have an effect runs twice: it is in the log before it starts.
    async fn call(&mut self, call: &Call, was_begun: bool) -> Result<ToolOutput, Fault> {
        if let Some(output) = self.recorded.front().map(Entry::to_output) {
            self.conversation.recall(call, &output).await;
            return Ok(output);
        }
        if has_effects(&call.tool) {
            if was_begun {
                return Ok(ToolOutput::error(INTERRUPTED.to_owned()));
            }
            self.is_about_to_call = true;
            self.handle.sync().await?;
            if let Some(operation) = Operation::of(call, self.conversation.workspace()) {
                self.handle.begin(operation).await?;
            }
            self.is_about_to_call = false;
        }
        debug!("call started: {}", call.headline());
        let output = self.conversation.call(call, self.handle).await?;
        if has_effects(&call.tool) {
            // If the run is stopped during this, the call has still ended.
            self.unrecorded = Some(Entry::of_output(&call.tool, &output));
            self.handle.end(self.conversation.workspace().processes.are_running()).await?;
        }
        debug!(tool = call.tool, bytes = output.text.len(), is_error = output.is_error, "call ended");
        Ok(output)
    }

    fn reject(&mut self, why: String) -> Result<ToolOutput, Fault> {
        self.invalid_submissions += 1;
        if self.invalid_submissions >= MAX_INVALID_SUBMISSIONS {
            let message = format!("{MAX_INVALID_SUBMISSIONS} invalid results; the last: {why}");
            return Err(Fault::new(FailureCode::Schema, message));
        }
        let output = ToolOutput::error(format!("{REJECTED}{why}\nCorrect it and call `{OUTPUT}` again."));
        self.rejection = Some(why);
        Ok(output)
    }

    fn say(&mut self, text: &str) {
        self.note(Entry::new(EntryKind::Reminder, text));
        self.conversation.say(text.to_owned());
    }

    /// Adds to the transcript unless the log has it, and keeps its end for the failure record.
    fn note(&mut self, entry: Entry) {
        let tool = entry.tool.as_ref().map(|tool| format!(" {tool}")).unwrap_or_default();
        self.tail += &keys::redact(format!("{}{tool}: {}\n", entry.kind, entry.text));
        let start = self.tail.char_indices().nth_back(TAIL_CHARACTERS - 1).map_or(0, |(at, _)| at);
        self.tail = self.tail.split_off(start);
        if self.recorded.pop_front().is_none() {
            self.handle.record(entry);
        }
    }
}
