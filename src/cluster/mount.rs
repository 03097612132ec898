//! Notices when a shared folder goes away. Its mount point would look like an empty store, and take writes.

use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

/// A file in the store, with a name that no other folder has.
pub(super) struct Mount(PathBuf);

impl Mount {
    /// The parent of a new store must be there, so that a share that isn't mounted gives an error.
    pub fn of(folder: &Path, may_be_new: bool) -> io::Result<Self> {
        if may_be_new {
            create(DirBuilder::new().mode(0o700), folder)?;
        }
        let marks = folder.join("marks");
        create(&DirBuilder::new(), &marks)?;
        if let Some(mark) = fs::read_dir(&marks)?.next() {
            return Ok(Self(mark?.path()));
        }
        let mark = marks.join(format!("{:016x}", fastrand::u64(..)));
        fs::write(&mark, "").map(|()| Self(mark))
    }

    pub async fn is_there(&self) -> bool {
        tokio::fs::try_exists(&self.0).await.unwrap_or(false)
    }
}

fn create(builder: &DirBuilder, folder: &Path) -> io::Result<()> {
    builder.create(folder).or_else(|error| if error.kind() == ErrorKind::AlreadyExists { Ok(()) } else { Err(error) })
}
