//! Greedy decoding, with every token held to a schema.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use candle_core::quantized::gguf_file::Content;
use candle_core::{Device, Tensor};
use candle_transformers::models::quantized_llama::{MAX_SEQ_LEN, ModelWeights};
use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::{TokEnv, TokenizerEnv};
use llguidance::{Matcher, ParserFactory};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::vocabulary::Vocabulary;
use crate::engine::Usage;

const MAX_OUTPUT_TOKENS: usize = 1024;
/// A prompt is read in batches, which bounds memory and the time that a cancel takes.
const BATCH_TOKENS: usize = 128;
/// Enough for the system prompt, and for two phases that take turns.
const MAX_PRIMED: usize = 3;

pub(super) struct Generator {
    /// The model before it has read anything. A clone shares its weights.
    blank: State,
    /// Starts that prompts share, each with the model after reading it. The last was used last.
    primed: Vec<(Vec<u32>, State)>,
    vocabulary: Arc<Vocabulary>,
    grammars: ParserFactory,
}

#[derive(Clone)]
struct State {
    weights: ModelWeights,
    tokens_read: usize,
}

pub(super) struct Message {
    pub role: &'static str,
    pub text: String,
}

pub(super) struct Generated {
    pub text: String,
    /// Whether the JSON is whole, and not cut off by the output limit.
    pub complete: bool,
    pub usage: Usage,
}

impl Generator {
    pub fn load(path: &Path) -> Result<Self> {
        let load = || {
            let mut file = BufReader::new(File::open(path)?);
            let content = Content::read(&mut file)?;
            let vocabulary = Arc::new(Vocabulary::of(&content)?);
            let weights = ModelWeights::from_gguf(content, &mut file, &Device::Cpu)?;
            let mut grammars = ParserFactory::new_simple(&(vocabulary.clone() as TokEnv))?;
            grammars.quiet();
            anyhow::Ok(Self { blank: State { weights, tokens_read: 0 }, primed: Vec::new(), vocabulary, grammars })
        };
        load().with_context(|| format!("can't load {} as a Llama model in GGUF", path.display()))
    }

    pub fn generate(
        &mut self,
        system: &str,
        messages: &[Message],
        schema: &Value,
        cancel: &CancellationToken,
        on_text: impl Fn(&str),
    ) -> Result<Generated> {
        let system = self.vocabulary.message("system", system);
        let said = messages.iter().flat_map(|it| self.vocabulary.message(it.role, &it.text));
        let prompt: Vec<u32> = system.iter().copied().chain(said).chain(self.vocabulary.opening("assistant")).collect();
        let input = prompt.len();
        ensure!(
            input < MAX_SEQ_LEN,
            "the prompt has {input} tokens, and the embedded model reads at most {MAX_SEQ_LEN}; \
             {} of them are the system prompt, with any AGENTS.md or CLAUDE.md",
            system.len()
        );

        // The steps of a phase are asked the same up to the index in `PHASE#INDEX`.
        let is_hash = |token: &u32| self.vocabulary.tok_trie().token(*token).ends_with(b"#");
        let shared = system.len() + prompt[system.len()..].iter().position(is_hash).map_or(0, |at| at + 1);
        let (mut state, cached) = self.after_reading([&system, &prompt[..shared]], cancel)?;
        let mut unread = prompt[shared..].to_vec();
        let mut matcher = self.matcher(schema)?;
        let mut output: Vec<u32> = Vec::new();
        let mut bytes_told = 0;
        let complete = loop {
            // Keys and punctuation that the schema dictates are read along, and cost no step of their own.
            let forced = matcher.consume_ff_tokens();
            output.extend(&forced);
            unread.extend(forced);
            // A token may end inside a character, whose start then waits for the next one.
            let bytes = self.vocabulary.tok_trie().decode(&output);
            let new = bytes[bytes_told..].utf8_chunks().next().map_or("", |chunk| chunk.valid());
            bytes_told += new.len();
            on_text(new);
            if matcher.is_accepting()? || output.len() >= MAX_OUTPUT_TOKENS.min(MAX_SEQ_LEN - input) {
                break matcher.is_accepting()?;
            }
            let scores = state.read(&std::mem::take(&mut unread), cancel)?;
            let allowed = matcher.compute_mask()?;
            let score = |token: &u32| scores.get(*token as usize).copied().unwrap_or(f32::MIN);
            let best =
                allowed.iter().max_by(|a, b| score(a).total_cmp(&score(b))).context("no token fits the schema")?;
            matcher.consume_token(best)?;
            output.push(best);
            unread.push(best);
        };
        let usage = Usage {
            input_tokens: input as u64,
            output_tokens: output.len() as u64,
            cache_read_tokens: cached as u64,
            cache_write_tokens: 0,
        };
        Ok(Generated { text: self.vocabulary.tok_trie().decode_str(&output), complete, usage })
    }

    /// The model after ever longer starts of one prompt, and how many tokens didn't have to be read.
    fn after_reading(&mut self, starts: [&[u32]; 2], cancel: &CancellationToken) -> Result<(State, usize)> {
        let (mut state, mut cached) = (self.blank.clone(), 0);
        for start in starts {
            if let Some(at) = self.primed.iter().position(|(tokens, _)| tokens == start) {
                (state, cached) = (self.primed.remove(at).1, start.len());
            } else {
                state.read(&start[state.tokens_read..], cancel)?;
            }
            self.primed.push((start.to_vec(), state.clone()));
        }
        self.primed.drain(..self.primed.len().saturating_sub(MAX_PRIMED));
        Ok((state, cached))
    }

    /// What llguidance can't enforce is left to the validation that follows.
    fn matcher(&self, schema: &Value) -> Result<Matcher> {
        let compile = |mut schema: Value| {
            schema["x-guidance"] = json!({"item_separator": ", ", "key_separator": ": ", "whitespace_flexible": false,
                                          "lenient": true, "coerce_one_of": true});
            self.grammars.create_parser(TopLevelGrammar::from_json_schema(schema))
        };
        let parser = compile(schema.clone()).or_else(|_| compile(without_patterns(schema)));
        Ok(Matcher::new(Ok(parser.context("the embedded model can't follow this schema")?)))
    }
}

/// llguidance's regular expressions have no look-ahead.
fn without_patterns(schema: &Value) -> Value {
    match schema {
        Value::Object(keywords) => (keywords.iter())
            .filter(|(keyword, value)| !(*keyword == "pattern" && value.is_string()))
            .map(|(keyword, value)| (keyword.clone(), without_patterns(value)))
            .collect(),
        Value::Array(schemas) => schemas.iter().map(without_patterns).collect(),
        other => other.clone(),
    }
}

impl State {
    /// Gives the score of each token that could come next.
    fn read(&mut self, tokens: &[u32], cancel: &CancellationToken) -> Result<Vec<f32>> {
        let mut scores = Vec::new();
        for batch in tokens.chunks(BATCH_TOKENS) {
            if cancel.is_cancelled() {
                bail!("cancelled");
            }
            let input = Tensor::new(batch, &Device::Cpu)?.unsqueeze(0)?;
            scores = self.weights.forward(&input, self.tokens_read)?.squeeze(0)?.to_vec1()?;
            self.tokens_read += batch.len();
        }
        Ok(scores)
    }
}
