//! A Mermaid flowchart.

use super::Picture;
use super::picture::{ArrowKind, clip};

pub fn mermaid(picture: &Picture) -> String {
    let mut lines = vec!["flowchart TD".to_owned()];
    let title = label([clip(&picture.title), picture.subtitle.clone()]);
    lines.extend([format!("title[\"{title}\"]"), "style title fill:none,stroke:none".to_owned()]);
    for (index, card) in picture.cards.iter().enumerate() {
        let (_, fill, border) = card.look.style();
        let body: String = card.lines().iter().map(|line| format!("<br>{}", escape(line))).collect();
        let dashes = if card.is_conditional { ",stroke-dasharray:6 4" } else { "" };
        lines.push(format!("p{index}[\"<b>{}</b>{body}\"]", escape(&clip(&card.name))));
        lines.push(format!("style p{index} fill:{fill},stroke:{border},color:#0f172a{dashes}"));
    }
    for (index, arrow) in picture.arrows.iter().enumerate() {
        let (stroke, text) = match arrow.kind {
            ArrowKind::Order => ("-.->", arrow.kind.name().to_owned()),
            _ => (if arrow.is_streamed { "==>" } else { "-->" }, label(arrow.lines().into_iter().map(|line| line.0))),
        };
        lines.push(format!("p{} {stroke}|\"{text}\"| p{}", arrow.from, arrow.to));
        lines.push(format!("linkStyle {index} stroke:{}", arrow.kind.colour()));
    }
    lines.join("\n    ") + "\n"
}

fn label(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().map(|line| escape(&line)).collect::<Vec<_>>().join("<br>")
}

/// A label may hold HTML, Markdown, formulas, icons and directives, so all but a few signs become entity codes.
fn escape(text: &str) -> String {
    let escape = |letter: char| match letter {
        ' ' | ',' | '.' | '/' | '-' | '?' | '{' | '}' | '[' | ']' | '…' => letter.to_string(),
        _ if letter.is_alphanumeric() => letter.to_string(),
        _ => format!("#{};", u32::from(letter)),
    };
    // Mermaid finds these three even in a quoted, encoded label, unless a word joiner parts them.
    let parted =
        text.replace("direction ", "direction\u{2060} ").replace('$', "$\u{2060}").replace(":fa-", ":\u{2060}fa-");
    parted.chars().map(escape).collect()
}
