//! A block's state as vectors, and its propagator.

use std::array::from_fn;

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, mask32x8};

use crate::model::MAX_STATE;
use crate::spiking::grid::{Lanes, Step};

#[derive(Clone, Copy)]
pub struct Propagator<const M: usize, const N: usize> {
    matrix: [[f32; N]; N],
    offset: [f32; N],
    response: [f32; N],
}

impl<const M: usize, const N: usize> Propagator<M, N> {
    pub fn new(step: &Step) -> Self {
        Self {
            matrix: from_fn(|row| single(&step.map.matrix[row])),
            offset: single(&step.map.offset),
            response: single(&step.response),
        }
    }

    /// Each variable's own term comes last, so one step waits for just one operation of the step before.
    #[inline(always)]
    pub fn forward<S: Simd>(&self, x: &[f32x8<S>; N], drive: f32x8<S>) -> [f32x8<S>; N] {
        let mut next = *x;
        for row in 0..N {
            let mut sum = drive.mul_add(self.response[row], self.offset[row]);
            for column in (if row < M { 0 } else { M }..N).rev() {
                if column != row {
                    sum = x[column].mul_add(self.matrix[row][column], sum);
                }
            }
            next[row] = x[row].mul_add(self.matrix[row][row], sum);
        }
        next
    }

    #[inline(always)]
    pub fn backward<S: Simd>(&self, simd: S, p: &[f32x8<S>; N]) -> [f32x8<S>; N] {
        let mut earlier = *p;
        for column in 0..N {
            // Adding to -0 is no operation at all.
            let mut sum = f32x8::splat(simd, -0.0);
            for row in 0..if column < M { M } else { N } {
                if row != column {
                    sum = p[row].mul_add(self.matrix[row][column], sum);
                }
            }
            earlier[column] = p[column].mul_add(self.matrix[column][column], sum);
        }
        earlier
    }
}

pub fn single<const N: usize>(values: &[f64; MAX_STATE]) -> [f32; N] {
    from_fn(|k| values[k] as f32)
}

#[inline(always)]
pub fn load<S: Simd, const N: usize>(simd: S, stored: &[Lanes; MAX_STATE]) -> [f32x8<S>; N] {
    let mut vectors = [f32x8::splat(simd, 0.0); N];
    for k in 0..N {
        vectors[k] = f32x8::load_array_ref(simd, &stored[k]);
    }
    vectors
}

#[inline(always)]
pub fn store<S: Simd, const N: usize>(vectors: &[f32x8<S>; N], stored: &mut [Lanes; MAX_STATE]) {
    for k in 0..N {
        vectors[k].store_array(&mut stored[k]);
    }
}

/// Replaces the leading vectors of `values` with `chosen` in the lanes of `mask`.
#[inline(always)]
pub fn overlay<S: Simd, const K: usize>(values: &mut [f32x8<S>], mask: mask32x8<S>, chosen: [f32x8<S>; K]) {
    for k in 0..K {
        values[k] = mask.select(chosen[k], values[k]);
    }
}

#[inline(always)]
pub fn leading<T: Copy, const M: usize>(values: &[T]) -> [T; M] {
    *values.first_chunk().expect("the neuron's variables are part of the state")
}
