//! A Llama or SmolLM3 checkpoint in safetensors to one quantised GGUF file, which llama.cpp reads too.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use candle_core::quantized::gguf_file::{self, Value as Meta};
use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{DType, Device, Tensor};
use serde::Deserialize;
use serde_json::Value;

use super::tokenizer::{CONTROL, NORMAL, TOKENIZER_KEY, USER_DEFINED};
use crate::system::{atomic, files};

pub(super) struct Checkpoint {
    pub config: Config,
    pub tokenizer: PathBuf,
    pub template: Option<String>,
    pub shards: Vec<PathBuf>,
}

#[derive(Deserialize)]
pub(super) struct Config {
    model_type: String,
    hidden_size: u32,
    intermediate_size: u32,
    num_hidden_layers: u32,
    num_attention_heads: u32,
    num_key_value_heads: u32,
    max_position_embeddings: u32,
    rms_norm_eps: f32,
    rope_theta: f32,
    bos_token_id: u32,
    eos_token_id: u32,
}

/// A tensor in the header of a safetensors file.
#[derive(Deserialize)]
struct Stored {
    dtype: String,
    shape: Vec<usize>,
    data_offsets: (u64, u64),
}

const NAMES: [(&str, &str); 13] = [
    ("model.embed_tokens", "token_embd"),
    ("model.norm", "output_norm"),
    ("lm_head", "output"),
    ("model.layers", "blk"),
    ("self_attn.q_proj", "attn_q"),
    ("self_attn.k_proj", "attn_k"),
    ("self_attn.v_proj", "attn_v"),
    ("self_attn.o_proj", "attn_output"),
    ("mlp.gate_proj", "ffn_gate"),
    ("mlp.up_proj", "ffn_up"),
    ("mlp.down_proj", "ffn_down"),
    ("input_layernorm", "attn_norm"),
    ("post_attention_layernorm", "ffn_norm"),
];

pub(super) fn read_config(path: &Path) -> Result<Config> {
    let config = files::parse_json(&files::read_source(path)?)?;
    let is_plain =
        ["llama", "smollm3"].iter().any(|it| config["model_type"] == *it) && config["rope_scaling"].is_null();
    ensure!(
        is_plain,
        "only Llama and SmolLM3 models without RoPE scaling are converted; name a GGUF file of any other"
    );
    Ok(serde_json::from_value(config)?)
}

/// Reads one tensor at a time, so that memory holds little more than the result.
pub(super) fn to_gguf(checkpoint: &Checkpoint, target: &Path, on_progress: impl Fn(u64)) -> Result<()> {
    let metadata = metadata(checkpoint, fs::read_to_string(&checkpoint.tokenizer)?)?;
    let (mut tensors, mut bytes_done) = (Vec::new(), 0);
    for shard in &checkpoint.shards {
        let file = File::open(shard)?;
        let (stored, data_start) = header(&file)?;
        for (name, stored) in stored {
            let name = NAMES.iter().fold(name, |name, (from, to)| name.replace(from, to));
            tensors.push((quantise(&name, stored.read(&file, data_start)?, &checkpoint.config)?, name));
            bytes_done += stored.data_offsets.1 - stored.data_offsets.0;
            on_progress(bytes_done);
        }
    }
    let metadata: Vec<(&str, &Meta)> = metadata.iter().map(|(key, value)| (key.as_str(), value)).collect();
    let tensors: Vec<(&str, &QTensor)> = tensors.iter().map(|(tensor, name)| (name.as_str(), tensor)).collect();
    atomic::write_with(target, |mut file| Ok(gguf_file::write(&mut file, &metadata, &tensors)?))
}

/// The tensors, and the offset from which theirs count. candle's own readers need `unsafe` or the whole file in memory.
fn header(mut file: &File) -> Result<(BTreeMap<String, Stored>, u64)> {
    let mut length = [0; 8];
    file.read_exact(&mut length)?;
    let length = u64::from_le_bytes(length);
    let mut entries: serde_json::Map<String, Value> = serde_json::from_reader(file.take(length))?;
    entries.remove("__metadata__");
    Ok((serde_json::from_value(entries.into())?, 8 + length))
}

impl Stored {
    fn read(&self, file: &File, data_start: u64) -> Result<Tensor> {
        let dtype = match self.dtype.as_str() {
            "BF16" => DType::BF16,
            "F16" => DType::F16,
            "F32" => DType::F32,
            other => bail!("tensors of type {other} aren't supported"),
        };
        let (start, end) = self.data_offsets;
        ensure!(start <= end && end <= file.metadata()?.len(), "the weights are cut off");
        let mut bytes = vec![0; usize::try_from(end - start)?];
        file.read_exact_at(&mut bytes, data_start + start)?;
        Ok(Tensor::from_raw_buffer(&bytes, dtype, &self.shape, &Device::Cpu)?.to_dtype(DType::F32)?)
    }
}

fn quantise(name: &str, tensor: Tensor, config: &Config) -> Result<QTensor> {
    let Ok((rows, columns)) = tensor.dims2() else { return Ok(QTensor::quantize(&tensor, GgmlDType::F32)?) };
    let rotated = [("attn_q", config.num_attention_heads), ("attn_k", config.num_key_value_heads)];
    // Hugging Face stores the two halves of each rotated head apart, and GGUF interleaves them.
    let tensor = match rotated.iter().find(|(part, _)| name.contains(part)) {
        Some(&(_, heads)) => {
            tensor.reshape((heads as usize, 2, (), columns))?.transpose(1, 2)?.reshape((rows, columns))?
        }
        None => tensor,
    };
    // The fast 4-bit kernels need widths that 256 divides, and the smaller models suffer most from rounding.
    let format =
        if config.hidden_size.is_multiple_of(256) && columns % 256 == 0 { GgmlDType::Q4K } else { GgmlDType::Q8_0 };
    Ok(QTensor::quantize(&tensor, format)?)
}

fn metadata(Checkpoint { config, template, .. }: &Checkpoint, tokenizer: String) -> Result<Vec<(String, Meta)>> {
    let json: Value = serde_json::from_str(&tokenizer)?;
    let vocabulary = json["model"]["vocab"].as_object().context("the tokenizer has no vocabulary")?;
    let mut tokens: BTreeMap<Option<u64>, (&str, i32)> =
        vocabulary.iter().map(|(text, id)| (id.as_u64(), (text.as_str(), NORMAL))).collect();
    for added in json["added_tokens"].as_array().into_iter().flatten() {
        let kind = if added["special"] == false { USER_DEFINED } else { CONTROL };
        tokens.insert(added["id"].as_u64(), (added["content"].as_str().unwrap_or_default(), kind));
    }
    let text = |text: &str| Meta::String(text.to_owned());
    let merges = json["model"]["merges"].as_array().into_iter().flatten().map(|merge| match merge.as_array() {
        Some(pair) => text(&pair.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" ")),
        None => text(merge.as_str().unwrap_or_default()),
    });
    let entries = [
        ("general.architecture", text(&config.model_type)),
        ("llama.context_length", Meta::U32(config.max_position_embeddings)),
        ("llama.embedding_length", Meta::U32(config.hidden_size)),
        ("llama.feed_forward_length", Meta::U32(config.intermediate_size)),
        ("llama.block_count", Meta::U32(config.num_hidden_layers)),
        ("llama.attention.head_count", Meta::U32(config.num_attention_heads)),
        ("llama.attention.head_count_kv", Meta::U32(config.num_key_value_heads)),
        ("llama.attention.layer_norm_rms_epsilon", Meta::F32(config.rms_norm_eps)),
        ("llama.rope.dimension_count", Meta::U32(config.hidden_size / config.num_attention_heads.max(1))),
        ("llama.rope.freq_base", Meta::F32(config.rope_theta)),
        ("tokenizer.ggml.model", text("gpt2")),
        ("tokenizer.ggml.pre", text(if config.model_type == "llama" { "smollm" } else { "smaug-bpe" })),
        ("tokenizer.ggml.tokens", Meta::Array(tokens.values().map(|&(token, _)| text(token)).collect())),
        ("tokenizer.ggml.token_type", Meta::Array(tokens.values().map(|&(_, kind)| Meta::I32(kind)).collect())),
        ("tokenizer.ggml.merges", Meta::Array(merges.collect())),
        ("tokenizer.ggml.bos_token_id", Meta::U32(config.bos_token_id)),
        ("tokenizer.ggml.eos_token_id", Meta::U32(config.eos_token_id)),
        (TOKENIZER_KEY, Meta::String(tokenizer)),
    ];
    let all = entries.into_iter().chain(template.as_deref().map(|it| ("tokenizer.chat_template", text(it))));
    Ok(all.map(|(key, value)| (key.replace("llama.", &format!("{}.", config.model_type)), value)).collect())
}
