//! The kernels for synapses inside a cycle, where each spike must be handled as it happens.
//!
//! They work on a *sheet*: a row of values for each step, with a column for each target.
#![allow(unsafe_code)]

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x4};
use rayon::prelude::*;

use super::{Clock, LANES, Lanes};
use crate::train::Tensor;

/// The floats from one row of a sheet to the next: an odd number of cache lines, to spread rows over the cache's sets.
pub fn row_length(targets: usize) -> usize {
    (targets.div_ceil(16) | 1) * 16
}

/// The synapses of one projection, by source. Each source has a whole number of blocks.
#[derive(Debug, Default)]
pub struct SynapseRows {
    width: usize,
    weights: Vec<f32>,
    /// `delay * row_length + target`
    offsets: Vec<u32>,
    /// Every offset is below it.
    reach: usize,
    /// All delays are the same, so a source's offsets are consecutive.
    uniform: bool,
}

impl SynapseRows {
    pub fn load(&mut self, level: Level, weights: &Tensor, delays: &Tensor, clock: &Clock) {
        let (sources, targets) = weights.dim();
        let [weights, delays] =
            [weights, delays].map(|t| t.as_slice().expect("tensors are in standard layout").par_chunks(targets));
        let row = row_length(targets) as u32;
        self.width = targets.next_multiple_of(LANES);
        self.weights.resize(sources * self.width, 0.0);
        self.offsets.resize(sources * self.width, 0);
        let ranges = (self.weights.par_chunks_mut(self.width), self.offsets.par_chunks_mut(self.width), weights, delays)
            .into_par_iter()
            .with_min_len(32)
            .map(|(own_weights, offsets, weights, delays)| {
                dispatch!(level, _ => {
                    own_weights.iter_mut().zip(weights).for_each(|(own, &weight)| *own = weight as f32);
                    offsets.fill(clock.nearest(delays[0]));
                    offsets.iter_mut().zip(delays).for_each(|(steps, &delay)| *steps = clock.nearest(delay));
                    let range = offsets.iter().fold((u32::MAX, 0), |range, &steps| (steps.min(range.0), steps.max(range.1)));
                    offsets.iter_mut().zip(0..).for_each(|(offset, target)| *offset = offset.wrapping_mul(row).wrapping_add(target));
                    range
                })
            });
        let (shortest, longest) = ranges.reduce(|| (u32::MAX, 0), |a, b| (a.0.min(b.0), a.1.max(b.1)));
        self.reach = longest as usize * row as usize + self.width;
        assert!(u32::try_from(self.reach).is_ok(), "a sheet has fewer than 2^32 entries");
        self.uniform = shortest == longest;
    }

    #[inline(always)]
    fn of(&self, source: usize) -> (&[Lanes], &[[u32; LANES]]) {
        let range = source * self.width..(source + 1) * self.width;
        (self.weights[range.clone()].as_chunks().0, self.offsets[range].as_chunks().0)
    }

    /// Adds a spike's arrivals to `sheet`, which starts at the spike's step.
    pub fn scatter(&self, level: Level, source: usize, sheet: &mut [f32]) {
        let sheet = &mut sheet[..self.reach];
        let (weights, offsets) = self.of(source);
        dispatch!(level, _ => if self.uniform {
            let row = &mut sheet[self.reach - self.width..];
            row.iter_mut().zip(weights.as_flattened()).for_each(|(drive, weight)| *drive += weight);
        } else {
            for (weights, offsets) in weights.iter().zip(offsets) {
                for lane in 0..LANES {
                    // SAFETY: every offset is below `reach`, the sheet's length.
                    unsafe { *sheet.get_unchecked_mut(offsets[lane] as usize) += weights[lane] };
                }
            }
        });
    }

    /// The weighted sum of `sheet`, which starts at a spike's step, over that spike's arrivals.
    pub fn gather(&self, level: Level, source: usize, sheet: &[f32]) -> f32 {
        let sheet = &sheet[..self.reach];
        let (weights, offsets) = self.of(source);
        dispatch!(level, simd => {
            let mut sums = [f32x4::splat(simd, 0.0); 2];
            if self.uniform {
                for (weights, values) in weights.iter().zip(sheet[self.reach - self.width..].as_chunks().0) {
                    add_products(simd, &mut sums, weights, values);
                }
            } else {
                for (weights, offsets) in weights.iter().zip(offsets) {
                    let mut values = [0.0; LANES];
                    for lane in 0..LANES {
                        // SAFETY: every offset is below `reach`, the sheet's length.
                        // The load is volatile only so that it is not merged into a slower gather instruction.
                        values[lane] = unsafe { sheet.as_ptr().add(offsets[lane] as usize).read_volatile() };
                    }
                    add_products(simd, &mut sums, weights, &values);
                }
            }
            (sums[0] + sums[1]).reduce_sum()
        })
    }
}

#[inline(always)]
fn add_products<S: Simd>(simd: S, sums: &mut [f32x4<S>; 2], weights: &Lanes, values: &Lanes) {
    for (half, sum) in sums.iter_mut().enumerate() {
        *sum += f32x4::from_slice(simd, &weights[4 * half..][..4]) * f32x4::from_slice(simd, &values[4 * half..][..4]);
    }
}
