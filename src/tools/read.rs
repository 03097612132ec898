//! `read`: part of a text file, or an image.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Result, ensure};
use encoding_rs_io::DecodeReaderBytes;
use schemars::JsonSchema;
use serde::Deserialize;

use super::image::Image;
use super::output::ToolOutput;
use super::text_file::ensure_regular_file;
use super::tool::{Arguments, Tool};
use crate::system::keys::Redacted;
use crate::workspace::{MAX_BYTES, MAX_LINES, Workspace};

pub(super) fn tool() -> Tool {
    Tool::new::<ReadFile>(
        "read",
        "Read a text file, or a PNG, JPEG, GIF or WebP image. Gives at most 2,000 lines or 50 KB, and says where to go on.",
    )
}

#[derive(Deserialize, JsonSchema)]
struct ReadFile {
    /// The file, relative to the working folder or absolute.
    path: String,
    /// The first line to read, counting from 1.
    offset: Option<usize>,
    /// The byte of that line to start at, counting from 1. It is for a line of more than 50 KB.
    column: Option<usize>,
    /// The most lines to read.
    limit: Option<usize>,
}

impl Arguments for ReadFile {
    async fn run(self, workspace: &mut Workspace) -> Result<ToolOutput> {
        let path = workspace.resolve(&self.path)?;
        ensure_regular_file(&path)?;
        workspace.note_read(&path);
        let (first, limit) = (self.offset.unwrap_or(1).max(1), self.limit.unwrap_or(MAX_LINES).clamp(1, MAX_LINES));
        let column = self.column.unwrap_or(1).max(1);
        let read = move || if is_image(&path)? { image(&path) } else { Ok(lines(&path, first, column, limit)?.into()) };
        tokio::task::spawn_blocking(read).await?
    }
}

fn lines(path: &Path, first: usize, column: usize, limit: usize) -> Result<String> {
    let mut file = BufReader::new(Redacted::new(DecodeReaderBytes::new(File::open(path)?)));
    for number in 1..first {
        file.skip_until(b'\n')?;
        ensure!(!file.fill_buf()?.is_empty(), "offset {first} is past the end: the file ends at line {number}");
    }
    let mut skipped = (&mut file).take(column as u64 - 1);
    skipped.skip_until(b'\n')?;
    ensure!(skipped.limit() == 0, "column {column} is past the end of line {first}");
    let mut window = Vec::new();
    file.take(MAX_BYTES as u64 + 1).read_to_end(&mut window)?;
    // A source file may have a NUL in a string.
    let nuls = window.iter().filter(|&&byte| byte == 0).count();
    ensure!(nuls <= 1 + window.len() / 500, "{} is a binary file", path.display());

    let (mut text, mut used, mut next) = (String::new(), 0, first);
    for line in window.split_inclusive(|&byte| byte == b'\n').take(limit) {
        let shown = String::from_utf8_lossy(line);
        if text.len() + shown.len() > MAX_BYTES {
            break;
        }
        (used, next) = (used + line.len(), next + 1);
        text += &shown;
    }
    Ok(match used {
        0 if window.is_empty() => "(The file is empty.)".to_owned(),
        0 => {
            let (start, used) = start_of_line(&window);
            format!("{start}\n\n[Line {first} is cut at 50 KB. Go on with offset={first} column={}.]", column + used)
        }
        _ if used == window.len() => text,
        _ => format!("{text}\n[Lines {first} to {}. Go on with offset={next}.]", next - 1),
    })
}

/// As much of a line as fits, and how many bytes that took. Bytes that aren't UTF-8 grow when they are replaced.
fn start_of_line(line: &[u8]) -> (String, usize) {
    let (mut text, mut used) = (String::new(), 0);
    for chunk in line.utf8_chunks() {
        let fitting = chunk.valid().floor_char_boundary(MAX_BYTES - text.len());
        text += &chunk.valid()[..fitting];
        used += fitting;
        if fitting < chunk.valid().len() || text.len() + 2 * char::MAX_LEN_UTF8 > MAX_BYTES {
            break;
        }
        text.push(char::REPLACEMENT_CHARACTER);
        used += chunk.invalid().len();
    }
    (text, used)
}

fn is_image(path: &Path) -> Result<bool> {
    Ok(Image::media_type(&start_of(path, Image::SIGNATURE_BYTES)?).is_some())
}

fn image(path: &Path) -> Result<ToolOutput> {
    let image = Image::new(&start_of(path, Image::MAX_BYTES as u64 + 1)?)?;
    Ok(ToolOutput {
        image: Some(image),
        ..format!("The image {}.", path.file_name().unwrap_or_default().display()).into()
    })
}

fn start_of(path: &Path, most: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(most).read_to_end(&mut bytes)?;
    Ok(bytes)
}
