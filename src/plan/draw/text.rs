//! A plan for the terminal. As in a graph of commits, each phase is a dot whose lane runs down to its last reader,
//! and each arrow has a row of its own, so that no two can be mistaken for each other.

use super::Picture;
use super::picture::{Arrow, ArrowKind, Card};

/// More lanes would leave no room for the words, so such a plan is only listed.
const MAX_LANES: usize = 20;
const LONGEST_FACT: usize = 160;

/// `width` is that of the terminal, if there is one.
pub fn text(picture: &Picture, width: Option<usize>) -> String {
    let rows = rows(picture);
    let gutter = rows.iter().map(|row| row.0.chars().count()).max().filter(|&it| it <= 3 * MAX_LANES).unwrap_or(0);
    let mut text = format!("{}: {}\n\n", picture.title, picture.subtitle);
    for (lanes, words) in rows {
        let line = format!("{lanes:gutter$.gutter$}{words}");
        text += &console::truncate_str(line.trim_end(), width.unwrap_or(gutter + LONGEST_FACT), "…");
        text.push('\n');
    }
    let names = |cards: &[&Card]| cards.iter().map(|card| card.name.as_str()).collect::<Vec<_>>().join(", ");
    text += "\nThe phases of one stage can run together:\n";
    text.extend(picture.stages().iter().map(|(stage, cards)| format!("  {}. {}\n", stage + 1, names(cards))));
    text
}

/// Each row's lanes and its words.
fn rows(picture: &Picture) -> Vec<(String, String)> {
    let mut arrows_into: Vec<Vec<&Arrow>> = vec![Vec::new(); picture.cards.len()];
    let mut last_reader: Vec<usize> = (0..picture.cards.len()).collect();
    for arrow in &picture.arrows {
        arrows_into[arrow.to].push(arrow);
        last_reader[arrow.from] = arrow.to;
    }
    let (mut lanes, mut rows) = (Lanes::default(), Vec::new());
    for (index, (card, mut arrows)) in picture.cards.iter().zip(arrows_into).enumerate() {
        rows.extend((index > 0).then(|| (lanes.passing(), String::new())));
        // A phase takes over a lane that ends with it, so that a chain stays straight.
        arrows.sort_by_key(|arrow| (last_reader[arrow.from] != index, lanes.of(arrow.from)));
        let inherited = arrows.first().filter(|arrow| last_reader[arrow.from] == index);
        let lane = inherited.and_then(|arrow| lanes.of(arrow.from)).unwrap_or_else(|| lanes.free());
        for arrow in arrows {
            let mut drawn = Some(lanes.join(arrow, lane, last_reader[arrow.from] == index));
            let mut gutter = || drawn.take().unwrap_or_else(|| lanes.passing());
            rows.extend(describe(picture, arrow).into_iter().map(|words| (gutter(), words)));
        }
        lanes.set(lane, Some(index));
        rows.push((lanes.draw(|at| (at == lane).then_some('●'), |_| "  ".to_owned()), heading(card)));
        lanes.set(lane, Some(index).filter(|_| last_reader[index] > index));
        rows.extend(card.facts.iter().map(|(key, fact)| (lanes.passing(), format!("  {key:<5} {fact}"))));
    }
    rows
}

fn heading(card: &Card) -> String {
    if card.headline.is_empty() { card.name.clone() } else { format!("{}: {}", card.name, card.headline) }
}

fn describe(picture: &Picture, arrow: &Arrow) -> Vec<String> {
    let marks = [(arrow.kind == ArrowKind::Recovery, "recovery, "), (arrow.is_streamed, "streamed, ")];
    let marks: String = marks.iter().filter(|mark| mark.0).map(|mark| mark.1).collect();
    let typed = |of_type: &Option<String>| of_type.as_ref().map(|text| format!(": {text}")).unwrap_or_default();
    match arrow.kind {
        ArrowKind::Order => vec![format!("after {} (order only)", picture.cards[arrow.from].name)],
        _ => arrow.cargo.iter().map(|it| format!("{marks}{}{}", it.selector, typed(&it.of_type))).collect(),
    }
}

/// The card whose lane runs in each column. One column more than can be shown is kept, and stands for all others.
#[derive(Default)]
struct Lanes(Vec<Option<usize>>);

impl Lanes {
    fn of(&self, card: usize) -> Option<usize> {
        self.0.iter().position(|&lane| lane == Some(card))
    }

    fn free(&self) -> usize {
        self.0.iter().position(Option::is_none).unwrap_or(self.0.len()).min(MAX_LANES)
    }

    fn set(&mut self, lane: usize, card: Option<usize>) {
        self.0.resize(self.0.len().max(lane + 1), None);
        self.0[lane] = card;
    }

    /// Draws an arrow into the lane `to`. `is_last` says that its source has no later reader.
    fn join(&mut self, arrow: &Arrow, to: usize, is_last: bool) -> String {
        let from = self.of(arrow.from).unwrap_or(MAX_LANES);
        let has_begun = self.0.get(to).is_some_and(Option::is_some);
        let pick = |if_rightwards: char, if_leftwards: char| if from < to { if_rightwards } else { if_leftwards };
        let source = if is_last { pick('╰', '╯') } else { pick('├', '┤') };
        let target = if has_begun { pick('┤', '├') } else { pick('╮', '╭') };
        let (stroke, straight) = match arrow.kind {
            ArrowKind::Order => ('┈', '⇣'),
            _ if arrow.is_streamed => ('═', '⇓'),
            _ => ('─', '↓'),
        };
        self.set(from, Some(arrow.from).filter(|_| !is_last));
        self.set(to, Some(arrow.to));
        let between = from.min(to)..from.max(to);
        let column = |at: usize| match at {
            _ if at == to => Some(if from == to { straight } else { target }),
            _ if at == from => Some(source),
            _ => (between.contains(&at) && self.0[at].is_none()).then_some(stroke),
        };
        self.draw(column, |at| match at {
            _ if !between.contains(&at) => "  ".to_owned(),
            _ if at + 1 == to => format!("{stroke}▸"),
            _ if at == to => format!("◂{stroke}"),
            _ => format!("{stroke}{stroke}"),
        })
    }

    fn passing(&self) -> String {
        self.draw(|_| None, |_| "  ".to_owned())
    }

    /// `column` may replace the sign of a lane, and `gap` gives what follows it.
    fn draw(&self, column: impl Fn(usize) -> Option<char>, gap: impl Fn(usize) -> String) -> String {
        let plain = |lane: &Option<usize>| if lane.is_some() { '│' } else { ' ' };
        self.0
            .iter()
            .enumerate()
            .map(|(at, lane)| format!("{}{}", column(at).unwrap_or(plain(lane)), gap(at)))
            .collect()
    }
}
