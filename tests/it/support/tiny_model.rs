//! A model of each family with seeded random weights, small enough to make in a test.

use std::io::Cursor;

use candle_core::quantized::gguf_file::{self, Value as Meta};
use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{Device, Tensor};

use super::{Value, fanout, json};

/// With what llama.cpp writes for the second item of `spec`. A test among the peers checks that.
pub const FAMILIES: [(&str, &str); 6] = [
    ("llama", "rjvzqpledqpbxzyq"),
    ("qwen2", "nvwkevnvnuuunvnt"),
    ("qwen3", "zhqqvnizhqvnizhq"),
    ("gemma2", "pppbupbukmmmmmmm"),
    ("gemma3", "pppjvvjttttjtjjj"),
    ("smollm3", "rvzldqpldqpfvznl"),
];
const WIDTH: usize = 32;
const LAYERS: usize = 6;
const TEMPLATE: &str = "{% for m in messages %}<s>{{ m.role }}:{{ m.content }}</s>{% endfor %}<s>assistant:";

pub fn spec() -> Value {
    let schema = json!({"type": "object", "properties": {"t": {"type": "string", "pattern": "^[a-z]{16}$"}}, "required": ["t"], "additionalProperties": false});
    let mut phase = fanout("a", json!(["one", "two", "three"]), "Write anything on {item}");
    phase["step"]["schema"] = schema;
    json!({"phases": [phase]})
}

pub fn gguf(family: &str) -> Vec<u8> {
    let is_gemma = family.starts_with("gemma");
    let tokens = tokens(is_gemma);
    let mut shapes = vec![
        ("token_embd.weight".to_owned(), vec![tokens.len(), WIDTH]),
        ("output_norm.weight".to_owned(), vec![WIDTH]),
    ];
    let parts: [(&str, &[usize], bool); 16] = [
        ("attn_norm.weight", &[WIDTH], true),
        ("ffn_norm.weight", &[WIDTH], true),
        ("attn_q.weight", &[WIDTH, WIDTH], true),
        ("attn_k.weight", &[WIDTH / 2, WIDTH], true),
        ("attn_v.weight", &[WIDTH / 2, WIDTH], true),
        ("attn_output.weight", &[WIDTH, WIDTH], true),
        ("ffn_gate.weight", &[WIDTH, WIDTH], true),
        ("ffn_up.weight", &[WIDTH, WIDTH], true),
        ("ffn_down.weight", &[WIDTH, WIDTH], true),
        ("attn_q.bias", &[WIDTH], family == "qwen2"),
        ("attn_k.bias", &[WIDTH / 2], family == "qwen2"),
        ("attn_v.bias", &[WIDTH / 2], family == "qwen2"),
        ("attn_q_norm.weight", &[WIDTH / 4], ["qwen3", "gemma3"].contains(&family)),
        ("attn_k_norm.weight", &[WIDTH / 4], ["qwen3", "gemma3"].contains(&family)),
        ("post_attention_norm.weight", &[WIDTH], is_gemma),
        ("post_ffw_norm.weight", &[WIDTH], is_gemma),
    ];
    for layer in 0..LAYERS {
        shapes.extend(
            parts.iter().filter(|it| it.2).map(|(name, shape, _)| (format!("blk.{layer}.{name}"), shape.to_vec())),
        );
    }
    let mut random = fastrand::Rng::with_seed(1);
    let mut tensor = |name: &str, shape: &[usize]| {
        let (middle, spread) = match name {
            _ if name.contains("norm") => (1.0, 1.0),
            // Or the last token would drown out the others.
            "token_embd.weight" => (0.0, 0.1),
            _ => (0.0, 0.8),
        };
        let values: Vec<f32> =
            (0..shape.iter().product()).map(|_: usize| middle + spread * (random.f32() - 0.5)).collect();
        QTensor::quantize(&Tensor::from_vec(values, shape, &Device::Cpu).unwrap(), GgmlDType::F32).unwrap()
    };
    let tensors: Vec<QTensor> = shapes.iter().map(|(name, shape)| tensor(name, shape)).collect();
    let tensors: Vec<(&str, &QTensor)> = shapes.iter().map(|it| it.0.as_str()).zip(&tensors).collect();
    let (metadata, mut file) = (metadata(family, &tokens), Cursor::new(Vec::new()));
    let metadata: Vec<(&str, &Meta)> = metadata.iter().map(|(key, value)| (key.as_str(), value)).collect();
    gguf_file::write(&mut file, &metadata, &tensors).unwrap();
    file.into_inner()
}

/// With their kinds: two markers, each byte, and a pair that merges.
fn tokens(is_sentence_piece: bool) -> Vec<(String, i32)> {
    let is_printable = |byte: &u32| matches!(byte, 33..=126 | 161..=172 | 174..);
    let byte = |byte: u32| match is_sentence_piece {
        true if byte == 32 => ("▁".to_owned(), 1),
        true if !(33..=126).contains(&byte) => (format!("<0x{byte:02X}>"), 6),
        _ if is_printable(&byte) => (char::from_u32(byte).unwrap().to_string(), 1),
        _ => (char::from_u32(256 + (0..byte).filter(|it| !is_printable(it)).count() as u32).unwrap().to_string(), 1),
    };
    let named = [("<unk>", 2), ("<s>", 3), ("</s>", 3), ("Wr", 1)].map(|(text, kind)| (text.to_owned(), kind));
    named.into_iter().chain((0..256).map(byte)).collect()
}

fn metadata(family: &str, tokens: &[(String, i32)]) -> Vec<(String, Meta)> {
    let (text, is_gemma) = (|text: &str| Meta::String(text.to_owned()), family.starts_with("gemma"));
    let sizes = [
        ("context_length", 1024),
        ("embedding_length", WIDTH),
        ("feed_forward_length", WIDTH),
        ("block_count", LAYERS),
        ("attention.head_count", 4),
        ("attention.head_count_kv", 2),
        ("attention.sliding_window", 24),
    ];
    let sizes = sizes[..6 + usize::from(is_gemma)].iter().map(|(key, size)| (*key, Meta::U32(*size as u32)));
    let numbers =
        [("attention.layer_norm_rms_epsilon", 1e-5), ("rope.freq_base", 1e5), ("attn_logit_softcapping", 2.0)];
    let own =
        sizes.chain(numbers[..2 + usize::from(family == "gemma2")].iter().map(|(key, it)| (*key, Meta::F32(*it))));
    let tokenizer = [
        ("model", text(if is_gemma { "llama" } else { "gpt2" })),
        ("pre", text(if family.starts_with("qwen") { "qwen2" } else { "smaug-bpe" })),
        ("tokens", Meta::Array(tokens.iter().map(|it| text(&it.0)).collect())),
        ("token_type", Meta::Array(tokens.iter().map(|it| Meta::I32(it.1)).collect())),
        ("scores", Meta::Array(tokens.iter().map(|_| Meta::F32(0.0)).collect())),
        ("merges", Meta::Array(vec![text("W r")])),
        ("bos_token_id", Meta::U32(1)),
        ("eos_token_id", Meta::U32(2)),
        ("add_bos_token", Meta::Bool(false)),
        ("add_space_prefix", Meta::Bool(false)),
    ];
    let general = [("general.architecture", text(family)), ("tokenizer.chat_template", text(TEMPLATE))];
    (general.into_iter().map(|(key, value)| (key.to_owned(), value)))
        .chain(own.map(|(key, value)| (format!("{family}.{key}"), value)))
        .chain(tokenizer.map(|(key, value)| (format!("tokenizer.ggml.{key}"), value)))
        .collect()
}
