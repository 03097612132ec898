//! A step's conversation, kept by a Pi child.
//!
//! Pi waits on a question after every reply and every tool's result. Each answer is held back until the session needs
//! Pi to move, so Pi never runs a call or sends a request that the session hasn't allowed.

use std::path::Path;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::builder::Builder;
use super::child::{Child, Message};
use super::protocol::{Question, Relayed};
use super::setup::PhaseSetup;
use crate::agents::conversation::Conversation;
use crate::agents::events::Activity;
use crate::agents::handle::AttemptHandle;
use crate::agents::transcript::{Entry, EntryKind};
use crate::engine::{FailureCode, Fault};
use crate::models::{Attachment, Call, ErrorKind, History, Listener, Reply, RequestError};
use crate::plan::tools::OUTPUT;
use crate::system::{clock, keys};
use crate::tools::{Tool, ToolOutput};
use crate::workspace::Workspace;

pub(super) struct PiConversation<'a> {
    pub child: Child,
    pub setup: &'a PhaseSetup,
    /// Those that Ultra runs.
    pub tools: Vec<&'a Tool>,
    pub builder: Option<Builder<'a>>,
    pub workspace: Workspace,
    pub idle: Duration,
    pub is_strict: bool,
    pub bytes: usize,
    pub unsent: Vec<String>,
    /// They go with the first message.
    pub attachments: Vec<Attachment>,
    pub state: State,
}

#[derive(Default)]
pub(super) enum State {
    #[default]
    Unprompted,
    Working,
    /// Pi waits to hear what the model is to read for a call.
    AtResult,
    /// Pi waits for this answer.
    Held(Value),
}

impl Conversation for PiConversation<'_> {
    fn working(&self) -> Option<&Path> {
        (!self.setup.phase.step.tools.is_empty()).then_some(&self.workspace.folder)
    }

    fn workspace(&mut self) -> &mut Workspace {
        &mut self.workspace
    }

    fn bytes(&self) -> usize {
        self.bytes
    }

    fn say(&mut self, text: String) {
        self.bytes += text.len();
        self.unsent.push(text);
    }

    async fn request(&mut self, handle: &AttemptHandle) -> Result<Reply, RequestError> {
        let mut relayed = self.exchange(handle).await?;
        if self.is_strict && relayed.blames_schema() {
            self.is_strict = false;
            self.setup.is_strict.store(false, Ordering::Relaxed);
            self.state = State::Held(json!({"keep": false, "declare": [self.setup.output_tool(false)]}));
            relayed = self.exchange(handle).await?;
        }
        let mut reply = relayed.read(self.setup.route.provider())?;
        for call in reply.calls.iter_mut().filter(|call| self.is_strict && call.tool == OUTPUT) {
            call.arguments = self.setup.output.without_added_nulls(std::mem::take(&mut call.arguments));
        }
        Ok(reply)
    }

    fn keep(&mut self, reply: Reply) {
        self.bytes += reply.bytes();
        self.state = State::Held(json!({"keep": true, "declare": []}));
    }

    async fn call(&mut self, call: &Call, handle: &AttemptHandle) -> Result<ToolOutput, Fault> {
        handle.report(Activity::Calling(call.headline()));
        let output = self.result(call).await.map_err(lost)?;
        if !output.is_error && self.tools.iter().all(|tool| tool.name != call.tool) {
            self.note_write(call);
        }
        for path in self.workspace.written.drain(..) {
            handle.wrote(&path);
        }
        Ok(ToolOutput { text: keys::redact(output.text), ..output })
    }

    async fn answer(&mut self, output: ToolOutput) -> Result<(), Fault> {
        if !matches!(self.state, State::AtResult) {
            self.result(&Call { tool: OUTPUT.to_owned(), arguments: String::new() }).await.map_err(lost)?;
        }
        self.workspace.note_shown(&output.text);
        self.bytes += History::bytes_of(&output);
        self.state = State::Held(for_bridge(output));
        Ok(())
    }

    /// It goes with the verdict on the request that was too long.
    fn replace_answer(&mut self, index: usize, note: String) {
        if let State::Held(verdict) = &mut self.state {
            verdict["replace"][index.to_string()] = note.into();
        }
    }
}

impl PiConversation<'_> {
    async fn exchange(&mut self, handle: &AttemptHandle) -> Result<Box<Relayed>, RequestError> {
        let replied = self.reply(handle).await;
        for error in self.child.extension_errors.drain(..) {
            handle.record(Entry::new(EntryKind::Note, format!("An extension failed: {error}")));
        }
        self.state = State::Held(json!({"keep": false, "declare": []}));
        replied.unwrap_or_else(|error| Err(RequestError::new(ErrorKind::Lost, lost(error).message)))
    }

    /// The outer error is the loss of Pi.
    async fn reply(&mut self, handle: &AttemptHandle) -> Result<Result<Box<Relayed>, RequestError>> {
        let fail = |kind: ErrorKind, message: String| Ok(Err(RequestError::new(kind, message)));
        // Pi may deliver only one queued message a turn.
        let message = std::mem::take(&mut self.unsent).join("\n\n");
        let kind = if matches!(self.state, State::Unprompted) { "prompt" } else { "steer" };
        if !message.is_empty()
            && let Some(error) = self.child.command(kind, &message, &std::mem::take(&mut self.attachments)).await?
        {
            let is_login = ["API key", "uthentication", "/login"].iter().any(|mark| error.contains(mark));
            return fail(if is_login { ErrorKind::Account } else { ErrorKind::Final }, format!("Pi refused: {error}"));
        }
        self.release().await?;
        let (mut has_resent, mut is_silent) = (false, false);
        loop {
            match clock::timeout(self.idle, self.child.next()).await.transpose()? {
                None if is_silent => bail!("it hangs"),
                None => {
                    is_silent = true;
                    self.child.send(&json!({"type": "abort"})).await?;
                }
                Some(Message::Question(Question::Reply(_))) if is_silent => {
                    let provider = self.setup.route.provider();
                    return fail(
                        ErrorKind::Transient(None),
                        format!("`{provider}` was silent for longer than `idleSeconds`"),
                    );
                }
                Some(Message::Question(Question::Reply(relayed))) => return Ok(Ok(relayed)),
                Some(Message::Draft(part, text)) => {
                    handle.began();
                    handle.draft(part, &text);
                }
                Some(Message::Settled) if has_resent => {
                    return fail(ErrorKind::Final, "Pi sent no request; an extension may have stopped it".to_owned());
                }
                // Pi stops after a reply that was discarded, and goes on from the same history.
                Some(Message::Settled) => {
                    has_resent = true;
                    self.child.send(&json!({"type": "prompt", "message": "/ultra-resend"})).await?;
                }
                Some(_) => {}
            }
        }
    }

    /// Lets Pi go on to the end of the next call. It asks for no output if the call is invalid or blocked.
    async fn result(&mut self, next: &Call) -> Result<ToolOutput> {
        self.release().await?;
        loop {
            match self.child.next().await? {
                Message::Question(Question::Call { tool, changed_arguments }) => {
                    let call = Call { tool, arguments: changed_arguments.unwrap_or_else(|| next.arguments.clone()) };
                    let output = match (self.tools.iter().find(|tool| tool.name == call.tool), &mut self.builder) {
                        (Some(tool), _) => tool.call(&call.arguments, &mut self.workspace).await,
                        (None, Some(builder)) => builder.call(&call).await,
                        (None, None) => bail!("it asked for a tool that the step lacks"),
                    };
                    self.child.answer(&for_bridge(output)).await?;
                }
                Message::Question(Question::Result { text, is_error }) => {
                    self.state = State::AtResult;
                    return Ok(ToolOutput { text, image: None, is_error });
                }
                Message::Question(_) | Message::Settled => bail!("an extension ended the turn before its calls ran"),
                _ => {}
            }
        }
    }

    async fn release(&mut self) -> Result<()> {
        match std::mem::replace(&mut self.state, State::Working) {
            State::Held(answer) => self.child.answer(&answer).await,
            _ => Ok(()),
        }
    }

    /// For an extension's own `edit` or `write`.
    fn note_write(&mut self, call: &Call) {
        if matches!(call.tool.as_str(), "edit" | "write")
            && let Ok(arguments) = serde_json::from_str::<Value>(&call.arguments)
            && let Some(Ok(path)) = arguments["path"].as_str().map(|it| self.workspace.resolve(it))
        {
            self.workspace.written.extend(path.canonicalize());
        }
    }
}

fn for_bridge(ToolOutput { text, image, is_error }: ToolOutput) -> Value {
    let image = image.map(|image| json!({"mimeType": image.media_type, "data": image.base64}));
    json!({"text": text, "isError": is_error, "image": image})
}

fn lost(error: anyhow::Error) -> Fault {
    Fault::new(FailureCode::Transport, format!("Pi was lost: {error:#}"))
}
