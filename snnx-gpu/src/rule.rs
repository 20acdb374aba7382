//! The GPU with its optimiser on the CPU, for wirings and clipping, which the kernels' own update does not know.

use snnx_core::Result;
use snnx_core::data::Batch;
use snnx_core::spiking::Problem;
use snnx_core::train::{HostLearner, Learner, Raster, Report, Rule, State, Tensor};

use crate::{Gpu, GpuLearner};

/// Grid EventProp on `gpu`, for any wiring.
pub fn learner(gpu: Gpu, problem: Problem, dt: f64, state: State, clip: Option<f64>) -> Result<Box<dyn Learner>> {
    let network = problem.network.clone();
    if network.is_plainly_wired() && clip.is_none() {
        return Ok(Box::new(GpuLearner::new(gpu, problem, dt, state)?));
    }
    let spread = State { parameters: network.spread(&state.parameters), moments: Vec::new() };
    let rule = GpuRule(GpuLearner::new(gpu, problem, dt, spread)?);
    Ok(Box::new(HostLearner::new(network.wire(Box::new(rule)), state).clipping(clip)))
}

struct GpuRule(GpuLearner);

impl Rule for GpuRule {
    fn load(&mut self, parameters: &[Tensor]) -> Result<()> {
        self.0.set_parameters(parameters.to_vec())
    }

    fn run(&mut self, _: &[Tensor], batch: &Batch, gradients: Option<&mut [Tensor]>) -> Result<Report> {
        match gradients {
            Some(gradients) => self.0.differentiate(batch, gradients),
            None => Ok(self.0.run(batch, None, None)?.0),
        }
    }

    fn rasters(&mut self, batch: &Batch) -> Result<Vec<Vec<Raster>>> {
        Ok(self.0.trace(batch)?.rasters)
    }
}
