//! Small affine maps of fixed size.

use std::array::from_fn;

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

#[inline(always)]
pub fn dot<const N: usize>(a: &[f64; N], b: &[f64; N]) -> f64 {
    (1..N).fold(a[0] * b[0], |sum, k| sum + a[k] * b[k])
}

/// `x -> weights · x + offset`
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Linear<const N: usize> {
    pub weights: [f64; N],
    pub offset: f64,
}

impl<const N: usize> Linear<N> {
    /// The function that picks one variable.
    pub fn variable(index: usize) -> Self {
        Self { weights: from_fn(|k| f64::from(k == index)), offset: 0.0 }
    }

    #[inline(always)]
    pub fn at(&self, x: &[f64; N]) -> f64 {
        dot(&self.weights, x) + self.offset
    }

    /// [`Self::at`] for a vector of states.
    #[inline(always)]
    pub fn at_each<S: Simd>(&self, x: &[f64x8<S>; N]) -> f64x8<S> {
        let mut sum = f64x8::splat(x[0].simd, self.offset);
        for (x, &weight) in x.iter().zip(&self.weights) {
            sum = x.mul_add(weight, sum);
        }
        sum
    }

    /// `x -> self(map(x))`
    pub fn after(&self, map: &Affine<N>) -> Self {
        Self { weights: map.pull_back(&self.weights), offset: self.at(&map.offset) }
    }

    pub fn negated(&self) -> Self {
        Self { weights: self.weights.map(|weight| -weight), offset: -self.offset }
    }

    /// Cuts off variables, or adds ones that do not count.
    pub fn resized<const K: usize>(&self) -> Linear<K> {
        Linear { weights: from_fn(|k| self.weights.get(k).copied().unwrap_or(0.0)), offset: self.offset }
    }
}

/// `x -> matrix x + offset`
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Affine<const N: usize> {
    pub matrix: [[f64; N]; N],
    pub offset: [f64; N],
}

impl<const N: usize> Affine<N> {
    pub const ZERO: Self = Self { matrix: [[0.0; N]; N], offset: [0.0; N] };

    pub fn identity() -> Self {
        Self { matrix: from_fn(|row| Linear::variable(row).weights), offset: [0.0; N] }
    }

    #[inline(always)]
    pub fn at(&self, x: &[f64; N]) -> [f64; N] {
        from_fn(|row| dot(&self.matrix[row], x) + self.offset[row])
    }

    /// [`Self::at`] for a vector of states.
    #[inline(always)]
    pub fn at_each<S: Simd>(&self, x: &[f64x8<S>; N]) -> [f64x8<S>; N] {
        let mut values = *x;
        for (row, value) in values.iter_mut().enumerate() {
            *value = Linear { weights: self.matrix[row], offset: self.offset[row] }.at_each(x);
        }
        values
    }

    /// `matrixᵀ p`
    #[inline(always)]
    pub fn pull_back(&self, p: &[f64; N]) -> [f64; N] {
        from_fn(|column| dot(&from_fn(|row| self.matrix[row][column]), p))
    }

    /// `x -> self(first(x))`
    pub fn after(&self, first: &Self) -> Self {
        Self { matrix: self.matrix.map(|row| first.pull_back(&row)), offset: self.at(&first.offset) }
    }

    /// `factor self + other`, entry by entry.
    #[inline(always)]
    pub fn scaled_plus(&self, factor: f64, other: &Self) -> Self {
        let row = |a: &[f64; N], b: &[f64; N]| from_fn(|k| factor * a[k] + b[k]);
        Self { matrix: from_fn(|k| row(&self.matrix[k], &other.matrix[k])), offset: row(&self.offset, &other.offset) }
    }

    /// The map of the first `K` variables, with the others at zero.
    pub fn leading<const K: usize>(&self) -> Affine<K> {
        Affine {
            matrix: from_fn(|row| from_fn(|column| self.matrix[row][column])),
            offset: from_fn(|k| self.offset[k]),
        }
    }

    /// The largest row sum of the matrix, which bounds the rate of every mode of `x' = self(x)`.
    pub fn norm(&self) -> f64 {
        self.matrix.iter().map(|row| row.iter().map(|entry| entry.abs()).sum()).fold(0.0, f64::max)
    }

    /// The coefficients of `1, t, t², ...` in the solution of `x' = self(x)`.
    pub fn series<const TERMS: usize>(&self) -> [Self; TERMS] {
        let homogeneous = Self { offset: [0.0; N], ..*self };
        let mut term = Self::identity();
        from_fn(|k| {
            term = match k {
                0 => term,
                1 => *self,
                _ => homogeneous.after(&term).scaled_plus(1.0 / k as f64, &Self::ZERO),
            };
            term
        })
    }

    /// Sums a [`series`](Self::series) at `time`.
    fn sum_series<const TERMS: usize>(series: &[Self; TERMS], time: f64) -> Self {
        (0..TERMS - 1).rev().fold(series[TERMS - 1], |sum, k| sum.scaled_plus(time, &series[k]))
    }

    /// The map that carries a state of `x' = self(x)` forward by `time`, by scaling and squaring.
    /// It needs no eigenvalues, so equal time constants are no special case.
    pub fn propagator(&self, time: f64) -> Self {
        let squarings = (self.norm() * time).log2().ceil().max(0.0) as i32;
        let short = Self::sum_series(&self.series::<20>(), time / 2f64.powi(squarings));
        (0..squarings).fold(short, |map, _| map.after(&map))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_propagator_matches_the_closed_form_for_equal_time_constants() {
        // tau V' = -V + I + 2, tau I' = -I
        let tau = 4.0;
        let drift = Affine { matrix: [[-1.0 / tau, 1.0 / tau], [0.0, -1.0 / tau]], offset: [2.0 / tau, 0.0] };
        for time in [0.0, 0.01, tau, 100.0] {
            let decay = f64::exp(-time / tau);
            let [voltage, current] = drift.propagator(time).at(&[0.0, 1.0]);
            assert!((voltage - (time / tau * decay + 2.0 * (1.0 - decay))).abs() < 1e-13);
            assert!((current - decay).abs() < 1e-14);
        }
    }
}
