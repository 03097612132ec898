//! The images among a run's inputs. In an argument each is a short label with its hash, which a prompt then has too.
//! So a step's key covers the image, and the engine, the journal and a cluster only ever handle text.

use std::fs;
use std::io::{Cursor, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use image::codecs::jpeg::JpegEncoder;
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, Rgba, RgbaImage, imageops};
use regex::Regex;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

/// Every provider takes this many in one request, and each of this size.
pub const MAX_IN_REQUEST: usize = 100;
const MAX_SIDE: u32 = 2000;
const MAX_BYTES: usize = 1_500_000;
const JPEG_QUALITY: u8 = 85;
const END_OF_JPEG: [u8; 2] = [0xff, 0xd9];
/// Anthropic counts a token for each square of this many pixels, and OpenAI a few less.
const PATCH: usize = 28;

static LABEL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\[attached image ([0-9a-f]{32}), ([0-9]{1,4})x([0-9]{1,4})\]").expect("it is valid"));

/// They wait in a temporary folder, each under its hash, until the run has its own.
#[derive(Default)]
pub struct Attachments(Option<TempDir>);

/// An image, where a text names it.
pub struct Label<'a> {
    pub text: &'a str,
    pub start: usize,
    pub hash: &'a str,
    pub tokens: usize,
}

impl Attachments {
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Each is named by its hash.
    pub fn files(&self) -> Result<Vec<PathBuf>> {
        let Some(folder) = &self.0 else { return Ok(Vec::new()) };
        fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect()
    }

    /// Gives the label. Only a plain PNG stays as it is. A photo thus loses where it was taken, too.
    pub(super) fn add_file(&mut self, bytes: &[u8], format: ImageFormat) -> Result<String> {
        let decode = || {
            let mut decoder = ImageReader::with_format(Cursor::new(bytes), format).into_decoder()?;
            image::Limits::default().reserve(decoder.total_bytes())?;
            image::ImageResult::Ok((decoder.orientation()?, DynamicImage::from_decoder(decoder)?))
        };
        let (orientation, mut image) = decode().context("the image is damaged or too large")?;
        // The decoder would fill a JPEG that breaks off with grey.
        ensure!(format != ImageFormat::Jpeg || bytes.windows(2).any(|it| it == END_OF_JPEG), "the image breaks off");
        let fits = bytes.len() <= MAX_BYTES && image.width().max(image.height()) <= MAX_SIDE;
        if fits && format == ImageFormat::Png && orientation == Orientation::NoTransforms && !image.color().has_alpha()
        {
            return self.keep(bytes, &image);
        }
        image.apply_orientation(orientation);
        self.add_drawn(image)
    }

    pub(super) fn add_drawn(&mut self, mut image: DynamicImage) -> Result<String> {
        if image.width().max(image.height()) > MAX_SIDE {
            image = image.thumbnail(MAX_SIDE, MAX_SIDE);
        }
        if image.color().has_alpha() {
            let mut paper = RgbaImage::from_pixel(image.width(), image.height(), Rgba([255; 4]));
            imageops::overlay(&mut paper, &image.into_rgba8(), 0, 0);
            image = paper.into();
        }
        let mut bytes = Vec::new();
        JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY).encode_image(&image.to_rgb8())?;
        self.keep(&bytes, &image)
    }

    fn keep(&mut self, bytes: &[u8], image: &DynamicImage) -> Result<String> {
        let folder = match self.0.take() {
            Some(folder) => folder,
            None => tempfile::Builder::new().prefix("ultra-images-").tempdir()?,
        };
        let hash = hex::encode(&Sha256::digest(bytes)[..16]);
        let mut file = tempfile::NamedTempFile::new_in(self.0.insert(folder).path())?;
        std::io::Write::write_all(&mut file, bytes).context("can't keep the image")?;
        let path = file.path().with_file_name(&hash);
        file.persist(path)?;
        Ok(format!("[attached image {hash}, {}x{}]", image.width(), image.height()))
    }
}

pub fn labels(text: &str) -> impl Iterator<Item = Label<'_>> {
    // Most runs have none, and needn't compile the pattern.
    let found = text.contains("[attached image ").then(|| LABEL.captures_iter(text)).into_iter().flatten();
    found.map(|found| {
        let (text, [hash, width, height]) = found.extract();
        let patches = |side: &str| side.parse::<usize>().unwrap_or(0).div_ceil(PATCH);
        Label { text, start: found.get_match().start(), hash, tokens: patches(width) * patches(height) }
    })
}

/// Gives `None` for a label that only happens to stand in a user's text.
pub fn read(folder: &Path, label: &Label) -> Result<Option<Vec<u8>>> {
    match fs::read(folder.join(label.hash)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(Some).with_context(|| format!("can't read the image {}", label.hash)),
    }
}
