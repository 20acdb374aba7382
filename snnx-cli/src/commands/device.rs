//! `--device`

use anyhow::Result;
use clap::ValueEnum;
use snnx_core::spiking::{Problem, eventprop};
use snnx_core::train::{HostLearner, Learner, State};
use snnx_gpu::{Gpu, GpuLearner};

use crate::refusal::Refusal;

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum Device {
    #[default]
    Cpu,
    Gpu,
}

impl Device {
    /// A learner on this device, and the device's name for the record.
    pub fn learner(self, problem: Problem, dt: Option<f64>, state: State) -> Result<(Box<dyn Learner>, String)> {
        let Self::Gpu = self else {
            return Ok((Box::new(HostLearner::new(eventprop(problem, dt), state)), "cpu".into()));
        };
        let refusal =
            || Refusal::new("the GPU does not run the exact clock").help("set `simulation.dt`, or use `--device cpu`");
        let dt = dt.ok_or_else(refusal)?;
        let gpu = Gpu::open()?;
        let name = gpu.describe();
        if gpu.is_software() {
            say!("note: the only adapter is a software one, which is far slower than `--device cpu`: {name}");
        } else {
            say!("using {name}");
        }
        Ok((Box::new(GpuLearner::new(gpu, problem, dt, state)?), name))
    }
}
