//! All that a sitting does to a journal. A cluster's store keeps these as JSON, so they are a stored format.

use anyhow::Result;
use rusqlite::{Connection, ToSql, params};
use serde::{Deserialize, Serialize};

use super::EntryKind;
use crate::engine::{FailureCode, Key, Status, Usage};

/// The fields are the columns of `version_1.sql`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Change {
    SittingBegan { time: i64, options: String },
    Defined { id: usize, phase: usize, definition: String },
    Began(Box<NewAttempt>),
    Text { hash: String, text: String },
    Entry { attempt: usize, number: usize, kind: EntryKind, tool: Option<String>, image: Option<String>, parts: String },
    Doing { attempt: usize, doing: String, draft: String },
    Spent { attempt: usize, usage: Usage },
    Wrote { attempt: usize, path: String },
    Ended { attempt: usize, time: i64, stands: bool, code: Option<FailureCode>, outcome: String },
    Forgotten { attempt: usize },
    Items { phase: usize, count: usize },
    PhaseEnded { phase: usize },
    Warned { message: String },
    Answered { order: usize, refusal: String },
    SittingEnded { sitting: usize, time: i64, status: Status, abort_reason: Option<String> },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NewAttempt {
    pub id: usize,
    pub sitting: usize,
    pub definition: usize,
    pub position: usize,
    pub original: usize,
    pub key: Key,
    pub summary: String,
    pub why: Option<String>,
    pub is_reused: bool,
    pub time: i64,
}

impl Change {
    pub(super) fn apply(&self, connection: &Connection) -> Result<()> {
        let run = |sql: &str, values: &[&dyn ToSql]| Ok(connection.prepare_cached(sql)?.execute(values).map(drop)?);
        match self {
            Self::SittingBegan { time, options } => {
                connection.execute_batch(
                    "UPDATE phases SET items = NULL, has_ended = 0;
                     UPDATE orders SET answer = 'the run has been resumed since' WHERE answer IS NULL",
                )?;
                run("INSERT INTO sittings (started, options) VALUES (?, ?)", params![time, options])
            }
            Self::Defined { id, phase, definition } => {
                run("INSERT INTO definitions VALUES (?, ?, ?)", params![id, phase, definition])
            }
            Self::Began(attempt) => {
                let NewAttempt { id, sitting, definition, position, original, key, summary, why, is_reused, time } =
                    &**attempt;
                run(
                    "INSERT INTO attempts (id, sitting, definition, position, original, key, summary, why, is_reused, \
                     started) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    params![id, sitting, definition, position, original, key.0, summary, why, is_reused, time],
                )
            }
            Self::Text { hash, text } => run("INSERT OR IGNORE INTO texts VALUES (?, ?)", params![hash, text]),
            Self::Entry { attempt, number, kind, tool, image, parts } => run(
                "INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?)",
                params![attempt, number, kind.to_string(), tool, image, parts],
            ),
            Self::Doing { attempt, doing, draft } => {
                run("UPDATE attempts SET doing = ?, draft = ? WHERE id = ?", params![doing, draft, attempt])
            }
            Self::Spent { attempt, usage } => {
                let tokens =
                    [usage.input_tokens, usage.output_tokens, usage.cache_read_tokens, usage.cache_write_tokens];
                // SQLite's integers are signed.
                let [input, output, read, written] = tokens.map(u64::cast_signed);
                run(
                    "UPDATE attempts SET input_tokens = ?, output_tokens = ?, cache_read_tokens = ?, \
                     cache_write_tokens = ? WHERE id = ?",
                    params![input, output, read, written, attempt],
                )
            }
            Self::Wrote { attempt, path } => run("INSERT OR IGNORE INTO writes VALUES (?, ?)", params![attempt, path]),
            Self::Ended { attempt, time, stands, code, outcome } => run(
                "UPDATE attempts SET ended = ?, stands = ?, failure_code = ?, outcome = ?, doing = NULL, draft = NULL \
                 WHERE id = ?",
                params![time, stands, code.map(|code| code.to_string()), outcome, attempt],
            ),
            Self::Forgotten { attempt } => run("UPDATE attempts SET stands = 0 WHERE id = ?", params![attempt]),
            Self::Items { phase, count } => run("UPDATE phases SET items = ? WHERE id = ?", params![count, phase]),
            Self::PhaseEnded { phase } => run("UPDATE phases SET has_ended = 1 WHERE id = ?", params![phase]),
            Self::Warned { message } => run("INSERT OR IGNORE INTO warnings (message) VALUES (?)", params![message]),
            Self::Answered { order, refusal } => {
                run("UPDATE orders SET answer = ? WHERE id = ?", params![refusal, order])
            }
            Self::SittingEnded { sitting, time, status, abort_reason } => run(
                "UPDATE sittings SET ended = ?, status = ?, abort_reason = ? WHERE id = ?",
                params![time, status.to_string(), abort_reason, sitting],
            ),
        }
    }

    #[cfg(feature = "temporal")]
    pub fn ends_sitting(&self) -> bool {
        matches!(self, Self::SittingEnded { .. })
    }
}
