//! Writes a file whole or not at all. One that was there keeps its mode, owner, attributes and links.

use std::ffi::OsStr;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, BufWriter, ErrorKind, Read, Seek, Write};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use anyhow::{Context, Result};
use tempfile::NamedTempFile;
use xattr::FileExt as _;

use super::links;

/// The umask applies to both.
const USUAL_MODE: u32 = 0o666;
const PRIVATE_MODE: u32 = 0o600;

const DRAFT: &str = ".ultra-";

pub trait Content: Write + Seek {}
impl<T: Write + Seek> Content for T {}

/// Makes the folders above the file too.
pub fn write(path: &Path, content: &[u8]) -> Result<()> {
    write_with(path, |file| Ok(file.write_all(content)?))
}

/// Leaves a file alone that is right already.
pub fn update(path: &Path, content: &[u8]) -> Result<()> {
    if fs::read(path).is_ok_and(|there| there == content) { Ok(()) } else { write(path, content) }
}

/// For content that is too large to hold twice.
pub fn write_with(path: &Path, fill: impl FnOnce(&mut dyn Content) -> Result<()>) -> Result<()> {
    replace(path, USUAL_MODE, fill).with_context(|| format!("can't write {}", path.display()))
}

/// Only its owner can read a new file.
pub fn write_private(path: &Path, fill: impl FnOnce(&mut dyn Content) -> Result<()>) -> Result<()> {
    replace(path, PRIVATE_MODE, fill).with_context(|| format!("can't write {}", path.display()))
}

/// Fails if a write would, as far as that shows beforehand. It leaves nothing behind.
pub fn check(path: &Path) -> Result<()> {
    let probe = || {
        links::check_tracked(path)?;
        match fs::metadata(path) {
            Ok(there) if there.is_file() || there.is_dir() => drop(File::options().write(true).open(path)?),
            Ok(_) => {}
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let path = links::resolve(path)?;
                new_draft(path.ancestors().find(|it| it.exists()).context("it has no folder")?, PRIVATE_MODE)?;
            }
            Err(error) => return Err(error.into()),
        }
        anyhow::Ok(())
    };
    probe().with_context(|| format!("can't write {}", path.display()))
}

fn replace(path: &Path, mode: u32, fill: impl FnOnce(&mut dyn Content) -> Result<()>) -> Result<()> {
    links::check_tracked(path)?;
    if fs::metadata(path).is_ok_and(|it| !it.is_file()) {
        // A device or a pipe, such as /dev/stdout, has nothing to keep.
        return Ok(fs::write(path, collect(fill)?)?);
    }
    let path = links::resolve(path)?;
    let folder = path.parent().context("it is the root")?;
    // Opening it shows whether it may be written, which a rename wouldn't ask.
    let draft = match File::options().read(true).write(true).open(&path) {
        Ok(old) => match draft_like(&old, folder)? {
            Some(draft) => draft,
            None => return Ok(overwrite(&old, &collect(fill)?)?),
        },
        Err(error) if error.kind() == ErrorKind::NotFound => {
            fs::create_dir_all(folder).and_then(|()| new_draft(folder, mode))?
        }
        Err(error) => return Err(error.into()),
    };
    let permissions = draft.as_file().metadata()?.permissions();
    let mut writer = BufWriter::new(draft.as_file());
    fill(&mut writer)?;
    writer.flush()?;
    drop(writer);
    // Writing clears the set-user-ID bit. Some file systems have no modes to set.
    let _ = draft.as_file().set_permissions(permissions);
    draft.as_file().sync_all()?;
    match draft.persist(&path) {
        // A file that is mounted by itself, as containers have them, can't be renamed over.
        Err(failed) if failed.error.kind() == ErrorKind::ResourceBusy => {
            let old = File::options().read(true).write(true).open(&path)?;
            Ok(overwrite(&old, &fs::read(failed.file.path())?)?)
        }
        persisted => Ok(persisted.map(drop).map_err(|failed| failed.error)?),
    }
}

fn collect(fill: impl FnOnce(&mut dyn Content) -> Result<()>) -> Result<Vec<u8>> {
    let mut content = io::Cursor::new(Vec::new());
    fill(&mut content).map(|()| content.into_inner())
}

/// Whether a write that was cut off may have left a file of this name.
pub fn is_draft(name: &OsStr) -> bool {
    let random = name.to_str().and_then(|name| name.strip_prefix(DRAFT));
    random.is_some_and(|it| it.len() == 6 && it.bytes().all(|byte| byte.is_ascii_alphanumeric()))
}

fn new_draft(folder: &Path, mode: u32) -> io::Result<NamedTempFile> {
    tempfile::Builder::new().prefix(DRAFT).permissions(Permissions::from_mode(mode)).tempfile_in(folder)
}

/// Gives `None` if no other file can take the old one's place with all that it has.
fn draft_like(old: &File, folder: &Path) -> io::Result<Option<NamedTempFile>> {
    let metadata = old.metadata()?;
    if metadata.nlink() > 1 {
        return Ok(None);
    }
    match new_draft(folder, PRIVATE_MODE) {
        Ok(draft) => Ok(copy_metadata(old, &metadata, draft.as_file()).is_ok().then_some(draft)),
        Err(error) if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem) => Ok(None),
        Err(error) => Err(error),
    }
}

fn copy_metadata(old: &File, metadata: &Metadata, draft: &File) -> io::Result<()> {
    fchown(draft, Some(metadata.uid()), Some(metadata.gid()))?;
    // Access control lists are among these.
    for name in old.list_xattr().into_iter().flatten() {
        draft.set_xattr(&name, &old.get_xattr(&name)?.unwrap_or_default())?;
    }
    draft.set_permissions(metadata.permissions())
}

/// Writes in place. What needs more room goes first, so a full disk stops it before any old byte has changed.
fn overwrite(mut file: &File, new: &[u8]) -> io::Result<()> {
    let mut old = Vec::new();
    file.read_to_end(&mut old)?;
    let (head, tail) = new.split_at(old.len().min(new.len()));
    let written = (file.write_all_at(tail, head.len() as u64))
        .and_then(|()| file.write_all_at(head, 0))
        .and_then(|()| file.set_len(new.len() as u64));
    if written.is_err() {
        let _ = file.set_len(old.len() as u64);
        let _ = file.write_all_at(&old, 0);
    }
    written.and_then(|()| file.sync_all())
}
