//! A linear neuron across a short time in which it does not fire.
//!
//! Arrivals add up, each as `w exp(A u) b` after the time `u` that is left. So their order does not matter,
//! and neither the forward nor the backward pass has to sort them. That holds to rounding error, not to a step.

use std::array::from_fn;
use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f64x8};

use super::cells::Arrival;
use super::fans::{Fans, LANES, Lanes};
use super::flow::Flow;
use super::inbox::Inbox;
use super::slicing::{Column, Slicing, to_vectors};
use super::watch::Watch;
use crate::model::{Affine, dot};
use crate::spiking::bits::set_bits;

/// Within a slice of the middle, the first term that is missing is below 1e-17.
const TERMS: usize = 12;
/// Fewer arrivals are taken faster one by one.
const MIN_STRIDE: usize = 3;

/// What an arrival does within the length of two slices.
#[derive(Clone)]
pub struct Response<const N: usize> {
    /// By variable, the coefficients of the powers of the time since then, in slices and less 1.
    series: [[f64; TERMS]; N],
    /// For the weights 1 and -1, how far the threshold function's slope falls at once, and at most in each ms after.
    falls: [[f64; 2]; 2],
}

impl<const N: usize> Response<N> {
    pub const NONE: Self = Self { series: [[0.0; TERMS]; N], falls: [[0.0; 2]; 2] };

    /// A variable of the states that arrivals of weight 1 leave after `1 + offset` slices.
    #[inline(always)]
    fn after<S: Simd>(series: &[f64; TERMS], offset: f64x8<S>) -> f64x8<S> {
        // Odd and even terms apart, so that each waits for half as many.
        let mut sums = [f64x8::splat(offset.simd, series[TERMS - 2]), f64x8::splat(offset.simd, series[TERMS - 1])];
        for term in (0..TERMS - 2).rev() {
            sums[term % 2] = sums[term % 2].mul_add(offset * offset, series[term]);
        }
        sums[1].mul_add(offset, sums[0])
    }

    /// All variables for a round, one after another, so that the coefficients stay in registers.
    #[inline(always)]
    pub fn after_each<S: Simd>(&self, simd: S, offsets: &[Lanes], states: &mut [Column]) {
        for (series, states) in self.series.into_iter().zip(states) {
            for (offset, state) in offsets.iter().zip(&mut states.0) {
                Self::after(&series, f64x8::load_array_ref(simd, offset)).store_array(state);
            }
        }
    }

    /// By their weights, the most that arrivals within a `span` make the threshold function bulge above its chord.
    #[inline(always)]
    pub fn bulge<S: Simd>(&self, span: f64) -> impl Fn(f64x8<S>) -> f64x8<S> + use<S, N> {
        let [positive, negative] = self.falls.map(|[kink, bend]| span / 4.0 * (kink + bend * span / 2.0));
        #[inline(always)]
        move |weights| (weights * positive).max(weights * -negative)
    }
}

#[derive(Clone)]
pub struct Leap<const N: usize> {
    pub slicing: Slicing,
    pub response: Response<N>,
    pub drift: Affine<N>,
    pub across: Affine<N>,
    /// `None` for neurons that never fire.
    threshold: Option<Watch<N>>,
}

pub trait Leaper {
    fn variables(&self) -> usize;

    fn deliver(&self, level: Level, inbox: &mut Inbox, inlet: usize, fans: &Fans);

    /// Takes `blocks` through `slices` until some neurons are `near`, since they may fire, and returns the slice where it stopped.
    /// The others have their states at its end.
    fn leap(
        &self,
        level: Level,
        inbox: &mut Inbox,
        slices: Range<usize>,
        blocks: &[usize],
        near: &mut Vec<usize>,
    ) -> usize;
}

impl<const N: usize> Leap<N> {
    pub fn new(slicing: Slicing, drift: Affine<N>, arrival: [f64; N], threshold: Option<Watch<N>>) -> Self {
        let scaled = Affine { offset: [0.0; N], ..drift }.scaled_plus(slicing.length, &Affine::ZERO);
        let terms = scaled.series::<TERMS>().map(|term| term.at(&scaled.propagator(1.0).at(&arrival)));
        // An arrival moves the threshold function's slope, and never its value.
        let falls = [1.0, -1.0].map(|weight| {
            let rates = drift.matrix.map(|row| weight * dot(&row, &arrival));
            threshold
                .as_ref()
                .map_or([0.0; 2], |own| [-dot(&own.function.weights, &rates).min(0.0), own.concavity(&rates)])
        });
        let response = Response { series: from_fn(|k| terms.map(|term| term[k])), falls };
        Self { slicing, response, drift, across: drift.propagator(slicing.length), threshold }
    }

    /// See [`Watch::may_rise`].
    #[inline(always)]
    fn may_fire<S: Simd>(&self, ends: [&[f64x8<S>; N]; 2], span: f64, bulge: f64x8<S>) -> u64 {
        let Some(threshold) = &self.threshold else { return 0 };
        threshold.may_rise(ends, &self.drift.at_each(ends[0]), span, bulge)
    }

    /// From the `state` at time `from`, that after up to a vector of sorted `arrivals`, if it is certain not to fire.
    #[inline(always)]
    pub fn stride<S: Simd>(
        &self,
        simd: S,
        flow: &Flow<N>,
        state: &[f64; N],
        from: f64,
        arrivals: &[Arrival],
    ) -> Option<[f64; N]> {
        let to = arrivals.last()?.time;
        if arrivals.len() < MIN_STRIDE || to - from > 2.0 * self.slicing.length {
            return None;
        }
        let own = |lane: usize| arrivals.get(lane).copied().unwrap_or(Arrival { time: to, weight: 0.0 });
        let [times, weights] = [from_fn(|lane| own(lane).time), from_fn::<_, LANES, _>(|lane| own(lane).weight)];
        let (times, weights) = (f64x8::load_array(simd, times), f64x8::load_array(simd, weights));
        let offset = self.slicing.offset(-(times - to));
        let (mut ends, mut next) = ([[offset; N]; 2], flow.advance(*state, to - from));
        for k in 0..N {
            next[k] += (Response::<N>::after(&self.response.series[k], offset) * weights).reduce_sum();
            (ends[0][k], ends[1][k]) = (f64x8::splat(simd, state[k]), f64x8::splat(simd, next[k]));
        }
        let bulge = f64x8::splat(simd, self.response.bulge(to - from)(weights).reduce_sum());
        (self.may_fire(ends.each_ref(), to - from, bulge) == 0).then_some(next)
    }

    #[inline(always)]
    fn leap_slice<S: Simd>(&self, simd: S, inbox: &mut Inbox, slice: usize, blocks: &[usize], near: &mut Vec<usize>) {
        let end = inbox.neurons.end;
        for &block in blocks {
            let (first, (sums, state, next)) = (block * LANES, inbox.block::<N>(block, slice));
            let (bulge, gains) = to_vectors::<S, N>(simd, sums);
            let mut states = gains;
            for k in 0..N {
                states[k] = f64x8::load_array_ref(simd, &state[k]);
            }
            let mut carried = self.across.at_each(&states);
            for k in 0..N {
                carried[k] += gains[k];
                carried[k].store_array(&mut next[k]);
            }
            let lanes = self.may_fire([&states, &carried], self.slicing.length, bulge);
            set_bits(lanes & ((1 << LANES.min(end - first)) - 1)).for_each(|lane| near.push(first + lane));
        }
    }
}

impl<const N: usize> Leaper for Leap<N> {
    fn variables(&self) -> usize {
        N
    }

    fn deliver(&self, level: Level, inbox: &mut Inbox, inlet: usize, fans: &Fans) {
        dispatch!(level, simd => inbox.deliver(simd, &self.response, inlet, fans));
    }

    fn leap(
        &self,
        level: Level,
        inbox: &mut Inbox,
        slices: Range<usize>,
        blocks: &[usize],
        near: &mut Vec<usize>,
    ) -> usize {
        let mut slice = slices.start;
        dispatch!(level, simd => loop {
            self.leap_slice(simd, inbox, slice, blocks, near);
            if !near.is_empty() || slice + 1 >= slices.end {
                break slice;
            }
            inbox.turn();
            slice += 1;
        })
    }
}
