//! Symbolic links that lead out of a project. A cloned repository could use one to read or write the user's own files.

use std::path::{self, Component, Path, PathBuf};
use std::{fs, io};

use rustix::io::Errno;

use super::git;

/// As in Linux.
const MAX_LINKS: usize = 40;

/// A link inside a project, and where it leads.
struct Escape {
    link: PathBuf,
    target: PathBuf,
}

/// The path with no links in it. Its end need not exist.
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    follow(path, &mut Vec::new())
}

/// Fails if a link below `root` takes this path out of it. One that git calls untracked came with no clone, and passes.
pub fn check(root: &Path, path: &Path) -> io::Result<()> {
    let root = resolve(root)?;
    let found = escapes(path, |link| link.starts_with(&root).then_some(root.clone()))?;
    let is_users = |escape: &Escape| root.join(".git").exists() && git::tracks(&escape.link) == Some(false);
    found.into_iter().rfind(|escape| !is_users(escape)).map_or(Ok(()), |escape| Err(escape.into()))
}

/// For a path that the user has named, who may have links of their own: only one that git tracks counts.
pub fn check_tracked(path: &Path) -> io::Result<()> {
    let found = escapes(path, |link| git::repository_of(link.parent()?).map(Path::to_owned))?;
    found.into_iter().find(|escape| git::tracks(&escape.link) == Some(true)).map_or(Ok(()), |escape| Err(escape.into()))
}

/// `root_of` gives the folder that a link must stay in, if there is one.
fn escapes(path: &Path, root_of: impl Fn(&Path) -> Option<PathBuf>) -> io::Result<Vec<Escape>> {
    let (mut links, mut escapes) = (Vec::new(), Vec::new());
    let end = follow(path, &mut links)?;
    for link in links {
        // A link that stays inside can still carry a later `..` out.
        if root_of(&link).is_some_and(|root| !end.starts_with(root)) {
            escapes.push(Escape { link, target: end.clone() });
        }
    }
    Ok(escapes)
}

/// Adds each link that it meets to `links`.
fn follow(path: &Path, links: &mut Vec<PathBuf>) -> io::Result<PathBuf> {
    let mut resolved = PathBuf::new();
    for component in path::absolute(path)?.components() {
        if component == Component::ParentDir {
            resolved.pop();
            continue;
        }
        resolved.push(component);
        if let Ok(target) = fs::read_link(&resolved) {
            if links.len() == MAX_LINKS {
                return Err(Errno::LOOP.into());
            }
            links.push(resolved.clone());
            resolved = follow(&resolved.with_file_name(target), links)?;
        }
    }
    Ok(resolved)
}

impl From<Escape> for io::Error {
    fn from(Escape { link, target }: Escape) -> Self {
        let (link, target) = (link.display(), target.display());
        Self::other(format!("{link} is a link that leads out of the project, to {target}, so it isn't followed"))
    }
}
