//! Sends an order through the journal, where the driver answers it.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rusqlite::OpenFlags;

use super::columns::to_json;
use super::database;
use super::orders::Order;
use super::overview::Overview;
use super::reader::Journal;
use crate::engine::Status;

pub(super) const PATIENCE: Duration = Duration::from_secs(10);

impl Journal {
    /// Returns once the driver has carried the order out, so the agent's next request can't miss it.
    pub fn send(&self, order: &Order) -> Result<()> {
        let not_running = || format!("run {} isn't running", self.folder.id);
        // On a cluster, steps outlive a run whose workflow was terminated.
        let may_have_steps =
            || self.folder.transport.is_some() && Overview::read(self).is_ok_and(|it| it.status == Status::Dead);
        ensure!(self.folder.is_driven() || matches!(order, Order::AbortRun) && may_have_steps(), not_running());
        if let Some(transport) = &self.folder.transport {
            return transport.send(order);
        }
        let connection = database::connect(&self.folder.journal_path(), OpenFlags::SQLITE_OPEN_READ_WRITE)?;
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
