//! Gemini CLI's record of one session. Only that has the tokens of each reply's thinking, and those read from the cache.

use std::collections::HashSet;
use std::env;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::PathBuf;

use serde_json::Value;

use crate::agents::external::acp::UsageLog;
use crate::agents::external::agent::text;
use crate::agents::external::process::Program;
use crate::engine::Usage;

/// The file goes with it, since that would keep the step's files and prompts after its run was pruned.
pub struct ChatLog {
    path: PathBuf,
    reader: BufReader<File>,
    /// As much of the next line as has been written.
    line: Vec<u8>,
    /// A reply is written again each time that it changes.
    counted: HashSet<String>,
}

impl ChatLog {
    pub fn find(program: &Program, session: &str) -> Option<Self> {
        let variable = |name: &str| program.env.get(name).cloned().or_else(|| env::var(name).ok());
        let home = ["GEMINI_CLI_HOME", "HOME"].into_iter().filter_map(variable).find(|it| !it.is_empty())?;
        let projects = fs::read_dir(PathBuf::from(home).join(".gemini/tmp")).ok()?.flatten();
        let chats = projects.flat_map(|project| fs::read_dir(project.path().join("chats"))).flatten().flatten();
        let ending = format!("-{}.jsonl", session.get(..8)?);
        chats.filter(|chat| chat.file_name().to_string_lossy().ends_with(&ending)).find_map(|chat| {
            let (mut reader, mut header) = (BufReader::new(File::open(chat.path()).ok()?), String::new());
            reader.read_line(&mut header).ok()?;
            let is_ours = serde_json::from_str::<Value>(&header).ok()?["sessionId"] == session;
            is_ours.then(|| Self { path: chat.path(), reader, line: Vec::new(), counted: HashSet::new() })
        })
    }
}

impl UsageLog for ChatLog {
    fn take(&mut self) -> Option<Usage> {
        let mut usage = Usage::default();
        while self.reader.read_until(b'\n', &mut self.line).is_ok() && self.line.ends_with(b"\n") {
            let message: Value = serde_json::from_slice(&std::mem::take(&mut self.line)).unwrap_or_default();
            let count = |name: &str| message["tokens"][name].as_u64().unwrap_or(0);
            if count("input") > 0 && self.counted.insert(text(&message["id"]).to_owned()) {
                let (input, output) =
                    (count("input").saturating_add(count("tool")), count("output").saturating_add(count("thoughts")));
                usage += Usage::of(input, output, count("cached"), 0);
            }
        }
        (!self.counted.is_empty()).then_some(usage)
    }
}

impl Drop for ChatLog {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
