//! How the families of models differ, as far as their tensors don't show it.

use anyhow::{Context, Result, ensure};

use super::gguf::Gguf;
use crate::text::words;

const FAMILIES: [&str; 6] = ["llama", "qwen2", "qwen3", "gemma2", "gemma3", "smollm3"];

pub(super) struct Architecture {
    pub context: usize,
    pub width: usize,
    /// The width of the feed-forward layers.
    pub hidden: usize,
    pub heads: Heads,
    pub epsilon: f32,
    /// Gemma scales its embeddings, and has GELU in place of SiLU.
    pub is_gemma: bool,
    pub layers: Vec<Attention>,
}

#[derive(Clone, Copy)]
pub(super) struct Heads {
    pub queries: usize,
    /// Several heads of queries may share one of keys and values.
    pub keys: usize,
    pub size: usize,
}

pub(super) struct Attention {
    /// The radians by which each pair of a head's values turns with each position. A layer with none has no positions.
    pub frequencies: Vec<f32>,
    /// Whether a pair is two neighbours, and not one from each half.
    pub is_interleaved: bool,
    /// How many tokens each one sees, with itself.
    pub window: usize,
    pub scale: f32,
    pub cap: Option<f32>,
}

impl Architecture {
    pub fn of(file: &mut Gguf) -> Result<Self> {
        let stretches = file.vector("rope_freqs.weight")?;
        let family = file.text("general.architecture").unwrap_or_default();
        let key = |name: &str| format!("{family}.{name}");
        let (number, text) = (|name: &str| file.number(&key(name)), |name: &str| file.text(&key(name)));
        let size = |name: &str| {
            number(name)
                .filter(|it| (1.0..1e7).contains(it))
                .map(|it| it as usize)
                .with_context(|| format!("it has no {}", key(name)))
        };
        let scaling = text("rope.scaling.type").filter(|it| *it != "none");
        ensure!(
            FAMILIES.contains(&family)
                && number("expert_count").unwrap_or(0.0) == 0.0
                && scaling.is_none_or(|it| it == "linear"),
            "only {} run in process, without experts or YaRN, and this is {}; serve it through `ollama/` or `compat/`",
            words::list(FAMILIES, "and"),
            words::ticked(family),
        );
        let (width, queries, count) = (size("embedding_length")?, size("attention.head_count")?, size("block_count")?);
        let keys = size("attention.head_count_kv").unwrap_or(queries);
        let heads = Heads { queries, keys, size: size("attention.key_length").unwrap_or(width / queries) };
        let hidden = size("feed_forward_length")?;
        ensure!(
            hidden.is_multiple_of(16)
                && queries % keys == 0
                && heads.size > 0
                && heads.size.is_multiple_of(8)
                && count <= 1000,
            "its sizes don't fit each other"
        );

        let turned = size("rope.dimension_count").unwrap_or(heads.size).min(heads.size);
        let frequencies = |base: f64, factor: f64| -> Vec<f32> {
            let stretch = |pair: usize| factor * f64::from(stretches.get(pair).copied().unwrap_or(1.0));
            (0..turned / 2).map(|pair| (base.powf(-2.0 * pair as f64 / turned as f64) / stretch(pair)) as f32).collect()
        };
        let (base, factor) =
            (number("rope.freq_base").unwrap_or(1e4), scaling.and(number("rope.scaling.factor")).unwrap_or(1.0));
        let is_gemma_27b = matches!((family, count), ("gemma2", 46) | ("gemma3", 62));
        let layer = |index: usize| {
            let is_local = matches!((family, index % 2, index % 6), ("gemma2", 0, _) | ("gemma3", _, 0..5));
            let window = size("attention.sliding_window").ok().filter(|_| is_local);
            Attention {
                frequencies: match family {
                    "smollm3" if index % 4 == 3 => Vec::new(),
                    "gemma3" if window.is_some() => frequencies(number("rope.freq_base_swa").unwrap_or(1e4), 1.0),
                    _ => frequencies(base, factor),
                },
                is_interleaved: matches!(family, "llama" | "smollm3"),
                window: window.unwrap_or(usize::MAX),
                scale: (if is_gemma_27b { width / queries } else { heads.size } as f32).sqrt().recip(),
                cap: number("attn_logit_softcapping")
                    .filter(|cap| family == "gemma2" && *cap > 0.0)
                    .map(|cap| cap as f32),
            }
        };
        Ok(Self {
            context: size("context_length")?,
            width,
            hidden,
            heads,
            epsilon: number("attention.layer_norm_rms_epsilon").unwrap_or(1e-5) as f32,
            is_gemma: family.starts_with("gemma"),
            layers: (0..count).map(layer).collect(),
        })
    }
}
