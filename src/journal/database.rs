//! Makes a journal's SQLite file, opens it, and migrates it.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use rusqlite::{Connection, OpenFlags, params};
use rusqlite_migration::{M, Migrations};

use super::records::RunHeader;

/// A journal's version is the number of these that it has had.
pub(super) const MIGRATIONS: &[M] = &[M::up(include_str!("version_1.sql")), M::up(VERSION_2)];

pub(super) const VERSION_2: &str = include_str!("version_2.sql");

pub(super) fn create(path: &Path, header: &RunHeader) -> Result<()> {
    let mut connection = connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    // Set once and for all: a process that died while switching would leave a file that only a writer can open.
    connection.execute_batch("PRAGMA journal_mode = WAL")?;
    Migrations::from_slice(MIGRATIONS).to_latest(&mut connection)?;
    let writing = connection.transaction()?;
    let RunHeader { workflow, working, context_files, args, plan, phases, started, options } = header;
    writing.execute("INSERT INTO run VALUES (?, ?, ?, ?, ?)", params![workflow, working, context_files, args, plan])?;
    for (index, name) in phases.iter().enumerate() {
        writing.prepare_cached("INSERT INTO phases (id, name) VALUES (?, ?)")?.execute(params![index, name])?;
    }
    // A run that is killed before its first real invocation still has its options.
    writing.execute("INSERT INTO sittings (id, started, options) VALUES (0, ?, ?)", params![started, options])?;
    Ok(writing.commit()?)
}

pub(super) fn connect(path: &Path, flags: OpenFlags) -> Result<Connection> {
    let connection = Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.busy_timeout(Duration::from_secs(30))?;
    Ok(connection)
}

/// Brings the journal up to the newest version.
pub(super) fn connect_to_write(path: &Path) -> Result<Connection> {
    let mut connection = connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    Migrations::from_slice(MIGRATIONS).to_latest(&mut connection)?;
    Ok(connection)
}

/// Readers and the writer share an index in a file. Where that can't be made, nothing can write the journal either,
/// so the reader takes no locks and keeps the index in memory.
pub(super) fn connect_to_read(path: &Path) -> Result<(Connection, usize)> {
    let with_version = |connection: Connection| {
        let version = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        anyhow::Ok((connection, version))
    };
    connect(path, OpenFlags::SQLITE_OPEN_READ_ONLY).and_then(with_version).or_else(|_| {
        let alone = Connection::open_with_flags_and_vfs(path, OpenFlags::SQLITE_OPEN_READ_ONLY, "unix-none")?;
        alone.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?;
        with_version(alone).or_else(|_| {
            // A read-only folder has no room even for an empty log.
            let url = url::Url::from_file_path(path).ok().filter(|_| !path.with_extension("sqlite-wal").exists());
            let url = format!("{}?immutable=1", url.context("it can't be opened")?);
            with_version(connect(Path::new(&url), OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI)?)
        })
    })
}
