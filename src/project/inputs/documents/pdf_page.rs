//! What one page of a PDF says, and whether a model must see it to know.

use hayro::hayro_interpret::font::{Glyph, GlyphRun};
use hayro::hayro_interpret::hayro_cmap::BfString;
use hayro::hayro_interpret::{
    BlendMode, ClipPath, Context, Device, DrawMode, DrawProps, Image, ImageDrawProps, InterpreterCache,
    InterpreterSettings, SoftMask, TransformExt, interpret_page,
};
use hayro::hayro_syntax::object::{Array, Dict, Name};
use hayro::hayro_syntax::page::Page;
use hayro::kurbo::{BezPath, Point, Rect};

use super::layout::Layout;

/// A glyph's own space has this many units to the font's size.
const EM: f64 = 1000.0;
/// An image that covers this share of a page is its content, unless there is more text than a stamp or a caption has.
const SCANS: [(f64, usize); 2] = [(0.25, 200), (0.6, 800)];

pub(super) struct Content {
    pub text: String,
    pub needs_picture: bool,
}

#[derive(Default)]
struct Recorder {
    layout: Layout,
    glyphs: usize,
    /// Those that the font gives no letter for, or that are drawn against the order of reading.
    unreadable: usize,
    /// As a scan has them, once its text was recognised.
    invisible: usize,
    image_area: f64,
    has_paths: bool,
}

impl Content {
    pub fn of<'a>(page: &Page<'a>, cache: &InterpreterCache<'a>) -> Self {
        let ((width, height), mut seen) = (page.render_dimensions(), Recorder::default());
        let (transform, area) =
            (page.initial_transform(true).to_kurbo(), Rect::new(0.0, 0.0, width.into(), height.into()));
        interpret_page(
            page,
            &mut Context::new(transform, area, cache, page.xref(), InterpreterSettings::default()),
            &mut seen,
        );
        if seen.unreadable * 20 > seen.glyphs {
            return Self { text: String::new(), needs_picture: true };
        }
        let (text, covered) = (seen.layout.into_text(), seen.image_area / area.area());
        let is_scan =
            seen.invisible < SCANS[0].1 && SCANS.iter().any(|&(share, most)| covered > share && seen.glyphs < most);
        let is_drawing = text.is_empty() && (seen.has_paths || covered > 0.0);
        Self { needs_picture: is_scan || is_drawing || is_filled_in(page), text }
    }
}

/// A form's ticks, and what was written or stamped on a page, mean something only where they stand.
fn is_filled_in(page: &Page) -> bool {
    let annotations = page.raw().get::<Array>("Annots".as_bytes());
    let mut kinds =
        annotations.iter().flat_map(|it| it.iter::<Dict>()).filter_map(|it| it.get::<Name>("Subtype".as_bytes()));
    kinds.any(|kind| ["Widget", "FreeText", "Stamp", "Ink", "StrikeOut"].contains(&kind.as_str()))
}

fn is_right_to_left(letter: char) -> bool {
    matches!(letter, '\u{590}'..='\u{8ff}' | '\u{fb1d}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}')
}

impl<'a> Device<'a> for Recorder {
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, 'a>, props: DrawProps<'a>, mode: &DrawMode) {
        for glyph in run.glyphs() {
            let advance = match &**glyph {
                Glyph::Outline(outline) => outline.advance_width(),
                Glyph::Type3(drawn) => drawn.advance_width(),
            };
            let letters = match glyph.as_unicode() {
                Some(BfString::Char(letter @ '\u{fb00}'..='\u{fb04}')) => {
                    ["ff", "fi", "fl", "ffi", "ffl"][letter as usize - 0xfb00].into()
                }
                Some(BfString::Char(letter)) if letter.is_whitespace() => " ".into(),
                Some(BfString::Char(letter)) if !letter.is_control() => letter.into(),
                Some(BfString::String(letters)) => letters,
                _ => String::from(char::REPLACEMENT_CHARACTER),
            };
            self.glyphs += 1;
            self.invisible += usize::from(matches!(mode, DrawMode::Invisible));
            self.unreadable +=
                usize::from(letters.contains(|it| it == char::REPLACEMENT_CHARACTER || is_right_to_left(it)));
            let at = |along: f64| props.transform * glyph.transform() * Point::new(along, 0.0);
            self.layout.add(&letters, at(0.0), at(EM) - at(0.0), advance.map_or(0.5, |it| f64::from(it) / EM));
        }
    }

    fn draw_image(&mut self, image: Image<'a, '_>, props: ImageDrawProps<'a>) {
        self.image_area += props.transform.determinant().abs() * f64::from(image.width()) * f64::from(image.height());
    }

    fn draw_path(&mut self, _: &BezPath, _: DrawProps<'a>, _: &DrawMode) {
        self.has_paths = true;
    }

    fn push_clip_path(&mut self, _: &ClipPath) {}
    fn push_transparency_group(&mut self, _: f32, _: Option<SoftMask<'a>>, _: BlendMode, _: bool, _: bool) {}
    fn pop_clip(&mut self) {}
    fn pop_transparency_group(&mut self) {}
}
