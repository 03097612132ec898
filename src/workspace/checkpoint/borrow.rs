//! What a checkpoint takes from the user's repository, so that it needn't read the files that git knows already.
//!
//! The objects are hard links, which cost no room and outlast `git gc`. The index is a copy.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::git::{self, Git};
use crate::system::git::repository_of;

/// Lists the files that differ from their committed objects only by a filter or by their line ends.
pub(super) const UNCHANGED: &str = "unchanged";
/// With any of these, what git stores of a file may not be its bytes.
const CONVERSIONS: [&str; 6] = ["filter", "ident", "working-tree-encoding", "text", "eol", "crlf"];

pub(super) struct Repository {
    pub root: PathBuf,
    pub head: Option<String>,
    pub object_format: String,
    common: PathBuf,
    index: PathBuf,
    /// Those of its settings that matter here, by their names in lower case.
    settings: Vec<(String, String)>,
}

impl Repository {
    /// Gives `None` outside a repository, and in a folder that its repository ignores.
    pub fn around(working: &Path) -> Result<Option<Self>> {
        let Some(root) = repository_of(working) else { return Ok(None) };
        let git = |words: &[&str]| Git::in_repository(root, words);
        if root != working && git(&["check-ignore", "-q"]).arg(working.join("any")).output()?.status.success() {
            return Ok(None);
        }
        let found = git(&[
            "rev-parse",
            "--show-object-format",
            "--git-common-dir",
            "--git-path",
            "index",
            "-q",
            "--verify",
            "HEAD",
        ])
        .output()?;
        let mut lines = found.stdout.split(|&byte| byte == b'\n').filter(|line| !line.is_empty());
        let (Some(format), Some(common), Some(index)) = (lines.next(), lines.next(), lines.next()) else {
            return Ok(None);
        };
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let settings =
            git(&["config", "-z", "--path", "--get-regexp", r"^core\.(autocrlf|excludesfile|attributesfile)$"])
                .output()?
                .stdout;
        let settings = git::fields(&settings)
            .map(text)
            .filter_map(|it| it.split_once('\n').map(|(name, value)| (name.to_owned(), value.to_owned())));
        Ok(Some(Self {
            root: root.to_owned(),
            head: lines.next().map(text),
            object_format: text(format),
            common: root.join(git::path(common)),
            index: root.join(git::path(index)),
            settings: settings.collect(),
        }))
    }

    /// The rules for ignoring that aren't in the folder itself.
    pub fn excludes(&self) -> Vec<u8> {
        let files = self
            .setting("core.excludesfile")
            .map(|path| self.root.join(path))
            .into_iter()
            .chain([self.common.join("info/exclude")]);
        files.filter_map(|path| fs::read(path).ok()).collect::<Vec<_>>().join(&b'\n')
    }

    /// Gives where the links are: in the store, or else, if that is on another file system, in the user's `.git`.
    pub fn lend(&self, store: &Path) -> Option<PathBuf> {
        let device = |path: &Path| path.metadata().map(|it| it.dev()).ok();
        let run = store.parent()?.file_name()?;
        let mut places = [store.join("borrowed"), self.common.join("ultra").join(run)]
            .into_iter()
            .skip(usize::from(device(store) != device(&self.common)));
        let place = places.find(|place| {
            link_objects(&self.common.join("objects"), place).inspect_err(|_| drop(fs::remove_dir_all(place))).is_ok()
        })?;
        fs::write(store.join("objects/info/alternates"), [place.as_os_str().as_bytes(), b"\n"].concat()).ok()?;
        let _ = fs::copy(self.common.join("shallow"), store.join("shallow"));
        Some(place)
    }

    /// Gives the store the user's index, less what it can't be trusted in.
    pub fn seed(&self, store: &Path) -> Result<()> {
        let index = store.join("index");
        // Git trusts an entry only if it is older than the index.
        let modified = self.index.metadata()?.modified()?;
        fs::copy(&self.index, &index)?;
        File::options().write(true).open(&index)?.set_modified(modified)?;
        let git = |words: &[&str]| Git::in_store(store, words).on(&self.root, &index);
        let listed = git(&["ls-files", "-v", "--stage", "-z"]).bytes()?;
        let entries: Vec<_> = git::fields(&listed)
            .filter_map(|entry| Some(entry.split_at(entry.iter().position(|&it| it == b'\t')? + 1)))
            .collect();
        let converted = self.converted(&entries)?;
        if let Some(head) = self.head.as_deref().filter(|_| !converted.is_empty()) {
            let changed = git(&["diff-index", "--name-only", "-z", head]).bytes()?;
            let changed: HashSet<&[u8]> = git::fields(&changed).collect();
            let unchanged = converted.iter().filter(|path| !changed.contains(&path[..]));
            fs::write(
                store.join(UNCHANGED),
                unchanged.flat_map(|path| [&path[..], b"\0"].concat()).collect::<Vec<_>>(),
            )?;
        }
        // Submodules, conflicts, and the files that git was told not to look at.
        let is_sound = |head: &[u8]| head.starts_with(b"H 1") && !head.starts_with(b"H 16") && head.ends_with(b" 0\t");
        let doubted = entries.iter().filter(|(head, path)| !is_sound(head) || converted.contains(*path));
        let doubted: Vec<PathBuf> = doubted.map(|(_, path)| git::path(path)).collect();
        if !doubted.is_empty() {
            git(&["update-index", "--force-remove", "-z", "--stdin"]).paths(&doubted).bytes()?;
        }
        Ok(fs::write(
            store.join("tracked"),
            doubted.iter().flat_map(|path| [path.as_os_str().as_bytes(), b"\0"].concat()).collect::<Vec<_>>(),
        )?)
    }

    /// Where nothing can be borrowed, the store only learns which files are tracked, since no rule ignores those.
    pub fn seed_names(&self, store: &Path) -> Result<()> {
        let _ = fs::remove_file(store.join("index"));
        Ok(fs::write(store.join("tracked"), Git::in_repository(&self.root, &["ls-files", "-z"]).bytes()?)?)
    }

    /// The paths among these entries whose objects may differ from their files.
    fn converted(&self, entries: &[(&[u8], &[u8])]) -> Result<HashSet<Vec<u8>>> {
        let in_tree = entries
            .iter()
            .filter(|(_, path)| path.ends_with(b".gitattributes"))
            .map(|(_, path)| self.root.join(git::path(path)));
        let of_user = self
            .setting("core.attributesfile")
            .map(PathBuf::from)
            .or_else(|| Some(std::env::home_dir()?.join(".config/git/attributes")));
        let mut rules =
            in_tree.chain([self.root.join(".gitattributes"), self.common.join("info/attributes")]).chain(of_user);
        let converts = |path: PathBuf| {
            fs::read_to_string(path).is_ok_and(|text| CONVERSIONS.iter().any(|word| text.contains(word)))
        };
        if self.setting("core.autocrlf").is_none_or(|it| it == "false") && !rules.any(converts) {
            return Ok(HashSet::new());
        }
        let git = |words: &[&str]| Git::in_repository(&self.root, words);
        let paths = entries.iter().flat_map(|(_, path)| [path, &b"\0"[..]].concat()).collect();
        let attributes =
            git(&["check-attr", "-z", "--stdin", "filter", "working-tree-encoding"]).input(paths).bytes()?;
        let fields: Vec<_> = attributes.split(|&byte| byte == 0).collect();
        let filtered =
            fields.chunks_exact(3).filter(|it| it[2] != b"unspecified" && it[2] != b"unset").map(|it| it[0].to_vec());
        // Any other conversion changes a file's size.
        let ids = entries
            .iter()
            .flat_map(|(head, _)| [head.split(|&it| it == b' ').nth(2).unwrap_or_default(), b"\n"].concat())
            .collect();
        let sizes = git(&["cat-file", "--buffer", "--batch-check=%(objectsize)"])
            .env("GIT_NO_LAZY_FETCH", "1")
            .input(ids)
            .line()?;
        let differs = |path: &[u8], size: &str| {
            self.root.join(git::path(path)).symlink_metadata().is_ok_and(|file| size.parse() != Ok(file.len()))
        };
        let resized = entries.iter().zip(sizes.lines()).filter(|((_, path), size)| differs(path, size));
        Ok(filtered.chain(resized.map(|((_, path), _)| path.to_vec())).collect())
    }

    fn setting(&self, name: &str) -> Option<&str> {
        self.settings.iter().rfind(|(known, _)| known == name).map(|(_, value)| &**value)
    }
}

/// With those of the repositories that it borrows from in turn.
fn link_objects(objects: &Path, place: &Path) -> io::Result<()> {
    fs::create_dir_all(place)?;
    for folder in fs::read_dir(objects)? {
        let name = folder?.file_name();
        if name.len() != 2 && name != "pack" {
            continue;
        }
        fs::create_dir_all(place.join(&name))?;
        for file in fs::read_dir(objects.join(&name))? {
            let file = Path::new(&name).join(file?.file_name());
            let is_object =
                file.extension().is_none_or(|it| it == "pack" || it == "idx") && !file.ends_with("multi-pack-index");
            if is_object && !file.to_string_lossy().contains("tmp") {
                fs::hard_link(objects.join(&file), place.join(&file))
                    .or_else(|error| if error.kind() == io::ErrorKind::AlreadyExists { Ok(()) } else { Err(error) })?;
            }
        }
    }
    let alternates = fs::read_to_string(objects.join("info/alternates")).unwrap_or_default();
    alternates
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .try_for_each(|line| link_objects(&objects.join(line), place))
}
