//! Attention, with a query in each lane of a vector. A start that several replies share is thus fetched once for all of them.
//!
//! What runs under `dispatch!` has plain loops and is inlined, or it would lose the processor's wider instructions.

use std::ops::Range;
use std::ptr;
use std::sync::OnceLock;

use candle_core::utils::barrier_pool;
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::architecture::{Attention, Heads};
use super::maths::exp;
use super::memory::{GROUP, Group, Head, Memory, Sequence};

/// As many queries as the widest vector holds.
const TILE: usize = 16;
const UNSEEN: f32 = -1e30;

/// Each row of `queries` is of a sequence, which has appended it already, and has a position in that.
pub(super) fn attend(
    rows: &[(&Sequence, usize)],
    queries: &[f32],
    layer: usize,
    kind: &Attention,
    heads: Heads,
) -> Vec<f32> {
    let per_key = heads.queries / heads.keys;
    let (count, level) = (rows.len() * per_key, Level::new());
    let tiles = count.div_ceil(TILE);
    // A unit of work is one tile of the queries of one head of keys.
    let members = |unit: usize| unit % tiles * TILE..count.min((unit % tiles + 1) * TILE);
    let place = |unit: usize, member: usize| {
        let start = (member / per_key * heads.queries + unit / tiles * per_key + member % per_key) * heads.size;
        start..start + heads.size
    };
    let results = vec![OnceLock::new(); heads.keys * tiles];
    barrier_pool().execute_chunked(results.len(), |units| {
        for unit in units {
            let query = |member: usize| {
                let (sequence, position) = rows[member / per_key];
                Query { parts: &queries[place(unit, member)], sequence, position }
            };
            let tile: Vec<Query> = members(unit).map(query).collect();
            results[unit].get_or_init(|| dispatch!(level, simd => of_tile(simd, &tile, (layer, unit / tiles), kind)));
        }
    });
    let mut attended = vec![0.0; queries.len()];
    for (unit, result) in results.iter().filter_map(OnceLock::get).enumerate() {
        for (member, parts) in members(unit).zip(result.chunks(heads.size)) {
            attended[place(unit, member)].copy_from_slice(parts);
        }
    }
    attended
}

struct Query<'a> {
    parts: &'a [f32],
    sequence: &'a Sequence,
    position: usize,
}

/// The tokens of one memory that any query sees, from the start of a group, and those that each one sees.
struct Span<'a> {
    head: &'a Head,
    tokens: Range<usize>,
    starts: [f32; TILE],
    ends: [f32; TILE],
}

fn spans<'a>(queries: &[Query<'a>], (layer, head): (usize, usize), window: usize) -> Vec<Span<'a>> {
    let mut spans: Vec<Span> = Vec::new();
    for (lane, Query { sequence: Sequence { shared, own }, position, .. }) in queries.iter().enumerate() {
        let parts: [(&Memory, _, _); 2] = [(shared, 0, shared.tokens), (own, shared.tokens, position + 1)];
        for (memory, first, end) in parts {
            let seen = (position + 1).saturating_sub(window).saturating_sub(first)..end - first;
            if seen.is_empty() {
                continue;
            }
            let (head, tokens) = (&memory.layers[layer][head], seen.start / GROUP * GROUP..seen.end);
            let index = spans.iter().position(|it| ptr::eq(it.head, head)).unwrap_or_else(|| {
                spans.push(Span { head, tokens: tokens.clone(), starts: [0.0; TILE], ends: [0.0; TILE] });
                spans.len() - 1
            });
            let span = &mut spans[index];
            span.tokens = span.tokens.start.min(tokens.start)..span.tokens.end.max(tokens.end);
            (span.starts[lane], span.ends[lane]) = (seen.start as f32, seen.end as f32);
        }
    }
    spans
}

/// Gives each query's result in turn.
#[inline(always)]
fn of_tile<S: Simd>(simd: S, tile: &[Query], head: (usize, usize), kind: &Attention) -> Vec<f32> {
    let (size, zero) = (tile[0].parts.len(), S::f32s::splat(simd, 0.0));
    let mut results = Vec::with_capacity(tile.len() * size);
    for queries in tile.chunks(S::f32s::LEN) {
        let (spans, mut parts) = (spans(queries, head, kind.window), vec![zero; size]);
        for (lane, query) in queries.iter().enumerate() {
            parts.iter_mut().zip(query.parts).for_each(|(lanes, part)| lanes[lane] = part * kind.scale);
        }
        let mut weights = scores(simd, &spans, &parts, kind.cap);
        let total = exponentiate(simd, &mut weights);
        for (index, mixed) in parts.as_chunks_mut::<GROUP>().0.iter_mut().enumerate() {
            let (mut sums, mut rest) = ([zero; GROUP], &weights[..]);
            for Span { head, tokens, .. } in &spans {
                sums = add_products::<S>(sums, &head.values[index][tokens.clone()], rest);
                rest = &rest[tokens.len().next_multiple_of(GROUP)..];
            }
            *mixed = sums;
        }
        for lane in 0..queries.len() {
            results.extend(parts.iter().map(|lanes| lanes[lane] / total[lane]));
        }
    }
    results
}

/// For each token of each span, in whole groups.
#[inline(always)]
fn scores<S: Simd>(simd: S, spans: &[Span], parts: &[S::f32s], cap: Option<f32>) -> Vec<S::f32s> {
    let (zero, unseen) = (S::f32s::splat(simd, 0.0), S::f32s::splat(simd, UNSEEN));
    let mut scores = Vec::with_capacity(spans.iter().map(|it| it.tokens.len() + GROUP).sum());
    for Span { head, tokens, starts, ends } in spans {
        let starts = S::f32s::from_slice(simd, &starts[..S::f32s::LEN]);
        let ends = S::f32s::from_slice(simd, &ends[..S::f32s::LEN]);
        let mut token = S::f32s::splat(simd, tokens.start as f32);
        for group in tokens.start / GROUP..tokens.end.div_ceil(GROUP) {
            for mut score in add_products::<S>([zero; GROUP], &head.keys[group * parts.len()..], parts) {
                if let Some(cap) = cap {
                    // This is cap × tanh(score / cap).
                    score = (zero + 2.0 * cap) / (exp(simd, score * (-2.0 / cap)) + 1.0) - cap;
                }
                scores.push((token.simd_ge(starts) & token.simd_lt(ends)).select(score, unseen));
                token += 1.0;
            }
        }
    }
    scores
}

/// Softmax, but for the division by the sum that it gives.
#[inline(always)]
fn exponentiate<S: Simd>(simd: S, scores: &mut [S::f32s]) -> S::f32s {
    let (zero, mut top) = (S::f32s::splat(simd, 0.0), S::f32s::splat(simd, UNSEEN));
    for score in &*scores {
        top = top.max(*score);
    }
    let mut total = zero;
    for score in scores {
        // Smaller weights count for nothing, and lead to subnormal numbers, which are slow.
        *score = score.simd_gt(top - 40.0).select(exp(simd, *score - top), zero);
        total += *score;
    }
    total
}

/// Written out, since a build for size doesn't unroll a loop.
#[inline(always)]
fn add_products<S: Simd>(mut sums: [S::f32s; GROUP], groups: &[Group], vectors: &[S::f32s]) -> [S::f32s; GROUP] {
    for (group, vector) in groups.iter().zip(vectors) {
        sums = [
            vector.mul_add(group[0], sums[0]),
            vector.mul_add(group[1], sums[1]),
            vector.mul_add(group[2], sums[2]),
            vector.mul_add(group[3], sums[3]),
            vector.mul_add(group[4], sums[4]),
            vector.mul_add(group[5], sums[5]),
            vector.mul_add(group[6], sums[6]),
            vector.mul_add(group[7], sums[7]),
        ];
    }
    sums
}
