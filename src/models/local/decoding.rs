//! One reply as it is written: greedily, with every token held to a schema.

use anyhow::{Context, Result};
use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::TokTrie;
use llguidance::{Matcher, ParserFactory};
use serde_json::{Value, json};

use crate::plan::subschemas;

pub(super) struct Decoding {
    matcher: Matcher,
    pub output: Vec<u32>,
    most_tokens: usize,
    bytes_told: usize,
}

impl Decoding {
    /// What llguidance can't enforce is left to the validation that follows.
    pub fn new(grammars: &ParserFactory, schema: &Value, most_tokens: usize) -> Result<Self> {
        let compile = |mut schema: Value| {
            schema["x-guidance"] = json!({"item_separator": ", ", "key_separator": ": ", "whitespace_flexible": false,
                                          "lenient": true, "coerce_one_of": true});
            grammars.create_parser(TopLevelGrammar::from_json_schema(schema))
        };
        let parser = compile(schema.clone()).or_else(|_| compile(without_patterns(schema)));
        let matcher = Matcher::new(Ok(parser.context("the embedded model can't follow this schema")?));
        Ok(Self { matcher, output: Vec::new(), most_tokens, bytes_told: 0 })
    }

    /// Writes the best token that fits, if there are scores, and gives the new tokens. Keys and punctuation that the
    /// schema dictates are among them, and so cost no pass of their own.
    pub fn advance(&mut self, scores: Option<&[f32]>) -> Result<Vec<u32>> {
        let before = self.output.len();
        if let Some(scores) = scores {
            let score = |token: &u32| scores.get(*token as usize).copied().unwrap_or(f32::MIN);
            let allowed = self.matcher.compute_mask()?;
            let best =
                allowed.iter().max_by(|a, b| score(a).total_cmp(&score(b))).context("no token fits the schema")?;
            self.matcher.consume_token(best)?;
            self.output.push(best);
        }
        self.output.extend(self.matcher.consume_ff_tokens());
        Ok(self.output[before..].to_vec())
    }

    /// Whether the JSON is whole, once it is or the output limit has cut it off.
    pub fn ending(&mut self) -> Result<Option<bool>> {
        let is_whole = self.matcher.is_accepting()?;
        Ok((is_whole || self.output.len() >= self.most_tokens).then_some(is_whole))
    }

    /// A token may end inside a character, whose start then waits for the next one.
    pub fn new_text(&mut self, trie: &TokTrie) -> String {
        let bytes = trie.decode(&self.output);
        let text = bytes[self.bytes_told..].utf8_chunks().next().map_or("", |chunk| chunk.valid());
        self.bytes_told += text.len();
        text.to_owned()
    }
}

/// llguidance's regular expressions have no look-ahead.
fn without_patterns(schema: &Value) -> Value {
    let mut schema = schema.clone();
    subschemas::visit(&mut schema, &mut |keywords| drop(keywords.shift_remove("pattern")));
    schema
}
