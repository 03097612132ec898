//! An open file with its analysis, and the protocol's positions in it, which count UTF-16 code units.

use std::collections::HashMap;

use gen_lsp_types::{Location, Position, Range, TextEdit, Uri, WorkspaceEdit};
use url::Url;

use crate::compiler::{self, Context, Model};
use crate::project::{Folders, Settings, workflows};
use crate::text::{Diagnostic, Source, Span};

pub(super) struct Document {
    uri: Uri,
    source: Source,
    /// The text with spaces in place of a byte-order mark, so that offsets hold.
    pub text: String,
    pub context: Context,
    /// Of half-typed JSON, it holds what could be salvaged.
    pub model: Model,
    pub is_half_typed: bool,
    pub diagnostics: Vec<Diagnostic>,
    /// Why the defaults stand in for the settings.
    pub broken_settings: Option<String>,
    /// An editor sends every JSON file, and the others get no diagnostics.
    is_workflow: bool,
}

impl Document {
    pub fn new(uri: Uri, text: String, before: Option<&Self>) -> Self {
        let path = Url::parse(&uri.0).ok().and_then(|url| url.to_file_path().ok());
        let is_workflow = before.is_some_and(|before| before.is_workflow)
            || path.as_deref().is_some_and(workflows::is_saved)
            || workflows::looks_like_one(&text);
        let (settings, broken_settings) = match path
            .as_deref()
            .map_or_else(Folders::here, Folders::around)
            .and_then(|it| Settings::load(&it, None))
        {
            Ok(settings) => (settings, None),
            Err(error) => (Settings::default(), Some(format!("{error:#}")).filter(|_| is_workflow)),
        };
        let (source, context) = (Source::new(uri.0.clone(), text), settings.for_checker());
        let text =
            source.text.strip_prefix('\u{feff}').map_or_else(|| source.text.clone(), |rest| format!("   {rest}"));
        let analysis = compiler::analyse(&text, &context);
        let is_half_typed = analysis.model.is_none();
        let model = analysis.model.unwrap_or_else(|| compiler::salvage(&text, &context));
        let diagnostics = if is_workflow { analysis.diagnostics } else { Vec::new() };
        Self { uri, source, text, context, model, is_half_typed, diagnostics, broken_settings, is_workflow }
    }

    /// A position past the end of its line stands for that end.
    pub fn offset(&self, position: Position) -> usize {
        let (start, line) = self.source.line(position.line as usize + 1);
        let mut units = 0;
        let is_past = |&(_, letter): &(usize, char)| {
            units += letter.len_utf16();
            units > position.character as usize
        };
        start + line.char_indices().find(is_past).map_or(line.len(), |(at, _)| at)
    }

    pub fn range(&self, span: Span) -> Range {
        let position = |offset: usize| {
            let line = self.source.position(offset).line;
            let before = &self.source.text[self.source.line(line).0..self.source.text.floor_char_boundary(offset)];
            Position { line: line as u32 - 1, character: before.encode_utf16().count() as u32 }
        };
        Range { start: position(span.start), end: position(span.end) }
    }

    pub fn location(&self, span: Span) -> Location {
        Location { uri: self.uri.clone(), range: self.range(span) }
    }

    /// Puts the same text in place of each span.
    pub fn edit(&self, spans: impl IntoIterator<Item = Span>, text: &str) -> WorkspaceEdit {
        let edits = spans.into_iter().map(|span| TextEdit { range: self.range(span), new_text: text.to_owned() });
        WorkspaceEdit {
            changes: Some(HashMap::from([(self.uri.clone(), edits.collect())])),
            ..WorkspaceEdit::default()
        }
    }
}
