//! The network itself. It reads the next tokens of several texts in one pass, which fetches each weight once for all.

use std::ops::Range;

use anyhow::{Result, ensure};
use candle_core::quantized::{GgmlDType, QMatMul, QTensor};
use candle_core::{Device, Module, Tensor};

use super::architecture::Architecture;
use super::gguf::Gguf;
use super::memory::Sequence;
use super::{attention, maths};

pub(super) struct Transformer {
    pub architecture: Architecture,
    embeddings: QMatMul,
    layers: Vec<Layer>,
    norm: Vec<f32>,
    output: Linear,
}

/// The next tokens of one text.
pub(super) struct Reading<'a> {
    pub sequence: &'a mut Sequence,
    pub tokens: &'a [u32],
    /// Whether the scores of the token after these are wanted.
    pub predicts: bool,
}

impl Reading<'_> {
    fn positions(&self) -> Range<usize> {
        self.sequence.len()..self.sequence.len() + self.tokens.len()
    }
}

/// A bias or a norm that the family doesn't have is empty.
struct Layer {
    norms: [Vec<f32>; 6],
    query: Linear,
    key: Linear,
    value: Linear,
    output: Linear,
    gate: Linear,
    up: Linear,
    down: Linear,
}

#[derive(Clone)]
struct Linear {
    weights: QMatMul,
    bias: Vec<f32>,
    inputs: usize,
    /// Zeros that follow each row of the weights.
    padding: usize,
}

impl Linear {
    fn load(file: &mut Gguf, name: &str, outputs: Option<usize>) -> Result<Self> {
        let mut weights = file.tensor(&format!("{name}.weight"))?;
        let (rows, inputs) = weights.shape().dims2()?;
        ensure!(outputs.is_none_or(|it| it == rows), "the tensor {name} doesn't have the size that the metadata gives");
        // On x86-64, candle's fast kernels need a width that 256 divides.
        let is_padded = cfg!(target_arch = "x86_64") && weights.dtype() == GgmlDType::Q8_0;
        let padding = if is_padded { inputs.next_multiple_of(256) - inputs } else { 0 };
        if padding > 0 {
            weights =
                QTensor::quantize(&weights.dequantize(&Device::Cpu)?.pad_with_zeros(1, 0, padding)?, GgmlDType::Q8_0)?;
        }
        Ok(Self {
            weights: QMatMul::from_qtensor(weights)?,
            bias: file.vector(&format!("{name}.bias"))?,
            inputs,
            padding,
        })
    }

    fn apply(&self, rows: &[f32]) -> Result<Vec<f32>> {
        let rows = Tensor::from_slice(rows, ((), self.inputs), &Device::Cpu)?.pad_with_zeros(1, 0, self.padding)?;
        let mut result = self.weights.forward(&rows)?.flatten_all()?.to_vec1()?;
        maths::add(&mut result, &self.bias);
        Ok(result)
    }
}

impl Layer {
    fn load(file: &mut Gguf, index: usize, Architecture { heads, width, hidden, .. }: &Architecture) -> Result<Self> {
        let names = ["attn_norm", "attn_q_norm", "attn_k_norm", "post_attention_norm", "ffn_norm", "post_ffw_norm"];
        let mut norms: [Vec<f32>; 6] = Default::default();
        for (norm, name) in norms.iter_mut().zip(names) {
            *norm = file.vector(&format!("blk.{index}.{name}.weight"))?;
        }
        let mut linear =
            |name: &str, outputs: Option<usize>| Linear::load(file, &format!("blk.{index}.{name}"), outputs);
        Ok(Self {
            norms,
            query: linear("attn_q", Some(heads.queries * heads.size))?,
            key: linear("attn_k", Some(heads.keys * heads.size))?,
            value: linear("attn_v", Some(heads.keys * heads.size))?,
            output: linear("attn_output", Some(*width))?,
            gate: linear("ffn_gate", Some(*hidden))?,
            up: linear("ffn_up", Some(*hidden))?,
            down: linear("ffn_down", Some(*width))?,
        })
    }
}

impl Transformer {
    pub fn load(file: &mut Gguf) -> Result<Self> {
        let architecture = Architecture::of(file)?;
        let layers = (0..architecture.layers.len())
            .map(|index| Layer::load(file, index, &architecture))
            .collect::<Result<_>>()?;
        let embeddings = Linear::load(file, "token_embd", None)?;
        ensure!(embeddings.inputs == architecture.width, "the embeddings don't have the size that the metadata gives");
        let own = file.has_tensor("output.weight").then(|| Linear::load(file, "output", None)).transpose()?;
        let (output, embeddings) = (own.unwrap_or_else(|| embeddings.clone()), embeddings.weights);
        Ok(Self { architecture, embeddings, layers, norm: file.vector("output_norm.weight")?, output })
    }

    /// Gives the scores for each reading that predicts. Those that share a start should be neighbours.
    pub fn read(&self, batch: &mut [Reading]) -> Result<Vec<Vec<f32>>> {
        let Architecture { width, epsilon, is_gemma, .. } = self.architecture;
        let tokens: Vec<u32> = batch.iter().flat_map(|it| it.tokens).copied().collect();
        let embedded = self.embeddings.embedding(&Tensor::new(tokens, &Device::Cpu)?)?.narrow(1, 0, width)?;
        let mut state: Vec<f32> =
            embedded.affine(if is_gemma { (width as f64).sqrt() } else { 1.0 }, 0.0)?.flatten_all()?.to_vec1()?;
        let normalised = |mut rows: Vec<f32>, weights: &[f32]| {
            maths::normalise(&mut rows, weights, epsilon);
            rows
        };
        for (index, layer) in self.layers.iter().enumerate() {
            let [before, .., after, before_gate, after_gate] = &layer.norms;
            let mut attended = self.attend(index, &normalised(state.clone(), before), batch)?;
            // The last layer's other rows lead nowhere.
            if index + 1 == self.layers.len() {
                (attended, state) = (predicting(&attended, batch), predicting(&state, batch));
            }
            if !state.is_empty() {
                maths::add(&mut state, &normalised(layer.output.apply(&attended)?, after));
                let input = normalised(state.clone(), before_gate);
                let mut hidden = layer.up.apply(&input)?;
                maths::gate(&mut hidden, &layer.gate.apply(&input)?, is_gemma);
                maths::add(&mut state, &normalised(layer.down.apply(&hidden)?, after_gate));
            }
        }
        batch.iter_mut().for_each(|it| it.sequence.own.tokens += it.tokens.len());
        let Some(count) = Some(state.len() / width).filter(|&count| count > 0) else { return Ok(Vec::new()) };
        let scores = self.output.apply(&normalised(state, &self.norm))?;
        Ok(scores.chunks(scores.len() / count).map(<[f32]>::to_vec).collect())
    }

    fn attend(&self, index: usize, input: &[f32], batch: &mut [Reading]) -> Result<Vec<f32>> {
        let (layer, kind, heads) = (&self.layers[index], &self.architecture.layers[index], self.architecture.heads);
        let (mut queries, mut keys, values) =
            (layer.query.apply(input)?, layer.key.apply(input)?, layer.value.apply(input)?);
        maths::normalise(&mut queries, &layer.norms[1], self.architecture.epsilon);
        maths::normalise(&mut keys, &layer.norms[2], self.architecture.epsilon);
        let (query_width, key_width) = (heads.queries * heads.size, heads.keys * heads.size);
        let positions = batch.iter().flat_map(Reading::positions);
        for ((queries, keys), position) in
            queries.chunks_mut(query_width).zip(keys.chunks_mut(key_width)).zip(positions)
        {
            let turns: Vec<(f32, f32)> = kind.frequencies.iter().map(|it| (it * position as f32).sin_cos()).collect();
            let each = queries.chunks_mut(heads.size).chain(keys.chunks_mut(heads.size));
            each.for_each(|head| maths::rotate(head, &turns, kind.is_interleaved));
        }
        let mut row = 0;
        for reading in batch.iter_mut() {
            let own = row * key_width..(row + reading.tokens.len()) * key_width;
            reading.sequence.own.append(index, &keys[own.clone()], &values[own], heads);
            row += reading.tokens.len();
        }
        let rows = batch.iter().flat_map(|it| it.positions().map(|position| (&*it.sequence, position)));
        Ok(attention::attend(&rows.collect::<Vec<_>>(), &queries, index, kind, heads))
    }
}

/// The last row of each reading that predicts.
fn predicting(rows: &[f32], batch: &[Reading]) -> Vec<f32> {
    let (width, mut end, mut kept) =
        (rows.len() / batch.iter().map(|it| it.tokens.len()).sum::<usize>(), 0, Vec::new());
    for reading in batch {
        end += reading.tokens.len() * width;
        kept.extend_from_slice(if reading.predicts { &rows[end - width..end] } else { &[] });
    }
    kept
}
