//! What a document's styles make of a paragraph, and of a run of text.

use std::collections::HashMap;

use roxmltree::{Document, Node};

use super::symbols;
use super::xml::{attribute, child, is, is_on, number};

/// Styles could be based on each other in a circle.
const MAX_DEPTH: usize = 16;

/// By id.
pub(super) struct Styles<'a, 'x>(HashMap<&'a str, Node<'a, 'x>>);

impl<'a, 'x> Styles<'a, 'x> {
    pub fn of(parts: &'a [Document<'x>]) -> Self {
        let styles = parts.iter().flat_map(Document::descendants).filter(|it| is(*it, "style"));
        Self(styles.filter_map(|style| Some((attribute(style, "styleId")?, style))).collect())
    }

    /// What starts a heading or a list's item. A style's id is in the author's language, and its name in English.
    pub fn mark(&self, paragraph: Node) -> Option<String> {
        let style = child(paragraph, "pPr").and_then(|it| self.named_in(it, "pStyle"));
        let name = style.and_then(|it| attribute(child(it, "name")?, "val")).unwrap_or_default().to_lowercase();
        let level =
            if name == "title" { Some(1) } else { name.strip_prefix("heading ").and_then(|it| it.parse().ok()) };
        level
            .map(|level: usize| "#".repeat(level.clamp(1, 6)) + " ")
            .or_else(|| bullet(paragraph))
            .or_else(|| bullet(style?))
    }

    /// Without the marks, a price that is struck out would run into the new one, and 10⁶ would be 106.
    pub fn shown(&self, text: Node<'a, 'x>) -> String {
        let property = |name: &str| self.property(text.parent()?, name);
        let (has, text) = (|name: &str| property(name).is_some_and(is_on), text.text().unwrap_or_default());
        let text = match property("rFonts").and_then(|it| attribute(it, "ascii")).filter(|it| symbols::is_symbolic(it))
        {
            Some(font) => text.chars().map(|letter| symbols::shown(font, letter)).collect(),
            None => text.to_owned(),
        };
        match property("vertAlign").and_then(|it| attribute(it, "val")) {
            _ if has("vanish") => String::new(),
            _ if has("strike") || has("dstrike") => format!("~~{text}~~"),
            Some("superscript") => format!("^{text}"),
            _ => text,
        }
    }

    /// The run's own, or else that of its style, or of its paragraph's.
    fn property(&self, run: Node<'a, 'x>, name: &str) -> Option<Node<'a, 'x>> {
        let paragraph = run.ancestors().find(|it| is(*it, "p"));
        let styles = [
            child(run, "rPr").and_then(|it| self.named_in(it, "rStyle")),
            paragraph.and_then(|it| self.named_in(child(it, "pPr")?, "pStyle")),
        ];
        let with_bases = |style| std::iter::successors(style, |it| self.named_in(*it, "basedOn")).take(MAX_DEPTH);
        let mut owners = [run].into_iter().chain(styles.into_iter().flat_map(with_bases));
        owners.find_map(|owner| child(child(owner, "rPr")?, name))
    }

    fn named_in(&self, owner: Node, element: &str) -> Option<Node<'a, 'x>> {
        self.0.get(attribute(child(owner, element)?, "val")?).copied()
    }
}

fn bullet(owner: Node) -> Option<String> {
    let depth = number(child(child(owner, "pPr")?, "numPr")?, "ilvl").unwrap_or(0);
    Some("  ".repeat(depth.min(8)) + "- ")
}
