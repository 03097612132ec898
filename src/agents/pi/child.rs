//! One Pi process in RPC mode: JSON lines to it, and the few of its lines that matter.

use crate::models::Attachment;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, Split};
use tokio::process::{ChildStdin, Command};

use super::protocol::{Question, Ready};
use crate::models::Draft;
use crate::system::{clock, keys};
use crate::workspace::{Output, StdioChild};

/// Pi may be installing a package or connecting to MCP servers.
const LONGEST_START: Duration = Duration::from_secs(120);

pub(super) struct Child {
    process: StdioChild,
    lines: Split<Output>,
    input: ChildStdin,
    /// The id of the question that Pi waits on.
    open_question: Option<String>,
    /// What extensions' handlers threw. Pi goes on after those.
    pub extension_errors: Vec<String>,
}

pub(super) enum Message {
    Question(Question),
    Draft(Draft, String),
    /// The reply to a command, with its error.
    Response(Option<String>),
    /// Pi has nothing more to do.
    Settled,
    Other,
}

/// Flat, so that the large parts of other events are skipped and never built.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Line {
    #[serde(rename = "type")]
    kind: String,
    id: String,
    title: String,
    placeholder: String,
    error: Option<String>,
    extension_path: String,
    assistant_message_event: Option<Box<Line>>,
    delta: String,
}

impl Child {
    /// The bridge then waits for its `Setup`.
    pub async fn start(command: Command) -> Result<(Self, Ready)> {
        let (process, output, input) = StdioChild::start(command)?;
        let lines = output.split(b'\n');
        let mut child = Self { process, lines, input, open_question: None, extension_errors: Vec::new() };
        match child.inquire("/ultra-bridge").await? {
            Question::Ready(ready) => {
                for key in &ready.keys {
                    keys::guard_key(key);
                }
                Ok((child, ready))
            }
            _ => bail!("an extension made a request of its own while Pi started"),
        }
    }

    /// Runs a command of Ultra's extensions, and gives the question that it asks.
    pub async fn inquire(&mut self, command: &str) -> Result<Question> {
        self.send(&json!({"type": "prompt", "message": command})).await?;
        let question = async {
            loop {
                match self.next().await? {
                    Message::Question(question) => return Ok(question),
                    Message::Response(error) => {
                        bail!("{}", error.or(self.extension_errors.pop()).unwrap_or("it gave no answer".to_owned()))
                    }
                    _ => {}
                }
            }
        };
        match clock::timeout(LONGEST_START, question).await {
            Some(question) => question,
            None => Err(self.lost("it hung while it started; an extension may be waiting for a dialog").await),
        }
    }

    /// Gives Pi's error, if it refuses the command.
    pub async fn command(&mut self, kind: &str, message: &str, attachments: &[Attachment]) -> Result<Option<String>> {
        let image =
            |it: &Attachment| json!({"type": "image", "data": it.image.base64, "mimeType": it.image.media_type});
        self.send(
            &json!({"type": kind, "message": message, "images": attachments.iter().map(image).collect::<Value>()}),
        )
        .await?;
        self.response().await
    }

    pub async fn response(&mut self) -> Result<Option<String>> {
        loop {
            if let Message::Response(error) = self.next().await? {
                return Ok(error);
            }
        }
    }

    pub async fn answer(&mut self, answer: &impl Serialize) -> Result<()> {
        let id = self.open_question.take().context("Pi asked nothing")?;
        self.send(&json!({"type": "extension_ui_response", "id": id, "value": serde_json::to_string(answer)?})).await
    }

    pub async fn send(&mut self, command: &Value) -> Result<()> {
        match self.input.write_all(format!("{command}\n").as_bytes()).await {
            Ok(()) => Ok(()),
            Err(_) => Err(self.lost("it closed its input").await),
        }
    }

    pub async fn next(&mut self) -> Result<Message> {
        let Ok(Some(line)) = self.lines.next_segment().await else {
            return Err(self.lost("it closed its output").await);
        };
        // What isn't valid here is a draft with half a character, or what an extension's child printed.
        let line: Line = serde_json::from_slice(&line).unwrap_or_default();
        Ok(match (line.kind.as_str(), line.assistant_message_event) {
            ("extension_ui_request", _) if line.title == "ultra" => {
                self.open_question = Some(line.id);
                Message::Question(serde_json::from_str(&line.placeholder).context("Pi's words can't be read")?)
            }
            // Nobody is there to answer another extension's dialog.
            ("extension_ui_request", _) => {
                self.send(&json!({"type": "extension_ui_response", "id": line.id, "cancelled": true})).await?;
                Message::Other
            }
            ("extension_error", _) => {
                self.extension_errors.push(format!("{}: {}", line.extension_path, line.error.unwrap_or_default()));
                Message::Other
            }
            ("response", _) => Message::Response(line.error),
            ("agent_settled", _) => Message::Settled,
            (_, Some(update)) if update.kind == "thinking_delta" => Message::Draft(Draft::Thinking, update.delta),
            (_, Some(update)) if update.kind == "text_delta" => Message::Draft(Draft::Text, update.delta),
            (_, Some(update)) if update.kind == "toolcall_delta" => Message::Draft(Draft::Arguments, update.delta),
            _ => Message::Other,
        })
    }

    /// Closing its input lets Pi's extensions clean up.
    pub async fn end(self) {
        drop((self.input, self.lines));
        self.process.let_end().await;
    }

    async fn lost(&mut self, symptom: &str) -> anyhow::Error {
        anyhow!(self.process.explain(symptom.to_owned()).await)
    }
}
