//! Text from glyphs and their places. A PDF has no spaces, lines or tables of its own, only gaps.
//!
//! Lines stay in the order of drawing, which keeps columns of prose apart. Short pieces on one baseline make a table's row.

use std::collections::HashMap;

use hayro::kurbo::{Point, Vec2};

/// In sizes of the font.
const WORD_GAP: f64 = 0.15;
const CELL_GAP: f64 = 1.5;
const LINE_GAP: f64 = 0.6;
const BASELINE_GAP: f64 = 0.3;
const PARAGRAPH_GAP: f64 = 1.7;
const ROW_GAP: f64 = 3.5;
const MOST_CELL_LINES: usize = 12;
const MOST_CELL_CHARACTERS: usize = 32;
/// The width of a character in a table's row, in points.
const COLUMN: f64 = 5.0;
const MOST_COLUMNS: usize = 250;

#[derive(Default)]
pub(super) struct Layout {
    lines: Vec<Line>,
    /// Where the next glyph of the same word would start, and the size of the last one.
    pen: f64,
    size: f64,
}

/// Places are measured along the direction of writing, and across it.
struct Line {
    direction: i64,
    baseline: f64,
    size: f64,
    cells: Vec<(f64, String)>,
    /// Whether it is of a cell with several lines.
    is_wrapped: bool,
}

impl Layout {
    /// `along` is the font's size in the direction of writing, and `advance` is in such sizes.
    pub fn add(&mut self, letters: &str, start: Point, along: Vec2, advance: f64) {
        let (size, direction) = (along.hypot(), along.angle().to_degrees().round() as i64);
        let (x, y) = (start.to_vec2().dot(along) / size, along.cross(start.to_vec2()) / size);
        let is_on = |line: &&mut Line| {
            line.direction == direction && (y - line.baseline).abs() <= LINE_GAP * line.size.max(size)
        };
        let gap = (x - self.pen) / size;
        match self.lines.last_mut().filter(is_on) {
            Some(line) if (-1.0..=CELL_GAP).contains(&gap) => {
                let (_, text) = line.cells.last_mut().expect("a line has a cell");
                if gap > WORD_GAP && letters != " " && !text.ends_with(' ') {
                    text.push(' ');
                }
                // 10³ isn't 103.
                if size < self.size * 0.85 && line.baseline - y > 0.2 * line.size && text.ends_with(char::is_numeric) {
                    text.push('^');
                }
                *text += letters;
            }
            _ if letters == " " => return,
            Some(line) if (y - line.baseline).abs() <= BASELINE_GAP * size => line.cells.push((x, letters.to_owned())),
            _ => self.lines.push(Line {
                direction,
                baseline: y,
                size,
                cells: vec![(x, letters.to_owned())],
                is_wrapped: false,
            }),
        }
        (self.pen, self.size) = (x + advance * size, size);
    }

    pub fn into_text(mut self) -> String {
        self.join_rows();
        self.lines.retain(|line| !line.cells.is_empty());
        self.place_wrapped_lines();
        let in_rows = self.lines.iter().filter(|line| line.cells.len() > 1).flat_map(|line| &line.cells);
        let margin = in_rows.map(|(x, _)| *x).fold(f64::INFINITY, f64::min);
        let (mut text, mut above) = (String::new(), None);
        for (line, is_in_table) in self.lines.iter().zip(self.in_tables()) {
            if let Some(above) = above.replace(line.baseline) {
                text += if (line.baseline - above).abs() > PARAGRAPH_GAP * line.size { "\n\n" } else { "\n" };
            }
            text += &line.write(is_in_table.then_some(margin));
        }
        text
    }

    /// A cell of several lines may begin above what was drawn of its row before it.
    fn place_wrapped_lines(&mut self) {
        let (mut placed, mut last_wrapped) = (Vec::<Line>::new(), None);
        for mut line in std::mem::take(&mut self.lines) {
            let (left, baseline, gap) = (line.left(), line.baseline, BASELINE_GAP * line.size);
            let is_passed = |it: &&Line| it.direction == line.direction && it.baseline >= baseline - gap;
            let first = placed.len() - placed.iter().rev().take(MOST_CELL_LINES + 1).take_while(is_passed).count();
            let goes_on = |(x, y): (f64, f64)| {
                (left - x).abs() < COLUMN && (0.0..PARAGRAPH_GAP * line.size).contains(&(baseline - y))
            };
            line.is_wrapped = line.is_cell_beside(&placed[first..]) || last_wrapped.is_some_and(goes_on);
            last_wrapped = line.is_wrapped.then_some((left, baseline));
            match placed.get_mut(first).filter(|_| line.is_wrapped) {
                Some(row) if row.baseline <= baseline + gap => {
                    row.cells.append(&mut line.cells);
                    row.cells.sort_by(|one, other| one.0.total_cmp(&other.0));
                }
                Some(_) => placed.insert(first, line),
                None => placed.push(line),
            }
        }
        self.lines = placed;
    }

    /// For each line, whether it is a table's row, or a lone cell next to one.
    fn in_tables(&self) -> Vec<bool> {
        let mut found: Vec<bool> = self.lines.iter().map(Line::is_tabular).collect();
        let downward = (1..found.len()).map(|index| (index - 1, index));
        for (from, to) in downward.clone().chain(downward.rev().map(|(above, below)| (below, above))) {
            let [neighbour, line] = [&self.lines[from], &self.lines[to]];
            let is_near = (line.baseline - neighbour.baseline).abs() <= ROW_GAP * line.size;
            found[to] |= found[from] && is_near && (line.is_short() || neighbour.cells.len() > 1);
        }
        found
    }

    /// A table or a form may be drawn column by column.
    fn join_rows(&mut self) {
        let mut rows: HashMap<(i64, i64), usize> = HashMap::new();
        for index in 0..self.lines.len() {
            let (earlier, later) = self.lines.split_at_mut(index);
            let (line, below) = later.split_first_mut().expect("it has this one");
            let heads_paragraph = line.cells.len() == 1
                && below.len() > 1
                && below[..2].iter().all(|it| {
                    !it.is_short() && (it.left() - line.left()).abs() < COLUMN && it.baseline > line.baseline
                });
            let ends_paragraph = earlier.last().is_some_and(|above| {
                !above.is_short() && (0.0..PARAGRAPH_GAP * line.size).contains(&(line.baseline - above.baseline))
            });
            if ends_paragraph || heads_paragraph || !line.is_short() {
                continue;
            }
            let place = |offset: i64| (line.direction, (line.baseline / 2.0).round() as i64 + offset);
            match [0, -1, 1].into_iter().find_map(|offset| rows.get(&place(offset))) {
                Some(&row) => earlier[row].cells.append(&mut line.cells),
                None => drop(rows.insert(place(0), index)),
            }
        }
        for line in &mut self.lines {
            line.cells.sort_by(|one, other| one.0.total_cmp(&other.0));
            // Some programs make text bold by drawing it twice.
            line.cells.dedup_by(|one, other| one.1 == other.1 && one.0 - other.0 < 1.0);
        }
    }
}

impl Line {
    fn left(&self) -> f64 {
        self.cells[0].0
    }

    fn is_tabular(&self) -> bool {
        self.cells.len() > 1 || self.is_wrapped
    }

    /// Whether it is a cell of the row that these lines are of, and not the start of a column of prose or of an address.
    fn is_cell_beside(&self, passed: &[Self]) -> bool {
        let margin = passed.iter().map(Self::left).fold(f64::INFINITY, f64::min);
        passed.len() <= MOST_CELL_LINES
            && self.left() > margin + COLUMN
            && passed.iter().all(|it| it.is_tabular() || it.is_short())
            && (passed.iter().any(Self::is_tabular) || !self.is_short())
    }

    fn is_short(&self) -> bool {
        self.cells.iter().all(|(_, text)| text.chars().count() <= MOST_CELL_CHARACTERS)
    }

    /// Given a table's `margin`, each cell stands at its own column, so that an empty one shows.
    fn write(&self, margin: Option<f64>) -> String {
        let (mut row, mut width) = (String::new(), 0);
        for (x, text) in &self.cells {
            let column = margin.map_or(0, |margin| (((x - margin) / COLUMN) as usize).min(MOST_COLUMNS));
            let (gap, text) = (column.saturating_sub(width).max(if row.is_empty() { 0 } else { 2 }), text.trim_end());
            row += &(" ".repeat(gap) + text);
            width += gap + text.chars().count();
        }
        row
    }
}
