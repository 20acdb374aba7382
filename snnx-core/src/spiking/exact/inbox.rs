//! Arrivals by neuron and slice of time: their sum, for a neuron that leaps, and their list, for one that walks.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f64x8};

use super::cells::Arrival;
use super::leap::{Leaper, Response};
use crate::spiking::Network;
use crate::train::Tensor;

/// The neurons in a block.
pub const LANES: usize = 8;
/// The most of the fastest time constant that a slice spans, if neurons are to leap across it.
pub const REACH: f64 = 0.2;
/// The most slices times neurons.
const MAX_SLOTS: f64 = (1 << 24) as f64;

/// A trial in slices. Their length is a power of two, so that a time's slice suffers no rounding.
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

    /// The slices of some times, with `count` for any later one, and each time's distance to its slice's end.
    #[inline(always)]
    pub fn locate<S: Simd>(self, times: f64x8<S>) -> ([usize; LANES], f64x8<S>) {
        // Adding 2^52 to a whole number leaves it in the low bits.
        const SHIFT: f64 = (1u64 << 52) as f64;
        let places = (times * (1.0 / self.length)).min(self.count as f64);
        let slices = places.floor();
        (
            <[f64; LANES]>::from(slices + SHIFT).map(|own| own.to_bits() as u32 as usize),
            (slices - places + 1.0) * self.length,
        )
    }
}

/// One source's spikes, with its synapses onto some neurons.
pub struct Volley<'a> {
    pub times: &'a [f64],
    /// The first of those neurons, which is the first of a block.
    pub first: usize,
    pub weights: &'a [f64],
    pub delays: &'a [f64],
}

/// Part of a tensor's row.
pub fn part_of_row(tensor: &Tensor, row: usize, columns: &Range<usize>) -> Range<usize> {
    row * tensor.ncols() + columns.start..row * tensor.ncols() + columns.end
}

impl<'a> Volley<'a> {
    #[inline(always)]
    pub fn new(
        parameters: &'a [Tensor],
        projection: usize,
        source: usize,
        targets: Range<usize>,
        times: &'a [f64],
    ) -> Self {
        let [weights, delays] = [Network::weight_tensor(projection), Network::delay_tensor(projection)].map(|tensor| {
            &parameters[tensor].as_slice().expect("tensors are in standard layout")
                [part_of_row(&parameters[tensor], source, &targets)]
        });
        Self { times, first: targets.start, weights, delays }
    }

    /// Each block's number, weights and delays. Spare lanes have no weight, and arrive too late.
    #[inline(always)]
    pub fn blocks<S: Simd>(&self, simd: S) -> impl Iterator<Item = (usize, f64x8<S>, f64x8<S>)> {
        let vector = move |values: &[f64], spare: f64| match values.first_chunk() {
            Some(&whole) => f64x8::simd_from(simd, whole),
            None => f64x8::simd_from(simd, std::array::from_fn(|lane| values.get(lane).copied().unwrap_or(spare))),
        };
        let parts = self.weights.chunks(LANES).zip(self.delays.chunks(LANES));
        (self.first / LANES..)
            .zip(parts)
            .map(move |(block, (weights, delays))| (block, vector(weights, 0.0), vector(delays, 1e300)))
    }
}

#[derive(Default)]
pub struct Inbox {
    pub neurons: Range<usize>,
    slicing: Slicing,
    /// The variables of a neuron that leaps, or 0.
    variables: usize,
    /// By block, slice and lane: what the arrivals add to each variable by the slice's end; the most that they add to the
    /// threshold function; and, as bits, the number of the last one's spike, from 1.
    slots: Vec<f64>,
    /// By block and spike: in each lane, the number of the spike before it in its slot.
    links: Vec<Vec<[u32; LANES]>>,
    /// By spike: its time, projection and source.
    spikes: Vec<(f64, u32, u32)>,
    /// By neuron, at the present slice's start and at its end.
    states: [Vec<f64>; 2],
}

impl Inbox {
    pub fn restart(&mut self, slicing: Slicing, neurons: Range<usize>, start: &[f64]) {
        let blocks = neurons.len().div_ceil(LANES);
        (self.neurons, self.slicing, self.variables) = (neurons, slicing, start.len());
        self.slots.clear();
        self.slots.resize(blocks * (slicing.count + 1) * LANES * (start.len() + 2), 0.0);
        self.links.resize_with(self.links.len().max(blocks), Vec::new);
        self.links.iter_mut().for_each(Vec::clear);
        self.spikes.clear();
        self.states = [(); 2].map(|()| start.repeat(blocks * LANES));
    }

    /// Each block must get the spikes in the order in which they were announced.
    pub fn announce(&mut self, projection: usize, source: usize, time: f64) {
        self.spikes.push((time, projection as u32, source as u32));
    }

    #[inline(always)]
    pub fn deliver(&mut self, level: Level, leaper: Option<&dyn Leaper>, volley: &Volley) {
        match leaper {
            Some(leaper) => leaper.deliver(level, self, volley),
            None => dispatch!(level, simd => self.add(simd, &Response::<0>::NONE, volley)),
        }
    }

    #[inline(always)]
    pub fn add<S: Simd, const N: usize>(&mut self, simd: S, response: &Response<N>, volley: &Volley) {
        let (slicing, length) = (self.slicing, (self.slicing.count + 1) * LANES * (N + 2));
        for (block, weights, delays) in volley.blocks(simd) {
            let block = block - self.neurons.start / LANES;
            let (slots, links, rise) =
                (&mut self.slots[block * length..][..length], &mut self.links[block], response.steepest(weights));
            for &time in volley.times {
                let (slices, left) = slicing.locate(delays + time);
                let (gains, rises) = (
                    response.after(left).map(|gain| <[f64; LANES]>::from(gain * weights)),
                    <[f64; LANES]>::from(rise * left),
                );
                let (number, mut earlier) = (links.len() as u64 + 1, [0; LANES]);
                for lane in 0..LANES {
                    let slot = &mut slots[(slices[lane] * LANES + lane) * (N + 2)..][..N + 2];
                    (0..N).for_each(|k| slot[k] += gains[k][lane]);
                    slot[N] += rises[lane];
                    earlier[lane] = std::mem::replace(&mut slot[N + 1], f64::from_bits(number)).to_bits() as u32;
                }
                links.push(earlier);
            }
        }
    }

    /// The place of a slot, with neurons counted from its first.
    #[inline(always)]
    fn slot(&self, own: usize, slice: usize) -> usize {
        (own / LANES * (self.slicing.count + 1) + slice) * LANES + own % LANES
    }

    /// The last spike of a neuron's slot, counted from 1.
    #[inline(always)]
    pub fn chain(&self, neuron: usize, slice: usize) -> usize {
        self.slots[(self.slot(neuron - self.neurons.start, slice) + 1) * (self.variables + 2) - 1].to_bits() as usize
    }

    /// Takes the last arrival off a neuron's `chain`.
    #[inline(always)]
    pub fn pop(&self, parameters: &[Tensor], neuron: usize, chain: &mut usize) -> Option<Arrival> {
        let (own, spike) = (neuron - self.neurons.start, chain.checked_sub(1)?);
        *chain = self.links[own / LANES][spike][own % LANES] as usize;
        let (time, projection, source) = self.spikes[spike];
        let of = |tensor: usize| parameters[tensor][(source as usize, neuron)];
        Some(Arrival {
            time: time + of(Network::delay_tensor(projection as usize)),
            weight: of(Network::weight_tensor(projection as usize)),
        })
    }

    /// Lets `leap` make each neuron's next state of its state and its slot's sums.
    #[inline(always)]
    pub fn each<const N: usize>(
        &mut self,
        slice: usize,
        neurons: Range<usize>,
        mut leap: impl FnMut(usize, &[f64; N], &[f64]) -> [f64; N],
    ) {
        for neuron in neurons {
            let own = neuron - self.neurons.start;
            let sums = &self.slots[self.slot(own, slice) * (N + 2)..][..N + 1];
            self.states[1].as_chunks_mut().0[own] = leap(neuron, &self.states[0].as_chunks().0[own], sums);
        }
    }

    pub fn state(&self, neuron: usize) -> &[f64] {
        &self.states[0][(neuron - self.neurons.start) * self.variables..][..self.variables]
    }

    pub fn next_state(&mut self, neuron: usize) -> &mut [f64] {
        &mut self.states[1][(neuron - self.neurons.start) * self.variables..][..self.variables]
    }

    /// Goes on to the next slice.
    pub fn turn(&mut self) {
        self.states.swap(0, 1);
    }
}
