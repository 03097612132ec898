//! One step's conversation: ask, run the calls, remind, until there is a result or a reason to give up.

use serde_json::Value;

use super::briefing::Terms;
use super::model::{Call, Reply, RequestError, Stop};
use super::{Activity, Control, retry, submission};
use crate::engine::{FailureCode, Fault};
use crate::plan::tools::OUTPUT;
use crate::runtime::keys;
use crate::runtime::store::{Entry, EntryKind};
use crate::runtime::tools::ToolOutput;
use crate::text::words::count;

const MAX_INVALID_SUBMISSIONS: u32 = 5;
const TAIL_CHARACTERS: usize = 2000;

const REMINDER: &str = "You haven't submitted a valid result, and nothing else that you write is kept. \
                        Call `structured_output` now, with the result as its arguments.";
const CUT_OFF: &str = "Your reply hit the output limit, so it was discarded and none of its calls ran. \
                       Answer again, more briefly.";

/// The history of one step, wherever it is kept, and the way to its model and its tools.
pub(super) trait Conversation: Send {
    /// Adds a user's message, for the next request.
    fn say(&mut self, text: String);

    /// Sends one request. Dropping the future cancels it.
    fn request(&mut self, control: &Control) -> impl Future<Output = Result<Reply, RequestError>> + Send;

    /// Adds the last reply to the history. Each of its calls then needs an `answer`, in order.
    fn keep(&mut self, reply: Reply);

    /// Runs the next call.
    fn call(&mut self, call: &Call, control: &Control) -> impl Future<Output = Result<ToolOutput, Fault>> + Send;

    /// Gives the next call its result, whether it ran or not.
    fn answer(&mut self, output: ToolOutput) -> impl Future<Output = Result<(), Fault>> + Send;
}

struct Session<'a, C> {
    conversation: &'a mut C,
    terms: &'a Terms,
    control: &'a Control,
    reminders: u32,
    was_cut_off: bool,
    invalid_submissions: u32,
    /// What was wrong with the last submission.
    rejection: Option<String>,
    tail: String,
}

pub(super) async fn run(
    conversation: &mut impl Conversation,
    terms: &Terms,
    control: &Control,
) -> Result<Value, Fault> {
    let mut session = Session {
        conversation,
        terms,
        control,
        reminders: 0,
        was_cut_off: false,
        invalid_submissions: 0,
        rejection: None,
        tail: String::new(),
    };
    let result = tokio::select! {
        biased;
        fault = control.aborted() => Err(fault),
        result = session.converse() => result,
    };
    result.map_err(|fault| Fault {
        message: keys::redact(fault.message),
        attempts: 1 + session.reminders,
        transcript_tail: Some(session.tail).filter(|tail| !tail.is_empty()),
        ..fault
    })
}

impl<C: Conversation> Session<'_, C> {
    async fn converse(&mut self) -> Result<Value, Fault> {
        for _ in 0..self.terms.max_turns {
            let reply = retry::request(self.conversation, self.terms, self.control).await?;
            self.control.report(Activity::Used(reply.usage));
            for (kind, text) in [(EntryKind::Thinking, &reply.thinking), (EntryKind::Reply, &reply.text)] {
                if !text.trim().is_empty() {
                    self.note(Entry::new(kind, text));
                }
            }
            match &reply.stop {
                Stop::Halted(why) => return Err(Fault::new(FailureCode::Session, why)),
                Stop::OutputLimit => self.ask_for_less()?,
                Stop::Complete if reply.calls.is_empty() => self.remind(reply)?,
                Stop::Complete => {
                    if let Some(result) = self.answer(reply).await? {
                        return Ok(result);
                    }
                }
            }
        }
        Err(Fault::new(FailureCode::Session, format!("no result after {} turns (`maxTurns`)", self.terms.max_turns)))
    }

    fn ask_for_less(&mut self) -> Result<(), Fault> {
        if std::mem::replace(&mut self.was_cut_off, true) {
            return Err(Fault::new(FailureCode::Session, "two replies were cut off by the model's output limit"));
        }
        self.say(CUT_OFF);
        Ok(())
    }

    fn remind(&mut self, reply: Reply) -> Result<(), Fault> {
        if self.reminders >= self.terms.max_reminders {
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

    /// Runs a reply's calls in order, up to the first valid result.
    async fn answer(&mut self, reply: Reply) -> Result<Option<Value>, Fault> {
        let calls = reply.calls.clone();
        self.conversation.keep(reply);
        for call in &calls {
            self.note(Entry::of_tool(EntryKind::Call, &call.tool, &call.arguments));
            let output = if call.tool == OUTPUT {
                match submission::check(&call.arguments, self.terms.validator.as_deref()) {
                    Ok(result) => return Ok(Some(result)),
                    Err(why) => self.reject(why)?,
                }
            } else {
                self.conversation.call(call, self.control).await?
            };
            self.note(output.entry(&call.tool));
            self.conversation.answer(output).await?;
        }
        Ok(None)
    }

    fn reject(&mut self, why: String) -> Result<ToolOutput, Fault> {
        self.invalid_submissions += 1;
        if self.invalid_submissions >= MAX_INVALID_SUBMISSIONS {
            let message = format!("{MAX_INVALID_SUBMISSIONS} invalid results; the last: {why}");
            return Err(Fault::new(FailureCode::Schema, message));
        }
        let output =
            ToolOutput::error(format!("The result was rejected: {why}\nCorrect it and call `{OUTPUT}` again."));
        self.rejection = Some(why);
        Ok(output)
    }

    fn say(&mut self, text: &str) {
        self.note(Entry::new(EntryKind::Reminder, text));
        self.conversation.say(text.to_owned());
    }

    /// Adds to the transcript, and keeps its end for the failure record.
    fn note(&mut self, entry: Entry) {
        let tool = entry.tool.as_ref().map(|tool| format!(" {tool}")).unwrap_or_default();
        self.tail += &keys::redact(format!("{}{tool}: {}\n", entry.kind, entry.text));
        let start = self.tail.char_indices().nth_back(TAIL_CHARACTERS - 1).map_or(0, |(at, _)| at);
        self.tail = self.tail.split_off(start);
        self.control.record(entry);
    }
}
