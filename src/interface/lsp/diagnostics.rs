//! Diagnostics and their quick fixes, in the protocol's form.

use gen_lsp_types as lsp;
use gen_lsp_types::{CodeAction, CodeActionKind, DiagnosticRelatedInformation, DiagnosticSeverity, Range};

use super::document::Document;
use crate::interface::view::diagnostics::capped;
use crate::text::words::ticked;
use crate::text::{Diagnostic, Spanned};

const MAX_SHOWN: usize = 200;

pub(super) fn all(document: &Document) -> Vec<lsp::Diagnostic> {
    capped(&document.diagnostics, MAX_SHOWN).map(|diagnostic| convert(document, diagnostic)).collect()
}

pub(super) fn quick_fixes(document: &Document, range: Range) -> Vec<CodeAction> {
    let (start, end) = (document.offset(range.start), document.offset(range.end));
    let action = |diagnostic: &Diagnostic| {
        let fix = diagnostic.fix.as_ref()?;
        let title = match fix.replacement.as_str() {
            "" => format!("Remove {}", ticked(&document.text[fix.span.range()])),
            replacement => format!("Change to {}", ticked(replacement)),
        };
        Some(CodeAction {
            title,
            kind: Some(CodeActionKind::QuickFix),
            diagnostics: Some(vec![convert(document, diagnostic)]),
            is_preferred: Some(fix.certain),
            edit: Some(document.edit([fix.span], &fix.replacement)),
            ..CodeAction::default()
        })
    };
    let shown = capped(&document.diagnostics, MAX_SHOWN);
    shown.filter(|it| it.span.start <= end && start <= it.span.end).filter_map(action).collect()
}

fn convert(document: &Document, diagnostic: &Diagnostic) -> lsp::Diagnostic {
    let help = diagnostic.help.as_ref().map(|help| format!("\nhelp: {help}")).unwrap_or_default();
    let related = |related: &Spanned<String>| {
        vec![DiagnosticRelatedInformation { location: document.location(related.span), message: related.value.clone() }]
    };
    lsp::Diagnostic {
        range: document.range(diagnostic.span),
        severity: Some(if diagnostic.is_error() { DiagnosticSeverity::Error } else { DiagnosticSeverity::Warning }),
        code: Some(diagnostic.code.name().to_owned().into()),
        code_description: None,
        source: Some("ultra".to_owned()),
        message: format!("{}{help}", diagnostic.message).into(),
        tags: None,
        related_information: diagnostic.related.as_ref().map(related),
        data: None,
    }
}
