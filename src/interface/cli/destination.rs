//! Where `show` puts what it shows, and in which format.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use serde::Serialize;

use crate::engine::Value;
use crate::interface::view::export::{Table, delimited, xlsx};
use crate::interface::view::{report, terminal};
use crate::system::atomic;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum Format {
    /// For people
    Human,
    /// One value. For a whole run, that is its aggregate
    Json,
    /// One line for each element
    #[value(alias = "ndjson")]
    Jsonl,
    /// A table. For a whole run, the rows of its last fan-out
    Csv,
    /// The same, with tabs
    Tsv,
    /// The same, as a workbook
    Xlsx,
    /// For a page, or a job's summary
    #[value(alias = "md")]
    Markdown,
    /// The whole run as one page, which needs no network
    #[value(alias = "htm")]
    Html,
    /// With --select: its records as findings, for code scanning
    Sarif,
    /// With --select: its records as annotations, for GitHub Actions
    Github,
}

pub(super) struct Destination {
    /// Or else standard output.
    pub path: Option<PathBuf>,
    pub format: Format,
}

impl Format {
    pub fn of_file(path: &Path) -> Result<Self> {
        let format = Self::from_str(path.extension().unwrap_or_default().to_str().unwrap_or_default(), true).ok();
        format.filter(|it| ![Self::Human, Self::Github].contains(it)).with_context(|| {
            format!(
                "the extension of {} picks its format; use .xlsx, .csv, .tsv, .jsonl, .json, .md or .html",
                path.display()
            )
        })
    }

    pub fn is_table(self) -> bool {
        matches!(self, Self::Csv | Self::Tsv | Self::Xlsx)
    }
}

impl Destination {
    pub fn new(path: Option<PathBuf>, format: Option<Format>) -> Result<Self> {
        let path = path.filter(|path| path != "-");
        let format = format.map(Ok).or_else(|| path.as_deref().map(Format::of_file)).unwrap_or(Ok(Format::Human))?;
        let destination = Self { path, format };
        ensure!(format != Format::Xlsx || !destination.is_terminal(), "a workbook needs a file; add `-o FILE.xlsx`");
        Ok(destination)
    }

    pub fn text(&self, text: &str) -> Result<()> {
        let text = if self.path.is_some() && self.format == Format::Human {
            console::strip_ansi_codes(text)
        } else {
            text.into()
        };
        self.write(|out| out.write_all(text.as_bytes()))
    }

    pub fn json(&self, value: &impl Serialize) -> Result<()> {
        self.write(|out| {
            serde_json::to_writer_pretty(&mut *out, value).map_err(io::Error::from).and_then(|()| writeln!(out))
        })
    }

    pub fn value(&self, value: &Value) -> Result<()> {
        match self.format {
            Format::Human => self.text(&report::render(value)),
            Format::Json => self.json(value),
            Format::Markdown => self.text(&report::markdown(value)),
            format if format.is_table() => self.table(&Table::of_records("rows", value.as_list())),
            _ => {
                self.write(|out| value.as_list().iter().try_for_each(|element| writeln!(out, "{}", element.to_json())))
            }
        }
    }

    pub fn table(&self, table: &Table) -> Result<()> {
        match self.format {
            Format::Csv => self.write(|out| delimited::write(table, b',', self.is_terminal(), out)),
            Format::Tsv => self.write(|out| delimited::write(table, b'\t', self.is_terminal(), out)),
            Format::Xlsx => {
                xlsx::bytes(table, terminal::warn).and_then(|bytes| self.write(|out| out.write_all(&bytes)))
            }
            _ => self.value(&table.records()),
        }
    }

    fn is_terminal(&self) -> bool {
        self.path.is_none() && io::stdout().is_terminal()
    }

    fn write(&self, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        match &self.path {
            Some(path) => atomic::write_with(path, |file| Ok(fill(file)?)),
            None => terminal::deliver(fill).map(drop),
        }
    }
}
