//! A graph in Graphviz's DOT language.

use super::Picture;
use super::picture::{ArrowKind, clip};

pub fn dot(picture: &Picture) -> String {
    let mut lines = vec![
        "digraph plan {".to_owned(),
        format!(
            "graph [label={}, labelloc=t, fontname=Helvetica]",
            label([clip(&picture.title), picture.subtitle.clone()])
        ),
        "node [shape=box, fontname=Helvetica, fontsize=11, margin=0.12]".to_owned(),
        "edge [fontname=Helvetica, fontsize=10]".to_owned(),
    ];
    for (index, card) in picture.cards.iter().enumerate() {
        let (_, fill, border) = card.look.style();
        let text = label([clip(&card.name)].into_iter().chain(card.lines()));
        let style = if card.is_conditional { "rounded,filled,dashed" } else { "rounded,filled" };
        lines.push(format!("p{index} [label={text}, style=\"{style}\", fillcolor=\"{fill}\", color=\"{border}\"]"));
    }
    for arrow in &picture.arrows {
        let (style, text) = match arrow.kind {
            ArrowKind::Order => ("dotted", label([arrow.kind.name().to_owned()])),
            _ => {
                (if arrow.is_streamed { "bold" } else { "solid" }, label(arrow.lines().into_iter().map(|line| line.0)))
            }
        };
        let colour = arrow.kind.colour();
        let looks = format!("style={style}, color=\"{colour}\", fontcolor=\"{colour}\"");
        lines.push(format!("p{} -> p{} [label={text}, {looks}]", arrow.from, arrow.to));
    }
    lines.join("\n    ") + "\n}\n"
}

/// Graphviz reads backslash codes and HTML entities even in a quoted string.
fn label(lines: impl IntoIterator<Item = String>) -> String {
    let escape = |line: String| line.replace('&', "&amp;").replace('\\', "\\\\").replace('"', "\\\"");
    format!("\"{}\"", lines.into_iter().map(|line| format!(" {}\\l", escape(line))).collect::<String>())
}
