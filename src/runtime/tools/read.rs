//! `read`: part of a text file, or an image.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use encoding_rs_io::DecodeReaderBytes;
use schemars::JsonSchema;
use serde::Deserialize;

use super::listing::{MAX_BYTES, MAX_LINES};
use super::{Arguments, Image, Tool, ToolOutput, Workspace, ensure_regular_file};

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
    /// The most lines to read.
    limit: Option<usize>,
}

impl Arguments for ReadFile {
    async fn run(self, workspace: &mut Workspace) -> Result<ToolOutput> {
        let path = workspace.resolve(&self.path);
        ensure_regular_file(&path)?;
        let (first, limit) = (self.offset.unwrap_or(1).max(1), self.limit.unwrap_or(MAX_LINES).clamp(1, MAX_LINES));
        let read =
            move || if is_image(&path)? { image(&path) } else { lines(&path, first, limit).map(ToolOutput::from) };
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

fn is_image(path: &Path) -> Result<bool> {
    Ok(Image::media_type(&start_of(path, Image::SIGNATURE_BYTES)?).is_some())
}

fn image(path: &Path) -> Result<ToolOutput> {
    let image = Image::new(&start_of(path, Image::MAX_BYTES as u64 + 1)?)
        .context("the image is larger than the limit of 3.75 MB")?;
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
