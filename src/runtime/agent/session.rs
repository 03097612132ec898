//! One step's conversation: ask, run the calls, remind, until there is a result or a reason to give up.

use serde_json::Value;

use super::built_in::{BuiltIn, Outfit};
use super::model::{Call, Reply, Stop, Turn};
use super::{Activity, Control, retry, submission};
use crate::engine::{FailureCode, Fault};
use crate::plan::tools::OUTPUT;
use crate::runtime::keys;
use crate::runtime::store::{Entry, EntryKind};
use crate::runtime::tools::{ToolOutput, Workspace};
use crate::text::words::{self, count, ticked};

const MAX_INVALID_SUBMISSIONS: u32 = 5;
const TAIL_CHARACTERS: usize = 2000;

const REMINDER: &str = "You haven't submitted a valid result, and nothing else that you write is kept. \
                        Call `structured_output` now, with the result as its arguments.";
const CUT_OFF: &str = "Your reply hit the output limit, so it was discarded and none of its calls ran. \
                       Answer again, more briefly.";

pub(super) struct Session<'a> {
    backend: &'a BuiltIn,
    outfit: &'a Outfit,
    control: &'a Control,
    workspace: Workspace,
    turns: Vec<Turn>,
    reminders: u32,
    was_cut_off: bool,
    invalid_submissions: u32,
    /// What was wrong with the last submission.
    rejection: Option<String>,
    tail: String,
}

impl<'a> Session<'a> {
    pub fn new(
        backend: &'a BuiltIn,
        outfit: &'a Outfit,
        workspace: Workspace,
        prompt: String,
        control: &'a Control,
    ) -> Self {
        Self {
            backend,
            outfit,
            control,
            workspace,
            turns: vec![Turn::User(prompt)],
            reminders: 0,
            was_cut_off: false,
            invalid_submissions: 0,
            rejection: None,
            tail: String::new(),
        }
    }

    /// What the step's commands left running ends when this returns.
    pub async fn run(mut self) -> Result<Value, Fault> {
        let result = tokio::select! {
            biased;
            fault = self.control.aborted() => Err(fault),
            result = self.converse() => result,
        };
        result.map_err(|fault| Fault {
            message: keys::redact(fault.message),
            attempts: 1 + self.reminders,
            transcript_tail: Some(self.tail).filter(|tail| !tail.is_empty()),
            ..fault
        })
    }

    async fn converse(&mut self) -> Result<Value, Fault> {
        let settings = &self.backend.settings;
        for _ in 0..settings.max_turns {
            let reply = retry::request(self.outfit, &mut self.turns, settings.request_retries, self.control).await?;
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
        Err(Fault::new(FailureCode::Session, format!("no result after {} turns (`maxTurns`)", settings.max_turns)))
    }

    fn ask_for_less(&mut self) -> Result<(), Fault> {
        if std::mem::replace(&mut self.was_cut_off, true) {
            return Err(Fault::new(FailureCode::Session, "two replies were cut off by the model's output limit"));
        }
        self.say(CUT_OFF);
        Ok(())
    }

    fn remind(&mut self, reply: Reply) -> Result<(), Fault> {
        if self.reminders >= self.backend.settings.max_retries {
            let reminders = count(self.reminders as usize, "reminder");
            return Err(match &self.rejection {
                Some(why) => Fault::new(FailureCode::Schema, format!("no valid result after {reminders}: {why}")),
                None => Fault::new(FailureCode::MissingOutput, format!("no result after {reminders}")),
            });
        }
        // Providers refuse a history with an empty reply in it.
        if !reply.text.trim().is_empty() {
            self.turns.push(Turn::Agent(reply, Vec::new()));
        }
        self.reminders += 1;
        self.say(REMINDER);
        Ok(())
    }

    /// Runs a reply's calls in order, up to the first valid result.
    async fn answer(&mut self, reply: Reply) -> Result<Option<Value>, Fault> {
        let mut outputs = Vec::new();
        for call in &reply.calls {
            self.note(Entry::of_tool(EntryKind::Call, &call.tool, &call.arguments));
            let output = if call.tool == OUTPUT {
                match submission::check(&call.arguments, self.outfit.validator.as_deref()) {
                    Ok(result) => return Ok(Some(result)),
                    Err(why) => self.reject(why)?,
                }
            } else {
                self.call_tool(call).await
            };
            self.note(output.entry(&call.tool));
            outputs.push(output);
        }
        self.turns.push(Turn::Agent(reply, outputs));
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

    async fn call_tool(&mut self, call: &Call) -> ToolOutput {
        let Some(tool) = self.outfit.tools.iter().find(|tool| tool.name == call.tool) else {
            let listed = words::list(self.outfit.tools.iter().map(|tool| tool.name.as_str()).chain([OUTPUT]), "and");
            return ToolOutput::error(format!("You have no tool {}, only {listed}.", ticked(&call.tool)));
        };
        self.control.report(Activity::Calling(tool.headline(&call.arguments)));
        let output = tool.call(&call.arguments, &mut self.workspace).await;
        self.workspace.written.drain(..).for_each(|path| self.control.wrote(&path));
        output
    }

    fn say(&mut self, text: &str) {
        self.note(Entry::new(EntryKind::Reminder, text));
        self.turns.push(Turn::User(text.to_owned()));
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
