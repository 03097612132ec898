//! `/ultra run` and `/ultra resume`. Pi hands a command's words over unsplit.

use anyhow::{Result, bail};

use super::Request;
use crate::interface::agents::requests::{Resume, Run, Workflow};

const USAGE: &str = "use `/ultra run NAME TOKENS…` or `/ultra resume [RUN] [--retry-dropped]`";

pub(super) fn parse(text: &str, params_of: impl Fn(&str) -> Option<Vec<String>>) -> Result<Request> {
    let (verb, rest) = first_token(text);
    match (verb, first_token(rest)) {
        ("run", (name, rest)) if !name.is_empty() => {
            let workflow = Workflow { name: Some(name.to_owned()), spec: None };
            let tokens = tokens(rest, params_of(name).map_or(1, |params| params.len()));
            Ok(Request::Run(Run { workflow, tokens, ..Run::default() }))
        }
        ("resume", _) => {
            let (flags, ids): (Vec<&str>, Vec<&str>) = rest.split_whitespace().partition(|it| *it == "--retry-dropped");
            let run_id = match ids[..] {
                [] => "last".to_owned(),
                [id] => id.to_owned(),
                _ => bail!(USAGE),
            };
            Ok(Request::Resume(Resume { run_id, retry_dropped: Some(!flags.is_empty()) }))
        }
        _ => bail!(USAGE),
    }
}

/// The last of `count` tokens is the rest as it was typed, with its quotes, apostrophes and line breaks.
fn tokens(mut text: &str, count: usize) -> Vec<String> {
    let mut tokens = Vec::new();
    while !text.is_empty() {
        let (token, rest) = first_token(text);
        let is_last = tokens.len() + 1 >= count && !rest.is_empty();
        tokens.push(if is_last { text } else { token }.to_owned());
        text = if is_last { "" } else { rest };
    }
    tokens
}

/// Quotes count only around a whole token.
fn first_token(text: &str) -> (&str, &str) {
    let text = text.trim();
    let quoted = |quote: char| {
        let (token, rest) = text.strip_prefix(quote)?.split_once(quote)?;
        rest.chars().next().is_none_or(char::is_whitespace).then_some((token, rest))
    };
    let (token, rest) = quoted('"').or(quoted('\'')).or(text.split_once(char::is_whitespace)).unwrap_or((text, ""));
    (token, rest.trim_start())
}

#[cfg(test)]
mod tests {
    use super::tokens;

    #[test]
    fn the_last_parameter_takes_free_text() {
        assert_eq!(tokens("src don't  say \"hi\"\nthere", 2), ["src", "don't  say \"hi\"\nthere"]);
        assert_eq!(tokens("'my folder' \"two words\"", 2), ["my folder", "two words"]);
        assert_eq!(tokens("\"a\" and \"b\"", 1), ["\"a\" and \"b\""]);
        assert_eq!(tokens("{\"k\": \"v w\"}", 1), ["{\"k\": \"v w\"}"]);
        assert_eq!(tokens("\"\" --x", 3), ["", "--x"]);
    }
}
