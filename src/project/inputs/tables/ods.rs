//! OpenDocument spreadsheets. calamine would lose the zeros of `007`, and unfold repeated cells into gigabytes.

use std::collections::HashSet;
use std::io::{BufRead, BufReader};
use std::sync::Arc;

use anyhow::{Result, bail};
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion, escape};

use super::number_format::{NumberFormat, is_shown_as_id};
use super::sheet::{self, Sheet};
use crate::project::inputs::archive::Archive;

pub(super) const CONTENT: &str = "content.xml";
const MAX_SPACES: usize = 1000;

/// Those that aren't wanted stay empty.
pub(super) fn sheets(mut archive: Archive, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<Sheet>> {
    let mut xml = Reader::from_reader(BufReader::new(archive.by_name(CONTENT)?));
    xml.config_mut().expand_empty_elements = true;
    let (mut sheets, mut buffer, mut row) = (Vec::<Sheet>::new(), Vec::new(), 0_usize);
    let (mut style, mut hiding_styles) = (String::new(), HashSet::new());
    loop {
        buffer.clear();
        let element = match xml.read_event_into(&mut buffer)? {
            Event::Start(element) => element,
            Event::Eof => return Ok(sheets),
            _ => continue,
        };
        match (element.name().0, sheets.last_mut()) {
            ("style:style", _) => style = attribute(&element, "style:name"),
            ("style:table-properties", _) if attribute(&element, "table:display") == "false" => {
                hiding_styles.insert(style.clone());
            }
            ("table:table", _) => {
                let sheet = sheets.push_mut(Sheet::new(attribute(&element, "table:name")));
                (sheet.is_hidden, row) = (hiding_styles.contains(&attribute(&element, "table:style-name")), 0);
            }
            ("table:table-row", Some(sheet)) if is_wanted(&sheet.name) => {
                let (cells, times) = (cells(&mut xml)?, repeats(&element, "table:number-rows-repeated"));
                for row in (row..row + times).take_while(|_| !cells.is_empty()) {
                    for (first, times, text) in &cells {
                        (*first..first + times).try_for_each(|column| sheet.put(row, column, text.clone()))?;
                    }
                }
                row += times;
            }
            _ => {}
        }
    }
}

/// The filled cells of a row, each with its column and how often it is repeated.
fn cells(xml: &mut Reader<impl BufRead>) -> Result<Vec<(usize, usize, Arc<str>)>> {
    let (mut cells, mut buffer, mut column) = (Vec::new(), Vec::new(), 0);
    loop {
        buffer.clear();
        match xml.read_event_into(&mut buffer)? {
            Event::Start(cell) => {
                let (text, times) = (value(&cell, shown(xml)?), repeats(&cell, "table:number-columns-repeated"));
                if !text.is_empty() {
                    cells.push((column, times, text.into()));
                }
                column += times;
            }
            Event::End(_) => return Ok(cells),
            Event::Eof => bail!("it breaks off"),
            _ => {}
        }
    }
}

/// A cell's text, as the spreadsheet shows it.
fn shown(xml: &mut Reader<impl BufRead>) -> Result<String> {
    let (mut text, mut buffer, mut depth, mut paragraphs) = (String::new(), Vec::new(), 0, 0);
    loop {
        buffer.clear();
        match xml.read_event_into(&mut buffer)? {
            // A comment or a drawing.
            Event::Start(element) if !element.name().0.starts_with("text:") => {
                xml.read_to_end_into(element.name(), &mut Vec::new())?;
            }
            Event::Start(element) => {
                match element.name().0 {
                    "text:p" if paragraphs > 0 => text.push('\n'),
                    "text:p" => paragraphs += 1,
                    "text:line-break" => text.push('\n'),
                    "text:tab" => text.push('\t'),
                    "text:s" => text += &" ".repeat(repeats(&element, "text:c").min(MAX_SPACES)),
                    _ => {}
                }
                depth += 1;
            }
            Event::Text(part) if depth > 0 => text += &part.xml10_content(),
            Event::GeneralRef(name) => text += &escape::unescape(&format!("&{};", name.xml10_content()))?,
            Event::End(_) if depth == 0 => return Ok(text),
            Event::End(_) => depth -= 1,
            Event::Eof => bail!("it breaks off"),
            _ => {}
        }
    }
}

fn value(cell: &BytesStart, shown: String) -> String {
    let typed = match attribute(cell, "office:value-type").as_str() {
        // LibreOffice may store a flag as a number.
        "float" if matches!(shown.as_str(), "TRUE" | "FALSE") => None,
        kind @ ("float" | "percentage" | "currency") => {
            let number = attribute(cell, "office:value").parse().ok().filter(|&it| !is_shown_as_id(it, &shown));
            // In 1.234, the point may group thousands.
            let is_grouped = |number: f64| {
                number.abs() >= 1000.0 && shown.trim_start_matches('-').find('.').is_some_and(|at| at < 4)
            };
            number.map(|it| {
                NumberFormat::from_example(if is_grouped(it) { "" } else { &shown }, kind == "percentage").write(it)
            })
        }
        "date" => Some(sheet::date_time(&attribute(cell, "office:date-value"))),
        "time" => {
            let time = attribute(cell, "office:time-value").parse::<jiff::SignedDuration>();
            time.ok().map(|time| sheet::clock_time(time.as_secs_f64()))
        }
        "boolean" => Some(sheet::boolean(attribute(cell, "office:boolean-value") == "true").to_owned()),
        _ => shown.is_empty().then(|| attribute(cell, "office:string-value")),
    };
    typed.unwrap_or(shown)
}

fn attribute(element: &BytesStart, name: &str) -> String {
    let found = element.try_get_attribute(name).ok().flatten();
    found.and_then(|it| Some(it.normalized_value(XmlVersion::Implicit1_0).ok()?.into_owned())).unwrap_or_default()
}

fn repeats(element: &BytesStart, name: &str) -> usize {
    attribute(element, name).parse::<u32>().map_or(1, |times| times as usize)
}
