//! From messages to a model's tokens, and those tokens for llguidance.

use aho_corasick::{AhoCorasick, MatchKind};
use anyhow::{Context, Result, anyhow};
use llguidance::toktrie::{TokRxInfo, TokTrie, TokenizerEnv};
use tokenizers::Tokenizer;

use super::gguf::Gguf;
use super::template::{CHAT_ML, Piece, Template};
use super::tokenizer;

pub(super) struct Vocabulary {
    tokenizer: Tokenizer,
    trie: TokTrie,
    template: Template,
    /// The model's own markers, and their tokens.
    markers: (AhoCorasick, Vec<u32>),
    /// What each prompt must start with.
    first: Option<u32>,
    /// What goes before each stretch of text.
    lead: &'static str,
}

#[derive(Clone)]
pub(super) struct Message {
    pub role: &'static str,
    pub text: String,
}

impl Vocabulary {
    pub fn of(file: &Gguf) -> Result<Self> {
        let json = tokenizer::json(file)?;
        let mut tokenizer = Tokenizer::from_bytes(json.to_string()).map_err(|error| anyhow!(error))?;
        // A marker inside a message stays text.
        tokenizer.set_encode_special_tokens(true);
        let added = tokenizer.get_added_tokens_decoder().into_iter().filter(|(_, token)| token.special);
        let (ids, texts): (Vec<u32>, Vec<String>) = added.map(|(id, token)| (id, token.content)).unzip();
        let markers = (AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(texts)?, ids);

        let [start, end] =
            ["bos", "eos"].map(|name| file.number(&format!("tokenizer.ggml.{name}_token_id")).map(|id| id as u32));
        let spelt = |id: Option<u32>| id.and_then(|id| tokenizer.id_to_token(id)).unwrap_or_default();
        let source = file.text("tokenizer.chat_template").or(tokenizer.token_to_id("<|im_start|>").map(|_| CHAT_ML));
        let template = Template::new(
            source.context("it has no chat template, so it is no chat model")?,
            &spelt(start),
            &spelt(end),
        )?;
        let is_sentence_piece = file.text("tokenizer.ggml.model") == Some("llama");
        let [has_first, has_lead] = ["add_bos_token", "add_space_prefix"]
            .map(|name| file.flag(&format!("tokenizer.ggml.{name}")).unwrap_or(is_sentence_piece));

        let bytes = llguidance::token_bytes_from_tokenizer_json(&json)?;
        let end = end.filter(|&id| (id as usize) < bytes.len()).context("it has no token that ends a reply")?;
        let trie = TokTrie::from(&TokRxInfo::new(u32::try_from(bytes.len())?, end), &bytes);
        Ok(Self {
            tokenizer,
            trie,
            template,
            markers,
            first: start.filter(|_| has_first),
            lead: if has_lead { " " } else { "" },
        })
    }

    /// Up to where the model's reply begins. The first message is the system's.
    pub fn prompt(&self, messages: &[Message]) -> Result<Vec<u32>> {
        let (mut tokens, mut text) = (Vec::new(), String::new());
        let flush = |text: &mut String| {
            if text.is_empty() { Vec::new() } else { self.encode(&format!("{}{}", self.lead, std::mem::take(text))) }
        };
        for piece in self.template.render(&messages.iter().map(|it| it.role).collect::<Vec<_>>())? {
            let frame = match piece {
                Piece::Message(index) => {
                    text += &messages[index].text;
                    continue;
                }
                Piece::Frame(frame) => frame,
            };
            let mut done = 0;
            for marker in self.markers.0.find_iter(&frame) {
                text += &frame[std::mem::replace(&mut done, marker.end())..marker.start()];
                tokens.extend(flush(&mut text).into_iter().chain([self.markers.1[marker.pattern()]]));
            }
            text += &frame[done..];
        }
        tokens.extend(flush(&mut text));
        Ok(self.first.filter(|first| tokens.first() != Some(first)).into_iter().chain(tokens).collect())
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
