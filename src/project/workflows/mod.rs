//! Finds the workflow that a command names: a path, `-`, or a saved or bundled one.

mod discover;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

pub use discover::{below, is_saved, looks_like_one};

use super::folders::Folders;
use crate::system::{files, links};
use crate::text::words::{self, ticked};

const BUNDLED: [(&str, &str); 3] = [
    ("fix", include_str!("../../../examples/fix.json")),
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
    let Some(name) = spec.to_str().filter(|name| *name != "-" && !name.contains('/') && !name.ends_with(".json"))
    else {
        return Ok(Location::File(spec.to_owned()));
    };
    let saved = folders.project.join(format!("workflows/{name}.json"));
    let mut in_project =
        [spec.to_owned(), saved].into_iter().filter(|it| folders.trusts_project && it.exists() && !it.is_dir());
    if let Some(own) = outside_project(name, folders) {
        // A script that happens to have the name doesn't count.
        let is_workflow = |path: &PathBuf| path != spec || files::read_text(path).is_ok_and(|it| it.contains("phases"));
        let is_other = |path: &PathBuf| !matches!(&own, Location::File(own) if own == path);
        if let Some(rival) = in_project.filter(is_workflow).find(is_other) {
            let rival = Path::new(".").join(rival);
            bail!(
                "`{name}` is {}, and the project has {} too; name that by its path, rename it, or pass \
                 `--no-project-config` for the other",
                if matches!(own, Location::File(_)) { "one of your own workflows" } else { "a bundled workflow" },
                rival.display()
            );
        }
        return Ok(own);
    }
    if let Some(path) = in_project.next() {
        links::check(folders.boundary(), &path)?;
        return Ok(Location::File(path));
    }

    let known = names(folders);
    let known = known.iter().map(String::as_str);
    let hint = match words::closest(name, known.clone()) {
        _ if Path::new(&format!("{name}.json")).is_file() => format!("did you mean `{name}.json`?"),
        Some(meant) => meant.question(),
        None => format!("the saved ones are {}", words::list(known, "and")),
    };
    bail!("{} is neither a file nor a saved workflow; {hint}", ticked(name))
}

/// Fails if a project's workflow can't have this name.
pub fn check_free(name: &str, folders: &Folders) -> Result<()> {
    ensure!(outside_project(name, folders).is_none(), "`{name}` names a bundled workflow or one of your own already");
    Ok(())
}

/// The user's workflow of this name, or else the bundled one.
fn outside_project(name: &str, folders: &Folders) -> Option<Location> {
    let users = Some(folders.config.join(format!("workflows/{name}.json"))).filter(|path| path.is_file());
    let bundled = BUNDLED.iter().find(|(bundled, _)| *bundled == name);
    users.map(Location::File).or(bundled.map(|&(name, text)| Location::Bundled { name, text }))
}

/// Those of the saved and the bundled workflows, in order.
pub fn names(folders: &Folders) -> BTreeSet<String> {
    let files = saved_in(folders).flat_map(fs::read_dir).flatten().flatten();
    let saved = files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".json")?.to_owned()));
    saved.chain(BUNDLED.map(|(name, _)| name.to_owned())).collect()
}

fn saved_in(folders: &Folders) -> impl Iterator<Item = PathBuf> {
    let project = folders.trusts_project.then_some(&folders.project);
    project.into_iter().chain([&folders.config]).map(|folder| folder.join("workflows"))
}

impl Location {
    pub fn text(&self) -> Option<String> {
        match self {
            Self::File(path) => files::read_text(path).ok(),
            Self::Bundled { text, .. } => Some((*text).to_owned()),
        }
    }

    /// The name of a workflow that gives itself none.
    pub fn stem(&self) -> String {
        match self {
            Self::File(path) if path == "-" => "workflow".to_owned(),
            Self::File(path) => path.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
            Self::Bundled { name, .. } => (*name).to_owned(),
        }
    }
}
