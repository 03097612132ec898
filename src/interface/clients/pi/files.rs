//! The extension's files, in Pi's own folder for extensions. Pi finds them there, so no setting changes.

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::interface::clients::guide::GUIDE;
use crate::project::Folders;
use crate::system::atomic;

/// It names the program to call, and shows that the folder is Ultra's.
const PROGRAM: &str = "ultra.json";
const SKILL_HEAD: &str = "---\nname: ultra-authoring\ndescription: How to write a workflow spec for `run_workflow`. \
                          Read it before you write one.\n---\n\n";

fn sources() -> [(&'static str, String); 5] {
    [
        ("program.ts", include_str!("program.ts").to_owned()),
        ("overlay.ts", include_str!("overlay.ts").to_owned()),
        ("render.ts", include_str!("render.ts").to_owned()),
        ("ultra-authoring/SKILL.md", format!("{SKILL_HEAD}{GUIDE}")),
        // Pi loads nothing until this one is there.
        ("index.ts", include_str!("index.ts").to_owned()),
    ]
}

pub fn install(folders: &Folders) -> Result<String> {
    let (folder, program) = (own_folder(folders)?, env::current_exe()?);
    let named = (PROGRAM, json!({"program": program.to_str().context("Ultra's path isn't UTF-8")?}).to_string());
    for (name, text) in [named].into_iter().chain(sources()) {
        atomic::update(&folder.join(name), text.as_bytes())?;
    }
    Ok(format!(
        "Installed the extension in {}. Start `pi`, or type `/reload` in it, and try `/ultra`.",
        folder.display()
    ))
}

pub fn remove(folders: &Folders) -> Result<String> {
    let folder = own_folder(folders)?;
    if !folder.exists() {
        return Ok("The extension isn't installed.".to_owned());
    }
    fs::remove_dir_all(&folder).with_context(|| format!("can't remove {}", folder.display()))?;
    Ok(format!("Removed {}.", folder.display()))
}

/// Whether another build has installed them.
pub(super) fn are_stale(folders: &Folders) -> bool {
    let differs =
        |folder: PathBuf| sources().into_iter().any(|it| fs::read_to_string(folder.join(it.0)).ok() != Some(it.1));
    own_folder(folders).is_ok_and(differs)
}

fn own_folder(folders: &Folders) -> Result<PathBuf> {
    let folder = folders.pi.join("extensions/ultra");
    let is_empty = fs::read_dir(&folder).map_or(true, |mut entries| entries.next().is_none());
    ensure!(is_empty || folder.join(PROGRAM).exists(), "{} holds another extension; move it first", folder.display());
    Ok(folder)
}
