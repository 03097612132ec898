//! Word's documents, as Markdown: headings, paragraphs, lists and tables, with tracked changes accepted.

use std::collections::HashMap;
use std::io::Read;

use anyhow::{Context, Result, ensure};
use roxmltree::{Document, Node};

use crate::project::inputs::archive::{self, Archive};
use crate::text::{self, MAX_FILE_BYTES};

pub const PICTURE: &str = "[a picture, which isn't shown]";
const MAX_SPAN: usize = 63;

/// What starts a paragraph of each style, by the style's id.
type Marks = HashMap<String, String>;

pub fn text(bytes: &[u8]) -> Result<String> {
    let mut archive = archive::open(bytes)?;
    let parts: Vec<String> = archive.file_names().flatten().map(|name| name.to_string()).collect();
    let named =
        |start: &'static str| parts.iter().filter(move |name| name.starts_with(start) && name.ends_with(".xml"));
    named("word/document").next().context("it is no Word document")?;
    let mut marks = Marks::new();
    for name in named("word/styles") {
        marks.extend(Document::parse(&part(&mut archive, name)?)?.descendants().filter_map(mark));
    }
    let mut blocks = Vec::new();
    for name in
        ["word/header", "word/document", "word/footnotes", "word/endnotes", "word/footer"].into_iter().flat_map(named)
    {
        let xml = part(&mut archive, name)?;
        let xml = Document::parse(&xml)?;
        ensure!(
            !xml.descendants().any(|it| is(it, "altChunk")),
            "a part of it is in another format; open it in Word, and save it"
        );
        blocks.extend(
            outermost(xml.root_element(), &["p", "tbl"]).map(|it| block(it, &marks)).filter(|it| !it.trim().is_empty()),
        );
    }
    ensure!(
        blocks.is_empty() || blocks.iter().any(|block| !block.replace(PICTURE, "").trim().is_empty()),
        "it has pictures and no text; save it as PDF, whose pages a model can look at"
    );
    Ok(blocks.join("\n\n"))
}

fn part(archive: &mut Archive, name: &str) -> Result<String> {
    let mut bytes = Vec::new();
    archive.by_name(name)?.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= MAX_FILE_BYTES, "its text unpacks to more than the limit of {} MiB", MAX_FILE_BYTES >> 20);
    Ok(text::decode(&bytes)?)
}

/// A style's id is in the author's language, and its name in English.
fn mark(style: Node) -> Option<(String, String)> {
    let name = attribute(child(style, "name")?, "val")?.to_lowercase();
    let level = if name == "title" { Some(1) } else { name.strip_prefix("heading ").and_then(|it| it.parse().ok()) };
    let mark = level.map(|level: usize| "#".repeat(level.clamp(1, 6)) + " ").or_else(|| bullet(style))?;
    Some((attribute(style, "styleId")?.to_owned(), mark))
}

fn bullet(owner: Node) -> Option<String> {
    let depth = number(child(child(owner, "pPr")?, "numPr")?, "ilvl").unwrap_or(0);
    Some("  ".repeat(depth.min(8)) + "- ")
}

fn block(node: Node, marks: &Marks) -> String {
    if is(node, "tbl") {
        return table(node);
    }
    let (text, style) =
        (inline(node), child(node, "pPr").and_then(|it| marks.get(attribute(child(it, "pStyle")?, "val")?)));
    let note = node.parent().filter(|it| is(*it, "footnote") || is(*it, "endnote"));
    let mark = note.map(|note| reference(note) + ": ").or(style.filter(|it| it.starts_with('#')).cloned());
    let mark = mark.or_else(|| bullet(node)).or(style.cloned()).filter(|_| !text.trim().is_empty());
    mark.unwrap_or_default() + &text
}

/// A merged cell is followed by empty ones, so that each value stays in its column.
fn table(node: Node) -> String {
    let cells = |row: Node| {
        let mut cells =
            vec![String::new(); child(row, "trPr").and_then(|it| number(it, "gridBefore")).unwrap_or(0).min(MAX_SPAN)];
        for cell in outermost(row, &["tc"]) {
            let lines: Vec<String> = outermost(cell, &["p"]).map(inline).filter(|it| !it.trim().is_empty()).collect();
            let span = child(cell, "tcPr").and_then(|it| number(it, "gridSpan")).unwrap_or(1).clamp(1, MAX_SPAN);
            cells.push(lines.join("\n").replace('\n', "<br>").replace('|', "\\|"));
            cells.resize(cells.len() + span - 1, String::new());
        }
        cells
    };
    let mut rows: Vec<Vec<String>> = outermost(node, &["tr"]).map(cells).collect();
    if let Some(header) = rows.first() {
        rows.insert(1, vec!["---".to_owned(); header.len()]);
    }
    rows.iter().map(|row| format!("| {} |", row.join(" | "))).collect::<Vec<_>>().join("\n")
}

fn inline(paragraph: Node) -> String {
    let (mut text, mut boxes) = (String::new(), String::new());
    for node in walk(paragraph, |node| !is(*node, "txbxContent")) {
        match node.tag_name().name() {
            "t" => text += &styled(node),
            "tab" | "ptab" => text.push('\t'),
            "br" | "cr" => text.push('\n'),
            "noBreakHyphen" => text.push('-'),
            "den" => text.push('/'),
            "sup" => text.push('^'),
            "rad" => text.push('√'),
            "sym" => text += symbol(attribute(node, "char").unwrap_or_default()),
            "checkBox" => {
                text += if child(node, "checked").or(child(node, "default")).is_some_and(is_on) { "☒" } else { "☐" }
            }
            "ddList" => {
                let chosen = outermost(node, &["listEntry"]).nth(number(node, "result").unwrap_or(0));
                text += chosen.and_then(|it| attribute(it, "val")).unwrap_or_default();
            }
            "footnoteReference" | "endnoteReference" => text += &reference(node),
            "blip" | "imagedata" if is(node.document().root_element(), "document") => text += PICTURE,
            "txbxContent" => {
                for part in walk(node, |_| true) {
                    boxes +=
                        if is(part, "p") { "\n" } else { part.text().filter(|_| is(part, "t")).unwrap_or_default() };
                }
            }
            _ => {}
        }
    }
    text + &boxes
}

/// Without the marks, a price that is struck out would run into the new one, and 10⁶ would be 106.
fn styled(node: Node) -> String {
    let (text, style) = (node.text().unwrap_or_default(), node.parent().and_then(|run| child(run, "rPr")));
    let has = |name: &str| style.and_then(|it| child(it, name)).filter(|it| is_on(*it));
    match has("vertAlign").and_then(|it| attribute(it, "val")) {
        _ if has("vanish").is_some() => String::new(),
        _ if has("strike").or(has("dstrike")).is_some() => format!("~~{text}~~"),
        Some("superscript") => format!("^{text}"),
        _ => text.to_owned(),
    }
}

/// The codes of the fonts Symbol and Wingdings that forms and figures use.
fn symbol(code: &str) -> &'static str {
    match code.to_ascii_uppercase().as_str() {
        "F0FE" => "☑",
        "F0FD" | "F078" => "☒",
        "F0A8" | "F06F" => "☐",
        "F0FC" => "✓",
        "F0B3" => "≥",
        "F0B1" => "±",
        _ => "[symbol]",
    }
}

fn reference(note: Node) -> String {
    format!("[^{}{}]", &note.tag_name().name()[..1], attribute(note, "id").unwrap_or_default())
}

fn outermost<'a, 'x>(root: Node<'a, 'x>, names: &'static [&str]) -> impl Iterator<Item = Node<'a, 'x>> {
    let is_named = |node: &Node| names.contains(&node.tag_name().name());
    walk(root, move |node| !is_named(node)).filter(is_named)
}

/// In the order of the text, without properties, what was deleted or moved away, and a drawing's second copy.
fn walk<'a, 'x>(root: Node<'a, 'x>, enters: impl Fn(&Node) -> bool) -> impl Iterator<Item = Node<'a, 'x>> {
    let shown = |parent: Node<'a, 'x>| {
        parent.children().rev().filter(|it| !["pPr", "del", "moveFrom", "Fallback"].contains(&it.tag_name().name()))
    };
    let mut ahead: Vec<Node> = shown(root).collect();
    std::iter::from_fn(move || {
        let node = ahead.pop()?;
        if enters(&node) {
            ahead.extend(shown(node));
        }
        Some(node)
    })
}

fn child<'a, 'x>(node: Node<'a, 'x>, name: &str) -> Option<Node<'a, 'x>> {
    node.children().find(|child| child.tag_name().name() == name)
}

fn attribute<'a>(node: Node<'a, '_>, name: &str) -> Option<&'a str> {
    node.attributes().find(|attribute| attribute.name() == name).map(|attribute| attribute.value())
}

fn is(node: Node, name: &str) -> bool {
    node.tag_name().name() == name
}

fn is_on(switch: Node) -> bool {
    !matches!(attribute(switch, "val"), Some("0" | "false" | "off"))
}

fn number(node: Node, name: &str) -> Option<usize> {
    attribute(child(node, name)?, "val")?.parse().ok()
}
