//! The sensitivity of a block's targets to arrivals: `g[t] = dL/d(drive[t])`, zero from the end of the trial on.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x8};

use super::{LANES, Lanes};

/// The room before step 0 of each row, so that a stretch of this length can be written back from any step.
pub const LEAD: usize = 64;

#[derive(Default)]
pub struct Sensitivity {
    /// A row for each target, so that one load fetches `g[t]` and `g[t + 1]`.
    rows: Vec<f32>,
    /// Each `g[t]` is followed by `g[t + 1] - g[t]`, for a fine grid.
    with_changes: bool,
    by_step: Vec<Lanes>,
}

impl Sensitivity {
    /// Sets the least number of steps, which must cover every arrival and one step more.
    pub fn resize(&mut self, steps: usize, with_changes: bool) {
        // An odd number of cache lines keeps the rows in different cache sets.
        self.by_step.resize(((LEAD + steps).div_ceil(16) | 1) * 16 - LEAD, [0.0; LANES]);
        self.with_changes = with_changes;
        self.rows.resize(self.row_length() * LANES, 0.0);
    }

    pub fn steps(&self) -> usize {
        self.by_step.len()
    }

    pub fn has_changes(&self) -> bool {
        self.with_changes
    }

    /// The values in a row: one or two for each of `LEAD + steps()`.
    pub fn row_length(&self) -> usize {
        (LEAD + self.steps()) << usize::from(self.with_changes)
    }

    pub fn rows(&self) -> &[f32] {
        &self.rows
    }

    pub fn row_mut(&mut self, lane: usize) -> &mut [f32] {
        let length = self.row_length();
        &mut self.rows[lane * length..][..length]
    }

    /// The values of the last [`Self::transpose`].
    pub fn by_step(&self) -> &[Lanes] {
        &self.by_step
    }

    /// For rows without changes.
    pub fn transpose(&mut self, level: Level) {
        let row = self.row_length();
        dispatch!(level, simd => for (index, tile) in self.by_step.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
            let mut vectors = [f32x8::splat(simd, 0.0); LANES];
            for (lane, vector) in vectors.iter_mut().enumerate() {
                *vector = f32x8::from_slice(simd, &self.rows[lane * row + LEAD + index * LANES..][..LANES]);
            }
            for (vector, step) in transposed(vectors).iter().zip(tile) {
                vector.store_array(step);
            }
        });
    }

    /// Fills the rows from their first `count` values, given for all lanes at once, and zeros.
    #[inline(always)]
    pub fn fill<'a>(&mut self, level: Level, count: usize, values: impl Fn(usize) -> &'a Lanes) {
        let (row, lead) = (self.row_length(), LEAD << usize::from(self.with_changes));
        dispatch!(level, simd => for first in (0..row - lead).step_by(LANES) {
            let mut vectors = [f32x8::splat(simd, 0.0); LANES];
            for (index, vector) in (first..count).zip(&mut vectors) {
                *vector = f32x8::load_array_ref(simd, values(index));
            }
            for (lane, vector) in transposed(vectors).iter().enumerate() {
                vector.store_slice(&mut self.rows[lane * row + lead + first..][..LANES]);
            }
        });
    }
}

/// Turns rows of `length` steps, one for each neuron, into a sheet with a `row` for each step.
pub fn to_sheet(level: Level, by_neuron: &[f32], length: usize, sheet: &mut [f32], row: usize) {
    dispatch!(level, simd => for step in (0..length).step_by(LANES) {
        for first in (0..row).step_by(LANES) {
            let mut vectors = [f32x8::splat(simd, 0.0); LANES];
            for (neuron, vector) in (first..).zip(&mut vectors) {
                *vector = f32x8::from_slice(simd, &by_neuron[neuron * length + step..][..LANES]);
            }
            for (step, vector) in (step..).zip(transposed(vectors)) {
                vector.store_slice(&mut sheet[step * row + first..][..LANES]);
            }
        }
    });
}

#[inline(always)]
pub fn transposed<S: Simd>(mut vectors: [f32x8<S>; LANES]) -> [f32x8<S>; LANES] {
    for _ in 0..LANES.ilog2() {
        let before = vectors;
        for k in 0..LANES / 2 {
            (vectors[2 * k], vectors[2 * k + 1]) = before[k].interleave(before[k + LANES / 2]);
        }
    }
    vectors
}
