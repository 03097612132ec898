//! A GGUF file's tokenizer, in the form of Hugging Face's `tokenizer.json`.

use std::collections::HashMap;

use anyhow::{Result, bail};
use serde_json::{Map, Value, json};

use super::gguf::Gguf;
use crate::text::words::ticked;

/// Where GGUF keeps a whole `tokenizer.json`.
pub(super) const TOKENIZER_KEY: &str = "tokenizer.huggingface.json";
pub(super) const NORMAL: i32 = 1;
pub(super) const CONTROL: i32 = 3;
pub(super) const USER_DEFINED: i32 = 4;
const UNKNOWN: i32 = 2;

pub(super) fn json(file: &Gguf) -> Result<Value> {
    if let Some(text) = file.text(TOKENIZER_KEY) {
        return Ok(serde_json::from_str(text)?);
    }
    let (tokens, kinds) = (file.texts("tokenizer.ggml.tokens"), file.numbers("tokenizer.ggml.token_type"));
    let is_plain_space = |text: &str| text.chars().all(|it| it.is_whitespace() || it == '▁');
    let added = (0..).zip(&tokens).zip(kinds.iter().map(|&kind| kind as i32)).filter_map(|((id, text), kind): ((u32, _), _)| {
        let is_added = matches!(kind, UNKNOWN | CONTROL | USER_DEFINED) && !text.is_empty();
        let is_special = kind != USER_DEFINED && !is_plain_space(text);
        is_added.then(|| json!({"id": id, "content": text, "special": is_special, "single_word": false, "lstrip": false, "rstrip": false, "normalized": false}))
    });
    let vocabulary: Map<String, Value> =
        (0..).zip(&tokens).map(|(id, text): (u32, _)| ((*text).to_owned(), id.into())).collect();
    let mut json = match file.text("tokenizer.ggml.model").unwrap_or_default() {
        "gpt2" => byte_level(file)?,
        "llama" => sentence_piece(&tokens, &file.numbers("tokenizer.ggml.scores")),
        other => bail!("its tokenizer is of the kind {}, which doesn't run in process", ticked(other)),
    };
    json["added_tokens"] = added.collect();
    json["model"]["type"] = "BPE".into();
    json["model"]["vocab"] = vocabulary.into();
    Ok(json)
}

fn byte_level(file: &Gguf) -> Result<Value> {
    let bytes = |splits: bool| json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false, "use_regex": splits});
    let words = |digits: &str| {
        let parts = [
            r"(?i:'s|'t|'re|'ve|'m|'ll|'d)",
            r"[^\r\n\p{L}\p{N}]?\p{L}+",
            digits,
            r" ?[^\s\p{L}\p{N}]+[\r\n]*",
            r"\s*[\r\n]+",
            r"\s+(?!\S)",
            r"\s+",
        ];
        json!([{"type": "Split", "pattern": {"Regex": parts.join("|")}, "behavior": "Isolated", "invert": false}, bytes(false)])
    };
    let name = file.text("tokenizer.ggml.pre").unwrap_or("gpt-2");
    let steps = match name {
        "llama-bpe" | "llama3" | "llama-v3" | "smaug-bpe" => words(r"\p{N}{1,3}"),
        "qwen2" | "deepseek-r1-qwen" => words(r"\p{N}"),
        "smollm" => json!([{"type": "Digits", "individual_digits": true}, bytes(true)]),
        "gpt-2" | "default" => json!([bytes(true)]),
        _ => bail!("its tokenizer splits words as {}, which doesn't run in process", ticked(name)),
    };
    let merges: Vec<_> =
        file.texts("tokenizer.ggml.merges").into_iter().filter_map(|merge| merge.split_once(' ')).collect();
    Ok(json!({
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps},
        "decoder": bytes(false),
        "model": {"merges": merges, "ignore_merges": name.starts_with("llama")},
    }))
}

/// The file has no merges. Two tokens merge wherever they spell a third, and the one with the best score first.
fn sentence_piece(tokens: &[&str], scores: &[f64]) -> Value {
    let scores: HashMap<&str, f64> = tokens.iter().copied().zip(scores.iter().copied()).collect();
    let halves =
        tokens.iter().flat_map(|token| token.char_indices().skip(1).map(|(at, _)| (*token, token.split_at(at))));
    let known = halves.filter(|(_, (left, right))| scores.contains_key(left) && scores.contains_key(right));
    let mut merges: Vec<_> = known.filter_map(|(token, halves)| Some((*scores.get(token)?, halves))).collect();
    merges.sort_by(|one, other| other.0.total_cmp(&one.0));
    let replace = |from: &str, to: &str| json!({"type": "Replace", "pattern": {"String": from}, "content": to});
    json!({
        "normalizer": replace(" ", "▁"),
        "decoder": {"type": "Sequence", "decoders": [replace("▁", " "), {"type": "ByteFallback"}, {"type": "Fuse"}]},
        "model": {"merges": merges.into_iter().map(|(_, halves)| halves).collect::<Vec<_>>(), "byte_fallback": true},
    })
}
