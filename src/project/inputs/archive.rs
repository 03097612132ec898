//! The ZIP file that a workbook or a DOCX is.

use std::io::{self, Cursor, Read};

use anyhow::{Context, Result, ensure};
use zip::ZipArchive;

const MAX_UNPACKED_BYTES: u64 = 512 << 20;
/// Office encrypts a file into the container of its older formats.
const OLD_CONTAINER: [u8; 4] = [0xd0, 0xcf, 0x11, 0xe0];

pub(super) type Archive<'a> = ZipArchive<Cursor<&'a [u8]>>;

/// Counts what one file unpacks to, and keeps none of it.
#[derive(Default)]
pub(super) struct Unpacked(u64);

pub(super) fn open(bytes: &[u8]) -> Result<Archive<'_>> {
    ensure!(!bytes.starts_with(&OLD_CONTAINER), "it has a password, or is in an older format; save it anew with none");
    let mut archive = ZipArchive::new(Cursor::new(bytes)).context("it is damaged, or isn't what its extension says")?;
    let (mut stated, mut real) = (Unpacked::default(), Unpacked::default());
    for index in 0..archive.len() {
        stated.add(archive.by_index_raw(index)?.size())?;
    }
    for index in 0..archive.len() {
        real.drain(archive.by_index(index)?)?;
    }
    Ok(archive)
}

impl Unpacked {
    /// Data that breaks off counts as far as it goes.
    pub fn drain(&mut self, data: impl Read) -> Result<()> {
        let mut limited = data.take(MAX_UNPACKED_BYTES + 1);
        let _ = io::copy(&mut limited, &mut io::sink());
        self.add(MAX_UNPACKED_BYTES + 1 - limited.limit())
    }

    fn add(&mut self, bytes: u64) -> Result<()> {
        self.0 = self.0.saturating_add(bytes);
        ensure!(self.0 <= MAX_UNPACKED_BYTES, "it unpacks to more than the limit of {} MiB", MAX_UNPACKED_BYTES >> 20);
        Ok(())
    }
}
