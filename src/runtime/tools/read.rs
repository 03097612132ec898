//! `read`: part of a text file, or an image.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use encoding_rs_io::DecodeReaderBytes;
use schemars::JsonSchema;
use serde::Deserialize;

use super::listing::{MAX_BYTES, MAX_LINES};
use super::{Arguments, Image, Tool, ToolOutput, Workspace, ensure_regular_file};

pub(super) static TOOL: Tool = Tool::new::<ReadFile>(
    "read",
    "Read a text file, or a PNG, JPEG, GIF or WebP image. Gives at most 2,000 lines or 50 KB, and says where to go on.",
);

/// In base64 this is 5 MB, the most that every provider takes.
const MAX_IMAGE_BYTES: u64 = 3_750_000;

#[derive(Deserialize, JsonSchema)]
struct ReadFile {
    /// The file, relative to the working folder or absolute.
    path: String,
    /// The first line to read, counting from 1.
    offset: Option<usize>,
    /// The most lines to read.
    limit: Option<usize>,
}

impl Arguments for ReadFile {
    async fn run(self, workspace: &mut Workspace) -> Result<ToolOutput> {
        let path = workspace.resolve(&self.path);
        ensure_regular_file(&path)?;
        let (first, limit) = (self.offset.unwrap_or(1).max(1), self.limit.unwrap_or(MAX_LINES).clamp(1, MAX_LINES));
        let read = move || match image_type(&path)? {
            Some(media_type) => image(&path, media_type),
            None => lines(&path, first, limit).map(ToolOutput::from),
        };
        tokio::task::spawn_blocking(read).await?
    }
}

fn lines(path: &Path, first: usize, limit: usize) -> Result<String> {
    let mut file = BufReader::new(DecodeReaderBytes::new(File::open(path)?));
    for number in 1..first {
        file.skip_until(b'\n')?;
        ensure!(!file.fill_buf()?.is_empty(), "offset {first} is past the end: the file ends at line {number}");
    }
    let mut window = Vec::new();
    file.take(MAX_BYTES as u64 + 1).read_to_end(&mut window)?;
    if window.contains(&0) {
        bail!("{} is a binary file", path.display());
    }
    let window = String::from_utf8_lossy(&window);
    let line_ends = window.split_inclusive('\n').scan(0, |end, line| {
        *end += line.len();
        Some(*end)
    });
    let shown = line_ends.take(limit).take_while(|&end| end <= MAX_BYTES).enumerate().last();
    let text = |end: usize| &window[..window.floor_char_boundary(end)];
    Ok(match shown {
        None if window.is_empty() => "(The file is empty.)".to_owned(),
        None => {
            format!("{}\n\n[Line {first} is cut at 50 KB. The next one is at offset={}.]", text(MAX_BYTES), first + 1)
        }
        Some((_, end)) if end == window.len() => text(end).to_owned(),
        Some((more, end)) => {
            format!("{}\n[Lines {first} to {}. Go on with offset={}.]", text(end), first + more, first + more + 1)
        }
    })
}

/// A name proves nothing, and a provider refuses the whole request for one false image.
fn image_type(path: &Path) -> Result<Option<&'static str>> {
    let mut start = Vec::new();
    File::open(path)?.take(12).read_to_end(&mut start)?;
    Ok(match start[..] {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', .., b'W', b'E', b'B', b'P'] => Some("image/webp"),
        _ => None,
    })
}

fn image(path: &Path, media_type: &'static str) -> Result<ToolOutput> {
    ensure!(fs::metadata(path)?.len() <= MAX_IMAGE_BYTES, "the image is larger than the limit of 3.75 MB");
    let image = Image { media_type, base64: BASE64_STANDARD.encode(fs::read(path)?) };
    Ok(ToolOutput {
        image: Some(image),
        ..format!("The image {}.", path.file_name().unwrap_or_default().display()).into()
    })
}
