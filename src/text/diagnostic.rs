//! Diagnostics as plain data, which every output format draws from.

use super::words::{self, Suggestion};
use super::{Code, Severity, Source, Span, Spanned};

#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic {
    pub code: Code,
    /// The smallest text to change.
    pub span: Span,
    pub message: String,
    pub help: Option<String>,
    /// Another place that explains this one, such as the schema that a type rests on.
    pub related: Option<Spanned<String>>,
    pub fix: Option<Fix>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Fix {
    pub span: Span,
    pub replacement: String,
    /// Whether it may be applied without a person looking at it.
    pub certain: bool,
}

impl Diagnostic {
    pub fn is_error(&self) -> bool {
        self.code.severity() == Severity::Error
    }

    /// The message and the help.
    pub fn in_one_line(&self) -> String {
        self.help.as_ref().map_or(self.message.clone(), |help| format!("{}; {help}", self.message))
    }

    pub fn help(&mut self, help: impl Into<String>) -> &mut Self {
        self.help = Some(help.into());
        self
    }

    pub fn related(&mut self, span: impl Into<Option<Span>>, message: impl Into<String>) -> &mut Self {
        self.related = span.into().map(|span| Spanned::new(message.into(), span));
        self
    }

    pub fn fix(&mut self, span: Span, replacement: impl Into<String>, certain: bool) -> &mut Self {
        self.fix = Some(Fix { span, replacement: replacement.into(), certain });
        self
    }

    /// Offers a known name in place of the one at `span`, which is inside a JSON string.
    /// What a warning points at is legal, so its fix is never certain.
    pub fn suggest(&mut self, span: Span, suggestion: Suggestion) -> &mut Self {
        let certain = suggestion.certain && self.is_error();
        self.help(suggestion.question());
        self.fix(span, words::json_escaped(suggestion.name), certain)
    }
}

/// A file, and what was found in it.
#[derive(Debug)]
pub struct Checked {
    pub source: Source,
    pub diagnostics: Vec<Diagnostic>,
}

/// Collects the diagnostics of one file.
#[derive(Debug, Default)]
pub struct Report {
    diagnostics: Vec<Diagnostic>,
    errors: usize,
}

impl Report {
    /// A search for "did you mean" reads every known name, so only the first diagnostics get one.
    const WITH_SUGGESTIONS: usize = 200;

    pub fn add(&mut self, code: Code, span: Span, message: impl Into<String>) -> &mut Diagnostic {
        let message = message.into();
        self.errors += usize::from(code.severity() == Severity::Error);
        self.diagnostics.push_mut(Diagnostic { code, span, message, help: None, related: None, fix: None })
    }

    /// Reports a name that isn't among the `known` ones, and offers the closest of them or else lists them.
    pub fn add_unknown<'a, Names: IntoIterator<Item = &'a str>>(
        &mut self,
        code: Code,
        name: Spanned<&str>,
        message: impl Into<String>,
        known: impl FnOnce() -> Names,
    ) -> &mut Diagnostic {
        let known: Vec<&str> = if self.wants_suggestions() { known().into_iter().collect() } else { Vec::new() };
        let diagnostic = self.add(code, name.span, message);
        match words::closest(name.value, known.iter().copied()) {
            Some(suggestion) => diagnostic.suggest(name.span, suggestion),
            None if known.is_empty() => diagnostic,
            None => diagnostic.help(format!("expected {}", words::list(known, "or"))),
        }
    }

    pub fn wants_suggestions(&self) -> bool {
        self.diagnostics.len() < Self::WITH_SUGGESTIONS
    }

    pub fn extend(&mut self, diagnostics: Vec<Diagnostic>) {
        self.errors += diagnostics.iter().filter(|it| it.is_error()).count();
        self.diagnostics.extend(diagnostics);
    }

    pub fn error_count(&self) -> usize {
        self.errors
    }

    pub fn has_any(&self, codes: &[Code]) -> bool {
        self.diagnostics.iter().any(|diagnostic| codes.contains(&diagnostic.code))
    }

    /// The diagnostics in the order of the text.
    pub fn into_sorted(mut self) -> Vec<Diagnostic> {
        self.diagnostics.sort_by_key(|diagnostic| diagnostic.span.start);
        self.diagnostics
    }
}
