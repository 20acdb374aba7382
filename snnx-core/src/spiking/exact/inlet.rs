//! The spikes that come through one projection, and which of them reach a neuron within a slice.
//!
//! Each arrival leaves a *stamp*: the lowest byte of its slice. A search compares a neuron's stamps a vector at a time.

use std::array::from_fn;
use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::u8x64;

use super::cells::Arrival;
use super::fans::{Fans, LANES};
use crate::spiking::bits::list_bits;

/// The spikes whose stamps one vector compares.
const TILE: usize = 64;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Tile([[u8; TILE]; LANES]);

/// A block's stamps.
struct Stamps {
    /// By lane and spike.
    full: Vec<Tile>,
    /// The slices since the last full tile, by spike and lane.
    recent: [[u32; LANES]; TILE],
}

#[derive(Default)]
pub struct Inlet {
    /// Times and sources, in order of time.
    pub spikes: Vec<(f64, u32)>,
    /// How many of them have been stamped.
    pub delivered: usize,
    by_block: Vec<Stamps>,
    /// Those whose spikes could arrive in the slice that was last searched.
    tiles: Range<usize>,
    candidates: Vec<usize>,
}

impl Inlet {
    /// For blocks that have had none of the spikes.
    pub fn restart(&mut self, blocks: usize) {
        self.by_block
            .resize_with(self.by_block.len().max(blocks), || Stamps { full: Vec::new(), recent: [[0; LANES]; TILE] });
        self.by_block.iter_mut().for_each(|stamps| stamps.full.clear());
        (self.delivered, self.tiles) = (0, 0..0);
    }

    /// Each block must get the spikes in order.
    #[inline(always)]
    pub fn stamp<S: Simd>(&mut self, simd: S, block: usize, spike: usize, slices: &[u32; LANES]) {
        let Stamps { full, recent } = &mut self.by_block[block];
        recent[spike % TILE] = *slices;
        if spike % TILE < TILE - 1 {
            return;
        }
        let mut vectors = [u8x64::splat(simd, 0); LANES];
        for (vector, stamps) in vectors.iter_mut().zip(recent.as_flattened().as_chunks::<TILE>().0) {
            *vector = u8x64::load_array(simd, from_fn(|k| stamps[k] as u8));
        }
        for _ in 0..LANES.ilog2() {
            let before = vectors;
            for k in 0..LANES / 2 {
                (vectors[k], vectors[k + LANES / 2]) = before[2 * k].deinterleave(before[2 * k + 1]);
            }
        }
        full.push(Tile(vectors.map(u8x64::to_array)));
    }

    /// Adds to `found` the arrivals at a neuron of `block` in a slice, and maybe others. Slices come in order.
    #[inline(always)]
    pub fn search<S: Simd>(
        &mut self,
        simd: S,
        fans: &Fans,
        (block, neuron): (usize, usize),
        (slice, span): (usize, &Range<f64>),
        found: &mut Vec<Arrival>,
    ) {
        let Self { spikes, by_block, tiles, candidates, .. } = self;
        let is_before = |spike: usize, delay: f64, time: f64| spikes.get(spike).is_some_and(|own| own.0 + delay < time);
        while is_before(tiles.end * TILE, fans.delays[0], span.end) {
            tiles.end += 1;
        }
        while tiles.start < tiles.end && is_before(tiles.start * TILE + TILE - 1, fans.delays[1], span.start) {
            tiles.start += 1;
        }
        let (Stamps { full, recent }, lane) = (&by_block[block], neuron % LANES);
        let last = if tiles.end > full.len() { from_fn(|spike| recent[spike][lane] as u8) } else { [0; TILE] };
        let matches = tiles.clone().map(
            #[inline(always)]
            |tile| {
                let stamps = full.get(tile).map_or(&last, |tile| &tile.0[lane]);
                u8x64::load_array_ref(simd, stamps).simd_eq(slice as u8).to_bitmask()
            },
        );
        let (spikes, fans) = (&spikes[tiles.start * TILE..], fans.of(neuron / LANES));
        for &(time, source) in list_bits::<2>(matches, candidates).iter().filter_map(|&own| spikes.get(own)) {
            let fan = &fans[source as usize];
            found.push(Arrival { time: time + fan.delays[lane], weight: fan.weights[lane] });
        }
    }
}
