//! Makes a journal, and reads one. Reading never changes a journal that is damaged, or newer than this Ultra.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rusqlite::{Connection, OpenFlags, params};
use rusqlite_migration::{M, Migrations};
use rustix::fs::{Access, access};
use url::Url;

use super::{Attempt, Job, RunFolder, Seed, StepState};
use crate::engine::Fault;

/// A journal's version is the number of these that it has had.
const MIGRATIONS: &[M] = &[M::up(include_str!("version_1.sql"))];

#[derive(Debug)]
pub struct Journal {
    pub folder: RunFolder,
    pub(super) connection: Connection,
}

pub(super) fn create(path: &Path, seed: &Seed) -> Result<()> {
    let mut connection = connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    // Set once and for all: a process that died while switching would leave a file that only a writer can open.
    connection.execute_batch("PRAGMA journal_mode = WAL")?;
    Migrations::from_slice(MIGRATIONS).to_latest(&mut connection)?;
    let writing = connection.transaction()?;
    let Seed { workflow, working, context_files, args, plan, phases, started, options } = seed;
    writing.execute("INSERT INTO run VALUES (?, ?, ?, ?, ?)", params![workflow, working, context_files, args, plan])?;
    for (index, name) in phases.iter().enumerate() {
        writing.prepare_cached("INSERT INTO phases (id, name) VALUES (?, ?)")?.execute(params![index, name])?;
    }
    // A run that is killed before its first real sitting still has its options.
    writing.execute("INSERT INTO sittings (id, started, options) VALUES (0, ?, ?)", params![started, options])?;
    Ok(writing.commit()?)
}

pub(super) fn connect(path: &Path, flags: OpenFlags) -> Result<Connection> {
    let connection = Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.busy_timeout(Duration::from_secs(30))?;
    Ok(connection)
}

/// Reading needs files beside the journal. Where they can't be made, nothing can change the journal either.
fn connect_to_read(path: &Path) -> Result<Connection> {
    let is_frozen =
        access(path.with_file_name(""), Access::WRITE_OK).is_err() && !path.with_extension("sqlite-wal").exists();
    match Url::from_file_path(path).ok().filter(|_| is_frozen) {
        Some(url) => connect(
            Path::new(&format!("{url}?immutable=1")),
            OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI,
        ),
        None => connect(path, OpenFlags::SQLITE_OPEN_READ_ONLY),
    }
}

impl Journal {
    pub fn open(folder: RunFolder) -> Result<Self> {
        let path = folder.journal_path();
        let open = || {
            let connection = connect_to_read(&path)?;
            let version: usize = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
            ensure!(version > 0, "it is empty");
            if version < MIGRATIONS.len() {
                Migrations::from_slice(MIGRATIONS)
                    .to_latest(&mut connect(&path, OpenFlags::SQLITE_OPEN_READ_WRITE)?)?;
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
            let mut query = connection.prepare_cached("SELECT outcome FROM attempts WHERE id = ?")?;
            let outcome: String = query.query_row([attempt.id], |row| row.get(0))?;
            Ok(match attempt.state {
                StepState::Dropped(_) => Err(serde_json::from_str(&outcome)?),
                _ => Ok(serde_json::from_str(&outcome)?),
            })
        })
    }

    /// Through `edit` and `write`, in the order of their names.
    pub fn files_written(&self, attempt: &Attempt) -> Result<Vec<String>> {
        self.read(|connection| {
            let mut query = connection.prepare_cached("SELECT path FROM writes WHERE attempt = ?")?;
            Ok(query.query_map([attempt.original], |row| row.get(0))?.collect::<Result<_, _>>()?)
        })
    }

    pub(super) fn read<T>(&self, read: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        read(&self.connection).with_context(|| damaged(&self.folder))
    }
}

fn damaged(folder: &RunFolder) -> String {
    format!("the journal {} is damaged or can't be read, and is left as it is", folder.journal_path().display())
}
