//! Finds the workflow that a command names: a path, `-`, or a saved or bundled one.

mod discover;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

pub use discover::{below, is_saved, looks_like_one};

use super::Folders;
use crate::text::words::{self, ticked};

const BUNDLED: [(&str, &str); 2] = [
    ("review", include_str!("../../../examples/review.json")),
    ("read-package-license", include_str!("../../../examples/read-package-license.json")),
];

#[derive(Clone, Debug)]
pub enum Location {
    /// A file, or `-` for standard input.
    File(PathBuf),
    Bundled {
        name: &'static str,
        text: &'static str,
    },
}

pub fn locate(spec: &Path, folders: &Folders) -> Result<Location> {
    // In a project that isn't trusted, a file called `review` mustn't stand in for the workflow.
    let is_file = spec == "-" || folders.trusts_project && spec.exists() && !spec.is_dir();
    let Some(name) = spec.to_str().filter(|name| !is_file && !name.contains('/') && !name.ends_with(".json")) else {
        return Ok(Location::File(spec.to_owned()));
    };
    let saved_in = folders.trusts_project.then_some(&folders.project).into_iter().chain([&folders.config]);
    let saved_in: Vec<PathBuf> = saved_in.map(|folder| folder.join("workflows")).collect();
    if let Some(path) = saved_in.iter().map(|folder| folder.join(format!("{name}.json"))).find(|path| path.is_file()) {
        return Ok(Location::File(path));
    }
    if let Some(&(name, text)) = BUNDLED.iter().find(|(bundled, _)| *bundled == name) {
        return Ok(Location::Bundled { name, text });
    }

    let files = saved_in.iter().flat_map(fs::read_dir).flatten().flatten();
    let mut known: Vec<String> =
        files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".json")?.to_owned())).collect();
    known.extend(BUNDLED.map(|(name, _)| name.to_owned()));
    known.sort();
    known.dedup();
    let known = known.iter().map(String::as_str);
    let hint = match words::closest(name, known.clone()) {
        _ if Path::new(&format!("{name}.json")).is_file() => format!("did you mean `{name}.json`?"),
        Some(meant) => format!("did you mean `{}`?", meant.name),
        None => format!("the saved ones are {}", words::list(known, "and")),
    };
    bail!("{} is neither a file nor a saved workflow; {hint}", ticked(name))
}

impl Location {
    /// The name of a workflow that gives itself none.
    pub fn stem(&self) -> String {
        match self {
            Self::File(path) if path == "-" => "workflow".to_owned(),
            Self::File(path) => path.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
            Self::Bundled { name, .. } => (*name).to_owned(),
        }
    }
}
