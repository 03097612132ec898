//! `ultra check`

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};

use super::settings;
use crate::compiler::{Context, fix};
use crate::interface::view::{diagnostics, terminal};
use crate::project::workflows::{self, Location};
use crate::project::{Config, Folders};
use crate::service::{Exit, SpecFile};
use crate::system::files;
use crate::text::Checked;
use crate::text::words::count;

#[derive(Args)]
pub(super) struct Check {
    /// Spec files, folders to search, names of saved workflows, or - for standard input
    #[arg(value_name = "SPEC|DIR", default_value = ".")]
    specs: Vec<PathBuf>,
    /// How to print the diagnostics
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Exit with status 1 on warnings too
    #[arg(long)]
    deny_warnings: bool,
    /// Apply the fixes that are certain, keeping comments and layout
    #[arg(long)]
    fix: bool,
    #[command(flatten)]
    config: Config,
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub(super) enum Format {
    /// With the source, for people
    #[default]
    Human,
    /// One line each
    Short,
    /// One array
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
}

impl Format {
    /// `noun` is what the files are called.
    pub fn print(self, checked: &[Checked], noun: &str, deny_warnings: bool) -> Result<Exit> {
        match self {
            Self::Human => terminal::print(&diagnostics::for_people(checked, noun, console::colors_enabled()))?,
            Self::Short => terminal::print(&diagnostics::short(checked))?,
            Self::Json => terminal::print_json(&diagnostics::json(checked))?,
            Self::Sarif => terminal::print_json(&diagnostics::sarif(checked))?,
        };
        let fails = checked.iter().flat_map(|file| &file.diagnostics).any(|it| it.is_error() || deny_warnings);
        Ok(if fails { Exit::InvalidSpec } else { Exit::Success })
    }
}

impl Check {
    pub fn execute(self) -> Result<Exit> {
        let (folders, settings) = settings::load(&self.config)?;
        let mut checked = Vec::new();
        for spec in &self.specs {
            if spec.is_dir() {
                checked.extend(self.check_folder(spec)?);
            } else {
                ensure!(!(self.fix && spec == "-"), "`--fix` changes files in place, so it can't take standard input");
                checked.push(self.check(&workflows::locate(spec, &folders)?, &settings.for_checker())?);
            }
        }
        self.format.print(&checked, "workflow", self.deny_warnings)
    }

    /// A folder may hold several projects, each with its own tiers.
    fn check_folder(&self, folder: &Path) -> Result<Vec<Checked>> {
        let found = workflows::below(folder)?;
        if found.is_empty() {
            terminal::warn(&format!("there is no workflow below {}", folder.display()));
        }
        let check = |path: PathBuf| {
            let (_, settings) = self.config.load(Folders::around(&path)?)?;
            self.check(&Location::File(path), &settings.for_checker())
        };
        found.into_iter().map(check).collect()
    }

    fn check(&self, location: &Location, context: &Context) -> Result<Checked> {
        let checked = SpecFile::read(location)?.check(context)?;
        match location {
            Location::File(path) if self.fix && apply_fixes(path, &checked.source.text, context)? => {
                SpecFile::read(location)?.check(context)
            }
            _ => Ok(checked),
        }
    }
}

/// Tells whether the file changed.
fn apply_fixes(path: &Path, text: &str, context: &Context) -> Result<bool> {
    let (fixed, fixes) = fix::apply(text, context);
    if fixes > 0 {
        files::rewrite_text(path, &fixed)?;
        terminal::tell(&format!("Fixed {} in {}.", count(fixes, "mistake"), path.display()));
    }
    Ok(fixes > 0)
}
