//! The run's repository: how it is made, and the contents and trees in it.

use std::cmp::Ordering;
use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::borrow::{Repository, UNCHANGED};
use super::edit::{Edit, Version};
use super::git::{self, Git};

const ABOUT: &str = "ultra.json";
/// These win over any `.gitattributes`.
pub(super) const ATTRIBUTES: &str = "* -text -filter -ident -working-tree-encoding\n";
pub(super) const SETTINGS: &str = "\tbare = false\n\tcompression = 1\n\tfsync = loose-object\n\tfsyncMethod = batch\n\tprotectNTFS = false\n\
                        \tquotePath = false\n[gc]\n\tauto = 0\n[user]\n\tname = Ultra\n\temail = ultra@localhost\n";

/// Its fields are stored beside the repository.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Store {
    #[serde(skip)]
    pub(super) path: PathBuf,
    /// The top of the user's repository, or else the working folder.
    pub root: PathBuf,
    pub is_in_git: bool,
    /// The user's commit at the checkpoint.
    pub head: Option<String>,
    pub(super) object_format: String,
    /// Where the user's objects are linked to, if they are.
    pub(super) borrowed: Option<PathBuf>,
}

impl Store {
    /// `runs` is where Ultra keeps its own files, which may be inside the working folder.
    pub fn create(path: &Path, working: &Path, runs: &Path) -> Result<Self> {
        Self::remove(path);
        let repository = Repository::around(working)?;
        let mut store = Self {
            path: path.to_owned(),
            root: repository.as_ref().map_or(working, |it| &it.root).to_owned(),
            is_in_git: repository.is_some(),
            head: repository.as_ref().and_then(|it| it.head.clone()),
            object_format: repository.as_ref().map_or("sha1", |it| &it.object_format).to_owned(),
            borrowed: None,
        };
        let mut excluded = repository.as_ref().map(Repository::excludes).unwrap_or_default();
        if let Ok(inside) = runs.canonicalize()?.strip_prefix(&store.root) {
            let escaped = inside
                .as_os_str()
                .as_bytes()
                .iter()
                .flat_map(|&byte| [b'\\', byte].into_iter().skip(usize::from(byte == b'/')));
            excluded.extend(b"\n/".iter().copied().chain(escaped).chain(*b"/\n"));
        }
        store.init(path, "ref: refs/heads/none", SETTINGS, &excluded)?;
        if let Some(repository) = repository {
            store.borrowed = repository.lend(path);
            if store.borrowed.is_none() || repository.seed(path).is_err() {
                repository.seed_names(path)?;
            }
        }
        store.describe().map(|()| store)
    }

    pub(super) fn describe(&self) -> Result<()> {
        Ok(fs::write(self.place(ABOUT), serde_json::to_vec(self)?)?)
    }

    /// Whether a file was there, under any name, before the store was made.
    pub fn is_younger_than(&self, file: &fs::Metadata) -> bool {
        self.birth_order(file) == Some(Ordering::Less)
    }

    /// Whether a file was made after the store, as far as the file system can tell.
    pub(super) fn is_older_than(&self, file: &fs::Metadata) -> bool {
        self.birth_order(file) == Some(Ordering::Greater)
    }

    fn birth_order(&self, file: &fs::Metadata) -> Option<Ordering> {
        Some(file.created().ok()?.cmp(&self.place("HEAD").metadata().ok()?.modified().ok()?))
    }

    pub fn open(path: &Path) -> Result<Self> {
        let read = || anyhow::Ok(serde_json::from_slice(&fs::read(path.join(ABOUT))?)?);
        Ok(Self {
            path: path.to_owned(),
            ..read().with_context(|| format!("the checkpoint {} can't be read", path.display()))?
        })
    }

    /// With what it keeps in the user's repository.
    pub fn remove(path: &Path) {
        if let Some(borrowed) = Self::open(path).ok().and_then(|store| store.borrowed) {
            let _ = fs::remove_dir_all(&borrowed);
            let _ = borrowed.parent().map(fs::remove_dir);
        }
        let _ = fs::remove_dir_all(path);
    }

    /// For files that belong to it.
    pub fn place(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    /// Makes an empty repository. `git init` would copy the user's templates, with their hooks.
    pub(super) fn init(&self, path: &Path, head: &str, settings: &str, excluded: &[u8]) -> Result<()> {
        for folder in ["objects/info", "refs", "info"] {
            fs::create_dir_all(path.join(folder))?;
        }
        let format = match &*self.object_format {
            "sha1" => "[core]\n".to_owned(),
            other => format!("[extensions]\n\tobjectFormat = {other}\n[core]\n\trepositoryFormatVersion = 1\n"),
        };
        fs::write(path.join("config"), format + settings)?;
        fs::write(path.join("HEAD"), format!("{head}\n"))?;
        fs::write(path.join("info/attributes"), ATTRIBUTES)?;
        Ok(fs::write(path.join("info/exclude"), excluded)?)
    }

    pub(super) fn git(&self, words: &[&str]) -> Git {
        Git::in_store(&self.path, words)
    }

    pub(super) fn content(&self, version: &Version) -> Result<Vec<u8>> {
        self.git(&["cat-file", "blob", &version.id]).bytes()
    }

    pub(super) fn keep(&self, mode: u32, content: Vec<u8>) -> Result<Version> {
        Ok(Version { mode, id: self.git(&["hash-object", "-w", "--stdin"]).input(content).line()? })
    }

    /// What differs between two trees.
    pub fn edits(&self, from: &str, to: &str) -> Result<Vec<Edit>> {
        if from == to { Ok(Vec::new()) } else { edits_in(self.git(&["diff-tree", "-r", "-z", from, to])) }
    }

    pub fn files(&self, tree: &str) -> Result<BTreeMap<PathBuf, Version>> {
        let listed = self.git(&["ls-tree", "-r", "-z", tree]).bytes()?;
        let file = |(path, head): (PathBuf, &str)| Some((path, Version::parse(&head.replace(" blob", ""))?));
        Ok(git::entries(&listed).filter_map(file).collect())
    }

    /// What the user hadn't committed when the checkpoint, whose tree this is, was taken.
    pub fn uncommitted(&self, tree: &str) -> Result<Vec<Edit>> {
        match (&self.head, self.borrowed.is_some()) {
            (Some(head), true) => self.edits(head, tree),
            _ => Ok(Vec::new()),
        }
    }

    /// The same, less the files that only a filter makes differ.
    pub fn users_work(&self, tree: &str) -> Result<Vec<Edit>> {
        let (listed, mut edits) = (fs::read(self.place(UNCHANGED)).unwrap_or_default(), self.uncommitted(tree)?);
        let unchanged: HashSet<PathBuf> = git::fields(&listed).map(git::path).collect();
        edits.retain(|edit| !unchanged.contains(&edit.path));
        Ok(edits)
    }

    /// Git converts those, so a file may differ in them with no change of the user's.
    pub fn changes_only_line_ends(&self, edit: &Edit) -> Result<bool> {
        let (Some(old), Some(new)) = (&edit.old, &edit.new) else { return Ok(false) };
        let bare = |version| self.content(version).map(|content| content.into_iter().filter(|&it| it != b'\r'));
        Ok(old.mode == new.mode && bare(old)?.eq(bare(new)?))
    }

    /// The tree that has these edits made in `base`, or in nothing.
    pub fn tree_with(&self, base: Option<&str>, edits: &[Edit]) -> Result<String> {
        let scratch = tempfile::tempdir()?;
        let git = |words: &[&str]| self.git(words).on(scratch.path(), &scratch.path().join("index"));
        base.map(|base| git(&["read-tree", base]).bytes()).transpose()?;
        git(&["update-index", "-z", "--index-info"]).input(self.index_info(edits)).bytes()?;
        git(&["write-tree"]).line()
    }

    /// For `update-index -z --index-info`.
    pub(super) fn index_info(&self, edits: &[Edit]) -> Vec<u8> {
        let none = format!("0 {}", "0".repeat(if self.object_format == "sha1" { 40 } else { 64 }));
        let (removed, others): (Vec<_>, Vec<_>) = edits.iter().partition(|edit| edit.new.is_none());
        let line = |edit: &Edit| {
            let version = edit.new.as_ref().map_or(none.clone(), Version::to_string);
            [version.as_bytes(), b"\t", edit.path.as_os_str().as_bytes(), b"\0"].concat()
        };
        removed.into_iter().chain(others).flat_map(line).collect()
    }
}

fn edits_in(diff: Git) -> Result<Vec<Edit>> {
    let (output, mut edits) = (diff.bytes()?, Vec::new());
    let mut fields = git::fields(&output);
    while let Some((head, path)) = fields.next().zip(fields.next()) {
        let head = String::from_utf8_lossy(&head[1..]);
        let [old_mode, new_mode, old, new, _] = *head.split(' ').collect::<Vec<_>>() else {
            anyhow::bail!("git printed {head}")
        };
        let [old, new] = [(old_mode, old), (new_mode, new)].map(|(mode, id)| Version::parse(&format!("{mode} {id}")));
        edits.extend((old != new).then(|| Edit { path: git::path(path), old, new }));
    }
    Ok(edits)
}
