//! The instructions that a project keeps for agents.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::Result;
use indexmap::IndexSet;
use pulldown_cmark::{Event, Parser, Tag, TagEnd, TextMergeStream};
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::folders::Folders;
use crate::system::{files, keys, links};

/// The path and the text of each.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ContextFiles(pub Vec<(String, String)>);

impl ContextFiles {
    /// Each folder's `AGENTS.md`, or else its `CLAUDE.md` and what that imports, from the outermost folder to the working one.
    pub fn read(folders: &Folders, warn: impl FnMut(String)) -> Result<Self> {
        let in_folder = |folder: &Path| {
            let is_home = env::home_dir().is_some_and(|home| home == folder);
            // At home, `.claude` has the user's instructions for Claude Code alone.
            let names = ["AGENTS.md", "CLAUDE.md"].into_iter().chain((!is_home).then_some(".claude/CLAUDE.md"));
            names.map(|name| folder.join(name)).find(|it| it.is_file())
        };
        let mut paths: Vec<_> =
            folders.working.ancestors().filter(|_| folders.trusts_project).filter_map(in_folder).collect();
        paths.reverse();
        let paths: IndexSet<PathBuf> = paths.into_iter().flat_map(|path| with_imports(path, folders)).collect();
        Self::of(paths.iter().map(|path| (path.as_path(), read(path))), folders, warn)
    }

    /// Leaves out a file that a link brings in from outside the project, and hides keys.
    pub fn of<'a>(
        found: impl Iterator<Item = (&'a Path, Result<String>)>,
        folders: &Folders,
        mut warn: impl FnMut(String),
    ) -> Result<Self> {
        let mut kept = Vec::new();
        for (path, text) in found {
            match links::check(folders.boundary(), path) {
                Ok(()) => kept.push((path.display().to_string(), keys::redact(text?))),
                Err(error) => warn(error.to_string()),
            }
        }
        Ok(Self(kept))
    }

    pub fn for_system_prompt(&self) -> String {
        self.0.iter().map(|(path, text)| format!("\n\n# Project instructions from {path}\n\n{text}")).collect()
    }

    /// Paths don't count, since a nightly job may have a new checkout each time.
    pub fn say_the_same_as(&self, other: &Self) -> bool {
        self.0.iter().map(|file| &file.1).eq(other.0.iter().map(|file| &file.1))
    }
}

fn read(path: &Path) -> Result<String> {
    Ok(files::read_source(path)?.text.trim().to_owned())
}

/// A `CLAUDE.md` imports with `@PATH`. Only the project's Markdown is taken, so that a clone can't have a secret sent.
fn with_imports(first: PathBuf, folders: &Folders) -> IndexSet<PathBuf> {
    let is_claudes = |path: &Path| path.ends_with("CLAUDE.md");
    let may_import = is_claudes(&first) || links::resolve(&first).is_ok_and(|it| is_claudes(&it));
    let root = links::resolve(folders.boundary()).ok().filter(|_| may_import);
    let (mut all, mut next) = (IndexSet::from([first]), 0);
    while let Some((root, file)) = root.as_ref().zip(all.get_index(next).cloned()) {
        let named = imports(&read(&file).unwrap_or_default()).into_iter();
        let paths = named.filter_map(|name| links::resolve(&file.parent()?.join(name)).ok());
        all.extend(
            paths.filter(|it| it.starts_with(root) && it.extension().is_some_and(|it| it == "md") && it.is_file()),
        );
        next += 1;
    }
    all
}

/// Those in code and in comments don't count.
fn imports(markdown: &str) -> Vec<String> {
    static IMPORT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\B@((?:\\ |\S)+?\.md)\b").expect("it is valid"));
    let (mut names, mut is_code) = (Vec::new(), false);
    for event in TextMergeStream::new(Parser::new(markdown)) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => is_code = true,
            Event::End(TagEnd::CodeBlock) => is_code = false,
            Event::Text(text) if !is_code => {
                names.extend(IMPORT.captures_iter(&text).map(|it| it[1].replace("\\ ", " ")))
            }
            _ => {}
        }
    }
    names
}
