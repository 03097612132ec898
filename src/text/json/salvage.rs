//! Reads what it can of half-typed JSON, for an editor. It never fails and reports nothing.

use super::MAX_DEPTH;
use super::node::{Json, Member, Node};
use super::string_map::unescape;
use crate::text::{Span, Spanned};

/// Commas and colons are optional, a string ends with its line, and any closing bracket closes.
pub fn salvage(text: &str) -> Node {
    Salvager { text, at: 0 }.value(0)
}

struct Salvager<'a> {
    text: &'a str,
    at: usize,
}

impl Salvager<'_> {
    fn value(&mut self, depth: usize) -> Node {
        let next = self.peek();
        let start = self.at;
        let json = match next {
            Some('"') => Json::String(self.string()),
            Some('[') if depth < MAX_DEPTH => {
                self.at += 1;
                Json::Array(std::iter::from_fn(|| self.goes_on().then(|| self.value(depth + 1))).collect())
            }
            Some('{') if depth < MAX_DEPTH => {
                self.at += 1;
                Json::Object(self.members(depth))
            }
            Some(_) => self.word(),
            None => Json::Null,
        };
        Node::new(json, Span::new(start, self.at))
    }

    fn members(&mut self, depth: usize) -> Vec<Member> {
        let mut members = Vec::new();
        while self.goes_on() {
            let Node { value: Json::String(key), span } = self.value(depth + 1) else { continue };
            let colon = self.rest().trim_start().starts_with(':');
            let after_colon = self.rest().trim_start().trim_start_matches(':').trim_start();
            if colon && !after_colon.starts_with([',', '}', ']']) {
                members.push(Member { key: Spanned::new(key, span), node: self.value(depth + 1) });
            }
        }
        members
    }

    /// Whether the open array or object has another entry. If not, steps over its end.
    fn goes_on(&mut self) -> bool {
        match self.peek() {
            Some(']' | '}') => self.at += 1,
            Some(_) => return true,
            None => {}
        }
        false
    }

    fn string(&mut self) -> String {
        self.at += 1;
        let mut string = String::new();
        while let Some(next) = self.rest().chars().next().filter(|next| !matches!(next, '\r' | '\n')) {
            let (character, width) = if next == '\\' { unescape(self.rest()) } else { (next, next.len_utf8()) };
            self.at += width;
            if next == '"' {
                break;
            }
            string.push(character);
        }
        string
    }

    fn word(&mut self) -> Json {
        let rest = &self.text[self.at..];
        let ends = |&(_, next): &(usize, char)| next.is_whitespace() || ",:[]{}\"".contains(next);
        let word = &rest[..rest.char_indices().skip(1).find(ends).map_or(rest.len(), |(at, _)| at)];
        self.at += word.len();
        word.parse().map(Json::Bool).or_else(|_| word.parse().map(Json::Number)).unwrap_or(Json::Null)
    }

    /// Skips space, separators and comments, and gives the character after them.
    fn peek(&mut self) -> Option<char> {
        loop {
            let rest = self.rest().trim_start_matches(|next: char| next.is_whitespace() || next == ',' || next == ':');
            let after_comment = [("//", "\n"), ("/*", "*/")].iter().find_map(|(open, close)| {
                Some(rest.strip_prefix(open)?.split_once(close).map_or("", |(_, after)| after))
            });
            let (left, done) = (after_comment.unwrap_or(rest).len(), after_comment.is_none());
            self.at = self.text.len() - left;
            if done {
                return self.rest().chars().next();
            }
        }
    }

    fn rest(&self) -> &str {
        &self.text[self.at..]
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn half_typed_text_keeps_what_is_there() {
        let text = "{\"a\": 1 /* c */ \"b\": , \"lone\"\n \"c\": [true, {\"d\": \"open {x.\\n\n \"e\": \"last";
        assert_eq!(salvage(text).to_value(), json!({"a": 1, "c": [true, {"d": "open {x.\n", "e": "last"}]}));
    }
}
