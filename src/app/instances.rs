//! An app's instances, from its database. Only the host changes them, so an order is left there for it to take.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rusqlite::{Connection, OpenFlags, OptionalExtension, Row};
use serde::Serialize;

pub const DATABASE: &str = ".ultra/app.sqlite";
/// That of host/ultra_host/migrations.
const VERSION: u32 = 2;
const PATIENCE: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(50);

pub struct Instances {
    database: Connection,
    path: PathBuf,
}

#[derive(Clone, Copy, clap::ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Running,
    Waiting,
    Failed,
    Finished,
    Cancelled,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    Retry,
    Cancel,
}

#[derive(Serialize)]
pub struct Instance {
    pub id: u64,
    pub process: String,
    pub key: String,
    pub state: String,
    /// The names of the elements at which it has failed, or else works or waits.
    pub at: Option<String>,
    pub error: Option<String>,
    /// In milliseconds since 1970. An instance from before these were kept has none.
    pub started: Option<i64>,
    pub runs: Vec<Run>,
}

#[derive(Serialize)]
pub struct Run {
    pub id: String,
    pub tokens: u64,
    pub cost: Option<f64>,
}

fn word(value: impl Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().to_owned()
}

impl Instances {
    /// `app` is the app's folder or its graph.
    pub fn open(app: &Path, database: Option<PathBuf>) -> Result<Self> {
        let folder = if app.is_file() { app.parent().unwrap_or(app) } else { app };
        let path = database.unwrap_or(folder.join(DATABASE));
        ensure!(path.is_file(), "there is no {}; the app hasn't run yet, or has another `--database`", path.display());
        let opened = Connection::open_with_flags(&path, OpenFlags::SQLITE_OPEN_READ_WRITE)
            .and_then(|it| Ok((it.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))?, it)));
        let (version, database) = opened.with_context(|| format!("can't read {}", path.display()))?;
        ensure!(
            version >= VERSION,
            "{} is from an earlier version of Ultra; `ultra app run` upgrades it",
            path.display()
        );
        ensure!(version == VERSION, "{} is from a later version of Ultra", path.display());
        Ok(Self { database, path })
    }

    /// The newest first.
    pub fn list(&self, state: Option<State>) -> Result<Vec<Instance>> {
        let query = "SELECT id, process, key, status, place, error, started FROM instances WHERE ?1 IS NULL OR status = ?1 ORDER BY id DESC";
        let mut runs = self.database.prepare("SELECT id, tokens, cost FROM runs WHERE instance = ? ORDER BY rowid")?;
        let run = |row: &Row| Ok(Run { id: row.get(0)?, tokens: row.get(1)?, cost: row.get(2)? });
        let instance = |row: &Row| {
            let (id, process, key, state, at, error, started) = row.try_into()?;
            let runs = runs.query_map([id], run)?.collect::<Result<_, _>>()?;
            Ok(Instance { id, process, key, state, at, error, started, runs })
        };
        Ok(self.database.prepare(query)?.query_map([state.map(word)], instance)?.collect::<Result<_, _>>()?)
    }

    /// Tells whether the host has carried it out. If none is running, the next one will.
    pub fn order(&self, order: Order, id: u64) -> Result<bool> {
        let state =
            self.database.query_row("SELECT status FROM instances WHERE id = ?", [id], |row| row.get::<_, String>(0));
        let state = state.optional()?.with_context(|| format!("there is no instance {id}"))?;
        let is_possible =
            state == "failed" || order == Order::Cancel && ["running", "waiting"].contains(&state.as_str());
        ensure!(is_possible, "instance {id} is {state}, so there is nothing to {}", word(order));
        self.database.execute("INSERT INTO orders (instance, action) VALUES (?, ?)", (id, word(order)))?;
        let number = self.database.last_insert_rowid();
        for _ in 0..PATIENCE.as_millis() / POLL.as_millis() {
            let answer = self
                .database
                .query_row("SELECT refusal FROM orders WHERE id = ?", [number], |row| row.get::<_, Option<String>>(0));
            match answer.optional()? {
                None => return Ok(true),
                Some(Some(refusal)) => {
                    self.database.execute("DELETE FROM orders WHERE id = ?", [number])?;
                    bail!(refusal)
                }
                Some(None) if self.is_served() => thread::sleep(POLL),
                Some(None) => break,
            }
        }
        Ok(false)
    }

    fn is_served(&self) -> bool {
        File::open(self.path.with_added_extension("lock")).is_ok_and(|lock| lock.try_lock_shared().is_err())
    }
}
