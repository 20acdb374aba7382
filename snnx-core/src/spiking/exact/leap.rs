//! A linear neuron across a slice of time in which it does not fire.
//!
//! Arrivals add up, each as `w exp(A u) b` after the time `u` that is left of its slice. So their order does not matter,
//! and neither the forward nor the backward pass has to sort them. That holds to rounding error, not to a step.

use std::array::from_fn;
use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f64x8};

use super::inbox::{Inbox, Slicing, Volley};
use super::watch::Watch;
use crate::model::{Affine, Linear, dot};

/// Around the middle of a slice, the first term that is missing is below 3e-17.
const TERMS: usize = 10;

/// What an arrival of weight 1 does within a slice.
#[derive(Clone)]
pub struct Response<const N: usize> {
    middle: f64,
    /// By variable, the coefficients of `1, u - middle, ...`.
    series: [[f64; TERMS]; N],
    /// The least and the greatest mean slope of the threshold function since then.
    slopes: [f64; 2],
}

impl<const N: usize> Response<N> {
    pub const NONE: Self = Self { middle: 0.0, series: [[0.0; TERMS]; N], slopes: [0.0; 2] };

    #[inline(always)]
    pub fn after<S: Simd>(&self, time: f64x8<S>) -> [f64x8<S>; N] {
        let (offset, mut states) = (time - self.middle, [time; N]);
        for (state, series) in states.iter_mut().zip(&self.series) {
            *state = f64x8::splat(time.simd, series[TERMS - 1]);
            for term in (0..TERMS - 1).rev() {
                *state = state.mul_add(offset, series[term]);
            }
        }
        states
    }

    /// The most that arrivals can raise the threshold function by in each ms.
    #[inline(always)]
    pub fn steepest<S: Simd>(&self, weights: f64x8<S>) -> f64x8<S> {
        (weights * self.slopes[0]).max(weights * self.slopes[1])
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

    fn deliver(&self, level: Level, inbox: &mut Inbox, volley: &Volley);

    /// Gives `neurons` their next states, and adds those to `near` that may fire in the slice, whose states are void.
    fn leap(&self, level: Level, inbox: &mut Inbox, slice: usize, neurons: Range<usize>, near: &mut Vec<usize>);
}

impl<const N: usize> Leap<N> {
    pub fn new(slicing: Slicing, drift: Affine<N>, arrival: [f64; N], threshold: Option<Watch<N>>) -> Self {
        let (free, middle) = (Affine { offset: [0.0; N], ..drift }, slicing.length / 2.0);
        let terms = free.series::<TERMS>().map(|term| term.at(&free.propagator(middle).at(&arrival)));
        // An arrival does not move the threshold function at once. The margin is for what lies between the samples.
        let Linear { weights, .. } = threshold.as_ref().map_or(Linear::variable(0), |own| own.function);
        let times = (0..=16).map(|sample| slicing.length * f64::from(sample).max(1e-3) / 16.0);
        let slopes = times.map(|time| 1.01 * dot(&weights, &free.propagator(time).at(&arrival)) / time);
        let slopes = slopes.fold([0.0; 2], |[least, most], slope| [slope.min(least), slope.max(most)]);
        let response = Response { middle, series: from_fn(|k| terms.map(|term| term[k])), slopes };
        Self { slicing, response, drift, across: drift.propagator(slicing.length), threshold }
    }
}

impl<const N: usize> Leaper for Leap<N> {
    fn variables(&self) -> usize {
        N
    }

    fn deliver(&self, level: Level, inbox: &mut Inbox, volley: &Volley) {
        dispatch!(level, simd => inbox.add(simd, &self.response, volley));
    }

    fn leap(&self, level: Level, inbox: &mut Inbox, slice: usize, neurons: Range<usize>, near: &mut Vec<usize>) {
        dispatch!(level, _ => inbox.each(slice, neurons, #[inline(always)] |neuron, state, sums| {
            if self.threshold.as_ref().is_some_and(|own| own.may_rise(&self.drift, state, self.slicing.length, sums[N])) {
                near.push(neuron);
            }
            let carried = self.across.at(state);
            from_fn(|k| carried[k] + sums[k])
        }));
    }
}
