//! How closely two learners agree on a batch.

use snnx_core::Result;
use snnx_core::data::{Batch, Sample};
use snnx_core::train::{Learner, Tensor};

pub struct Agreement {
    /// The samples in which rounding moved no spike. Only those are compared.
    pub identical: usize,
    /// The difference of the losses, relative to the second's or to 1 if that is larger.
    pub loss: f64,
    /// The length of the gradients' difference over that of the second's: the worse of weights and delays.
    pub gradient: f64,
}

pub fn compare(first: &mut dyn Learner, second: &mut dyn Learner, samples: &[Sample]) -> Result<Agreement> {
    let mut trace = |indices: &[usize]| {
        Ok([first.trace(&Batch::plain(samples, indices))?, second.trace(&Batch::plain(samples, indices))?])
    };
    let mut indices = Vec::from_iter(0..samples.len());
    let mut traces = trace(&indices)?;
    indices.retain(|&index| traces[0].rasters[index] == traces[1].rasters[index]);
    if (1..samples.len()).contains(&indices.len()) {
        traces = trace(&indices)?;
    }
    let [found, expected] = &traces;
    let distance = |kind: usize| {
        let entries =
            |tensors: &'_ [Tensor]| tensors.iter().skip(kind).step_by(2).flatten().copied().collect::<Vec<f64>>();
        let (found, expected) = (entries(&found.gradients), entries(&expected.gradients));
        let squares = found.iter().zip(&expected).map(|(a, b)| (a - b).powi(2)).sum::<f64>();
        (squares / expected.iter().map(|b| b * b).sum::<f64>().max(1e-12)).sqrt()
    };
    let (loss, expected_loss) = (found.report.mean_loss(), expected.report.mean_loss());
    let gradient = [distance(0), distance(1)].into_iter().max_by(f64::total_cmp).unwrap_or_default();
    Ok(Agreement { identical: indices.len(), loss: (loss - expected_loss).abs() / expected_loss.max(1.0), gradient })
}
