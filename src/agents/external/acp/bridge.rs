//! The MCP server that an agent is told to start. It is two `cat`s on named pipes, so it opens no port and needs no binary.

use std::fs::File;
use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Split};
use tokio::net::unix::pipe::{Receiver, Sender};
use tokio::process::Command;

use crate::agents::external::mcp;

pub(super) struct Bridge {
    requests: Split<BufReader<Receiver>>,
    answers: Sender,
}

impl Bridge {
    /// Gives the server as `session/new` takes it, too.
    pub async fn open(folder: &Path) -> Result<(Self, Value)> {
        let [requests, answers] = ["requests", "answers"].map(|name| folder.join(name));
        ensure!(
            Command::new("mkfifo").args([&requests, &answers]).status().await?.success(),
            "can't make a named pipe"
        );
        // With both ends open here, neither waits for the agent, and both close when Ultra ends.
        let open = |path: &Path| File::options().read(true).write(true).open(path);
        let reader = BufReader::new(Receiver::from_file(open(&requests)?)?);
        let bridge = Self { requests: reader.split(b'\n'), answers: Sender::from_file(open(&answers)?)? };
        let args = json!(["-c", r#"cat "$1" & exec cat >"$0""#, requests, answers]);
        Ok((bridge, json!({"name": mcp::SERVER, "command": "/bin/sh", "args": args, "env": []})))
    }

    pub async fn next(&mut self) -> Result<Value> {
        Ok(serde_json::from_slice(&self.requests.next_segment().await?.unwrap_or_default()).unwrap_or_default())
    }

    pub async fn send(&mut self, message: &Value) -> Result<()> {
        Ok(self.answers.write_all(format!("{message}\n").as_bytes()).await?)
    }
}
