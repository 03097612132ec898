//! Word's documents, as Markdown: headings, paragraphs, lists and tables, with tracked changes accepted.

mod equation;
mod styles;
mod symbols;
mod xml;

use std::io::Read;

use anyhow::{Context, Result, ensure};
use roxmltree::{Document, Node};

use self::styles::Styles;
use self::xml::{attribute, child, is, is_on, number, outermost, walk};
use crate::project::inputs::archive::{self, Archive};
use crate::text::{self, MAX_FILE_BYTES};

pub const PICTURE: &str = "[a picture, which isn't shown]";
const MAX_SPAN: usize = 63;

pub fn text(bytes: &[u8]) -> Result<String> {
    let mut archive = archive::open(bytes)?;
    let parts: Vec<String> = archive.file_names().flatten().map(|name| name.to_string()).collect();
    let named =
        |start: &'static str| parts.iter().filter(move |name| name.starts_with(start) && name.ends_with(".xml"));
    named("word/document").next().context("it is no Word document")?;
    let styles = named("word/styles").map(|name| part(&mut archive, name)).collect::<Result<Vec<_>>>()?;
    let styles = styles.iter().map(|xml| Document::parse(xml)).collect::<Result<Vec<_>, _>>()?;
    let styles = Styles::of(&styles);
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
            outermost(xml.root_element(), &["p", "tbl"])
                .map(|it| block(it, &styles))
                .filter(|it| !it.trim().is_empty()),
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

fn block(node: Node, styles: &Styles) -> String {
    if is(node, "tbl") {
        return table(node, styles);
    }
    let (text, note) = (inline(node, styles), node.parent().filter(|it| is(*it, "footnote") || is(*it, "endnote")));
    let mark = note.map(|note| reference(note) + ": ").or_else(|| styles.mark(node));
    mark.filter(|_| !text.trim().is_empty()).unwrap_or_default() + &text
}

/// A merged cell is followed by empty ones, so that each value stays in its column.
fn table(node: Node, styles: &Styles) -> String {
    let cells = |row: Node| {
        let mut cells =
            vec![String::new(); child(row, "trPr").and_then(|it| number(it, "gridBefore")).unwrap_or(0).min(MAX_SPAN)];
        for cell in outermost(row, &["tc"]) {
            let lines: Vec<String> =
                outermost(cell, &["p"]).map(|it| inline(it, styles)).filter(|it| !it.trim().is_empty()).collect();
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

fn inline(paragraph: Node, styles: &Styles) -> String {
    let (mut text, mut boxes) = (String::new(), String::new());
    for node in walk(paragraph, |node| !is(*node, "txbxContent") && !is(*node, "oMath")) {
        match node.tag_name().name() {
            "t" => text += &styles.shown(node),
            "tab" | "ptab" => text.push('\t'),
            "br" | "cr" => text.push('\n'),
            "noBreakHyphen" => text.push('-'),
            "oMath" => text += &equation::text(node),
            "sym" => {
                let code = attribute(node, "char").and_then(|it| char::from_u32(u32::from_str_radix(it, 16).ok()?));
                text.extend(code.map(|code| symbols::shown(attribute(node, "font").unwrap_or_default(), code)));
            }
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

fn reference(note: Node) -> String {
    format!("[^{}{}]", &note.tag_name().name()[..1], attribute(note, "id").unwrap_or_default())
}
