//! A picture in SVG, with no script and nothing fetched. Each label is a box of its own, so that none overlaps.

use console::measure_text_width;

use super::Picture;
use super::escape::escape_markup;
use super::layout::{Layout, Rect};
use super::picture::{Arrow, ArrowKind, Card, Look, clip};

/// Laying out takes more than linear time, and nobody can read a larger picture.
const MAX_PHASES: usize = 200;
const MAX_ARROWS: usize = 600;

const MARGIN: usize = 20;
const HEADER: usize = 64;
const LEGEND: usize = 76;
const LEGEND_WIDTH: usize = 600;
const LINE: usize = 16;
const PADDING: usize = 10;

const STYLE: &str = "text{font:12px ui-monospace,Menlo,Consolas,'DejaVu Sans Mono',monospace;fill:#0f172a;white-space:pre}\
    .name{font-weight:700}.title{font-size:18px;font-weight:700}.soft{fill:#64748b}";

#[derive(Debug, thiserror::Error)]
#[error(
    "a picture has room for {MAX_PHASES} phases and {MAX_ARROWS} arrows; for this plan, use `--format text` or `dot`"
)]
pub struct TooLarge;

pub fn svg(picture: &Picture) -> Result<String, TooLarge> {
    draw(picture, |_, card| card).map(|(svg, _)| svg)
}

/// `wrap` may put more markup around the card with that index. Gives the width too.
pub(super) fn draw(picture: &Picture, wrap: impl Fn(usize, String) -> String) -> Result<(String, usize), TooLarge> {
    if picture.plan.phases.len() > MAX_PHASES || picture.arrows.len() > MAX_ARROWS {
        return Err(TooLarge);
    }
    let mut sizes: Vec<(usize, usize)> = picture.cards.iter().map(card_size).collect();
    let mut links = Vec::new();
    for arrow in &picture.arrows {
        links.extend([(arrow.from, sizes.len()), (sizes.len(), arrow.to)]);
        sizes.push(size(arrow.lines().iter().map(|line| &line.0), PADDING / 2));
    }
    let layout = Layout::new(&sizes, &links);
    let (cards, labels) = layout.boxes.split_at(picture.cards.len());

    let mut body = String::new();
    for (arrow, routes) in picture.arrows.iter().zip(layout.routes.chunks(2)) {
        body += &stroke(arrow.kind, arrow.is_streamed, &path(&routes.concat()));
    }
    body.extend(picture.arrows.iter().zip(labels).map(|(arrow, &at)| label(arrow, at)));
    body.extend(picture.cards.iter().zip(cards).enumerate().map(|(index, (it, &at))| wrap(index, card(it, at))));

    let title = clip(&picture.title);
    let inner = layout.width.max(LEGEND_WIDTH).max(measure_text_width(&title) * 11);
    let (width, height) = (inner + 2 * MARGIN, HEADER + layout.height + LEGEND + MARGIN);
    let svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}">
<style>{STYLE}</style>
<defs>{}</defs>
<rect width="{width}" height="{height}" rx="8" fill="#fff"/>
{}{}<g transform="translate({} {HEADER})">
{body}</g>
<g transform="translate({MARGIN} {})">
{}</g>
</svg>
"##,
        ArrowKind::ALL.map(arrowhead).concat(),
        text(MARGIN, 30, "title", &title),
        text(MARGIN, 48, "soft", &picture.subtitle),
        MARGIN + (inner - layout.width) / 2,
        HEADER + layout.height + LEGEND - 36,
        legend(),
    );
    Ok((svg, width))
}

/// Monospace fonts are 0.6 times as wide as they are large.
fn size<'a>(lines: impl Iterator<Item = &'a String>, padding: usize) -> (usize, usize) {
    match lines.fold((0, 0), |(widest, count), line| (widest.max(measure_text_width(line)), count + 1)) {
        (_, 0) => (1, 0),
        (widest, count) => (widest * 73 / 10 + 2 * padding, count * LINE + 2 * padding),
    }
}

fn card_size(card: &Card) -> (usize, usize) {
    size([clip(&card.name)].iter().chain(&card.lines()), PADDING)
}

fn card(card: &Card, at: Rect) -> String {
    let (_, fill, border) = card.look.style();
    let x = at.x + PADDING;
    let baseline = |line: usize| at.y + PADDING + LINE * line + 12;
    let mut markup = frame(at, fill, border, card.is_conditional) + &text(x, baseline(0), "name", &clip(&card.name));
    let first_fact = usize::from(!card.headline.is_empty());
    for (index, line) in card.lines().iter().enumerate() {
        let (key, fact) = line.split_once(' ').filter(|_| index >= first_fact).unwrap_or(("", line));
        let key = if key.is_empty() { String::new() } else { format!(r#"<tspan class="soft">{key} </tspan>"#) };
        markup += &format!("<text x=\"{x}\" y=\"{}\">{key}{}</text>\n", baseline(index + 1), escape_markup(fact));
    }
    markup
}

fn label(arrow: &Arrow, at: Rect) -> String {
    let Rect { x, y, width, height } = at;
    let line = |(index, (line, is_type)): (usize, &(String, bool))| {
        let paint = if *is_type { "#64748b" } else { arrow.kind.colour() };
        let (x, y) = (x + width / 2, y + PADDING / 2 + LINE * index + 12);
        format!(
            "<text x=\"{x}\" y=\"{y}\" text-anchor=\"middle\" style=\"fill:{paint}\">{}</text>\n",
            escape_markup(line)
        )
    };
    let lines: String = arrow.lines().iter().enumerate().map(line).collect();
    format!("<rect x=\"{x}\" y=\"{y}\" width=\"{width}\" height=\"{height}\" fill=\"#fff\"/>\n{lines}")
}

fn frame(Rect { x, y, width, height }: Rect, fill: &str, border: &str, is_dashed: bool) -> String {
    let dashes = if is_dashed { r#" stroke-dasharray="6 4""# } else { "" };
    let paint = format!(r#"fill="{fill}" stroke="{border}" stroke-width="1.5"{dashes}"#);
    format!("<rect x=\"{x}\" y=\"{y}\" width=\"{width}\" height=\"{height}\" rx=\"6\" {paint}/>\n")
}

fn text(x: usize, y: usize, class: &str, text: &str) -> String {
    format!("<text x=\"{x}\" y=\"{y}\" class=\"{class}\">{}</text>\n", escape_markup(text))
}

/// Follows each upright stroke, and curves from one to the next.
fn path(strokes: &[(usize, usize, usize)]) -> String {
    let mut path = format!("M{} {}V{}", strokes[0].0, strokes[0].1, strokes[0].2);
    for (&(from_x, _, from_y), &(x, top, bottom)) in strokes.iter().zip(&strokes[1..]) {
        // A label has one stroke that ends at its top and one that starts at its bottom.
        let (middle, landing) = (from_y.midpoint(top) - 4, top - 8);
        if x != from_x {
            path += &format!("C{from_x} {middle} {x} {middle} {x} {landing}");
        }
        path += &format!("V{bottom}");
    }
    path
}

fn stroke(kind: ArrowKind, is_streamed: bool, path: &str) -> String {
    let dashes = match kind {
        ArrowKind::Data | ArrowKind::Stream => "none",
        ArrowKind::Condition => "6 4",
        ArrowKind::Recovery => "9 3 2 3",
        ArrowKind::Order => "2 4",
    };
    let width = if is_streamed { 3.5 } else { 1.5 };
    let paint = format!(r#"fill="none" stroke="{}" stroke-width="{width}" stroke-dasharray="{dashes}""#, kind.colour());
    format!("<path d=\"{path}\" {paint} marker-end=\"url(#head{})\"/>\n", kind as u8)
}

fn arrowhead(kind: ArrowKind) -> String {
    let frame = r#"markerWidth="10" markerHeight="10" refX="8" refY="5" orient="auto" markerUnits="userSpaceOnUse""#;
    format!(r#"<marker id="head{}" {frame}><path d="M0 0L10 5L0 10z" fill="{}"/></marker>"#, kind as u8, kind.colour())
}

fn legend() -> String {
    let column = |index: usize| index * LEGEND_WIDTH / 5;
    let mut markup = String::new();
    for (index, kind) in ArrowKind::ALL.into_iter().enumerate() {
        markup += &stroke(kind, kind == ArrowKind::Stream, &format!("M{} 8h30", column(index)));
        markup += &text(column(index) + 38, 12, "soft", kind.name());
    }
    let looks =
        Look::PHASES.map(|look| (look.style(), false)).into_iter().chain([(("has `when`", "#fff", "#64748b"), true)]);
    for (index, ((name, fill, border), is_dashed)) in looks.enumerate() {
        markup += &frame(Rect { x: column(index), y: 24, width: 30, height: 16 }, fill, border, is_dashed);
        markup += &text(column(index) + 38, 36, "soft", name);
    }
    markup
}
