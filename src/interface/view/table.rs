//! Rows of cells in columns. The first row is the header.

use console::{Alignment, measure_text_width, pad_str, style};
use serde::Serialize;
use serde_json::json;

pub fn aligned(mut rows: Vec<Vec<String>>) -> Vec<String> {
    let Some(header) = rows.first_mut() else { return Vec::new() };
    header.iter_mut().for_each(|name| *name = style(&name).bold().to_string());
    let widest = |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|it| measure_text_width(it)).max();
    let widths: Vec<usize> = (0..rows[0].len()).filter_map(widest).collect();
    rows.insert(1, widths.iter().map(|&width| style("─".repeat(width)).dim().to_string()).collect());
    let pad = |(cell, &width): (&String, &usize)| pad_str(cell, width, Alignment::Left, None).into_owned();
    rows.iter()
        .map(|row| row.iter().zip(&widths).map(pad).collect::<Vec<_>>().join("  ").trim_end().to_owned())
        .collect()
}

pub fn text(header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let header = header.iter().map(|&name| name.to_owned()).collect();
    aligned([header].into_iter().chain(rows).collect()).join("\n") + "\n"
}

pub fn json_lines(elements: &[impl Serialize]) -> String {
    elements.iter().map(|element| format!("{}\n", json!(element))).collect()
}
