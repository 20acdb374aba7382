//! Matrix products whose right side is packed once and used many times.
//!
//! A trial multiplies by the same weights at every tick, often for a handful of samples. A general
//! routine would pack them each time, which takes longer than such a product.
#![allow(clippy::needless_range_loop)] // Closures might not be inlined into the code that `dispatch!` chooses.

use std::sync::atomic::{AtomicBool, Ordering};

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use ndarray::{ArrayView2, ArrayViewMut2, Axis};
use rayon::prelude::*;

use super::float::{Float, PADDING};
use crate::denormals::FlushDenormals;

const PANEL: usize = 64;
const ROWS: usize = 4;
/// With few registers, more rows of one vector make the most of each load.
const NARROW_ROWS: usize = 6;
/// Below this many multiplications, sharing a product among threads costs more than it saves.
const SHARED_WORK: usize = 1 << 19;

/// Likewise for the values of a copy.
const SHARED_VALUES: usize = 1 << 16;

/// Does `work` on each of `parts`, on all threads if they have that many `values` together.
pub fn for_each_part<T: Send>(parts: impl Iterator<Item = T>, values: usize, work: impl Fn(T) + Sync) {
    if values < SHARED_VALUES || rayon::current_num_threads() == 1 {
        return parts.for_each(work);
    }
    Vec::from_iter(parts).into_par_iter().for_each(|part| {
        let _flush = FlushDenormals::new();
        work(part);
    });
}

/// A matrix in panels of up to [`PANEL`] columns, each stored row by row.
pub struct Packed<F> {
    depth: usize,
    /// Padded.
    width: usize,
    /// They start at `first`, on a cache line.
    values: Vec<F>,
    first: usize,
    /// Products take the panels in one order and then the other, so that each starts with what is still cached.
    is_reversed: AtomicBool,
}

impl<F: Float> Packed<F> {
    pub fn new() -> Self {
        Self { depth: 0, width: 0, values: Vec::new(), first: 0, is_reversed: false.into() }
    }

    pub fn pack<T: Float>(&mut self, level: Level, matrix: ArrayView2<T>) {
        self.reshape(matrix.nrows(), matrix.ncols());
        let panels = self.panels_mut();
        for_each_part(panels.zip(matrix.axis_chunks_iter(Axis(1), PANEL)), matrix.len(), |(panel, columns)| {
            dispatch!(level, _ => {
                for (packed, row) in panel.chunks_mut(columns.ncols().next_multiple_of(PADDING)).zip(columns.rows()) {
                    match row.as_slice() {
                        Some(row) => packed.iter_mut().zip(row).for_each(|(packed, value)| *packed = F::of(value.wide())),
                        None => (0..row.len()).for_each(|k| packed[k] = F::of(row[k].wide())),
                    }
                    packed[row.len()..].fill(F::zero());
                }
            })
        });
    }

    /// Packs the transpose of `other`, which has that many `columns` before its padding.
    pub fn pack_transpose_of(&mut self, level: Level, other: &Self, columns: usize) {
        self.reshape(columns, other.depth);
        for_each_part(self.panels_mut().enumerate(), other.values.len(), |(index, panel)| {
            let (width, first) = (panel.len() / columns, index * PANEL);
            for (rows, theirs) in panel.chunks_mut(PANEL * width).zip(other.panels()) {
                let own = theirs.len() / other.depth;
                let theirs = &theirs[first * own..(first + PANEL).min(other.depth) * own];
                dispatch!(level, simd => transpose(simd, (theirs, own), (rows, width)));
            }
        });
    }

    fn reshape(&mut self, depth: usize, columns: usize) {
        (self.depth, self.width) = (depth, columns.next_multiple_of(PADDING));
        self.values.resize(self.depth * self.width + PADDING, F::zero());
        self.first = self.values.as_ptr().align_offset(64).min(PADDING);
    }

    fn panels(&self) -> std::slice::Chunks<'_, F> {
        self.values[self.first..][..self.depth * self.width].chunks((self.depth * PANEL).max(1))
    }

    fn panels_mut(&mut self) -> std::slice::ChunksMut<'_, F> {
        self.values[self.first..][..self.depth * self.width].chunks_mut((self.depth * PANEL).max(1))
    }

    /// `sums += left self`. `left` may have more columns than are needed, and the rows of `sums` are padded.
    /// Each sum has one order, whatever the threads.
    pub fn add_product(&self, level: Level, left: ArrayView2<F>, mut sums: ArrayViewMut2<F>) {
        let work = |panel: &[F], sums: ArrayViewMut2<F>| dispatch!(level, simd => multiply(simd, left, panel, sums));
        let (panels, columns) = (self.panels(), sums.axis_chunks_iter_mut(Axis(1), PANEL));
        if left.nrows() * self.depth * self.width < SHARED_WORK || rayon::current_num_threads() == 1 {
            let is_reversed = !self.is_reversed.load(Ordering::Relaxed);
            self.is_reversed.store(is_reversed, Ordering::Relaxed);
            let mut parts = panels.zip(columns);
            std::iter::from_fn(|| if is_reversed { parts.next_back() } else { parts.next() })
                .for_each(|(panel, sums)| work(panel, sums));
        } else {
            for_each_part(panels.zip(columns), usize::MAX, |(panel, sums)| work(panel, sums));
        }
    }
}

/// Both are rows of a padded width. What `from` has no rows for becomes 0.
#[inline(always)]
fn transpose<S: Simd, F: Float>(simd: S, (from, length): (&[F], usize), (to, width): (&mut [F], usize)) {
    let (lanes, zero) = (F::Vector::<S>::LEN, F::Vector::<S>::splat(simd, F::zero()));
    for column in (0..width).step_by(lanes) {
        for row in (0..to.len() / width).step_by(lanes) {
            let mut square = [zero; PADDING];
            for k in 0..lanes {
                if let Some(values) = from.get((column + k) * length + row..(column + k) * length + row + lanes) {
                    square[k] = F::Vector::<S>::from_slice(simd, values);
                }
            }
            // Each round of interleaving moves one bit of an entry's row to its column.
            for _ in 0..lanes.ilog2() {
                let before = square;
                for k in 0..lanes / 2 {
                    square[2 * k] = before[k].zip_low(before[k + lanes / 2]);
                    square[2 * k + 1] = before[k].zip_high(before[k + lanes / 2]);
                }
            }
            for k in 0..lanes {
                if let Some(values) = to.get_mut((row + k) * width + column..(row + k) * width + column + lanes) {
                    square[k].store_slice(values);
                }
            }
        }
    }
}

#[inline(always)]
fn multiply<S: Simd, F: Float>(simd: S, left: ArrayView2<F>, panel: &[F], mut sums: ArrayViewMut2<F>) {
    let (lanes, width) = (F::Vector::<S>::LEN, sums.ncols());
    // Only 512-bit registers are many enough for four rows of four vectors.
    let is_roomy = size_of::<S::f32s>() >= 64;
    let mut row = 0;
    while row < left.nrows() {
        let rows = match left.nrows() - row {
            NARROW_ROWS | 10.. if !is_roomy => NARROW_ROWS,
            ROWS.. => ROWS,
            left => left.min(2),
        };
        let mut column = 0;
        while column < width {
            let vectors = if width - column >= 4 * lanes && (is_roomy || rows == 1) { 4 } else { 1 };
            match (rows, vectors) {
                (NARROW_ROWS, _) => tile::<S, F, NARROW_ROWS, 1>(simd, &left, panel, (row, column), &mut sums),
                (ROWS, 4) => tile::<S, F, ROWS, 4>(simd, &left, panel, (row, column), &mut sums),
                (ROWS, _) => tile::<S, F, ROWS, 1>(simd, &left, panel, (row, column), &mut sums),
                (2, 4) => tile::<S, F, 2, 4>(simd, &left, panel, (row, column), &mut sums),
                (2, _) => tile::<S, F, 2, 1>(simd, &left, panel, (row, column), &mut sums),
                (_, 4) => tile::<S, F, 1, 4>(simd, &left, panel, (row, column), &mut sums),
                _ => tile::<S, F, 1, 1>(simd, &left, panel, (row, column), &mut sums),
            }
            column += vectors * lanes;
        }
        row += rows;
    }
}

/// `R` rows of `V` vectors, from a row and a column of a panel on.
#[inline(always)]
fn tile<S: Simd, F: Float, const R: usize, const V: usize>(
    simd: S,
    left: &ArrayView2<F>,
    panel: &[F],
    (row, column): (usize, usize),
    sums: &mut ArrayViewMut2<F>,
) {
    let (lanes, width, rows) = (F::Vector::<S>::LEN, sums.ncols(), left.nrows());
    let depth = panel.len() / width;
    assert!(row < rows && R <= rows - row && left.ncols() >= depth && column + V * lanes <= width);
    let mut totals = [[F::Vector::<S>::splat(simd, F::zero()); V]; R];
    for (k, weights) in (0..depth).zip(panel.chunks_exact(width)) {
        let weights = &weights[column..][..V * lanes];
        for r in 0..R {
            let factor = F::Vector::<S>::splat(simd, left[(row + r, k)]);
            for v in 0..V {
                totals[r][v] =
                    F::Vector::<S>::from_slice(simd, &weights[v * lanes..][..lanes]).mul_add(factor, totals[r][v]);
            }
        }
    }
    for r in 0..R {
        let row = &mut sums.row_mut(row + r).into_slice().expect("a row of sums is contiguous")[column..];
        for v in 0..V {
            let sums = &mut row[v * lanes..][..lanes];
            (totals[r][v] + F::Vector::<S>::from_slice(simd, sums)).store_slice(sums);
        }
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;

    use super::*;
    use crate::spiking::grid::twins::levels;

    fn matches_ndarray<F: Float>(tolerance: f64) {
        for (rows, depth, columns) in [(1, 1, 1), (7, 5, 17), (4, 33, 64), (3, 9, 150), (43, 130, 131)] {
            let filled =
                |shape| Array2::from_shape_fn(shape, |(a, b): (usize, usize)| ((7 * a + 3 * b * b) as f64).sin());
            let (left, right) = (filled((depth, rows)), filled((columns, depth)));
            let expected = left.t().dot(&right.t()) + 1.0;
            for (level, right) in levels().into_iter().flat_map(|level| {
                [(level, right.t().into()), (level, right.t().as_standard_layout().into_owned().into())]
            }) {
                let (mut packed, right): (_, ndarray::CowArray<_, _>) = (Packed::<F>::new(), right);
                let mut sums = Array2::from_elem((rows, columns.next_multiple_of(PADDING)), F::one());
                let (mut transposed, mut again) = (Packed::<F>::new(), sums.clone());
                transposed.pack(level, right.t());
                packed.pack_transpose_of(level, &transposed, depth);
                packed.add_product(level, left.mapv(F::of).t(), again.view_mut());
                packed.pack(level, right.view());
                packed.add_product(level, left.mapv(F::of).t(), sums.view_mut());
                assert_eq!(again, sums);
                assert!(expected.indexed_iter().all(|(at, expected)| (sums[at].wide() - expected).abs() < tolerance));
            }
        }
    }

    #[test]
    fn products_match_ndarray_at_every_level() {
        matches_ndarray::<f32>(1e-4);
        matches_ndarray::<f64>(1e-12);
    }
}
