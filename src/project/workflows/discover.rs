//! Finds the workflows below a folder, and leaves other JSON alone.

use std::path::{Path, PathBuf};

use anyhow::Result;
use ignore::{DirEntry, WalkBuilder};

use crate::plan::Plan;
use crate::system::{ReadError, boundary_of, files, links};
use crate::text::Report;
use crate::text::json::{self, Json, Member, Node};

/// What git ignores is skipped. Other hidden folders aren't, since `.ultra` is one.
pub fn below(folder: &Path) -> Result<Vec<PathBuf>> {
    let is_foreign = |entry: &DirEntry| [".git", "node_modules"].iter().any(|name| entry.file_name() == *name);
    let mut walk = WalkBuilder::new(folder);
    walk.hidden(false).require_git(false).sort_by_file_path(Path::cmp).filter_entry(move |entry| !is_foreign(entry));
    let (top, mut found) = (links::resolve(folder)?, Vec::new());
    for entry in walk.build() {
        let path = entry?.into_path();
        let is_json = path.extension().is_some_and(|it| it == "json" || it == "jsonc") && path.is_file();
        if is_json && links::check(boundary_of(&top), &path).is_ok() && is_workflow(&path) {
            found.push(path.strip_prefix(".").map_or_else(|_| path.clone(), Path::to_owned));
        }
    }
    Ok(found)
}

fn is_workflow(path: &Path) -> bool {
    if is_saved(path) {
        return true;
    }
    match files::read_text(path) {
        Ok(text) => looks_like_one(&text),
        // It is reported later, if it is a workflow in some other encoding.
        Err(ReadError::NotText(_)) => {
            files::read_bytes(path).is_ok_and(|bytes| looks_like_one(&String::from_utf8_lossy(&bytes)))
        }
        Err(_) => false,
    }
}

pub fn is_saved(path: &Path) -> bool {
    path.parent().is_some_and(|folder| folder.ends_with(".ultra/workflows") || folder.ends_with("ultra/workflows"))
}

/// Other formats have `phases` too, so one of them must look like Ultra's. The JSON may be broken.
pub fn looks_like_one(text: &str) -> bool {
    let has_kind = |phase: &Node| matches!(phase.child("kind").map(|kind| &kind.value), Some(Json::String(it)) if it == "single" || it == "fanout");
    let has_prompt = |phase: &Node| phase.child("step").and_then(|it| it.child("prompt")).is_some();
    let has_phase = |member: &Member| {
        let is_phase = |it: &Node| {
            if *member.key == "phases" { has_kind(it) || has_prompt(it) } else { has_kind(it) && has_prompt(it) }
        };
        member.node.elements().iter().any(is_phase)
    };
    // Smart quotes or a code fence leave nothing to salvage, so then the words alone decide.
    let is_garbled = || {
        ["phases", "kind", "step", "prompt"].iter().all(|word| text.contains(word))
            && ["single", "fanout"].iter().any(|word| text.contains(word))
            && json::parse(text, &mut Report::default()).is_none()
    };
    let is_spec =
        |root: Node| root.member(Plan::MARKER).is_none() && (root.members().iter().any(has_phase) || is_garbled());
    text.contains("phase") && is_spec(json::salvage(text))
}
