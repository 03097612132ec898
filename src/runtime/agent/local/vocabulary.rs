//! A model's tokens, for writing ChatML and for llguidance.

use anyhow::{Context, Result, anyhow};
use candle_core::quantized::gguf_file::Content;
use candle_core::quantized::tokenizer::TokenizerFromGguf;
use llguidance::toktrie::{TokRxInfo, TokTrie, TokenizerEnv};
use tokenizers::Tokenizer;

/// Where GGUF keeps a whole `tokenizer.json`.
pub(super) const TOKENIZER_KEY: &str = "tokenizer.huggingface.json";

pub(super) struct Vocabulary {
    tokenizer: Tokenizer,
    trie: TokTrie,
    start: u32,
    end: u32,
}

impl Vocabulary {
    pub fn of(content: &Content) -> Result<Self> {
        let json = match content.metadata.get(TOKENIZER_KEY) {
            Some(json) => json.to_string()?.clone(),
            None => Tokenizer::from_gguf(content)?.to_string(false).map_err(|error| anyhow!(error))?,
        };
        let mut tokenizer = Tokenizer::from_bytes(&json).map_err(|error| anyhow!(error))?;
        // A ChatML marker inside a prompt stays text.
        tokenizer.set_encode_special_tokens(true);
        let marker = |text: &str| tokenizer.token_to_id(text).context("the model isn't a ChatML chat model");
        let (start, end) = (marker("<|im_start|>")?, marker("<|im_end|>")?);
        let bytes = llguidance::token_bytes_from_tokenizer_json(&serde_json::from_str(&json)?)?;
        let trie = TokTrie::from(&TokRxInfo::new(u32::try_from(bytes.len())?, end), &bytes);
        Ok(Self { tokenizer, trie, start, end })
    }

    pub fn message(&self, role: &str, text: &str) -> Vec<u32> {
        [vec![self.start], self.encode(&format!("{role}\n{text}")), vec![self.end], self.encode("\n")].concat()
    }

    pub fn opening(&self, role: &str) -> Vec<u32> {
        [vec![self.start], self.encode(&format!("{role}\n"))].concat()
    }

    fn encode(&self, text: &str) -> Vec<u32> {
        let encoded = self.tokenizer.encode_fast(text, false);
        encoded.map_or_else(|_| self.trie.greedy_tokenize(text.as_bytes()), |encoding| encoding.get_ids().to_vec())
    }
}

impl TokenizerEnv for Vocabulary {
    fn tok_trie(&self) -> &TokTrie {
        &self.trie
    }

    fn tokenize_bytes(&self, bytes: &[u8]) -> Vec<u32> {
        self.trie.tokenize_with_greedy_fallback(bytes, |text| self.encode(text))
    }
}
