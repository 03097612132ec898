//! SARIF 2.1.0, which code scanning services read.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::cap::for_programs;
use crate::text::{Checked, Code, Diagnostic, Source, Span};

const SCHEMA: &str = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const ESCAPED_IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub fn sarif(files: &[Checked]) -> Value {
    let rules: Vec<Value> = Code::ALL.iter().copied().map(rule).collect();
    let results: Vec<Value> = for_programs(files).map(|(source, diagnostic)| result(source, diagnostic)).collect();
    log(rules, results)
}

pub fn log(rules: Vec<Value>, results: Vec<Value>) -> Value {
    json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "ultra", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "columnKind": "unicodeCodePoints",
            "results": results,
        }],
    })
}

fn rule(code: Code) -> Value {
    json!({
        "id": code.name(),
        "shortDescription": message(code.gist()),
        "help": {"text": code.explanation(), "markdown": code.explanation()},
        "defaultConfiguration": {"level": code.severity().to_string()},
    })
}

pub fn artifact(path: &str) -> Value {
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    json!({"uri": format!("{scheme}{}", utf8_percent_encode(path, ESCAPED_IN_PATHS))})
}

fn result(source: &Source, diagnostic: &Diagnostic) -> Value {
    let artifact = artifact(&source.name);
    let region = |span: Span| {
        let (start, end) = (source.position(span.start), source.position(span.end));
        json!({"startLine": start.line, "startColumn": start.column, "endLine": end.line, "endColumn": end.column})
    };
    let place = |span: Span| json!({"artifactLocation": artifact, "region": region(span)});
    let mut result = json!({
        "ruleId": diagnostic.code.name(),
        "level": diagnostic.code.severity().to_string(),
        "message": message(&diagnostic.in_one_line()),
        "locations": [{"physicalLocation": place(diagnostic.span)}],
    });
    if let Some(related) = &diagnostic.related {
        result["relatedLocations"] = json!([{"physicalLocation": place(related.span), "message": message(related)}]);
    }
    if let Some(fix) = &diagnostic.fix {
        let replacement = json!({"deletedRegion": region(fix.span), "insertedContent": {"text": fix.replacement}});
        result["fixes"] = json!([{"artifactChanges": [{"artifactLocation": artifact, "replacements": [replacement]}]}]);
    }
    result
}

/// In a SARIF message, `{0}` is a placeholder and `[text](target)` a link.
pub fn message(text: &str) -> Value {
    json!({"text": text.replace('{', "{{").replace('}', "}}").replace("](", "\\](")})
}
