//! An image in a tool's result. A provider refuses the whole request for one that is false or too large.

use base64::prelude::{BASE64_STANDARD, Engine};

#[derive(Clone, Debug)]
pub struct Image {
    pub media_type: &'static str,
    pub base64: String,
}

impl Image {
    /// In base64 this is 5 MB, the most that every provider takes.
    pub(super) const MAX_BYTES: usize = 3_750_000;
    pub(super) const SIGNATURE_BYTES: u64 = 12;

    pub(super) fn new(bytes: &[u8]) -> Option<Self> {
        let media_type = Self::media_type(bytes).filter(|_| bytes.len() <= Self::MAX_BYTES)?;
        Some(Self { media_type, base64: BASE64_STANDARD.encode(bytes) })
    }

    pub(super) fn from_base64(text: String) -> Option<Self> {
        Self::new(&BASE64_STANDARD.decode(text).ok()?)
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
