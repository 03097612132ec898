//! The text of a PDF's pages. A page that has none, such as a scan, becomes a picture.

use std::io::{self, ErrorKind, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::slice;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use flate2::bufread::ZlibDecoder;
use hayro::hayro_interpret::{InterpreterCache, InterpreterSettings};
use hayro::hayro_syntax::object::{Array, Stream};
use hayro::hayro_syntax::page::Page;
use hayro::hayro_syntax::{Filter, LoadPdfError, Pdf};
use hayro::vello_cpu::color::palette::css::WHITE;
use hayro::{PixmapSettings, RenderCache, RenderSettings};
use image::RgbaImage;

use super::pdf_page::Content;
use crate::project::inputs::archive::Unpacked;
use crate::project::inputs::attachments::Attachments;

/// About 140 dots an inch, for a letter.
const PAGE_PIXELS: f32 = 1600.0;
/// Some programs put a little after the mark that ends a file.
const TAIL_BYTES: usize = 4096;

pub(super) fn pages(bytes: Vec<u8>, attachments: &mut Attachments) -> Result<Vec<String>> {
    // The parser would take what is left of a file for all of it.
    let end = bytes.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1);
    let has_end = bytes[end.saturating_sub(TAIL_BYTES)..end].windows(5).any(|it| it == b"%%EOF");
    check_size(&bytes)?;
    ensure!(has_end, "it breaks off, or is no PDF");
    let read = || {
        let pdf = match Pdf::new(bytes) {
            Ok(pdf) => pdf,
            Err(LoadPdfError::Decryption(_)) => bail!("it needs a password; save a copy that has none"),
            Err(LoadPdfError::Invalid) => bail!("it is damaged, or no PDF"),
        };
        let (fonts, pictures) = (InterpreterCache::new(), RenderCache::new());
        let (mut pages, mut unpacked) = (Vec::new(), Unpacked::default());
        for (page, number) in pdf.pages().iter().zip(1..) {
            ensure!(!is_damaged(page, &mut unpacked)?, "its page {number} is damaged");
            let Content { text, needs_picture } = Content::of(page, &fonts);
            let label = needs_picture.then(|| attachments.add_drawn(picture(page, &pictures)?.into())).transpose()?;
            pages.push(label.into_iter().chain(Some(text).filter(|it| !it.is_empty())).collect::<Vec<_>>().join("\n"));
        }
        ensure!(pages.iter().any(|page| !page.is_empty()), "its pages are blank");
        Ok(pages)
    };
    catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|_| Err(anyhow!("it is damaged")))
}

/// The parser has no limit of its own, and unpacks streams as soon as it opens a file.
fn check_size(bytes: &[u8]) -> Result<()> {
    let mut unpacked = Unpacked::default();
    for keyword in regex::bytes::Regex::new(r"\bstream\s*")?.find_iter(bytes) {
        // A stream may be packed several times over.
        let layers = |depth: usize| {
            let packed: Box<dyn Read> = Box::new(ZlibDecoder::new(&bytes[keyword.end()..]));
            (1..depth).fold(packed, |inner, _| Box::new(flate2::read::ZlibDecoder::new(inner)))
        };
        for depth in (1..8).take_while(|&depth| layers(depth).read_exact(&mut [0]).is_ok()) {
            unpacked.drain(layers(depth))?;
        }
    }
    Ok(())
}

/// The parser would show such a page as far as it goes.
fn is_damaged(page: &Page, unpacked: &mut Unpacked) -> Result<bool> {
    let several = page.raw().get::<Array>("Contents".as_bytes());
    let streams =
        several.iter().flat_map(|it| it.iter::<Stream>()).chain(page.raw().get::<Stream>("Contents".as_bytes()));
    for stream in streams {
        let packed = match stream.filters()[..] {
            [Filter::FlateDecode] => stream.raw_data().into_owned(),
            [Filter::Ascii85Decode, Filter::FlateDecode] => from_ascii85(&stream.raw_data()),
            _ => continue,
        };
        unpacked.drain(ZlibDecoder::new(&*packed))?;
        if io::copy(&mut ZlibDecoder::new(&*packed), &mut io::sink())
            .is_err_and(|it| it.kind() == ErrorKind::InvalidInput)
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The parser keeps its own decoder private. A wrong digit gives wrong bytes, which zlib's checksum then shows.
fn from_ascii85(text: &[u8]) -> Vec<u8> {
    let written = text.iter().take_while(|byte| **byte != b'~').filter(|byte| !byte.is_ascii_whitespace());
    let digits: Vec<u8> =
        written.flat_map(|byte| if *byte == b'z' { b"!!!!!" } else { slice::from_ref(byte) }).copied().collect();
    let group = |digits: &[u8]| {
        let padded = digits.iter().chain(b"uuuu").take(5);
        let number = padded.fold(0u32, |sum, digit| sum.wrapping_mul(85).wrapping_add(digit.wrapping_sub(b'!').into()));
        number.to_be_bytes().into_iter().take(digits.len() - 1)
    };
    digits.chunks(5).flat_map(group).collect()
}

fn picture<'a>(page: &'a Page<'a>, cache: &RenderCache<'a>) -> Result<RgbaImage> {
    let (width, height) = page.render_dimensions();
    let scale = PAGE_PIXELS / width.max(height);
    let size = PixmapSettings { x_scale: scale, y_scale: scale, bg_color: WHITE };
    let drawn = hayro::render(page, cache, &InterpreterSettings::default(), &RenderSettings::default(), &size);
    RgbaImage::from_raw(drawn.width().into(), drawn.height().into(), drawn.data_as_u8_slice().to_vec())
        .context("a page can't be drawn")
}
