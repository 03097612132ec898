//! Places boxes in layers from top to bottom, in pixels, by Sugiyama's method.
//!
//! A link that skips layers gets a slot of its own in each, so that no two links share a stroke.

const LAYER_GAP: usize = 38;
const SLOT_GAP: usize = 18;
const SWEEPS: usize = 24;

#[derive(Clone, Copy, Default)]
pub struct Rect {
    pub x: usize,
    pub y: usize,
    pub width: usize,
    pub height: usize,
}

pub struct Layout {
    pub boxes: Vec<Rect>,
    /// For each link, the upright strokes that it follows: `(x, top, bottom)`, one for each layer that it touches.
    pub routes: Vec<Vec<(usize, usize, usize)>>,
    pub width: usize,
    pub height: usize,
}

/// A box, or the place where a link crosses a layer.
#[derive(Default)]
struct Slot {
    layer: usize,
    width: usize,
    middle: f64,
    /// The slots that it is joined to, in the layer above and in the one below.
    neighbours: [Vec<usize>; 2],
}

impl Layout {
    /// `sizes` has the width and height of each box. A link joins two boxes, and comes after all links into its first.
    pub fn new(sizes: &[(usize, usize)], links: &[(usize, usize)]) -> Self {
        let (mut slots, chains) = slots(sizes, links);
        let mut layers: Vec<Vec<usize>> = vec![Vec::new(); slots.iter().map(|slot| slot.layer + 1).max().unwrap_or(0)];
        slots.iter().enumerate().for_each(|(index, slot)| layers[slot.layer].push(index));
        arrange(&mut slots, &mut layers);

        let mut height = 0;
        let band = |layer: &Vec<usize>| {
            let tallest = layer.iter().filter_map(|&slot| sizes.get(slot)).map(|size| size.1).max().unwrap_or(0);
            height += tallest + LAYER_GAP;
            (height - tallest - LAYER_GAP, height - LAYER_GAP)
        };
        let bands: Vec<(usize, usize)> = layers.iter().map(band).collect();
        let left = slots.iter().map(|slot| slot.middle - slot.width as f64 / 2.0).fold(f64::MAX, f64::min);
        let middle = |slot: usize| (slots[slot].middle - left).round() as usize;
        let place = |(index, &(width, height)): (usize, &(usize, usize))| {
            let (top, bottom) = bands[slots[index].layer];
            Rect { x: middle(index).saturating_sub(width / 2), y: (top + bottom - height) / 2, width, height }
        };
        let boxes: Vec<Rect> = sizes.iter().enumerate().map(place).collect();

        let exits = ports(&boxes, chains.iter().map(|chain| (chain[0], middle(chain[1]))));
        let entries =
            ports(&boxes, chains.iter().map(|chain| (chain[chain.len() - 1], middle(chain[chain.len() - 2]))));
        let route = |(link, chain): (usize, &Vec<usize>)| {
            let stroke = |(step, &slot): (usize, &usize)| match (bands[slots[slot].layer], boxes.get(slot)) {
                ((_, bottom), Some(from)) if step == 0 => (exits[link], from.y + from.height, bottom),
                ((top, _), Some(to)) => (entries[link], top, to.y),
                ((top, bottom), None) => (middle(slot), top, bottom),
            };
            chain.iter().enumerate().map(stroke).collect()
        };
        let routes = chains.iter().enumerate().map(route).collect();
        let width = (0..slots.len()).map(|slot| middle(slot) + slots[slot].width.div_ceil(2)).max().unwrap_or(0);
        Self { boxes, routes, width, height: height.saturating_sub(LAYER_GAP) }
    }
}

/// The boxes and then the crossings, and for each link the slots from its start to its end.
fn slots(sizes: &[(usize, usize)], links: &[(usize, usize)]) -> (Vec<Slot>, Vec<Vec<usize>>) {
    let mut slots: Vec<Slot> = sizes.iter().map(|&(width, _)| Slot { width, ..Slot::default() }).collect();
    for &(from, to) in links {
        slots[to].layer = slots[to].layer.max(slots[from].layer + 1);
    }
    let mut chains = Vec::new();
    for &(from, to) in links {
        let (crossed, first) = (slots[from].layer + 1..slots[to].layer, slots.len());
        slots.extend(crossed.map(|layer| Slot { layer, ..Slot::default() }));
        let chain: Vec<usize> = [from].into_iter().chain(first..slots.len()).chain([to]).collect();
        for (&above, &below) in chain.iter().zip(&chain[1..]) {
            slots[above].neighbours[1].push(below);
            slots[below].neighbours[0].push(above);
        }
        chains.push(chain);
    }
    (slots, chains)
}

/// Sweeps down and up, pulling each slot towards its neighbours. The first sweeps also reorder, which untangles links;
/// the later ones look both ways, which straightens them.
fn arrange(slots: &mut [Slot], layers: &mut [Vec<usize>]) {
    layers.iter().for_each(|layer| spread(slots, layer, &vec![0.0; layer.len()]));
    for sweep in 0..SWEEPS {
        let (side, reorders) = (sweep % 2, sweep <= SWEEPS / 2);
        for step in 0..layers.len() {
            let layer = &mut layers[if side == 0 { step } else { layers.len() - 1 - step }];
            let pull = |&slot: &usize| {
                let sides = if reorders { &slots[slot].neighbours[side..=side] } else { &slots[slot].neighbours[..] };
                match sides.iter().map(Vec::len).sum() {
                    0 => slots[slot].middle,
                    count => sides.iter().flatten().map(|&other| slots[other].middle).sum::<f64>() / count as f64,
                }
            };
            if reorders {
                layer.sort_by(|a, b| pull(a).total_cmp(&pull(b)));
            }
            let wanted: Vec<f64> = layer.iter().map(pull).collect();
            spread(slots, layer, &wanted);
        }
    }
}

/// Puts each slot of a layer as near to where it is wanted as the others allow. Slots that would overlap are pooled,
/// and move as one.
fn spread(slots: &mut [Slot], layer: &[usize], wanted: &[f64]) {
    let (mut packed, mut end) = (Vec::new(), 0);
    // Each pool has the sum of the shifts that its slots want, and their number.
    let mut pools: Vec<(f64, usize)> = Vec::new();
    for (&slot, wanted) in layer.iter().zip(wanted) {
        let middle = *packed.push_mut(end as f64 + slots[slot].width as f64 / 2.0);
        end += slots[slot].width + SLOT_GAP;
        let mut pool = (wanted - middle, 1);
        while let Some(left) = pools.pop_if(|left| left.0 / left.1 as f64 > pool.0 / pool.1 as f64) {
            pool = (left.0 + pool.0, left.1 + pool.1);
        }
        pools.push(pool);
    }
    let shifts = pools.iter().flat_map(|&(sum, count)| std::iter::repeat_n(sum / count as f64, count));
    layer.iter().zip(packed).zip(shifts).for_each(|((&slot, middle), shift)| slots[slot].middle = middle + shift);
}

/// Spreads the links of each box along its side, in the order of where they head. `links` has `(box, heading)`.
fn ports(boxes: &[Rect], links: impl Iterator<Item = (usize, usize)>) -> Vec<usize> {
    let mut links: Vec<((usize, usize), usize)> = links.zip(0..).collect();
    links.sort_unstable();
    let mut ports = vec![0; links.len()];
    for of_one_box in links.chunk_by(|a, b| a.0.0 == b.0.0) {
        for (place, &((index, _), link)) in of_one_box.iter().enumerate() {
            ports[link] = boxes[index].x + boxes[index].width * (place + 1) / (of_one_box.len() + 1);
        }
    }
    ports
}
