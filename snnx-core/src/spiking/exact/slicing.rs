//! A trial in slices of time, and tables with a few numbers for each neuron of a block and each slice.

use std::array::from_fn;
use std::ops::Range;

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::fans::{LANES, Lanes};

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

/// A vector for each fan of a [`Round`].
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Column(pub [Lanes; ROUND]);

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
            let (block, length) = (self.blocks.start, (ROUND - count).min(self.spikes.end - self.spike));
            self.pairs[count..][..length].iter_mut().zip(self.spike..).for_each(|(pair, spike)| *pair = (block, spike));
            (count, self.spike) = (count + length, self.spike + length);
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
    /// A lane's part number `part` of an entry.
    #[inline(always)]
    pub fn part<const N: usize>(first: &Lanes, state: [&Lanes; N], part: usize, lane: usize) -> [f64; 4] {
        from_fn(|k| match 4 * part + k {
            0 => first[lane],
            place => state.get(place - 1).map_or(0.0, |own| own[lane]),
        })
    }
}

/// An entry's number and variables as vectors.
#[inline(always)]
pub fn to_vectors<S: Simd, const N: usize>(simd: S, entry: &[Quads]) -> (f64x8<S>, [f64x8<S>; N]) {
    let first = f64x8::load_array(simd, from_fn(|lane| entry[0].0[lane][0]));
    let mut state = [first; N];
    for k in 1..=N {
        state[k - 1] = f64x8::load_array(simd, from_fn(|lane| entry[k / 4].0[lane][k % 4]));
    }
    (first, state)
}
