use super::{Report, Tensor};
use crate::Result;
use crate::data::Batch;

/// Spike times, by neuron.
pub type Raster = Vec<Vec<f64>>;

/// A way to turn parameters and a batch into a loss, predictions and gradients, on the CPU.
///
/// Its results must not depend on the number of threads.
pub trait Rule: Send {
    /// Takes note of new parameters. It is called before the first batch and after every change.
    fn load(&mut self, parameters: &[Tensor]);

    /// Runs a batch.
    fn forward(&mut self, parameters: &[Tensor], batch: &Batch) -> Result<Report>;

    /// Writes the gradient of the last batch's mean loss, at least for the tensors that are learned.
    fn backward(&mut self, parameters: &[Tensor], report: &Report, gradients: &mut [Tensor]);

    /// What a population fired in one trial of the last batch.
    fn raster(&self, trial: usize, population: usize) -> Raster;
}
