//! Steering and aborting from another process. An order goes through the journal, and the driver answers it there.

use std::fmt::Debug;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rusqlite::OpenFlags;
use serde::{Deserialize, Serialize};

use super::{Journal, Overview, journal, to_json};
use crate::engine::Status;

const PATIENCE: Duration = Duration::from_secs(10);

/// An agent is named as `PHASE#INDEX`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Order {
    Steer { agent: String, text: String },
    AbortAgent(String),
    AbortRun,
}

/// Takes orders to a driver on another machine.
pub trait Courier: Debug + Send + Sync {
    fn send(&self, order: &Order) -> Result<()>;
}

impl Journal {
    /// Returns once the driver has carried the order out, so the agent's next request can't miss it.
    pub fn send(&self, order: &Order) -> Result<()> {
        let not_running = || format!("run {} isn't running", self.folder.id);
        // On a cluster, steps outlive a run whose workflow was terminated.
        let may_have_steps =
            || self.folder.courier.is_some() && Overview::read(self).is_ok_and(|it| it.status == Status::Dead);
        ensure!(self.folder.is_driven() || matches!(order, Order::AbortRun) && may_have_steps(), not_running());
        if let Some(courier) = &self.folder.courier {
            return courier.send(order);
        }
        let connection = journal::connect(&self.folder.journal_path(), OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        connection
            .execute("INSERT INTO orders (request) VALUES (?)", [to_json(order)])
            .context("can't send the order")?;
        let (id, start) = (connection.last_insert_rowid(), Instant::now());
        loop {
            let is_driven = self.folder.is_driven();
            let answer: Option<String> =
                connection.query_row("SELECT answer FROM orders WHERE id = ?", [id], |row| row.get(0))?;
            match answer {
                Some(refusal) if !refusal.is_empty() => bail!(refusal),
                Some(_) => return Ok(()),
                None if !is_driven => bail!(not_running()),
                None if start.elapsed() > PATIENCE => {
                    bail!("the run's process hasn't answered; it gets the order when it wakes")
                }
                None => sleep(Duration::from_millis(10)),
            }
        }
    }
}
