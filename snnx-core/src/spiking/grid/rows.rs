//! The kernels for synapses inside a cycle, where each spike must be handled as it happens.
//!
//! They work on a *sheet*: a row of values for each step, with a column for each target. Arrivals
//! are summed in fixed point, because a processor adds an integer to memory in fewer operations.
#![allow(unsafe_code)]

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x4};
use ndarray::Array2;
use rayon::prelude::*;

use super::Clock;
use crate::spiking::prefetch::prefetch;
use crate::train::Tensor;

/// The 32-bit values in a cache line. Each source has a whole number of lines.
const LINE: usize = 16;
/// A step's spikes go to so many targets at a time, whose part of the sheet stays in the first-level cache.
const TILE: usize = 256;
const LAYOUT: &str = "tensors are in standard layout";

/// The values from one row of a sheet to the next: an odd number of lines, to spread rows over the cache's sets.
pub fn row_length(targets: usize) -> usize {
    (targets.div_ceil(LINE) | 1) * LINE
}

/// For each target, the drive that the integer 1 stands for.
///
/// A neuron fires at most once a step, so no step's sum exceeds that of the weights' magnitudes,
/// which is mapped to 2^30. With 512 sources a weight of the mean size keeps 21 bits.
pub struct Quanta(Vec<f32>);

impl Quanta {
    /// For all the `weights` that reach a population from within its cycle.
    pub fn new<'a>(level: Level, weights: impl Iterator<Item = &'a Tensor>) -> Self {
        let mut sums = Vec::new();
        for tensor in weights {
            sums.resize(tensor.ncols(), 0.0);
            dispatch!(level, _ => for row in tensor.as_slice().expect(LAYOUT).chunks(sums.len()) {
                sums.iter_mut().zip(row).for_each(|(sum, weight)| *sum += weight.abs());
            });
        }
        Self(sums.into_iter().map(|sum: f64| (sum / f64::from(1 << 30)).max(1e-30) as f32).collect())
    }
}

/// The arrivals that are on their way to a population: a sheet that slides along with time.
#[derive(Default)]
pub struct InFlight {
    sheet: Vec<i32>,
    /// Where the row of the next step starts.
    now: usize,
    row: usize,
    /// From `now` on, this many values are in use.
    reach: usize,
}

impl InFlight {
    pub fn restart<'a>(&mut self, row: usize, incoming: impl Iterator<Item = &'a SynapseRows>) {
        (self.now, self.row, self.reach) = (0, row, incoming.map(|rows| rows.reach).fold(row, usize::max));
        self.sheet.clear();
        self.sheet.resize(3 * self.reach, 0);
    }

    /// Adds the next step's arrivals to `drive`, and moves on.
    pub fn land(&mut self, level: Level, quanta: &Quanta, drive: &mut [f32]) {
        let due = &self.sheet[self.now..][..self.row];
        dispatch!(level, _ => for ((drive, &due), quantum) in drive.iter_mut().zip(due).zip(&quanta.0) {
            *drive += due as f32 * quantum;
        });
        self.now += self.row;
        if self.now + self.reach > self.sheet.len() {
            self.sheet.copy_within(self.now.., 0);
            let kept = self.sheet.len() - self.now;
            self.sheet[kept..].fill(0);
            self.now = 0;
        }
    }
}

/// The synapses of one projection, by source.
#[derive(Debug, Default)]
pub struct SynapseRows {
    width: usize,
    weights: Vec<f32>,
    /// The weights in [`Quanta`].
    counts: Vec<i32>,
    /// `delay * row_length + target`, before packing.
    offsets: Vec<u32>,
    /// The offsets, lowest bits first: four to a word where they fit, else two. Loads are what limits the kernels.
    packed: Vec<u64>,
    /// Every offset is below it.
    reach: usize,
    /// All delays are the same, so a source's offsets are consecutive.
    uniform: bool,
}

impl SynapseRows {
    /// `tensors` are the weights and the delays.
    pub fn load(
        &mut self,
        level: Level,
        tensors: [&Tensor; 2],
        mask: Option<&Array2<bool>>,
        quanta: &Quanta,
        clock: &Clock,
    ) {
        let (sources, targets) = tensors[0].dim();
        let [weights, delays] = tensors.map(|tensor| tensor.as_slice().expect(LAYOUT).par_chunks(targets));
        let (row, width) = (row_length(targets) as u32, targets.next_multiple_of(LINE));
        self.width = width;
        self.weights.resize(sources * width, 0.0);
        self.counts.resize(sources * width, 0);
        self.offsets.resize(sources * width, 0);
        let own =
            (self.weights.par_chunks_mut(width), self.counts.par_chunks_mut(width), self.offsets.par_chunks_mut(width));
        let ranges = (own, weights, delays).into_par_iter().with_min_len(32).map(|((singles, counts, offsets), weights, delays)| {
            dispatch!(level, _ => {
                singles[targets..].fill(0.0);
                counts[targets..].fill(0);
                singles.iter_mut().zip(weights).for_each(|(single, &weight)| *single = weight as f32);
                for ((count, single), quantum) in counts.iter_mut().zip(&*singles).zip(&quanta.0) {
                    // Adding 1.5 * 2^52 rounds, and leaves the integer in the low bits; `as` would not vectorise.
                    *count = (f64::from(single / quantum) + 6_755_399_441_055_744.0).to_bits() as i32;
                }
                offsets.fill(clock.nearest(delays[0]));
                offsets.iter_mut().zip(delays).for_each(|(steps, &delay)| *steps = clock.nearest(delay));
                let range = offsets.iter().fold((u32::MAX, 0), |range, &steps| (steps.min(range.0), steps.max(range.1)));
                offsets.iter_mut().zip(0..).for_each(|(offset, target)| *offset = offset.wrapping_mul(row).wrapping_add(target));
                range
            })
        });
        let (shortest, longest) = ranges.reduce(|| (u32::MAX, 0), |a, b| (a.0.min(b.0), a.1.max(b.1)));
        self.reach = longest as usize * row as usize + width;
        assert!(u32::try_from(self.reach).is_ok(), "a sheet has fewer than 2^32 entries");
        self.uniform = shortest == longest;
        if let Some(mask) = mask.filter(|_| !self.uniform) {
            self.thin_out(mask);
        }
        if self.is_narrow() { self.pack::<4>(level) } else { self.pack::<2>(level) }
    }

    /// Keeps the synapses that exist, and as many of the others, which have no weight, as give all sources one width.
    fn thin_out(&mut self, mask: &Array2<bool>) {
        let counts =
            Vec::from_iter(mask.outer_iter().map(|row| row.fold(0, |count, &exists| count + usize::from(exists))));
        let (width, mut kept) = (counts.iter().copied().fold(1, usize::max).next_multiple_of(LINE), 0);
        for (source, (row, count)) in mask.outer_iter().zip(counts).enumerate() {
            let mut spare = width - count;
            for (place, &exists) in (source * self.width..).zip(row.iter().chain(&[false; LINE]).take(self.width)) {
                (self.weights[kept], self.counts[kept], self.offsets[kept]) =
                    (self.weights[place], self.counts[place], self.offsets[place]);
                let fills = !exists & (spare > 0);
                (kept, spare) = (kept + usize::from(exists | fills), spare - usize::from(fills));
            }
        }
        self.width = width;
    }

    fn is_narrow(&self) -> bool {
        self.reach <= 1 << 16
    }

    fn pack<const PER_WORD: usize>(&mut self, level: Level) {
        let word = |offsets: &[u32; PER_WORD]| {
            offsets.iter().rfold(0, |word, &offset| word << (64 / PER_WORD) | u64::from(offset))
        };
        self.packed.clear();
        dispatch!(level, _ => self.packed.extend(self.offsets.as_chunks().0.iter().map(word)));
    }

    /// Each tile's first synapse with each place in `sources`.
    #[inline(always)]
    fn turns(&self, sources: &[usize]) -> impl Iterator<Item = (usize, usize)> + use<> {
        let count = sources.len();
        (0..self.width).step_by(TILE).flat_map(move |first| (0..count).map(move |index| (first, index)))
    }

    /// Calls `visit` with the `values` and offsets of a turn, four at a time and with their
    /// place in the line, and fetches the next turn's meanwhile.
    #[inline(always)]
    fn for_synapses<T>(
        &self,
        values: &[T],
        sources: &[usize],
        (first, index): (usize, usize),
        visit: impl FnMut(usize, &[T; 4], [usize; 4]),
    ) {
        let start = sources[index] * self.width + first;
        let next = sources.get(index + 1).map_or(sources[0] * self.width + TILE, |next| next * self.width) + first;
        let synapses = start..start + TILE.min(self.width - first);
        if self.is_narrow() {
            self.for_packed::<T, 4>(values, synapses, next, visit);
        } else {
            self.for_packed::<T, 2>(values, synapses, next, visit);
        }
    }

    #[inline(always)]
    fn for_packed<T, const PER_WORD: usize>(
        &self,
        values: &[T],
        synapses: Range<usize>,
        next: usize,
        mut visit: impl FnMut(usize, &[T; 4], [usize; 4]),
    ) {
        let (bits, start) = (64 / PER_WORD, synapses.start);
        let lines = values[synapses].as_chunks::<LINE>().0.iter();
        for ((line, words), ahead) in
            lines.zip(self.packed[start / PER_WORD..].chunks_exact(LINE / PER_WORD)).zip((next..).step_by(LINE))
        {
            prefetch(values.as_ptr().wrapping_add(ahead));
            prefetch(self.packed.as_ptr().wrapping_add(ahead / PER_WORD));
            for (part, values) in line.as_chunks().0.iter().enumerate() {
                let offset =
                    |k: usize| (words[(4 * part + k) / PER_WORD] >> (k % PER_WORD * bits)) as usize % (1 << bits);
                visit(part, values, [offset(0), offset(1), offset(2), offset(3)]);
            }
        }
    }

    /// Sends spikes of `sources` that were found at the end of the step that last landed.
    pub fn scatter(&self, level: Level, sources: &[usize], in_flight: &mut InFlight) {
        let sheet = &mut in_flight.sheet[in_flight.now..][..self.reach];
        dispatch!(level, _ => if self.uniform {
            let row = &mut sheet[self.reach - self.width..];
            for &source in sources {
                row.iter_mut().zip(&self.counts[source * self.width..]).for_each(|(sum, count)| *sum += count);
            }
        } else {
            for turn in self.turns(sources) {
                self.for_synapses(&self.counts, sources, turn, |_, counts, offsets| {
                    for (count, offset) in counts.iter().zip(offsets) {
                        // SAFETY: every offset is below `reach`, the sheet's length.
                        unsafe { *sheet.get_unchecked_mut(offset) += count };
                    }
                });
            }
        });
    }

    /// For a spike of each of `sources`, the weighted sum of `sheet`, which starts at their step, over its arrivals.
    pub fn gather(&self, level: Level, sources: &[usize], sheet: &[f32], results: &mut Vec<Gathered>) {
        let sheet = &sheet[..self.reach];
        results.clear();
        results.resize(sources.len(), Gathered::default());
        dispatch!(level, simd => for turn @ (first, index) in self.turns(sources) {
            let mut sums = [f32x4::splat(simd, 0.0); 4];
            sums.iter_mut().zip(&results[index].0).for_each(|(sum, own)| *sum = f32x4::load_array_ref(simd, own));
            let mut add = |part: usize, weights: &[f32; 4], values: [f32; 4]| {
                sums[part] = f32x4::load_array(simd, values).mul_add(f32x4::load_array_ref(simd, weights), sums[part]);
            };
            if self.uniform {
                let weights = self.weights[sources[index] * self.width + first..].as_chunks::<LINE>().0.iter().take(TILE / LINE);
                for (weights, values) in weights.zip(sheet[self.reach - self.width + first..].as_chunks::<LINE>().0) {
                    (0..4).for_each(|part| add(part, &weights.as_chunks().0[part], values.as_chunks().0[part]));
                }
            } else {
                self.for_synapses(&self.weights, sources, turn, |part, weights, offsets| {
                    // SAFETY: every offset is below `reach`, the sheet's length.
                    // The load is volatile only so that it is not merged into a slower gather instruction.
                    add(part, weights, offsets.map(|offset| unsafe { sheet.as_ptr().add(offset).read_volatile() }));
                });
            }
            sums.iter().zip(&mut results[index].0).for_each(|(sum, own)| sum.store_array(own));
        });
    }
}

/// A sum in parts, one for each place in a line.
#[derive(Clone, Copy, Default)]
pub struct Gathered([[f32; 4]; 4]);

impl Gathered {
    pub fn total(&self) -> f32 {
        let [a, b, c, d] = self.0;
        let sums: [f32; 4] = std::array::from_fn(|k| (a[k] + b[k]) + (c[k] + d[k]));
        (sums[0] + sums[1]) + (sums[2] + sums[3])
    }
}
