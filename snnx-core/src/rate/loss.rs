//! Losses on a population's state. A trial's is the sum over its targets' units and ticks.

use super::float::Float;
use super::{Averaging, Units};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LossKind {
    /// `½ (d - a)²`
    Squared,
    /// `-d ln a - (1 - d) ln(1 - a)`
    BinaryCrossEntropy,
    /// `-Σ d ln softmax(net)`
    CrossEntropy,
}

#[derive(Clone, Copy, Debug)]
pub struct Loss {
    pub kind: LossKind,
    /// A unit that is this near to its target passes no gradient.
    pub margin: f64,
    /// A pattern is right if all its units are nearer than this to their targets.
    pub tolerance: f64,
    /// For targets without one of their own; by default the last interval.
    pub window: Option<[f64; 2]>,
}

impl Loss {
    pub fn is_softmax(&self) -> bool {
        self.kind == LossKind::CrossEntropy
    }

    /// The loss of one row, given what the units average and their activations.
    /// Adds `share` times its derivative by the former to `errors`.
    pub(crate) fn score<F: Float>(
        &self,
        units: Units,
        [averaged, activations]: [&[F]; 2],
        targets: &[F],
        share: F,
        errors: &mut [F],
    ) -> f64 {
        let (one, margin, mut loss) = (F::one(), F::of(self.margin), 0.0);
        let (mut log_sum, mut mass) = (F::zero(), F::zero());
        if self.is_softmax() {
            let nets = &averaged[..targets.len()];
            let top = nets.iter().fold(F::neg_infinity(), |top, &net| top.max(net));
            log_sum = top + nets.iter().fold(F::zero(), |sum, &net| sum + (net - top).exp()).ln();
            mass = targets.iter().fold(F::zero(), |sum, &target| sum + target);
        }
        for (((&net, &a), &d), error) in averaged.iter().zip(activations).zip(targets).zip(errors) {
            let (own, miss, slope) = match (self.kind, units.averaging) {
                (LossKind::Squared, Averaging::Net) => ((a - d).powi(2) * F::of(0.5), a - d, a.slope(units.activation)),
                (LossKind::Squared, Averaging::Activation) => ((a - d).powi(2) * F::of(0.5), a - d, one),
                (LossKind::BinaryCrossEntropy, Averaging::Net) => {
                    ((-net.abs()).exp().ln_1p() + net.max(F::zero()) - d * net, a - d, one)
                }
                (LossKind::BinaryCrossEntropy, Averaging::Activation) => {
                    let within = a.max(F::epsilon()).min(one - F::epsilon());
                    (-d * within.ln() - (one - d) * (one - within).ln(), a - d, (within * (one - within)).recip())
                }
                (LossKind::CrossEntropy, _) => (d * (log_sum - net), mass * (net - log_sum).exp() - d, one),
            };
            // A NaN must not be lost.
            loss += own.wide() + 0.0 * miss.wide();
            *error += if miss.abs() <= margin { F::zero() } else { share * miss * slope };
        }
        loss
    }
}
