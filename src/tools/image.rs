//! An image in a request. A provider refuses the whole request for one that is false or too large.

use std::io::Cursor;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use image::ImageReader;

#[derive(Clone, Debug)]
pub struct Image {
    pub media_type: &'static str,
    pub base64: String,
}

impl Image {
    /// In base64 this is 5 MB, the most that every provider takes.
    pub(super) const MAX_BYTES: usize = 3_750_000;
    /// In pixels, the most that Anthropic takes.
    const MAX_SIDE: u32 = 8000;
    pub(super) const SIGNATURE_BYTES: u64 = 12;

    pub fn new(bytes: &[u8]) -> Result<Self> {
        let media_type = Self::media_type(bytes).context("it is no PNG, JPEG, GIF or WebP")?;
        ensure!(bytes.len() <= Self::MAX_BYTES, "the image is larger than the limit of 3.75 MB");
        if let Ok((width, height)) = ImageReader::new(Cursor::new(bytes)).with_guessed_format()?.into_dimensions() {
            ensure!(
                width.max(height) <= Self::MAX_SIDE,
                "the image has {width} by {height} pixels, and the limit is 8,000 a side"
            );
        }
        Ok(Self { media_type, base64: BASE64_STANDARD.encode(bytes) })
    }

    pub fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, self.base64)
    }

    pub fn from_base64(text: String) -> Result<Self> {
        Self::new(&BASE64_STANDARD.decode(text)?)
    }

    pub(super) fn media_type(start: &[u8]) -> Option<&'static str> {
        match start {
            [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
            [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
            [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("image/gif"),
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
            _ => None,
        }
    }
}
