//! Holds a rule's gradient against finite differences of its loss.

use super::{Report, Rule, Tensor};
use crate::Result;
use crate::data::Batch;

/// The error allowed, as a share of the largest gradient in the tensor.
pub const TOLERANCE: f64 = 1e-5;
/// Relative to a parameter's size, or to 1. Long steps suffer from curvature, and short ones from rounding.
const STEPS: [f64; 5] = [1e-4, 1e-5, 1e-6, 1e-7, 1e-8];
/// How far rounding may move a loss of size 1.
const NOISE: f64 = 1e-14;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    /// With this error, as a share of the largest gradient.
    Agrees(f64),
    /// The differences settle on this other value.
    Differs(f64),
    /// Every step that could have settled it made or removed a spike.
    SpikesChange,
    /// The loss has a kink here, or moves too little for the differences to settle.
    Unsettled,
}

/// A batch, with the gradient that a rule gives for it.
pub struct Centre<'a> {
    batch: &'a Batch<'a>,
    parameters: &'a [Tensor],
    pub report: Report,
    pub gradients: Vec<Tensor>,
}

impl<'a> Centre<'a> {
    pub fn new(rule: &mut dyn Rule, parameters: &'a [Tensor], batch: &'a Batch) -> Result<Self> {
        let mut gradients: Vec<_> = parameters.iter().map(|tensor| Tensor::zeros(tensor.dim())).collect();
        rule.load(parameters)?;
        Ok(Self { report: rule.run(parameters, batch, Some(&mut gradients))?, batch, parameters, gradients })
    }

    pub fn largest(&self, tensor: usize) -> f64 {
        self.gradients[tensor].iter().fold(0.0, |size, entry| entry.abs().max(size))
    }

    /// Judges the gradient of one entry, whose steps stay within `range`.
    pub fn judge(
        &self,
        rule: &mut dyn Rule,
        tensor: usize,
        entry: (usize, usize),
        range: (f64, f64),
    ) -> Result<Verdict> {
        let (value, gradient, size) =
            (self.parameters[tensor][entry], self.gradients[tensor][entry], self.largest(tensor));
        let (mut moved, loss) = (self.parameters.to_vec(), self.report.mean_loss());
        let mut slope_to = |offset: f64| -> Result<Option<f64>> {
            moved[tensor][entry] = value + offset;
            rule.load(&moved)?;
            let report = rule.run(&moved, self.batch, None)?;
            let is_alike = report.activity.iter().zip(&self.report.activity).all(|(new, old)| new.spikes == old.spikes);
            Ok(is_alike.then(|| (report.mean_loss() - loss) / (moved[tensor][entry] - value)))
        };
        let (mut verdict, mut longer) = (Verdict::Unsettled, None::<(f64, f64)>);
        for step in STEPS.map(|step| step * value.abs().max(1.0)) {
            // Both kinds are of second order. At an end of the range the steps go one way.
            let offsets = [[step, -step], [step, 2.0 * step], [-step, -2.0 * step]];
            let fits =
                |offsets: &[f64; 2]| offsets.iter().all(|offset| (range.0..=range.1).contains(&(value + offset)));
            let Some([near, far]) = offsets.into_iter().find(fits) else { continue };
            let Some((first, second)) = slope_to(near)?.zip(slope_to(far)?) else {
                if let Verdict::Agrees(_) = verdict {
                    break;
                }
                (verdict, longer) = (Verdict::SpikesChange, None);
                continue;
            };
            let (found, bend) = ((first * far - second * near) / (far - near), (first - second).abs());
            let error = (found - gradient).abs() / size.max(f64::MIN_POSITIVE);
            match verdict {
                Verdict::Agrees(earlier) => return Ok(Verdict::Agrees(error.min(earlier))),
                _ if error <= TOLERANCE / 100.0 => return Ok(Verdict::Agrees(error)),
                // A shorter step tells whether this error is only that of the difference.
                _ if error <= TOLERANCE => verdict = Verdict::Agrees(error),
                _ if longer.is_some() => verdict = Verdict::Unsettled,
                _ => {}
            }
            // The slopes on either side of a kink stay apart, however short the step.
            let (margin, noise) = (0.1 * (found - gradient).abs(), NOISE * (1.0 + loss.abs()) / step);
            let settles =
                |(before, bent): (f64, f64)| (found - before).abs() + noise < margin && bend < margin.max(0.3 * bent);
            if longer.replace((found, bend)).is_some_and(settles) && error > TOLERANCE {
                return Ok(Verdict::Differs(found));
            }
        }
        Ok(verdict)
    }
}
