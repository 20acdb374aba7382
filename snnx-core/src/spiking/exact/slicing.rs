//! A trial in slices of time, and tables with a few numbers for each neuron of a block and each slice.

use std::ops::Range;

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::fans::LANES;

/// The most of the fastest time constant that a slice spans, if neurons are to leap across it.
pub const REACH: f64 = 0.2;
/// The most slices times neurons.
const MAX_SLOTS: f64 = (1 << 24) as f64;

/// The length is a power of two, so that a time's slice suffers no rounding.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Slicing {
    pub length: f64,
    pub count: usize,
}

impl Slicing {
    /// For `neurons` whose states change at `pace`.
    pub fn new(duration: f64, pace: f64, neurons: usize) -> Self {
        let wanted = (REACH / pace).min(duration).log2().floor();
        let length = wanted.max((duration * neurons.next_multiple_of(LANES) as f64 / MAX_SLOTS).log2().ceil()).exp2();
        Self { length, count: (duration / length).ceil() as usize }
    }

    pub fn start(self, slice: usize) -> f64 {
        slice as f64 * self.length
    }

    /// Whether so many arrivals at each neuron are better summed by slice than taken one by one.
    pub fn pays_for(self, arrivals: usize) -> bool {
        arrivals >= 32 + self.count / 8
    }

    /// Some spans in slices, less 1.
    #[inline(always)]
    pub fn offset<S: Simd>(self, spans: f64x8<S>) -> f64x8<S> {
        spans.mul_add(1.0 / self.length, -1.0)
    }

    /// The [offsets](Self::offset) from a spike's arrivals to their slices' ends. `slices` gets those slices,
    /// with `count` for any later one.
    #[inline(always)]
    pub fn locate<S: Simd>(self, time: f64, delays: f64x8<S>, slices: &mut [u32; LANES]) -> f64x8<S> {
        // Adding 2^52 to a whole number leaves it in the low bits.
        const SHIFT: f64 = (1u64 << 52) as f64;
        let places = delays.mul_add(1.0 / self.length, time * (1.0 / self.length)).min(self.count as f64);
        let whole = places.floor();
        *slices = (whole + SHIFT).to_array().map(|own| own.to_bits() as u32);
        whole - places
    }
}

/// The most fans in a [`Round`].
pub const ROUND: usize = 32;

/// Pairs of a block and a spike, a few at a time. A kernel takes them through one short loop after another, whose turns
/// the processor can overlap where those of one long loop would wait for memory.
pub struct Round {
    blocks: Range<usize>,
    spikes: Range<usize>,
    spike: usize,
    pairs: [(usize, usize); ROUND],
}

impl Round {
    #[inline(always)]
    pub fn new(blocks: usize, spikes: Range<usize>) -> Self {
        Self {
            blocks: 0..if spikes.is_empty() { 0 } else { blocks },
            spike: spikes.start,
            spikes,
            pairs: [(0, 0); ROUND],
        }
    }

    #[inline(always)]
    pub fn next(&mut self) -> Option<&[(usize, usize)]> {
        let mut count = 0;
        while count < ROUND && !self.blocks.is_empty() {
            self.pairs[count] = (self.blocks.start, self.spike);
            (count, self.spike) = (count + 1, self.spike + 1);
            if self.spike == self.spikes.end {
                (self.blocks.start, self.spike) = (self.blocks.start + 1, self.spikes.start);
            }
        }
        (count > 0).then(|| &self.pairs[..count])
    }
}

/// Four numbers for each neuron of a block. A neuron's are read or written in one operation.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Quads(pub [[f64; 4]; LANES]);

/// A table's entry for a slice has so many [`Quads`]: for a number, and then the variables.
pub const fn quads_for(variables: usize) -> usize {
    (variables + 1).div_ceil(4)
}

impl Quads {
    /// To the part number `part` of an entry.
    #[inline(always)]
    pub fn set<S: Simd, const N: usize>(&mut self, first: f64x8<S>, state: &[f64x8<S>; N], part: usize) {
        let mut rows = [first; 4];
        for k in (4 * part).max(1)..(4 * part + 4).min(N + 1) {
            rows[k % 4] = state[k - 1];
        }
        let (even, odd) = (rows[0].interleave(rows[2]), rows[1].interleave(rows[3]));
        let ((a, b), (c, d)) = (even.0.interleave(odd.0), even.1.interleave(odd.1));
        for (pair, own) in [a, b, c, d].iter().zip(self.0.as_flattened_mut().as_chunks_mut().0) {
            pair.store_array(own);
        }
    }
}

/// An entry's number and variables as vectors.
#[inline(always)]
pub fn to_vectors<S: Simd, const N: usize>(simd: S, entry: &[Quads]) -> (f64x8<S>, [f64x8<S>; N]) {
    let mut first = f64x8::splat(simd, 0.0);
    let mut state = [first; N];
    for part in 0..quads_for(N) {
        let mut pairs = [first; 4];
        for (pair, own) in pairs.iter_mut().zip(entry[part].0.as_flattened().as_chunks().0) {
            *pair = f64x8::load_array_ref(simd, own);
        }
        let (low, high) = (pairs[0].deinterleave(pairs[1]), pairs[2].deinterleave(pairs[3]));
        let (even, odd) = (low.0.deinterleave(high.0), low.1.deinterleave(high.1));
        for (k, row) in (4 * part..=N).zip([even.0, odd.0, even.1, odd.1]) {
            *(if k == 0 { &mut first } else { &mut state[k - 1] }) = row;
        }
    }
    (first, state)
}
