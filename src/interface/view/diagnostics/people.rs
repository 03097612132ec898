//! Diagnostics with their source, through codespan-reporting.

use std::ops::Range;

use anyhow::Result;
use codespan_reporting::diagnostic as codespan;
use codespan_reporting::diagnostic::{Label, LabelStyle};
use codespan_reporting::files::{Error, Files};
use codespan_reporting::term::termcolor::Buffer;
use codespan_reporting::term::{self, Config};

use super::capped;
use crate::interface::view::terminal::one_line;
use crate::plan::draw::is_unprintable;
use crate::text::words::count;
use crate::text::{Checked, Diagnostic, Source, Span};

const MAX_SHOWN: usize = 100;
/// A prompt is one long line, and a generated spec may be too. Of such a line, this many bytes are shown.
const WINDOW: usize = 110;
const BEFORE_MARK: usize = 40;

pub fn for_people(files: &[Checked], noun: &str, coloured: bool) -> String {
    let mut out = if coloured { Buffer::ansi() } else { Buffer::no_color() };
    for file in files.iter().filter(|file| !file.diagnostics.is_empty()) {
        let excerpts =
            Excerpts { source: &file.source, name: one_line(&file.source.name), text: masked(&file.source.text) };
        for diagnostic in capped(&file.diagnostics, MAX_SHOWN) {
            term::emit_to_write_style(&mut out, &Config::default(), &excerpts, &excerpts.convert(diagnostic))
                .expect("labels lie inside their excerpts");
        }
    }
    String::from_utf8_lossy(out.as_slice()).into_owned() + &totals(files, noun)
}

fn totals(files: &[Checked], noun: &str) -> String {
    let all = || files.iter().flat_map(|file| &file.diagnostics);
    let checked = match files {
        [only] => one_line(&only.source.name),
        _ => count(files.len(), noun),
    };
    let Some(first) = all().next() else { return format!("No problems in {checked}.\n") };
    let errors = all().filter(|it| it.is_error()).count();
    let tally = [(errors, "error"), (all().count() - errors, "warning")].into_iter().filter(|(number, _)| *number > 0);
    let mut text =
        format!("{} in {checked}", tally.map(|(it, noun)| count(it, noun)).collect::<Vec<_>>().join(" and "));
    text += &match files.iter().map(|file| file.diagnostics.len().saturating_sub(MAX_SHOWN)).sum() {
        0 => ".".to_owned(),
        hidden => format!("; {hidden} of them aren't shown."),
    };
    match all().filter(|it| it.fix.as_ref().is_some_and(|fix| fix.certain)).count() {
        0 => {}
        fixable => text += &format!(" `ultra check --fix` mends {fixable}."),
    }
    text + &format!(" For more, try `ultra explain {}`.\n", first.code.name())
}

/// Hides what isn't printable behind as many bytes, so that spans still hold.
fn masked(text: &str) -> String {
    let mask = |letter: char| match letter {
        '\n' | '\t' => letter,
        _ if is_unprintable(letter) => [' ', '·', char::REPLACEMENT_CHARACTER][letter.len_utf8() - 1],
        _ => letter,
    };
    text.chars().map(mask).collect()
}

/// One file, as codespan sees it. A label on a long line gets a file id of its own: the offset to show it from.
struct Excerpts<'a> {
    source: &'a Source,
    name: String,
    text: String,
}

impl Excerpts<'_> {
    fn convert(&self, diagnostic: &Diagnostic) -> codespan::Diagnostic<usize> {
        let severity = if diagnostic.is_error() { codespan::Severity::Error } else { codespan::Severity::Warning };
        let related = diagnostic.related.iter();
        codespan::Diagnostic::new(severity)
            .with_code(diagnostic.code.name())
            .with_message(one_line(&diagnostic.message))
            .with_label(self.label(LabelStyle::Primary, diagnostic.span))
            .with_labels_iter(related.map(|it| self.label(LabelStyle::Secondary, it.span).with_message(one_line(it))))
            .with_notes_iter(diagnostic.help.iter().map(|help| format!("help: {}", one_line(help))))
    }

    fn label(&self, style: LabelStyle, span: Span) -> Label<usize> {
        let line = self.source.position(span.start).line;
        let (start, text) = self.source.line(line);
        let is_in_sight = text.len() <= WINDOW || span.end <= start + WINDOW || span.start <= start + BEFORE_MARK;
        let from = if is_in_sight { 0 } else { self.text.floor_char_boundary(span.start - BEFORE_MARK) };
        let end = self.window(from, line).end;
        Label::new(style, from, span.start.min(end)..span.end.min(end))
    }

    fn window(&self, from: usize, line: usize) -> Range<usize> {
        let (start, text) = self.source.line(line);
        let end = start + text.len();
        let start = if (start..end).contains(&from) { from } else { start };
        start..self.text.floor_char_boundary(end.min(start + WINDOW))
    }
}

impl<'a> Files<'a> for Excerpts<'_> {
    type FileId = usize;
    type Name = &'a str;
    type Source = &'a str;

    fn name(&'a self, _: usize) -> Result<&'a str, Error> {
        Ok(&self.name)
    }

    fn source(&'a self, _: usize) -> Result<&'a str, Error> {
        Ok(&self.text)
    }

    fn line_index(&'a self, _: usize, offset: usize) -> Result<usize, Error> {
        Ok(self.source.position(offset).line - 1)
    }

    fn column_number(&'a self, _: usize, _: usize, offset: usize) -> Result<usize, Error> {
        Ok(self.source.position(offset).column)
    }

    fn line_range(&'a self, from: usize, index: usize) -> Result<Range<usize>, Error> {
        Ok(self.window(from, index + 1))
    }
}
