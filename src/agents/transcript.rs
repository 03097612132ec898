//! What was said in an attempt, as a list of entries.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::system::hash;
use crate::tools::ToolOutput;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub kind: EntryKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    pub text: String,
    /// Of the image that came with a tool's result. The image itself isn't kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image_hash: Option<String>,
    /// Where the text may be split into parts that other entries share.
    #[serde(skip)]
    pub seams: Vec<usize>,
}

impl Entry {
    pub fn new(kind: EntryKind, text: impl Into<String>) -> Self {
        Self { kind, tool: None, text: text.into(), image_hash: None, seams: Vec::new() }
    }

    pub fn of_output(tool: &str, output: &ToolOutput) -> Self {
        let kind = if output.is_error { EntryKind::Error } else { EntryKind::Result };
        Self { image_hash: output.image.as_ref().map(|it| hash(&it.base64)), ..Self::of_tool(kind, tool, &output.text) }
    }

    /// The inverse of [`Self::of_output`], as far as it goes.
    pub fn to_output(&self) -> ToolOutput {
        let image =
            if self.image_hash.is_some() { "\n[The image wasn't kept. Repeat the call to see it again.]" } else { "" };
        ToolOutput { text: format!("{}{image}", self.text), image: None, is_error: self.kind == EntryKind::Error }
    }

    pub fn of_tool(kind: EntryKind, tool: &str, text: impl Into<String>) -> Self {
        Self { tool: Some(tool.to_owned()), ..Self::new(kind, text) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum EntryKind {
    /// The first message, exactly as it was sent.
    Assignment,
    Thinking,
    Reply,
    /// A tool's arguments.
    Call,
    Result,
    /// A tool's error.
    Error,
    /// What Ultra told the agent.
    Reminder,
    /// What the operator has sent, and the agent has yet to get.
    Queued,
    /// What the operator told the agent.
    Steering,
    /// What the agent never saw, such as a request that failed.
    Note,
}

impl fmt::Display for EntryKind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(out)
    }
}
