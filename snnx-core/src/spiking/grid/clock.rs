//! The grid, and a cell's equations on it.
//!
//! `x[n]` is the state at time `n dt`. Step `n` takes in the arrivals of time `n` and leads to
//! `x[n + 1]`. A spike found there is stamped `n + 1`, so with no delay it acts in the next step.

use crate::model::{Affine, Cell, MAX_STATE, dot};

/// Beyond this, single precision no longer resolves a step's decay well.
pub const MAX_STEPS: u32 = 1_000_000;

/// Below this share of the fastest time constant, a step is fine.
pub const FINE: f64 = 1.0 / 64.0;

#[derive(Clone, Copy, Debug)]
pub struct Clock {
    pub dt: f64,
    pub steps: u32,
    pub steps_per_ms: f32,
}

impl Clock {
    pub fn new(duration: f64, dt: f64) -> Self {
        let steps = (duration / dt).round() as u32;
        assert!((1..=MAX_STEPS).contains(&steps), "a trial has from 1 to {MAX_STEPS} steps");
        Self { dt, steps, steps_per_ms: (1.0 / dt) as f32 }
    }

    /// The step nearest to a time or a delay, with halves rounded up; at most `steps`, which is too late to act.
    #[inline(always)]
    pub fn nearest(&self, time: f64) -> u32 {
        // Adding 2^23 to a whole number leaves it in the low bits, which vectorises better than `as`.
        const SHIFT: f32 = 8_388_608.0;
        let step = (time as f32 * self.steps_per_ms + 0.5).floor().max(0.0).min(self.steps as f32);
        (step + SHIFT).to_bits() - SHIFT.to_bits()
    }
}

/// One step of a cell: `x <- map(x) + drive * response`.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub map: Affine<MAX_STATE>,
    pub response: [f64; MAX_STATE],
}

impl Step {
    /// The vector that gives `g[n + 1] - g[n]` from the adjoint at `n + 1`, with no cancellation in single precision.
    pub fn change(&self, arrival: &[f64; MAX_STATE]) -> [f64; MAX_STATE] {
        std::array::from_fn(|k| arrival[k] - self.response[k])
    }
}

/// A cell on the grid.
#[derive(Clone, Copy, Debug)]
pub struct Stepped {
    pub free: Step,
    pub held: Step,
    /// The steps of a refractory hold; more than the trial has if it never ends.
    pub hold: u32,
    /// A step is so short that `g[t + 1] - g[t]` would drown in the rounding of `g`, and must be stored beside it.
    pub is_fine: bool,
}

impl Stepped {
    pub fn new(cell: &Cell, clock: &Clock) -> Self {
        let [free, held] = [cell.drift, cell.held_drift()].map(|drift| {
            let map = drift.propagator(clock.dt);
            Step { map, response: map.matrix.map(|row| dot(&row, &cell.arrival)) }
        });
        let hold = cell.firing.map_or(0, |firing| clock.nearest(firing.refractory));
        Self { free, held, hold, is_fine: clock.dt * cell.drift.norm() < FINE }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_go_to_the_nearest_step_within_the_trial() {
        let clock = Clock::new(100.0, 0.5);
        let times = [0.0, 0.24, 0.25, 1.25, 99.6, 1e30, f64::INFINITY];
        assert_eq!(times.map(|time| clock.nearest(time)), [0, 0, 1, 3, 199, 200, 200]);
    }
}
