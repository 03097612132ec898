//! Reads a journal. Reading never changes it, so it works on a disk that is full or read-only.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, bail, ensure};
use rusqlite::Connection;

use super::attempt::Attempt;
use super::database::{MIGRATIONS, VERSION_2, connect_to_read};
use super::folder::RunFolder;
use super::records::{BatchRecord, Definition};
use crate::engine::{Fault, Key, Usage};
use crate::plan::PhaseId;
use crate::project::{Job, RunOptions};
use crate::workspace::LeftFile;

#[derive(Debug)]
pub struct Journal {
    pub folder: RunFolder,
    pub(super) connection: Connection,
}

impl Journal {
    pub fn open(folder: RunFolder) -> Result<Self> {
        let path = folder.journal_path();
        let open = || {
            let (connection, version) = connect_to_read(&path)?;
            ensure!(version > 0, "it is empty");
            if version == 1 {
                connection.execute_batch("PRAGMA temp_store = MEMORY")?;
                connection.execute_batch(&VERSION_2.replace("CREATE TABLE", "CREATE TEMP TABLE"))?;
            }
            Ok((connection, version))
        };
        let (connection, version) = open().with_context(|| damaged(&folder))?;
        if version > MIGRATIONS.len() {
            bail!(
                "run {} was stored by a newer Ultra: its journal has version {version}, and this one reads up to {}",
                folder.id,
                MIGRATIONS.len()
            );
        }
        Ok(Self { folder, connection })
    }

    /// Reads every page. Call it before anything is written to the journal, or paid for on its word.
    pub fn verify(&self) -> Result<()> {
        self.read(|connection| {
            let finding: String = connection.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
            ensure!(finding == "ok", "{}", finding.lines().last().unwrap_or_default());
            Ok(())
        })
    }

    pub fn job(&self) -> Result<Job> {
        self.read(|connection| {
            let query = "SELECT working, context_files, args, plan FROM run";
            let (working, context_files, args, plan): (String, String, String, String) =
                connection.query_row(query, [], |row| row.try_into())?;
            Job::read(working, &context_files, args, plan)
        })
    }

    /// The result or the fault of an attempt that has ended.
    pub fn outcome(&self, attempt: &Attempt) -> Result<Result<serde_json::Value, Fault>> {
        self.read(|connection| {
            let mut query =
                connection.prepare_cached("SELECT outcome, failure_code NOT NULL FROM attempts WHERE id = ?")?;
            let (outcome, is_fault): (String, bool) = query.query_row([attempt.id], |row| row.try_into())?;
            Ok(if is_fault { Err(serde_json::from_str(&outcome)?) } else { Ok(serde_json::from_str(&outcome)?) })
        })
    }

    /// Through `edit` and `write`, in the order of their names.
    pub fn files_written(&self, attempt: &Attempt) -> Result<Vec<String>> {
        self.read(|connection| {
            let mut query = connection.prepare_cached("SELECT path FROM writes WHERE attempt = ?")?;
            Ok(query.query_map([attempt.original], |row| row.get(0))?.collect::<Result<_, _>>()?)
        })
    }

    /// Each with the number of entries that came before it.
    pub fn replies(&self, attempt: &Attempt) -> Result<Vec<(usize, String)>> {
        self.read(|connection| {
            let mut query =
                connection.prepare_cached("SELECT entries, reply FROM replies WHERE attempt = ? ORDER BY number")?;
            Ok(query.query_map([attempt.id], |row| row.try_into())?.collect::<Result<_, _>>()?)
        })
    }

    /// By each one's path from the working folder.
    pub fn files_left(&self) -> Result<BTreeMap<String, LeftFile>> {
        self.read(|connection| {
            let mut query = connection.prepare("SELECT path, fingerprint, is_claimed FROM files")?;
            let rows = query.query_map([], |row| {
                Ok((row.get(0)?, LeftFile { fingerprint: row.get(1)?, is_claimed: row.get(2)? }))
            })?;
            Ok(rows.collect::<Result<_, _>>()?)
        })
    }

    /// Each with the keys of the steps whose next reply is in it.
    pub fn batches(&self) -> Result<Vec<(BatchRecord, Vec<Key>)>> {
        self.read(|connection| {
            let mut keys: HashMap<String, Vec<Key>> = HashMap::new();
            for row in connection.prepare("SELECT batch, key FROM batch_rows")?.query_map([], |row| row.try_into())? {
                let (label, key) = row?;
                keys.entry(label).or_default().push(Key(key));
            }
            let mut query = connection.prepare("SELECT label, model, sent, size, id FROM batches")?;
            let mut with_keys = |(label, model, sent, size, id): (String, _, _, _, _)| {
                let keys = keys.remove(&label).unwrap_or_default();
                (BatchRecord { label, model, sent, size, id }, keys)
            };
            Ok(query.query_map([], |row| row.try_into().map(&mut with_keys))?.collect::<Result<_, _>>()?)
        })
    }

    /// Each with its phase's name, and the keys of the results that stand.
    pub fn results_by_definition(&self) -> Result<Vec<(String, Definition, Vec<Key>)>> {
        self.read(|connection| {
            let mut all = Vec::new();
            let query =
                "SELECT name, definition FROM definitions JOIN phases ON phases.id = phase ORDER BY definitions.id";
            for row in connection.prepare(query)?.query_map([], |row| row.try_into())? {
                let (phase, definition): (String, String) = row?;
                all.push((phase, serde_json::from_str(&definition)?, Vec::new()));
            }
            let query = "SELECT definition, key FROM attempts WHERE stands AND failure_code IS NULL";
            for row in connection.prepare(query)?.query_map([], |row| row.try_into())? {
                let (definition, key): (usize, _) = row?;
                all.get_mut(definition).context("an attempt has no definition")?.2.push(Key(key));
            }
            Ok(all)
        })
    }

    /// How many replies wait in batches.
    pub fn batched_requests(&self) -> Result<usize> {
        self.read(|connection| Ok(connection.query_row("SELECT count(*) FROM batch_rows", [], |row| row.get(0))?))
    }

    /// What each is taken to have used, with its phase and model.
    pub fn broken_replies(&self) -> Result<Vec<((PhaseId, String), Usage)>> {
        self.read(|connection| {
            let mut query =
                connection.prepare("SELECT phase, model, input_tokens, output_tokens FROM broken_replies")?;
            let reply = |(phase, model, input, output): (_, _, i64, i64)| {
                ((PhaseId(phase), model), Usage::of(input.cast_unsigned(), output.cast_unsigned(), 0, 0))
            };
            Ok(query.query_map([], |row| row.try_into().map(reply))?.collect::<Result<_, _>>()?)
        })
    }

    /// The options of each invocation.
    pub fn invocations(&self) -> Result<Vec<RunOptions>> {
        self.read(|connection| {
            let mut query = connection.prepare("SELECT options FROM sittings ORDER BY id")?;
            let rows = query.query_map([], |row| row.get::<_, String>(0))?;
            rows.map(|options| Ok(serde_json::from_str(&options?)?)).collect()
        })
    }

    /// The invocations that came to every step.
    pub fn whole_invocations(&self) -> Result<Vec<usize>> {
        self.read(|connection| {
            let mut query = connection.prepare("SELECT id FROM sittings WHERE status IN ('finished', 'incomplete')")?;
            Ok(query.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
        })
    }

    /// Whether an invocation that may have run the attempt, or an earlier one, died before it stored its phase's changes.
    pub fn has_lost_changes(&self, attempt: &Attempt) -> Result<bool> {
        self.read(|connection| {
            let query = "SELECT count(*) > 0 FROM sittings WHERE id BETWEEN 1 AND ? AND ended IS NULL \
                         AND id NOT IN (SELECT sitting FROM settled WHERE phase = ?)";
            Ok(connection.query_row(query, [attempt.invocation, attempt.agent.phase.0], |row| row.get(0))?)
        })
    }

    /// The folder that the run worked in.
    pub fn working(&self) -> Result<String> {
        self.read(|connection| Ok(connection.query_row("SELECT working FROM run", [], |row| row.get(0))?))
    }

    pub(super) fn read<T>(&self, read: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        read(&self.connection).with_context(|| damaged(&self.folder))
    }
}

fn damaged(folder: &RunFolder) -> String {
    format!("the journal {} is damaged or can't be read, and is left as it is", folder.journal_path().display())
}
