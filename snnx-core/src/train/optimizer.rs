//! Adam (Kingma and Ba), SGD with momentum, and their rates over time.

use std::sync::atomic::{AtomicBool, Ordering};

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use super::{Moments, Tensor};
use crate::denormals::FlushDenormals;

#[derive(Clone, Copy, Debug)]
pub struct Optimizer {
    pub method: Method,
    pub rate: f64,
    pub weight_decay: f64,
    pub ease_in: Option<EaseIn>,
    pub schedule: Schedule,
}

#[derive(Clone, Copy, Debug)]
pub enum Method {
    /// `x -= rate (m̂ / (√v̂ + epsilon) + weight_decay x)`
    Adam { betas: [f64; 2], epsilon: f64 },
    /// `step = momentum step - rate (gradient + weight_decay x)`, then `x += step`
    Sgd { momentum: f64 },
}

/// The rate starts at the share `from` and grows by `factor` with each batch.
#[derive(Clone, Copy, Debug)]
pub struct EaseIn {
    pub from: f64,
    pub factor: f64,
}

/// The rate's share in each epoch.
#[derive(Clone, Copy, Debug)]
pub enum Schedule {
    Constant,
    Exponential { factor: f64 },
    Cosine,
    Linear,
}

/// One step of an optimiser, with everything that depends on time worked out.
#[derive(Clone, Copy, Debug)]
pub struct Update {
    pub method: Method,
    pub rate: f64,
    pub weight_decay: f64,
    /// The factors that unbias Adam's moments.
    pub corrections: [f64; 2],
    pub range: (f64, f64),
}

impl Optimizer {
    /// The step after `batches` earlier ones, in `epoch` (from 0) of `epochs`.
    pub fn update(&self, batches: usize, epoch: usize, epochs: usize, range: (f64, f64)) -> Update {
        let eased = self.ease_in.map_or(1.0, |ease| (ease.from * ease.factor.powf(batches as f64)).min(1.0));
        let scheduled = match self.schedule {
            Schedule::Constant => 1.0,
            Schedule::Exponential { factor } => factor.powf(epoch as f64),
            Schedule::Linear => 1.0 - epoch as f64 / epochs as f64,
            Schedule::Cosine => 0.5 + 0.5 * (std::f64::consts::PI * epoch as f64 / epochs as f64).cos(),
        };
        let corrections = match self.method {
            Method::Adam { betas, .. } => betas.map(|beta| 1.0 / (1.0 - beta.powf(batches as f64 + 1.0))),
            Method::Sgd { .. } => [1.0; 2],
        };
        let rate = self.rate * eased * scheduled;
        Update { method: self.method, rate, weight_decay: self.weight_decay, corrections, range }
    }
}

impl Update {
    /// Takes the step. Returns whether the gradient and the result were finite.
    #[must_use]
    pub fn apply(&self, values: &mut Tensor, gradient: &Tensor, [first, second]: &mut Moments) -> bool {
        const CHUNK: usize = 8192;
        const LAYOUT: &str = "tensors are in standard layout";
        let [values, first, second] =
            [values, first, second].map(|t| t.as_slice_mut().expect(LAYOUT).par_chunks_mut(CHUNK));
        let finite = AtomicBool::new(true);
        (values, gradient.as_slice().expect(LAYOUT).par_chunks(CHUNK), first, second).into_par_iter().for_each(
            |(values, gradient, first, second)| {
                let _flush = FlushDenormals::new();
                if !dispatch!(Level::new(), _ => self.apply_to_slices(values, gradient, first, second)) {
                    finite.store(false, Ordering::Relaxed);
                }
            },
        );
        finite.into_inner()
    }

    #[inline(always)]
    fn apply_to_slices(self, values: &mut [f64], gradient: &[f64], first: &mut [f64], second: &mut [f64]) -> bool {
        let mut finite = true;
        for (((value, &gradient), first), second) in values.iter_mut().zip(gradient).zip(first).zip(second) {
            let decay = self.weight_decay * *value;
            let moved = match self.method {
                Method::Adam { betas, epsilon } => {
                    *first = betas[0] * *first + (1.0 - betas[0]) * gradient;
                    *second = betas[1] * *second + (1.0 - betas[1]) * gradient * gradient;
                    let direction = self.corrections[0] * *first / ((self.corrections[1] * *second).sqrt() + epsilon);
                    *value - self.rate * (direction + decay)
                }
                Method::Sgd { momentum: 0.0 } => *value - self.rate * (gradient + decay),
                Method::Sgd { momentum } => {
                    *first = momentum * *first - self.rate * (gradient + decay);
                    *value + *first
                }
            };
            finite &= moved.is_finite();
            *value = moved.max(self.range.0).min(self.range.1);
        }
        finite
    }
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    const FREE: (f64, f64) = (f64::NEG_INFINITY, f64::INFINITY);
    const ADAM: Method = Method::Adam { betas: [0.9, 0.999], epsilon: 1e-8 };

    fn optimizer(method: Method, weight_decay: f64) -> Optimizer {
        Optimizer { method, rate: 0.1, weight_decay, ease_in: None, schedule: Schedule::Constant }
    }

    /// Where the value 1 ends after these gradients, if all stays finite.
    fn descend(optimizer: Optimizer, gradients: &[f64], range: (f64, f64)) -> Option<f64> {
        let (mut value, mut moments) = (array![[1.0]], [array![[0.0]], array![[0.0]]]);
        let finite = (gradients.iter().enumerate()).all(|(k, &gradient)| {
            optimizer.update(k, 0, 1, range).apply(&mut value, &array![[gradient]], &mut moments)
        });
        finite.then_some(value[(0, 0)])
    }

    #[test]
    fn adam_matches_two_steps_worked_out_from_its_definition() {
        // First step: -0.1 sign(2). Second: m̂ = 0.08 / 0.19, v̂ = 0.004996 / 0.001999.
        let expected = 0.9 - 0.1 * (0.08 / 0.19) / (0.004996f64 / 0.001999).sqrt();
        assert!((descend(optimizer(ADAM, 0.0), &[2.0, -1.0], FREE).unwrap() - expected).abs() < 1e-8);
        assert_eq!(descend(optimizer(ADAM, 0.5), &[0.0], FREE), Some(0.95));
    }

    #[test]
    fn sgd_carries_momentum_and_decays() {
        // Steps: -0.1 (2 + 0.5) = -0.25, then -0.125 - 0.1 (1 + 0.375).
        let found = descend(optimizer(Method::Sgd { momentum: 0.5 }, 0.5), &[2.0, 1.0], FREE).unwrap();
        assert!((found - 0.4875).abs() < 1e-15);
    }

    #[test]
    fn a_range_bounds_the_value_but_hides_no_nan() {
        assert_eq!(descend(optimizer(ADAM, 0.0), &[1.0; 20], (0.0, 5.0)), Some(0.0));
        assert_eq!(descend(optimizer(ADAM, 0.0), &[f64::NAN], (0.0, 5.0)), None);
    }

    #[test]
    fn ease_in_goes_by_batch_and_schedules_by_epoch() {
        let rate = |schedule, batches, epoch| {
            let eased =
                Optimizer { ease_in: Some(EaseIn { from: 0.01, factor: 2.0 }), schedule, ..optimizer(ADAM, 0.0) };
            eased.update(batches, epoch, 6, FREE).rate
        };
        for (found, expected) in [
            (rate(Schedule::Constant, 3, 5), 0.008),
            (rate(Schedule::Constant, 1_000_000, 5), 0.1),
            (rate(Schedule::Exponential { factor: 0.5 }, 99, 2), 0.025),
            (rate(Schedule::Cosine, 99, 2), 0.075),
            (rate(Schedule::Linear, 99, 3), 0.05),
        ] {
            assert!((found - expected).abs() < 1e-15);
        }
    }
}
