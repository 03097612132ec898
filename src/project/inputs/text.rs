//! The text of an input file.

use anyhow::{Result, anyhow, ensure};
use encoding_rs::Encoding;

use crate::text;

/// `encoding` is for a file that isn't Unicode.
pub(super) fn decode(bytes: &[u8], encoding: Option<&'static Encoding>) -> Result<String> {
    // In UTF-16 and ISO-2022-JP, other letters look like ASCII.
    let text = match (text::decode(bytes), encoding) {
        (Ok(text), None) => text,
        (Ok(text), Some(named)) if named.is_ascii_compatible() => text,
        (_, Some(named)) => {
            let (text, _, is_malformed) = named.decode(bytes);
            ensure!(!is_malformed, "it is neither Unicode nor {}", named.name());
            text.into_owned()
        }
        (Err(_), None) if bytes.contains(&0) => String::from('\0'),
        (Err(error), None) => {
            let line = error.line;
            return Err(anyhow!("line {line} isn't UTF-8; name the file's encoding, as in `--encoding windows-1252`"));
        }
    };
    ensure!(
        !text.contains('\0'),
        "it holds NUL bytes, as a binary file does; if it is UTF-16 with no byte-order mark, pass `--encoding utf-16le`"
    );
    Ok(text)
}

pub(super) fn with_line_feeds(text: &str) -> String {
    let (mut lines, mut whole) = (text.split('\r'), String::with_capacity(text.len()));
    whole += lines.next().unwrap_or_default();
    for line in lines {
        whole.extend(["\n", line.strip_prefix('\n').unwrap_or(line)]);
    }
    whole
}
