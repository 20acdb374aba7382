//! The kernels of [`blocks`](super::blocks) for inputs with a spike in many of their steps, as pooling and long steps
//! give them. Vectors run along time, over counts of spikes.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x8, f32x16};

use super::blocks::{Fan, Sums};
use super::sensitivity::{LEAD, Sensitivity, transposed};
use super::{LANES, Lanes, SpikeTable};

/// With more steps than this for each spike, going from spike to spike is faster.
const MAX_STEPS_PER_SPIKE: usize = 9;
/// The steps whose drive is summed in registers.
const TILE: usize = 64;
/// The sources whose counts around a tile stay in the first-level cache.
const SOURCES: usize = 32;

/// The number of spikes by source and step.
#[derive(Clone, Debug)]
pub struct Counts {
    values: Vec<f32>,
    row: usize,
    /// The zeros before each source's step 0. They outlast every delay.
    lead: usize,
    /// By source, the steps from its first spike to after its last.
    extents: Vec<Range<usize>>,
    /// The steps that arrivals can reach.
    reach: usize,
}

impl Counts {
    /// For delays of up to `longest` steps, if the spikes are dense enough.
    pub fn new(spikes: &SpikeTable, longest: usize) -> Option<Self> {
        let (sources, reach) = (spikes.starts().len() - 1, spikes.last() as usize + longest + 1);
        if sources * reach > MAX_STEPS_PER_SPIKE * spikes.steps().len() {
            return None;
        }
        let (lead, row) = (longest + 1, longest + 1 + reach.next_multiple_of(TILE) + LANES);
        let (mut values, mut extents) = (vec![0.0; sources * row], Vec::new());
        for (counts, steps) in values.chunks_mut(row).zip(spikes.by_neuron()) {
            steps.iter().for_each(|&step| counts[lead + step as usize] += 1.0);
            let ends = steps.iter().min().zip(steps.iter().max());
            extents.push(ends.map_or(0..0, |(&first, &last)| first as usize..last as usize + 2));
        }
        Some(Self { values, row, lead, extents, reach })
    }

    pub fn deliver(&self, level: Level, fans: &[Fan], drive: &mut [Lanes]) {
        let reach = self.reach.min(drive.len());
        dispatch!(level, simd => for (start, drive) in (0..).step_by(TILE).zip(drive[..reach].chunks_mut(TILE)) {
            let mut by_lane = [[f32x16::splat(simd, 0.0); TILE / 16]; LANES];
            for (fans, counts) in fans.chunks(SOURCES).zip(self.values.chunks(SOURCES * self.row)) {
                for (lane, totals) in by_lane.iter_mut().enumerate() {
                    let (mut sums, mut origin) = (*totals, self.lead + start);
                    for fan in fans {
                        let counts = counts[origin - fan.delays[lane] as usize..][..TILE].as_chunks().0;
                        for (sum, counts) in sums.iter_mut().zip(counts) {
                            *sum = f32x16::load_array_ref(simd, counts).mul_add(fan.weights[lane], *sum);
                        }
                        origin += self.row;
                    }
                    *totals = sums;
                }
            }
            for (part, drive) in drive.chunks_mut(LANES).enumerate() {
                let mut vectors = [f32x8::splat(simd, 0.0); LANES];
                for (vector, totals) in vectors.iter_mut().zip(&by_lane) {
                    *vector = f32x8::from_slice(simd, &totals[part / 2].as_slice()[part % 2 * LANES..][..LANES]);
                }
                for (step, more) in drive.iter_mut().zip(transposed(vectors)) {
                    (f32x8::load_array_ref(simd, step) + more).store_array(step);
                }
            }
        });
    }

    /// `g` must be without changes, and reach a vector past every arrival.
    pub fn collect(&self, level: Level, fans: &[Fan], g: &Sensitivity, sums: &mut [Sums]) {
        let sources = fans.iter().zip(self.values.chunks(self.row)).zip(&self.extents).zip(sums);
        dispatch!(level, simd => for (((fan, counts), extent), sums) in sources.filter(|own| !own.0.1.is_empty()) {
            let (first, length) = (self.lead + extent.start, extent.len().next_multiple_of(LANES));
            // A step's `g` counts for its own spikes, and as `g[t + 1]` for those of the step before.
            let counts = [first, first - 1].map(|first| counts[first..][..length].as_chunks::<LANES>().0);
            for (half, totals) in sums.0.as_flattened_mut().as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
                let mut targets = [counts[0]; LANES / 2];
                for (lane, target) in (half * LANES / 2..).zip(&mut targets) {
                    let start = lane * g.row_length() + LEAD + extent.start + fan.delays[lane] as usize;
                    *target = g.rows()[start..][..length].as_chunks().0;
                }
                let mut added = [f32x8::splat(simd, 0.0); LANES];
                for part in 0..length / LANES {
                    for (k, sum) in added.iter_mut().enumerate() {
                        let counts = f32x8::load_array_ref(simd, &counts[k % 2][part]);
                        *sum = f32x8::load_array_ref(simd, &targets[k / 2][part]).mul_add(counts, *sum);
                    }
                }
                let mut total = f32x8::load_array_ref(simd, totals);
                for part in transposed(added) {
                    total += part;
                }
                total.store_array(totals);
            }
        });
    }
}
