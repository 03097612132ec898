//! The folder `generated`: writing it, and telling whether it is fresh.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ignore::WalkBuilder;

use crate::system::{atomic, boundary_of, files, links};

pub const FOLDER: &str = "generated";
const MARK: &str = "model hash: ";

/// Each file's text, by its path below the folder.
pub struct Generated(pub BTreeMap<String, String>);

impl Generated {
    /// The files that are missing, differ, or are left over from another graph.
    pub fn stale(&self, app: &Path) -> Vec<PathBuf> {
        let folder = app.join(FOLDER);
        // Git may have changed the line endings on the way.
        let differs =
            |(path, text): &(PathBuf, &String)| !files::read_text(path).is_ok_and(|it| it.lines().eq(text.lines()));
        let changed = self.0.iter().map(|(name, text)| (folder.join(name), text)).filter(differs);
        changed.map(|(path, _)| path).chain(self.left_over(&folder)).collect()
    }

    /// Whether the folder has another version's output for the same graph.
    pub fn is_outdated(&self, app: &Path, hash: &str) -> bool {
        let routes = files::read_text(&app.join(FOLDER).join("routes.py")).unwrap_or_default();
        routes.contains(&format!("{MARK}{hash}")) && !self.stale(app).is_empty()
    }

    pub fn write(&self, app: &Path) -> Result<()> {
        let folder = app.join(FOLDER);
        let top = links::resolve(&app.join("."))?;
        for (name, text) in &self.0 {
            let path = folder.join(name);
            links::check(boundary_of(&top), &path)?;
            atomic::update(&path, text.as_bytes())?;
        }
        let remove = |path: PathBuf| fs::remove_file(&path).with_context(|| format!("can't remove {}", path.display()));
        self.left_over(&folder).into_iter().try_for_each(remove)
    }

    /// A file without the header is someone's own, and stays.
    fn left_over(&self, folder: &Path) -> Vec<PathBuf> {
        let paths = WalkBuilder::new(folder).standard_filters(false).build().flatten().map(ignore::DirEntry::into_path);
        let is_made = |path: &Path| {
            path.strip_prefix(folder).ok().and_then(Path::to_str).is_some_and(|it| self.0.contains_key(it))
        };
        let has_header =
            |path: &Path| files::read_text(path).is_ok_and(|text| text.lines().take(3).any(|it| it.contains(MARK)));
        paths.filter(|path| !is_made(path) && has_header(path)).collect()
    }
}
