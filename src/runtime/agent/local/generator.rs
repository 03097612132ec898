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

pub(super) struct Generator {
    /// The model before it has read anything. A clone shares its weights.
    blank: State,
    /// The last system prompt, and the model after reading it. The steps of a phase all start from there.
    primed: Option<(Vec<u32>, State)>,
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
            anyhow::Ok(Self { blank: State { weights, tokens_read: 0 }, primed: None, vocabulary, grammars })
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
        let mut unread: Vec<u32> = messages.iter().flat_map(|it| self.vocabulary.message(it.role, &it.text)).collect();
        unread.extend(self.vocabulary.opening("assistant"));
        let input = system.len() + unread.len();
        ensure!(
            input < MAX_SEQ_LEN,
            "the prompt has {input} tokens, and the embedded model reads at most {MAX_SEQ_LEN}; \
             {} of them are the system prompt, with any AGENTS.md or CLAUDE.md",
            system.len()
        );

        let (mut state, cached) = self.after_reading(system, cancel)?;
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

    /// The model after a system prompt, and how many tokens of it didn't have to be read.
    fn after_reading(&mut self, system: Vec<u32>, cancel: &CancellationToken) -> Result<(State, usize)> {
        if let Some((_, state)) = self.primed.as_ref().filter(|(tokens, _)| *tokens == system) {
            return Ok((state.clone(), system.len()));
        }
        let mut state = self.blank.clone();
        state.read(&system, cancel)?;
        self.primed = Some((system, state.clone()));
        Ok((state, 0))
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
