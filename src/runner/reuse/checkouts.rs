//! Moves a step's paths from the folder of its run to this one.

use std::env;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::agents::{Entry, EntryKind};
use crate::plan::tools::READ_ONLY;
use crate::system::{boundary_of, links};
use crate::workspace::locate;

/// The other run's folder and this one's. A path into the first means the same place in the second.
pub(super) struct Checkouts {
    old_working: PathBuf,
    old: PathBuf,
    new: PathBuf,
}

impl Checkouts {
    pub fn of(old_working: &Path, working: &Path) -> Option<Self> {
        // Tools may reach above the working folder, as far as the repository's top.
        let below_top = working.strip_prefix(boundary_of(working)).ok().filter(|it| old_working.ends_with(it));
        let top = |folder: &Path| {
            folder.ancestors().nth(below_top.map_or(0, |it| it.components().count())).unwrap_or(folder).to_owned()
        };
        (old_working != working).then(|| Self {
            old_working: old_working.to_owned(),
            old: top(old_working),
            new: top(working),
        })
    }

    pub fn is_old_one_in(&self, text: &str) -> bool {
        let from_home = env::home_dir().and_then(|home| Some(Path::new("~").join(self.old.strip_prefix(home).ok()?)));
        let from_beside = self.old.file_name().map(|name| Path::new("..").join(name));
        let mut spellings = [Some(self.old.clone()), from_home, from_beside].into_iter().flatten();
        spellings.any(|path| text.contains(&*path.to_string_lossy()))
    }

    pub fn move_paths(&self, entry: &mut Entry) {
        if !entry.tool.as_deref().is_some_and(|tool| READ_ONLY.contains(&tool)) {
            return;
        }
        if entry.kind == EntryKind::Error {
            entry.text = entry.text.replace(&*self.old.to_string_lossy(), &self.new.to_string_lossy());
        } else if entry.kind == EntryKind::Call
            && let Ok(mut arguments) = serde_json::from_str::<Value>(&entry.text)
            && let Some(path) = arguments["path"].as_str().and_then(|path| self.moved(path))
        {
            arguments["path"] = path.display().to_string().into();
            entry.text = arguments.to_string();
        }
    }

    /// However a path was spelt, what counts is where it led. A plain relative one moves by itself.
    fn moved(&self, path: &str) -> Option<PathBuf> {
        let is_plain = Path::new(path).is_relative() && !path.starts_with('~') && !path.contains("..");
        let located = Some(locate(&self.old_working, path)).filter(|_| !is_plain)?;
        Some(self.new.join(links::resolve(&located).ok()?.strip_prefix(&self.old).ok()?))
    }
}
