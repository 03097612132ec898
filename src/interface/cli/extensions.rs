//! `ultra extensions`

use anyhow::Result;
use clap::{Args, ValueEnum};
use serde_json::{Value, json};

use crate::interface::view::{table, terminal};
use crate::project::{Catalog, Folders, Published};
use crate::service::Exit;
use crate::text::words::clip;

#[derive(Args)]
pub(super) struct Extensions {
    /// How to print the catalog
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    /// A table
    #[default]
    Human,
    /// One array, with each extension's folder and flags
    Json,
}

impl Extensions {
    pub fn execute(self) -> Result<Exit> {
        let catalog = Catalog::of(&Folders::here()?);
        let read = |name: &String| catalog.get(name).inspect_err(|error| terminal::warn(&format!("{error:#}"))).ok();
        let all: Vec<Published> = catalog.names().iter().filter_map(read).collect();
        let state = |it: &Published| if catalog.verified(it).is_ok() { "verified" } else { "changed" };
        let record = |it: &Published| {
            json!({"name": it.name, "hash": it.hash, "state": state(it), "description": it.description,
                   "tools": it.tools, "flags": it.flags, "folder": catalog.folder(it).to_string_lossy()})
        };
        let row = |it: &Published| {
            let (tools, about) = (it.tools.join(", "), clip(&it.description, 60));
            [&it.name, &it.hash[..12], state(it), &clip(&tools, 40), &about].map(terminal::one_line).into()
        };
        match self.format {
            Format::Json => terminal::print_json(&all.iter().map(record).collect::<Value>())?,
            Format::Human if all.is_empty() => terminal::print("The catalog is empty. A builder phase adds to it.\n")?,
            Format::Human => {
                terminal::print(&table::text(&["name", "hash", "state", "tools", "what it does"], all.iter().map(row)))?
            }
        };
        Ok(Exit::Success)
    }
}
