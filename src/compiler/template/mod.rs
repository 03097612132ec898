//! Finds the tokens in a prompt, a summary or a selector, and parses them with `grammar/template.pest`.

mod advice;
mod syntax;

use std::collections::HashMap;
use std::ops::Range;

pub use syntax::{FilterKind, FilterSyntax, Head, Name, Token};

use self::syntax::is_token;
use crate::text::json::StringMap;
use crate::text::words::{json_escaped, ticked};
use crate::text::{Code, Report, Spanned};

/// The tokens of a prompt or summary. `string` stands in `source`; the bad tokens in it are reported.
pub fn tokens(source: &str, string: Spanned<&str>, report: &mut Report) -> Vec<Token> {
    scan(source, string, report).into_iter().flatten().collect()
}

/// The one token that `when`, `over`, `return` and `report` hold.
pub fn selector(source: &str, string: Spanned<&str>, field: &str, report: &mut Report) -> Option<Token> {
    let mut found = scan(source, string.clone(), report).into_iter().collect::<Option<Vec<Token>>>()?;
    let text = string.trim();
    if found.len() == 1 && found[0].range.len() == text.len() {
        return found.pop();
    }
    let diagnostic = report.add(Code::ExpectedSelector, string.span, format!("`{field}` must be exactly one selector"));
    let braced = format!("{{{text}}}");
    if is_token(&braced) {
        diagnostic.help(format!("put it in braces: `{braced}`")).fix(string.span.inner(), json_escaped(&braced), true);
    } else if !found.is_empty() {
        diagnostic.help("keep one token and no text around it; a `single` phase can combine several");
    } else if field == "over" {
        diagnostic.help("write a selector such as `{scan.results[].files[]}`, or an array such as `[\"a\", \"b\"]`");
    } else {
        diagnostic.help("write a selector such as `{scan.results | where found}`; there are no expressions");
    }
    None
}

/// Parses text that is one token, with spans that count from its start.
pub fn parse(text: &str) -> Option<Token> {
    syntax::parse(text, 0..text.len(), crate::text::Span::new)
}

/// Each token, and `None` for each bad one.
fn scan(source: &str, string: Spanned<&str>, report: &mut Report) -> Vec<Option<Token>> {
    let (text, map) = (string.value, StringMap::new(source, string.span));
    let mut closers: Option<HashMap<usize, usize>> = None;
    let mut found = Vec::new();
    let mut at = 0;
    while let Some(start) = text[at..].find(['{', '}']).map(|offset| at + offset) {
        let extent = token_extent(text, start);
        let token = extent.and_then(|range| syntax::parse(text, range, |start, end| map.span(start, end)));
        at = match &token {
            Some(token) => token.range.end,
            None => {
                // All that a pair of braces holds is one mistake, as a JSON example is.
                let closer = closers.get_or_insert_with(|| match_braces(text)).get(&start);
                let end = closer.unwrap_or(&start) + 1;
                report_bad(text, start..end, &map, report);
                end
            }
        };
        found.push(token);
    }
    found
}

/// From the `{` at `start` to the next brace outside a string, if that is a `}`.
fn token_extent(text: &str, start: usize) -> Option<Range<usize>> {
    let mut bytes = text[start..].strip_prefix('{')?.bytes().enumerate();
    let (mut in_string, mut after_equals) = (false, false);
    while let Some((offset, byte)) = bytes.next() {
        match byte {
            b'\\' if in_string => drop(bytes.next()),
            b'"' if in_string || after_equals => (in_string, after_equals) = (!in_string, false),
            _ if in_string => {}
            b'=' => after_equals = true,
            b'}' => return Some(start..start + offset + 2),
            b'{' | b'"' => break,
            _ => {}
        }
    }
    None
}

/// The `}` that closes each `{`.
fn match_braces(text: &str) -> HashMap<usize, usize> {
    let mut open = Vec::new();
    let mut closers = HashMap::new();
    for (at, brace) in text.match_indices(['{', '}']) {
        match brace {
            "{" => open.push(at),
            _ => closers.extend(open.pop().map(|start| (start, at))),
        }
    }
    closers
}

fn report_bad(text: &str, range: Range<usize>, map: &StringMap, report: &mut Report) {
    let (bad, span) = (&text[range.clone()], map.span(range.start, range.end));
    let message = match bad {
        "{" => "this `{` is never closed".to_owned(),
        "}" => "this `}` closes no token".to_owned(),
        _ => format!("{} isn't a token", ticked(bad)),
    };
    let repair = report.wants_suggestions().then(|| advice::repair(bad)).flatten();
    let diagnostic = report.add(Code::InvalidToken, span, message);
    match repair {
        Some(repair) => {
            let help = format!("write `{}`", repair.token);
            diagnostic.help(help).fix(span, json_escaped(&repair.token), repair.certain)
        }
        None => diagnostic.help(advice::explain(bad, text[..range.start].ends_with('$'))),
    };
}
