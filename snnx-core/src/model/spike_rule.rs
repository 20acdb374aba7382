//! How the adjoint `p = dL/dx` crosses a spike, on either clock (Wunderlich and Pehle 2021).
//!
//! With drift `f`, threshold `g`, reset matrix `R`, and `e = dL/dt` of the spike:
//!
//! ```text
//! c  = e + p⁺ · (R f(x⁻) - f(x⁺))
//! p⁻ = Rᵀ p⁺ - c ∇g / (∇g · f(x⁻))
//! ```
//!
//! Only the neuron's own `M` variables take part. The end of a refractory hold moves with its
//! spike, and adds `p · (f_held - f_free)` to that spike's `e`.

use std::array::from_fn;
use std::ops::{Add, Mul};

use ndarray::NdFloat;

use super::{Cell, Firing};

/// All that the backward pass needs of a spike, or of the end of a hold.
#[derive(Clone, Copy, Debug)]
pub struct Jump<F, const M: usize> {
    /// `R f(x⁻) - f(x⁺)`: how the state changes if the event comes later.
    pub shift: [F; M],
    /// `-∇g / (∇g · f(x⁻))`: how a spike's time changes with the state.
    pub timing: [F; M],
}

impl<F: NdFloat, const M: usize> Jump<F, M> {
    /// What it costs through the neuron's own state if the event comes later.
    #[inline(always)]
    pub fn cost(&self, adjoint: &[F; M]) -> F {
        combine(adjoint, &self.shift)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct SpikeRule<F, const M: usize> {
    pub threshold: [F; M],
    pub threshold_offset: F,
    pub reset: [[F; M]; M],
    pub reset_offset: [F; M],
    /// How the neuron's variables drive each other.
    pub coupling: [[F; M]; M],
    /// 0 for a variable that a hold stops, else 1.
    pub free: [F; M],
    /// `∇g / |∇g|²`: the change of rate that makes the slope steeper by 1.
    pub steeper: [F; M],
    pub slope_floor: F,
}

/// A dot product. `V` is a number, or a vector of neurons.
#[inline(always)]
fn combine<F: Copy, V: Copy + Add<Output = V> + Mul<F, Output = V>, const M: usize>(
    values: &[V; M],
    factors: &[F; M],
) -> V {
    let mut sum = values[0] * factors[0];
    for k in 1..M {
        sum = sum + values[k] * factors[k];
    }
    sum
}

impl<F: NdFloat, const M: usize> SpikeRule<F, M> {
    /// `holds` says whether a refractory hold follows each spike.
    pub fn new(cell: &Cell, holds: bool, slope_floor: f64) -> Self {
        let number = |value: f64| F::from(value).expect("every f64 converts to a float");
        let Firing { threshold, reset, held, .. } = cell.firing.unwrap_or(Firing::NEVER);
        let length = super::dot(&threshold.weights, &threshold.weights).max(f64::MIN_POSITIVE);
        Self {
            threshold: from_fn(|k| number(threshold.weights[k])),
            threshold_offset: number(threshold.offset),
            reset: from_fn(|row| from_fn(|column| number(reset.matrix[row][column]))),
            reset_offset: from_fn(|k| number(reset.offset[k])),
            coupling: from_fn(|row| from_fn(|column| number(cell.drift.matrix[row][column]))),
            free: from_fn(|k| number(f64::from(!(holds && held[k])))),
            steeper: from_fn(|k| number(threshold.weights[k] / length)),
            slope_floor: number(slope_floor),
        }
    }

    /// The threshold function: negative below threshold.
    #[inline(always)]
    pub fn level(&self, state: &[F; M]) -> F {
        combine(state, &self.threshold) + self.threshold_offset
    }

    /// Asks `at_least(a, b)` whether the state is at or above threshold.
    #[inline(always)]
    pub fn is_above<V, Answer>(&self, state: &[V; M], at_least: impl Fn(V, F) -> Answer) -> Answer
    where
        V: Copy + Add<Output = V> + Mul<F, Output = V>,
    {
        at_least(combine(state, &self.threshold), -self.threshold_offset)
    }

    #[inline(always)]
    pub fn after_reset<V>(&self, state: &[V; M]) -> [V; M]
    where
        V: Copy + Add<Output = V> + Add<F, Output = V> + Mul<F, Output = V>,
    {
        let mut after = *state;
        for (k, value) in after.iter_mut().enumerate() {
            *value = combine(state, &self.reset[k]) + self.reset_offset[k];
        }
        after
    }

    /// The jump of a spike from `state`, reached at `rate`, and whether it only grazed the threshold.
    #[inline(always)]
    pub fn at_spike(&self, state: &[F; M], rate: &[F; M]) -> (Jump<F, M>, bool) {
        // A grazing spike is treated as one that crossed at the least slope.
        let found = combine(rate, &self.threshold);
        let grazes = found < self.slope_floor;
        let slope = if grazes { self.slope_floor } else { found };
        let rate: [F; M] = from_fn(|k| rate[k] + (slope - found) * self.steeper[k]);
        let after = self.after_reset(state);
        let change: [F; M] = from_fn(|k| after[k] - state[k]);
        let rate_after: [F; M] = from_fn(|k| self.free[k] * (rate[k] + combine(&change, &self.coupling[k])));
        let shift = from_fn(|k| combine(&rate, &self.reset[k]) - rate_after[k]);
        (Jump { shift, timing: from_fn(|k| -self.threshold[k] / slope) }, grazes)
    }

    /// The jump at the end of a hold, after which the variables change at `rate`.
    #[inline(always)]
    pub fn at_release(&self, rate: &[F; M]) -> Jump<F, M> {
        Jump { shift: from_fn(|k| (self.free[k] - F::one()) * rate[k]), timing: [F::zero(); M] }
    }

    /// `p⁻` from `p⁺`.
    #[inline(always)]
    pub fn before_spike(&self, jump: &Jump<F, M>, adjoint: &[F; M], error: F) -> [F; M] {
        let cost = error + jump.cost(adjoint);
        from_fn(|k| combine(adjoint, &from_fn(|row| self.reset[row][k])) + cost * jump.timing[k])
    }
}
