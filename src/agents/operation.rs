//! What a session tells the run of its work on files, and what it hears back.

use std::path::PathBuf;

use serde_json::Value;

use crate::models::Call;
use crate::plan::tools::MCP_PREFIX;
use crate::workspace::Workspace;

/// Something that may change files.
#[derive(Clone, Debug, PartialEq)]
pub enum Operation {
    /// It changes this file and no other.
    Write(PathBuf),
    Command,
    /// A server's tool, which works in the user's folder even if the step has a worktree.
    Remote,
    /// A verify command. What it changes in a worktree is thrown away.
    Check,
}

/// How far a step's changes have come toward the working folder.
pub enum Landing {
    Done,
    /// Its worktree now has newer files too, and must pass again. Meanwhile no other step lands.
    Merged,
    /// Its worktree now has the newer files. These are words for the agent.
    Conflict(String),
}

impl Operation {
    /// For a call that has effects. Gives `None` if its path can't be read, since it will then fail.
    pub(super) fn of(call: &Call, workspace: &Workspace) -> Option<Self> {
        match call.tool.as_str() {
            "edit" | "write" => path_of(call, workspace).map(Self::Write),
            tool => Some(if tool.starts_with(MCP_PREFIX) { Self::Remote } else { Self::Command }),
        }
    }
}

pub(super) fn path_of(call: &Call, workspace: &Workspace) -> Option<PathBuf> {
    workspace.resolve(serde_json::from_str::<Value>(&call.arguments).ok()?["path"].as_str()?).ok()
}
