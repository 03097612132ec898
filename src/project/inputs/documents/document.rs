//! What a model gets of one file: its text, with a label for each image.

use anyhow::{Result, bail, ensure};
use encoding_rs::Encoding;
use image::ImageFormat::{Bmp, Gif, Jpeg, Png, WebP};

use super::{docx, pdf};
use crate::project::inputs::attachments::{self, Attachments, MAX_IN_REQUEST};
use crate::project::inputs::text;

#[derive(Default)]
pub struct Document {
    pub text: String,
    pub is_markdown: bool,
    /// The offset of each page, if it has pages.
    pub pages: Vec<usize>,
}

impl Document {
    pub fn read(
        bytes: Vec<u8>,
        extension: &str,
        encoding: Option<&'static Encoding>,
        images: &mut Attachments,
    ) -> Result<Self> {
        let (text, is_markdown) = match if bytes.starts_with(b"%PDF-") { "pdf" } else { extension } {
            "pdf" => return pdf::pages(bytes, images).map(Self::of_pages),
            "docx" | "docm" => (docx::text(&bytes)?, true),
            "png" | "jpg" | "jpeg" | "gif" | "webp" | "bmp" => match image::guess_format(&bytes) {
                Ok(format @ (Png | Jpeg | Gif | WebP | Bmp)) => (images.add_file(&bytes, format)?, false),
                _ => bail!("it is no PNG, JPEG, GIF, WebP or BMP"),
            },
            "doc" | "odt" | "rtf" | "pages" | "ppt" | "pptx" | "odp" => {
                bail!("Ultra reads no .{extension}; save it as PDF")
            }
            "tif" | "tiff" | "heic" | "heif" | "avif" => bail!("Ultra reads no .{extension}; save it as JPEG or PDF"),
            "xlsx" | "xlsm" | "ods" => bail!("it is a workbook, which `--arg NAME=@FILE` reads"),
            _ => (text::decode(&bytes, encoding)?, ["md", "markdown", "mdx"].contains(&extension)),
        };
        Ok(Self { text, is_markdown, pages: Vec::new() })
    }

    /// The text, for one prompt.
    pub fn whole(self) -> Result<String> {
        let images = attachments::labels(&self.text).count();
        ensure!(
            images <= MAX_IN_REQUEST,
            "{images} of its pages are pictures, and a request takes {MAX_IN_REQUEST}; split it with `--files` and `--chunk`"
        );
        Ok(self.text)
    }

    fn of_pages(pages: Vec<String>) -> Self {
        let mut document = Self::default();
        for page in pages {
            if !document.text.is_empty() && !page.is_empty() {
                document.text += "\n\n";
            }
            document.pages.push(document.text.len());
            document.text += &page;
        }
        document
    }
}
