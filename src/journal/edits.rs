//! What a journal has of the working folder's files.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, params};
use serde::{Deserialize, Serialize};

use super::columns::to_json;
use super::reader::Journal;
use crate::engine::ChangedFile;
use crate::workspace::checkpoint::{Edit, Version};

/// A change to one of the tables about files.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum FileChange {
    /// The first is the checkpoint.
    Snapshot {
        tree: String,
    },
    Edited {
        attempts: Vec<usize>,
        undo: Option<usize>,
        edits: Vec<Edit>,
        is_pending: bool,
    },
    /// The pending edits are made, or else none of them is.
    Applied,
    Abandoned,
    Undo {
        id: usize,
        record: Undo,
    },
    Worktree {
        attempt: usize,
        record: WorktreeRecord,
    },
}

#[derive(Clone, Debug)]
pub struct EditRecord {
    pub edit: Edit,
    /// One of them made it.
    pub attempts: Vec<usize>,
    pub undo: Option<usize>,
    pub is_pending: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Undo {
    /// They no longer count, unless it is reverted.
    pub attempts: Vec<usize>,
    /// For an undo of the whole run: how many edits there are with its own.
    pub covers: Option<usize>,
    pub is_reverted: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorktreeRecord {
    pub number: usize,
    pub base: String,
    pub tree: Option<String>,
}

impl FileChange {
    pub(super) fn apply(&self, connection: &Connection) -> Result<()> {
        let run = |sql: &str, values: &[&dyn rusqlite::ToSql]| {
            Ok(connection.prepare_cached(sql)?.execute(values).map(drop)?)
        };
        match self {
            Self::Snapshot { tree } => {
                run("INSERT INTO checkpoint VALUES (0, ?1, ?1) ON CONFLICT DO UPDATE SET last = ?1", params![tree])
            }
            Self::Edited { attempts, undo, edits, is_pending } => {
                edits.iter().try_for_each(|Edit { path, old, new }| {
                    let [old, new] = [old, new].map(|version| version.as_ref().map(Version::to_string));
                    run(
                        "INSERT INTO edits VALUES (NULL, ?, ?, ?, ?, ?, ?)",
                        params![to_json(attempts), undo, path.as_os_str().as_bytes(), old, new, is_pending],
                    )
                })
            }
            Self::Applied => run("UPDATE edits SET is_pending = 0 WHERE is_pending", &[]),
            Self::Abandoned => run("DELETE FROM edits WHERE is_pending", &[]),
            Self::Undo { id, record } => {
                run("INSERT OR REPLACE INTO undos VALUES (?, ?)", params![id, to_json(record)])
            }
            Self::Worktree { attempt, record: WorktreeRecord { number, base, tree } } => {
                run("INSERT OR REPLACE INTO worktrees VALUES (?, ?, ?, ?)", params![attempt, number, base, tree])
            }
        }
    }
}

impl Journal {
    /// The checkpoint's tree, and that of the last snapshot.
    pub fn checkpoint(&self) -> Result<Option<(String, String)>> {
        self.read(|connection| {
            Ok(connection.query_row("SELECT first, last FROM checkpoint", [], |row| row.try_into()).optional()?)
        })
    }

    /// The oldest first.
    pub fn edits(&self) -> Result<Vec<EditRecord>> {
        self.read(|connection| {
            let mut query =
                connection.prepare("SELECT attempts, undo, path, old, new, is_pending FROM edits ORDER BY id")?;
            let record = |(attempts, undo, path, old, new, is_pending): (
                String,
                _,
                Vec<u8>,
                Option<String>,
                Option<String>,
                _,
            )| {
                let [old, new] = [old, new].map(|version| Version::parse(&version?));
                let edit = Edit { path: OsString::from_vec(path).into(), old, new };
                Ok(EditRecord { edit, attempts: serde_json::from_str(&attempts)?, undo, is_pending })
            };
            query.query_map([], |row| row.try_into())?.map(|row| record(row?)).collect()
        })
    }

    /// In the order of their ids, which count from 0.
    pub fn undos(&self) -> Result<Vec<Undo>> {
        self.read(undos)
    }

    /// By attempt.
    pub fn worktrees(&self) -> Result<HashMap<usize, WorktreeRecord>> {
        self.read(|connection| {
            let mut query = connection.prepare("SELECT attempt, number, base, tree FROM worktrees")?;
            let rows = query.query_map([], |row| {
                Ok((row.get(0)?, WorktreeRecord { number: row.get(1)?, base: row.get(2)?, tree: row.get(3)? }))
            })?;
            Ok(rows.collect::<Result<_, _>>()?)
        })
    }

    /// In the order of their paths.
    pub fn changed_files(&self) -> Result<Vec<ChangedFile>> {
        let (mut files, undone) = (BTreeMap::<PathBuf, (Edit, Vec<usize>)>::new(), self.read(undone)?);
        for EditRecord { edit, attempts, .. } in self.edits()? {
            let (whole, all) = files.entry(edit.path.clone()).or_insert((edit.clone(), Vec::new()));
            whole.new = edit.new;
            all.extend(attempts.into_iter().filter(|attempt| !undone.contains(attempt)));
        }
        let query = "SELECT name || '#' || position FROM attempts JOIN definitions ON attempts.definition = definitions.id \
                     JOIN phases ON phase = phases.id WHERE attempts.id = ?";
        let name = |attempt: usize| {
            self.read(|connection| Ok(connection.prepare_cached(query)?.query_row([attempt], |row| row.get(0))?))
        };
        let changed = |(Edit { path, old, new }, attempts): (Edit, Vec<usize>)| {
            let agents: indexmap::IndexSet<String> = attempts.into_iter().map(name).collect::<Result<_>>()?;
            let change = if old.is_none() {
                "added"
            } else if new.is_none() {
                "deleted"
            } else {
                "modified"
            };
            Ok(ChangedFile { path: path.display().to_string(), change, agents: agents.into_iter().collect() })
        };
        files
            .into_values()
            .filter(|(edit, attempts)| edit.old != edit.new && !attempts.is_empty())
            .map(changed)
            .collect()
    }
}

fn undos(connection: &Connection) -> Result<Vec<Undo>> {
    let mut query = connection.prepare_cached("SELECT record FROM undos ORDER BY id")?;
    query.query_map([], |row| row.get::<_, String>(0))?.map(|record| Ok(serde_json::from_str(&record?)?)).collect()
}

/// The attempts that no longer count.
pub(super) fn undone(connection: &Connection) -> Result<HashSet<usize>> {
    Ok(undos(connection)?.into_iter().filter(|undo| !undo.is_reverted).flat_map(|undo| undo.attempts).collect())
}
