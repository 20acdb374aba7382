//! Arrivals by neuron and slice of time: their sum, for a neuron that leaps, and their list, for one that walks.

use std::array::from_fn;
use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f64x4, f64x8, i32x16};

use super::cells::Arrival;
use super::fans::{Fans, LANES, Lanes};
use super::inlet::Inlet;
use super::leap::Response;
use super::slicing::{Column, Quads, ROUND, Round, Slicing, quads_for};
use crate::spiking::prefetch::prefetch;

/// Up to so many arrivals are sorted by counting, for each, those before it.
const MAX_RANKED: usize = 256;

#[derive(Default)]
pub struct Inbox {
    pub neurons: Range<usize>,
    /// By projection; empty for those that end elsewhere.
    pub inlets: Vec<Inlet>,
    slicing: Slicing,
    /// The variables of a neuron that leaps, or 0.
    variables: usize,
    /// By block and slice: the arrivals' [bulge](Response::bulge), and what they add to each
    /// variable by the slice's end.
    sums: Vec<Quads>,
    /// By block and variable, at the present slice's start and at its end.
    states: [Vec<Lanes>; 2],
    columns: Vec<Column>,
    unsorted: Vec<Arrival>,
    keys: Vec<i32>,
}

impl Inbox {
    /// For `neurons` that begin a block, and have had none of the inlets' spikes.
    pub fn restart(&mut self, slicing: Slicing, neurons: Range<usize>, start: &[f64]) {
        (self.neurons, self.slicing, self.variables) = (neurons, slicing, start.len());
        let blocks = self.blocks().len();
        self.sums.clear();
        self.inlets.iter_mut().for_each(|inlet| inlet.restart(blocks));
        for states in &mut self.states {
            states.clear();
            states.extend((0..blocks).flat_map(|_| start).map(|&value| [value; LANES]));
        }
    }

    pub fn blocks(&self) -> Range<usize> {
        self.neurons.start / LANES..self.neurons.end.div_ceil(LANES)
    }

    fn block_length(&self) -> usize {
        if self.variables == 0 { 0 } else { (self.slicing.count + 1) * quads_for(self.variables) }
    }

    /// Takes in the spikes of an inlet that are new.
    #[inline(always)]
    pub fn deliver<S: Simd, const N: usize>(&mut self, simd: S, response: &Response<N>, inlet: usize, fans: &Fans) {
        let (slicing, length, blocks, parts) = (self.slicing, self.block_length(), self.blocks(), quads_for(N));
        let (inlet, bulge) = (&mut self.inlets[inlet], response.bulge(slicing.length));
        self.columns.resize(self.columns.len().max(N + 2), Column::default());
        let (sums, [offsets, weights, gains @ ..]) = (&mut self.sums, &mut self.columns[..N + 2]) else {
            unreachable!()
        };
        let (mut round, mut slices) =
            (Round::new(blocks.len(), inlet.delivered..inlet.spikes.len()), [[0; LANES]; ROUND]);
        while let Some(pairs) = round.next() {
            // A block's sums are zeroed when it is reached, so that they are still in the cache.
            sums.resize(sums.len().max((pairs[pairs.len() - 1].0 + 1) * length), Quads::default());
            for (k, &(block, spike)) in pairs.iter().enumerate() {
                let (time, source) = inlet.spikes[spike];
                fans.prefetch(blocks.start + block + 1, spike);
                let fan = &fans.of(blocks.start + block)[source as usize];
                slicing
                    .locate(time, f64x8::load_array_ref(simd, &fan.delays), &mut slices[k])
                    .store_array(&mut offsets.0[k]);
                weights.0[k] = fan.weights;
            }
            response.after_each(simd, &offsets.0[..pairs.len()], gains);
            for (k, own) in weights.0[..pairs.len()].iter_mut().enumerate() {
                let weights = f64x8::load_array_ref(simd, own);
                for gains in &mut *gains {
                    (f64x8::load_array_ref(simd, &gains.0[k]) * weights).store_array(&mut gains.0[k]);
                }
                bulge(weights).store_array(own);
            }
            let bulges = &weights.0;
            for (k, &(block, spike)) in pairs.iter().enumerate() {
                inlet.stamp(simd, block, spike, &slices[k]);
                let (sums, gains) = (&mut sums[block * length..][..length], from_fn::<_, N, _>(|own| &gains[own].0[k]));
                for (lane, &slice) in slices[k].iter().enumerate() {
                    for part in (0..parts).filter(|_| N > 0) {
                        let sum = &mut sums[slice as usize * parts + part].0[lane];
                        let more = f64x4::load_array(simd, Quads::part(&bulges[k], gains, part, lane));
                        (f64x4::load_array_ref(simd, sum) + more).store_array(sum);
                    }
                }
            }
        }
        sums.resize(blocks.len() * length, Quads::default());
        inlet.delivered = inlet.spikes.len();
    }

    /// Adds a neuron's arrivals within a slice's `span` to `due`, and sorts that. Slices come in order.
    /// `fans` are by projection.
    pub fn fetch(&mut self, level: Level, fans: &[Fans], neuron: usize, span: &Range<f64>, due: &mut Vec<Arrival>) {
        let (block, slice) = ((neuron - self.neurons.start) / LANES, (span.start / self.slicing.length) as usize);
        self.unsorted.clear();
        dispatch!(level, simd => {
            for (inlet, fans) in self.inlets.iter_mut().zip(fans).filter(|own| !own.0.spikes.is_empty()) {
                inlet.search(simd, fans, (block, neuron), (slice, span), &mut self.unsorted);
            }
            self.unsorted.retain(|own| span.contains(&own.time));
            let known = due.len();
            due.extend_from_slice(&self.unsorted);
            if self.unsorted.len() <= MAX_RANKED {
                self.rank(simd, span.start, &mut due[known..]);
            }
        });
        due.sort_unstable_by_key(Arrival::order);
    }

    /// Puts the unsorted arrivals in order, to 2^-22 of a slice. A sort by comparisons would mispredict half of them.
    #[inline(always)]
    fn rank<S: Simd>(&mut self, simd: S, start: f64, sorted: &mut [Arrival]) {
        let scale = f64::from(1 << 22) / self.slicing.length;
        self.keys.clear();
        self.keys.extend(
            (self.unsorted.iter().zip(0..)).map(|(own, k)| ((own.time - start) * scale) as i32 * MAX_RANKED as i32 + k),
        );
        self.keys.resize(sorted.len().next_multiple_of(16), 0);
        for (own, arrivals) in self.keys.as_chunks().0.iter().zip(self.unsorted.chunks(16)) {
            let (own, mut ranks) = (i32x16::load_array_ref(simd, own), i32x16::splat(simd, 0));
            for &key in &self.keys[..sorted.len()] {
                ranks -= own.simd_gt(key).to_vector();
            }
            arrivals.iter().zip(ranks.to_array()).for_each(|(&arrival, rank)| sorted[rank as usize] = arrival);
        }
    }

    /// A block's sums in a slice, its state, and its next state.
    #[inline(always)]
    pub fn block<const N: usize>(&mut self, block: usize, slice: usize) -> (&[Quads], &[Lanes; N], &mut [Lanes; N]) {
        let (own, [states, next]) = (block - self.neurons.start / LANES, &mut self.states);
        let (present, later) =
            self.sums[(own * (self.slicing.count + 1) + slice) * quads_for(N)..].split_at(quads_for(N));
        later[0].0.iter().step_by(2).for_each(|line| prefetch(line));
        (present, &states.as_chunks().0[own], &mut next.as_chunks_mut().0[own])
    }

    fn places_of(&self, neuron: usize) -> Range<usize> {
        let first = (neuron - self.neurons.start) / LANES * self.variables;
        first..first + self.variables
    }

    pub fn read_state(&self, neuron: usize, state: &mut [f64]) {
        state.iter_mut().zip(&self.states[0][self.places_of(neuron)]).for_each(|(own, all)| *own = all[neuron % LANES]);
    }

    pub fn set_next_state(&mut self, neuron: usize, state: &[f64]) {
        let places = self.places_of(neuron);
        self.states[1][places].iter_mut().zip(state).for_each(|(all, own)| all[neuron % LANES] = *own);
    }

    /// Goes on to the next slice.
    #[inline(always)]
    pub fn turn(&mut self) {
        self.states.swap(0, 1);
    }
}
