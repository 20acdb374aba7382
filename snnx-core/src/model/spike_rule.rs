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

/// A neuron's variables and their rates of change, as it reaches threshold or leaves its hold.
#[derive(Clone, Copy, Debug)]
pub struct Crossing<F, const M: usize> {
    pub state: [F; M],
    pub rate: [F; M],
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
    pub fn level<V>(&self, state: &[V; M]) -> V
    where
        V: Copy + Add<Output = V> + Add<F, Output = V> + Mul<F, Output = V>,
    {
        combine(state, &self.threshold) + self.threshold_offset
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

    /// Whether the slope floor changes this spike's gradient.
    #[inline(always)]
    pub fn grazes(&self, crossing: &Crossing<F, M>) -> bool {
        combine(&crossing.rate, &self.threshold) < self.slope_floor
    }

    /// `p⁻` from `p⁺`. `V` is a number, or a vector of neurons that all get the same treatment.
    #[inline(always)]
    pub fn before_spike<V>(&self, crossing: &Crossing<F, M>, adjoint: &[V; M], error: V) -> [V; M]
    where
        V: Copy + Add<Output = V> + Mul<F, Output = V>,
    {
        // A grazing spike is treated as one that crossed at the least slope.
        let found = combine(&crossing.rate, &self.threshold);
        let slope = found.max(self.slope_floor);
        let rate: [F; M] = from_fn(|k| crossing.rate[k] + (slope - found) * self.steeper[k]);
        let after = self.after_reset(&crossing.state);
        let jump: [F; M] = from_fn(|k| after[k] - crossing.state[k]);
        let rate_after: [F; M] = from_fn(|k| self.free[k] * (rate[k] + combine(&jump, &self.coupling[k])));
        let cost = error + combine(adjoint, &from_fn(|k| combine(&rate, &self.reset[k]) - rate_after[k]));
        let mut before = *adjoint;
        for (k, value) in before.iter_mut().enumerate() {
            *value = combine(adjoint, &from_fn(|row| self.reset[row][k])) + cost * (-self.threshold[k] / slope);
        }
        before
    }

    /// What the end of a hold adds to the `e` of the spike that began it.
    #[inline(always)]
    pub fn release_error<V>(&self, release: &Crossing<F, M>, adjoint: &[V; M]) -> V
    where
        V: Copy + Add<Output = V> + Mul<F, Output = V>,
    {
        combine(adjoint, &from_fn(|k| (self.free[k] - F::one()) * release.rate[k]))
    }
}
