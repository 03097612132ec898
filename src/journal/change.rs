//! All that an invocation does to a journal. A cluster's store keeps these as JSON, so they are a stored format.

use anyhow::Result;
use rusqlite::{Connection, ToSql, params};
use serde::{Deserialize, Serialize};

use super::columns::to_json;
use super::edits::FileChange;
use super::records::BatchRecord;
use crate::agents::EntryKind;
use crate::engine::{FailureCode, Fault, Key, Status, Usage};
use crate::system::clock::now;

/// The fields are the columns of the tables.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Change {
    #[serde(rename = "sittingBegan")]
    InvocationBegan {
        time: i64,
        options: String,
    },
    Defined {
        id: usize,
        phase: usize,
        definition: String,
    },
    Began(Box<AttemptRow>),
    /// The attempt goes on in this invocation.
    Reopened {
        attempt: usize,
        invocation: usize,
    },
    Reply {
        attempt: usize,
        entries: usize,
        reply: String,
    },
    Text {
        hash: String,
        text: String,
    },
    Entry {
        attempt: usize,
        number: usize,
        kind: EntryKind,
        tool: Option<String>,
        image: Option<String>,
        parts: String,
    },
    Doing {
        attempt: usize,
        doing: String,
        draft: String,
    },
    Spent {
        attempt: usize,
        usage: Usage,
    },
    ReplyBroke {
        phase: usize,
        model: String,
        usage: Usage,
    },
    Wrote {
        attempt: usize,
        path: String,
    },
    Left {
        path: String,
        fingerprint: Option<String>,
        is_claimed: bool,
    },
    Files(FileChange),
    Batched {
        batch: BatchRecord,
        keys: Vec<Key>,
    },
    BatchCreated {
        label: String,
        id: String,
    },
    Unbatched {
        key: Key,
    },
    Settled {
        invocation: usize,
        phase: usize,
    },
    Redefined {
        attempt: usize,
        definition: usize,
    },
    Ended {
        attempt: usize,
        time: i64,
        stands: bool,
        code: Option<FailureCode>,
        outcome: String,
    },
    Forgotten {
        attempt: usize,
    },
    Items {
        phase: usize,
        count: usize,
    },
    PhaseEnded {
        phase: usize,
    },
    Warned {
        message: String,
    },
    Answered {
        order: usize,
        refusal: String,
    },
    #[serde(rename = "sittingEnded")]
    InvocationEnded {
        #[serde(rename = "sitting")]
        invocation: usize,
        time: i64,
        status: Status,
        abort_reason: Option<String>,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AttemptRow {
    pub id: usize,
    #[serde(rename = "sitting")]
    pub invocation: usize,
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
    pub fn ended(attempt: usize, outcome: &Result<serde_json::Value, Fault>, stands: bool) -> Self {
        let (code, outcome) = match outcome {
            Ok(result) => (None, to_json(result)),
            Err(fault) => (Some(fault.code), to_json(fault)),
        };
        Self::Ended { attempt, time: now(), stands, code, outcome }
    }

    pub fn apply(&self, connection: &Connection) -> Result<()> {
        let run = |sql: &str, values: &[&dyn ToSql]| Ok(connection.prepare_cached(sql)?.execute(values).map(drop)?);
        match self {
            Self::InvocationBegan { time, options } => {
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
                let AttemptRow { id, invocation, definition, position, original, key, summary, why, is_reused, time } =
                    &**attempt;
                run(
                    "INSERT INTO attempts (id, sitting, definition, position, original, key, summary, why, is_reused, \
                     started) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    params![id, invocation, definition, position, original, key.0, summary, why, is_reused, time],
                )
            }
            Self::Reopened { attempt, invocation } => run(
                "UPDATE attempts SET sitting = ?, ended = NULL, stands = 0, failure_code = NULL, outcome = NULL WHERE id = ?",
                params![invocation, attempt],
            ),
            Self::Reply { attempt, entries, reply } => run(
                "INSERT INTO replies SELECT ?1, coalesce(max(number) + 1, 0), ?2, ?3 FROM replies WHERE attempt = ?1",
                params![attempt, entries, reply],
            ),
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
                if usage.incomplete {
                    run("INSERT OR IGNORE INTO uncounted VALUES (?)", params![attempt])?;
                }
                if usage.extra_nanodollars != 0 || *usage == Usage::default() {
                    run("INSERT OR REPLACE INTO extra_costs VALUES (?, ?)", params![attempt, usage.extra_nanodollars])?;
                }
                // SQLite's integers are signed.
                let [input, output, read, written] = tokens.map(u64::cast_signed);
                run(
                    "UPDATE attempts SET input_tokens = ?, output_tokens = ?, cache_read_tokens = ?, \
                     cache_write_tokens = ? WHERE id = ?",
                    params![input, output, read, written, attempt],
                )
            }
            Self::ReplyBroke { phase, model, usage } => {
                let [input, output] = [usage.input_tokens, usage.output_tokens].map(u64::cast_signed);
                run("INSERT INTO broken_replies VALUES (?, ?, ?, ?)", params![phase, model, input, output])
            }
            Self::Wrote { attempt, path } => run("INSERT OR IGNORE INTO writes VALUES (?, ?)", params![attempt, path]),
            Self::Left { path, fingerprint, is_claimed } => {
                run("INSERT OR REPLACE INTO files VALUES (?, ?, ?)", params![path, fingerprint, is_claimed])
            }
            Self::Files(change) => change.apply(connection),
            Self::Batched { batch: BatchRecord { label, model, sent, size, id }, keys } => {
                run("INSERT INTO batches VALUES (?, ?, ?, ?, ?)", params![label, model, sent, size, id])?;
                keys.iter()
                    .try_for_each(|key| run("INSERT OR REPLACE INTO batch_rows VALUES (?, ?)", params![key.0, label]))
            }
            Self::BatchCreated { label, id } => run("UPDATE batches SET id = ? WHERE label = ?", params![id, label]),
            Self::Unbatched { key } => run("DELETE FROM batch_rows WHERE key = ?", params![key.0]),
            Self::Settled { invocation, phase } => {
                run("INSERT OR IGNORE INTO settled VALUES (?, ?)", params![invocation, phase])
            }
            Self::Redefined { attempt, definition } => {
                run("UPDATE attempts SET definition = ? WHERE id = ?", params![definition, attempt])
            }
            Self::Ended { attempt, time, stands, code, outcome } => {
                // One that was aborted alone had gone wrong, so its next attempt starts anew.
                if *stands && *code == Some(FailureCode::Aborted) {
                    run("DELETE FROM replies WHERE attempt = ?", params![attempt])?;
                }
                run(
                    "UPDATE attempts SET ended = ?, stands = ?, failure_code = ?, outcome = ?, doing = NULL, draft = NULL \
                 WHERE id = ?",
                    params![time, stands, code.map(|code| code.to_string()), outcome, attempt],
                )
            }
            Self::Forgotten { attempt } => run("UPDATE attempts SET stands = 0 WHERE id = ?", params![attempt]),
            Self::Items { phase, count } => run("UPDATE phases SET items = ? WHERE id = ?", params![count, phase]),
            Self::PhaseEnded { phase } => run("UPDATE phases SET has_ended = 1 WHERE id = ?", params![phase]),
            Self::Warned { message } => run("INSERT OR IGNORE INTO warnings (message) VALUES (?)", params![message]),
            Self::Answered { order, refusal } => {
                run("UPDATE orders SET answer = ? WHERE id = ?", params![refusal, order])
            }
            Self::InvocationEnded { invocation, time, status, abort_reason } => run(
                "UPDATE sittings SET ended = ?, status = ?, abort_reason = ? WHERE id = ?",
                params![time, status.to_string(), abort_reason, invocation],
            ),
        }
    }

    #[cfg(feature = "temporal")]
    pub fn ends_invocation(&self) -> bool {
        matches!(self, Self::InvocationEnded { .. })
    }
}
