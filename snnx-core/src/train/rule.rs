use ndarray::Array3;

use super::{Report, Tensor};
use crate::Result;
use crate::data::Batch;

/// By neuron, its spike times or a rate unit's activations.
pub type Raster = Vec<Vec<f64>>;

/// A way to turn parameters and a batch into a loss, predictions and gradients, on the CPU.
///
/// Its results must not depend on the number of threads.
pub trait Rule: Send {
    /// Undoes whatever of a change from outside the parameters may not have.
    fn constrain(&self, _parameters: &mut [Tensor]) {}

    /// Takes note of new parameters. It is called before the first batch and after every change.
    fn load(&mut self, parameters: &[Tensor]) -> Result<()>;

    /// Runs a batch. Where `gradients` are given, writes those of its mean loss, at least for the learned tensors.
    fn run(&mut self, parameters: &[Tensor], batch: &Batch, gradients: Option<&mut [Tensor]>) -> Result<Report>;

    /// Writes what the last batch leaves for the next, such as Markov chains, into the tensors that keep it.
    fn carry(&mut self, _parameters: &mut [Tensor]) {}

    /// What was fired in `batch`, which ran last, by trial and population.
    fn rasters(&mut self, batch: &Batch) -> Result<Vec<Vec<Raster>>>;

    /// Of the trial at `position` in the batch that ran last: a spiking population's states by time, neuron and variable.
    fn states(&mut self, _: &[Tensor], _position: usize, _population: usize, _times: &[f64]) -> Result<Array3<f64>> {
        Ok(Array3::default([0; 3]))
    }
}
