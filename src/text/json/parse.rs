//! Text to [`Node`], with messages that name what people usually get wrong.

use std::collections::HashMap;

use foldhash::fast::RandomState;
use jsonc_parser::common::{Range, Ranged};
use jsonc_parser::errors::{ParseError, ParseErrorKind};
use jsonc_parser::{CollectOptions, ParseOptions, ast};
use serde_json::Value;

use super::node::{Json, Member, Node};
use super::string_map;
use crate::text::code::Code;
use crate::text::words::{clip, ticked};
use crate::text::{Report, Span, Spanned};

pub const MAX_DEPTH: usize = 128;

const DIALECT: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// Gives `None` after reporting why the text can't be read. Of two equal keys, the first stands.
pub fn parse(text: &str, report: &mut Report) -> Option<Node> {
    parse_to_depth(text, MAX_DEPTH, report)
}

pub fn parse_or_first_error(text: &str, depth: usize) -> Result<Node, Spanned<String>> {
    let mut report = Report::default();
    let root = parse_to_depth(text, depth, &mut report);
    match (report.into_sorted().first(), root) {
        (None, Some(root)) => Ok(root),
        (None, None) => unreachable!("the parser reports why it gives nothing"),
        (Some(mistake), _) => Err(Spanned::new(mistake.in_one_line(), mistake.span)),
    }
}

/// Refuses what other parsers change in silence: a repeated key, and an integer past 64 bits.
pub fn parse_exactly(text: &str) -> Result<Value, Spanned<String>> {
    let root = parse_or_first_error(text, MAX_DEPTH)?;
    match root.rounded_integer(text) {
        Some(span) => Err(Spanned::new(rounding(&text[span.range()]), span)),
        None => Ok(root.to_value()),
    }
}

/// What to say of an integer that is too long.
pub fn rounding(digits: &str) -> String {
    format!("{} is past the limit of 64 bits, and would be rounded; put it in quotes", clip(digits, 60))
}

fn parse_to_depth(text: &str, depth: usize, report: &mut Report) -> Option<Node> {
    match jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &DIALECT).map(|parsed| parsed.value) {
        Ok(Some(value)) => return convert(text, value, depth, report),
        Ok(None) => drop(report.add(Code::InvalidJson, Span::default(), "the file holds no JSON")),
        Err(error) => report_syntax(text, &error, report),
    }
    None
}

/// `room` is how many more levels may nest.
fn convert(text: &str, value: ast::Value, room: usize, report: &mut Report) -> Option<Node> {
    let span = span_of(value.range());
    let json = match value {
        ast::Value::Array(_) | ast::Value::Object(_) if room == 0 => {
            report_depth(span.head(), report);
            return None;
        }
        ast::Value::NullKeyword(_) => Json::Null,
        ast::Value::BooleanLit(flag) => Json::Bool(flag.value),
        ast::Value::StringLit(_) if text[span.range()].contains('\r') => {
            Json::String(string_map::decode(&text[span.inner().range()]))
        }
        ast::Value::StringLit(string) => Json::String(string.value.into_owned()),
        ast::Value::NumberLit(number) => {
            let parsed = number.value.parse();
            Json::Number(parsed.map_err(|_| report.add(Code::InvalidJson, span, "JSON can't hold this number")).ok()?)
        }
        ast::Value::Array(array) => Json::Array(
            array.elements.into_iter().map(|it| convert(text, it, room - 1, report)).collect::<Option<_>>()?,
        ),
        ast::Value::Object(object) => Json::Object(convert_members(text, object, room - 1, report)?),
    };
    Some(Node::new(json, span))
}

fn convert_members(text: &str, object: ast::Object, room: usize, report: &mut Report) -> Option<Vec<Member>> {
    let mut members = Vec::with_capacity(object.properties.len());
    let mut seen = HashMap::with_capacity_and_hasher(object.properties.len(), RandomState::default());
    for property in object.properties {
        let span = span_of(property.name.range());
        let key = property.name.into_string();
        let node = convert(text, property.value, room, report)?;
        if let Some(&first) = seen.get(&key) {
            let message = format!("the key {} stands twice in this object", ticked(&key));
            report
                .add(Code::DuplicateKey, span, message)
                .related(first, "it first stands here")
                .help("keep one of them");
        } else {
            seen.insert(key.clone(), span);
            members.push(Member { key: Spanned::new(key, span), node });
        }
    }
    Some(members)
}

fn report_depth(span: Span, report: &mut Report) {
    report.add(Code::LimitExceeded, span, format!("arrays and objects nest deeper than the limit of {MAX_DEPTH}"));
}

fn report_syntax(text: &str, error: &ParseError, report: &mut Report) {
    let range = error.range();
    let span = Span::new(text.floor_char_boundary(range.start), text.ceil_char_boundary(range.end));
    if matches!(error.kind(), ParseErrorKind::NestingDepthExceeded) {
        return report_depth(span, report);
    }
    let (message, help) = likely_cause(text, span, error.kind()).map_or_else(
        || (error.kind().to_string().to_lowercase(), None),
        |(message, help)| (message.to_owned(), Some(help.to_owned())),
    );
    let unclosed = matches!(error.kind(), ParseErrorKind::UnterminatedArray | ParseErrorKind::UnterminatedObject);
    let span = if unclosed { span.head() } else { span };
    report.add(Code::InvalidJson, span, format!("invalid JSON: {message}")).help = help;
}

fn likely_cause(text: &str, span: Span, kind: &ParseErrorKind) -> Option<(&'static str, &'static str)> {
    const SMART_QUOTES: [char; 5] = ['“', '”', '„', '‘', '’'];
    let here = &text[span.start..];
    let line = &text[text[..span.start].rfind('\n').map_or(0, |at| at + 1)..];
    let line = line.lines().next().unwrap_or_default();
    let start = text.trim_start();
    let broken_string = line.matches('"').count() % 2 == 1;
    let previous_line = text[..span.start].lines().rev().nth(1).unwrap_or_default();
    let closed_by_smart_quote = |line: &str| line.contains('"') && line.trim_end_matches([',', ' ']).ends_with('”');

    Some(if text.contains('\0') {
        ("the file holds NUL bytes, as UTF-16 without a byte-order mark does", "save it as UTF-8")
    } else if start.starts_with("```") {
        ("the file starts with a Markdown code fence", "remove the lines with ```")
    } else if looks_like_yaml(start) {
        ("this looks like YAML", "write it as JSON; `yq -o json` converts a file")
    } else if here.starts_with(SMART_QUOTES)
        || broken_string && line.contains(SMART_QUOTES)
        || closed_by_smart_quote(previous_line)
    {
        ("smart quotes stand where JSON needs straight ones", "replace “ and ” with \"")
    } else if here.starts_with('#') {
        ("`#` starts no comment here", "write comments with `//`")
    } else if matches!(kind, ParseErrorKind::SingleQuotedStringsNotAllowed) {
        ("a string is in single quotes", "use double quotes")
    } else if matches!(kind, ParseErrorKind::ExpectedStringObjectProperty) {
        ("expected a key", "put keys in double quotes")
    } else if ["True", "False", "None"].iter().any(|word| here.starts_with(word)) {
        ("this is a Python literal", "write `true`, `false` or `null`")
    } else {
        return None;
    })
}

fn looks_like_yaml(text: &str) -> bool {
    let first = text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#')).unwrap_or_default();
    let is_word = |word: &str| !word.is_empty() && word.chars().all(|it| it.is_alphanumeric() || "_-$".contains(it));
    first.starts_with("---") || first.starts_with("- ") || first.split_once(':').is_some_and(|(key, _)| is_word(key))
}

fn span_of(range: Range) -> Span {
    Span::new(range.start, range.end)
}
