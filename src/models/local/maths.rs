//! What a transformer does to one row at a time.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

/// To about seven digits.
#[inline(always)]
pub(super) fn exp<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    // Adding this rounds to a whole number, and leaves that in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    let x = x.max(-87.0).min(87.0);
    let rounded = x * std::f32::consts::LOG2_E + ROUNDER;
    let rest = x - (rounded - ROUNDER) * 0.693_359_4 + (rounded - ROUNDER) * 2.121_944_4e-4;
    let high = rest.mul_add(1.0 / 720.0, 1.0 / 120.0).mul_add(rest, 1.0 / 24.0).mul_add(rest, 1.0 / 6.0);
    let series = high.mul_add(rest, 0.5).mul_add(rest, 1.0).mul_add(rest, S::f32s::splat(simd, 1.0));
    series * S::f32s::from_bits((rounded.to_bits() + 127) << 23)
}

/// RMS normalisation of each stretch as long as the weights. With none, it does nothing.
pub(super) fn normalise(values: &mut [f32], weights: &[f32], epsilon: f32) {
    for row in values.chunks_mut(weights.len().max(1)).take_while(|_| !weights.is_empty()) {
        let scale = (row.iter().map(|it| it * it).sum::<f32>() / row.len() as f32 + epsilon).sqrt().recip();
        row.iter_mut().zip(weights).for_each(|(value, weight)| *value *= scale * weight);
    }
}

/// To each stretch as long as `added`.
pub(super) fn add(values: &mut [f32], added: &[f32]) {
    for row in values.chunks_mut(added.len().max(1)).take_while(|_| !added.is_empty()) {
        row.iter_mut().zip(added).for_each(|(value, added)| *value += added);
    }
}

/// `turns` has the sine and cosine for each pair.
pub(super) fn rotate(head: &mut [f32], turns: &[(f32, f32)], is_interleaved: bool) {
    for (pair, (sine, cosine)) in turns.iter().enumerate() {
        let (one, other) = if is_interleaved { (2 * pair, 2 * pair + 1) } else { (pair, pair + turns.len()) };
        (head[one], head[other]) = (head[one] * cosine - head[other] * sine, head[one] * sine + head[other] * cosine);
    }
}

/// Multiplies `values` by SiLU or GELU of their gates. Their count is a multiple of 16.
pub(super) fn gate(values: &mut [f32], gates: &[f32], is_gelu: bool) {
    let factors = if is_gelu { (1.595_769, 0.071_354_82) } else { (1.0, 0.0) };
    dispatch!(Level::new(), simd => gate_in_lanes(simd, values, gates, factors));
}

#[inline(always)]
fn gate_in_lanes<S: Simd>(simd: S, values: &mut [f32], gates: &[f32], (linear, cubic): (f32, f32)) {
    for (values, gates) in values.chunks_exact_mut(S::f32s::LEN).zip(gates.chunks_exact(S::f32s::LEN)) {
        let x = S::f32s::from_slice(simd, gates);
        (S::f32s::from_slice(simd, values) * x / (exp(simd, -x * (x * x * cubic + linear)) + 1.0)).store_slice(values);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_gate_agrees_with_the_librarys_exponential() {
        let (gates, mut values): (Vec<f32>, _) =
            ((-800..800).map(|tenths| tenths as f32 / 10.0).collect(), [1.0; 1600]);
        super::gate(&mut values, &gates, false);
        for (x, found) in gates.into_iter().zip(values) {
            assert!((found - x / (1.0 + (-x).exp())).abs() <= found.abs() * 1e-6, "{x}");
        }
    }
}
