//! A step's conversation, kept by a Pi child.
//!
//! Pi waits on a question after every reply and every tool's result. Each answer is held back until the session needs
//! Pi to move, so Pi never runs a call or sends a request that the session hasn't allowed.

use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Result, bail};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::Outfit;
use super::builder::Builder;
use super::child::{Child, Message};
use super::protocol::{Question, Relayed};
use crate::engine::{FailureCode, Fault};
use crate::plan::tools::OUTPUT;
use crate::runtime::agent::model::{Call, ErrorKind, Reply, RequestError};
use crate::runtime::agent::session::Conversation;
use crate::runtime::agent::{Activity, Control};
use crate::runtime::keys;
use crate::runtime::store::{Entry, EntryKind};
use crate::runtime::tools::{ToolOutput, Workspace};

pub(super) struct PiConversation<'a> {
    pub child: Child,
    pub outfit: &'a Outfit,
    pub builder: Option<Builder<'a>>,
    pub workspace: Workspace,
    pub idle: Duration,
    pub is_strict: bool,
    pub unsent: Vec<String>,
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
    fn say(&mut self, text: String) {
        self.unsent.push(text);
    }

    async fn request(&mut self, control: &Control) -> Result<Reply, RequestError> {
        let mut relayed = self.exchange(control).await?;
        if self.is_strict && relayed.blames_schema() {
            self.is_strict = false;
            self.outfit.is_strict.store(false, Ordering::Relaxed);
            self.state = State::Held(json!({"keep": false, "declare": [self.outfit.output_tool(false)]}));
            relayed = self.exchange(control).await?;
        }
        let mut reply = relayed.read(self.outfit.route.provider())?;
        for call in reply.calls.iter_mut().filter(|call| self.is_strict && call.tool == OUTPUT) {
            call.arguments = self.outfit.output.without_added_nulls(std::mem::take(&mut call.arguments));
        }
        Ok(reply)
    }

    fn keep(&mut self, _: Reply) {
        self.state = State::Held(json!({"keep": true, "declare": []}));
    }

    async fn call(&mut self, call: &Call, control: &Control) -> Result<ToolOutput, Fault> {
        control.report(Activity::Calling(call.headline()));
        let from_pi = self.result().await.map_err(lost)?;
        // Pi has turned the call down if its arguments are invalid, or an extension blocks it.
        let output = if from_pi.is_error {
            from_pi
        } else if let Some(tool) = self.outfit.remote_tools.iter().find(|tool| tool.name == call.tool) {
            tool.call(&call.arguments, &mut self.workspace).await
        } else if let Some(builder) = self.builder.as_mut().filter(|_| Builder::has(&call.tool)) {
            builder.call(call).await
        } else {
            self.note_write(call, control);
            from_pi
        };
        Ok(ToolOutput { text: keys::redact(output.text), ..output })
    }

    async fn answer(&mut self, ToolOutput { text, image, is_error }: ToolOutput) -> Result<(), Fault> {
        if !matches!(self.state, State::AtResult) {
            self.result().await.map_err(lost)?;
        }
        let image = image.map(|image| json!({"mimeType": image.media_type, "data": image.base64}));
        self.state = State::Held(json!({"text": text, "isError": is_error, "image": image}));
        Ok(())
    }
}

impl PiConversation<'_> {
    async fn exchange(&mut self, control: &Control) -> Result<Box<Relayed>, RequestError> {
        let replied = self.reply(control).await;
        for error in self.child.extension_errors.drain(..) {
            control.record(Entry::new(EntryKind::Note, format!("An extension failed: {error}")));
        }
        self.state = State::Held(json!({"keep": false, "declare": []}));
        replied.unwrap_or_else(|error| Err(RequestError::new(ErrorKind::Lost, lost(error).message)))
    }

    /// The outer error is the loss of Pi.
    async fn reply(&mut self, control: &Control) -> Result<Result<Box<Relayed>, RequestError>> {
        let fail = |kind: ErrorKind, message: String| Ok(Err(RequestError::new(kind, message)));
        // Pi may deliver only one queued message a turn.
        let message = std::mem::take(&mut self.unsent).join("\n\n");
        let kind = if matches!(self.state, State::Unprompted) { "prompt" } else { "steer" };
        if !message.is_empty()
            && let Some(error) = self.child.command(kind, &message).await?
        {
            let is_login = ["API key", "uthentication", "/login"].iter().any(|mark| error.contains(mark));
            return fail(if is_login { ErrorKind::Account } else { ErrorKind::Final }, format!("Pi refused: {error}"));
        }
        self.release().await?;
        let (mut has_resent, mut is_silent) = (false, false);
        loop {
            match timeout(self.idle, self.child.next()).await.ok().transpose()? {
                None if is_silent => bail!("it hangs"),
                None => {
                    is_silent = true;
                    self.child.send(&json!({"type": "abort"})).await?;
                }
                Some(Message::Question(Question::Reply(_))) if is_silent => {
                    let provider = self.outfit.route.provider();
                    return fail(
                        ErrorKind::Transient(None),
                        format!("`{provider}` was silent for longer than `idleSeconds`"),
                    );
                }
                Some(Message::Question(Question::Reply(relayed))) => return Ok(Ok(relayed)),
                Some(Message::Draft(part, text)) => control.draft(part, &text),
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

    /// Lets Pi go on to the end of the next call.
    async fn result(&mut self) -> Result<ToolOutput> {
        self.release().await?;
        loop {
            match self.child.next().await? {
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

    fn note_write(&self, call: &Call, control: &Control) {
        if matches!(call.tool.as_str(), "edit" | "write")
            && let Ok(arguments) = serde_json::from_str::<Value>(&call.arguments)
            && let Some(Ok(path)) = arguments["path"].as_str().map(|it| self.workspace.resolve(it).canonicalize())
        {
            control.wrote(&path);
        }
    }
}

fn lost(error: anyhow::Error) -> Fault {
    Fault::new(FailureCode::Transport, format!("Pi was lost: {error:#}"))
}
