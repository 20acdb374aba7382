//! `--device`

use anyhow::Result;
use clap::ValueEnum;
use snnx_core::spiking::{Problem, eventprop};
use snnx_core::train::{HostLearner, Learner, State};
use snnx_gpu::Gpu;

use crate::experiment::Plan;
use crate::refusal::{Checked, Refusal};

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum Device {
    #[default]
    Cpu,
    Gpu,
}

impl Device {
    /// Refuses a plan that this device cannot run.
    pub fn check(self, plan: &Plan) -> Checked<()> {
        match (self, plan.dt) {
            (Self::Cpu, _) => Ok(()),
            (Self::Gpu, None) => {
                Err(Refusal::new("the GPU does not run the exact clock")
                    .help("set `simulation.dt`, or use `--device cpu`"))
            }
            (Self::Gpu, Some(_)) => snnx_gpu::supported_cells(&plan.problem)
                .map(drop)
                .map_err(|error| Refusal::new(error.to_string()).help("use `--device cpu`")),
        }
    }

    /// A learner on this device for a plan that passed [`Self::check`], and the device's name for the record.
    pub fn learner(self, problem: Problem, dt: Option<f64>, state: State) -> Result<(Box<dyn Learner>, String)> {
        let (Self::Gpu, Some(dt)) = (self, dt) else {
            return Ok((Box::new(HostLearner::new(eventprop(problem, dt), state)), "cpu".into()));
        };
        let gpu = Gpu::open()?;
        let name = gpu.describe();
        if gpu.is_software() {
            say!("note: the only adapter is a software one, which is far slower than `--device cpu`: {name}");
        } else {
            say!("using {name}");
        }
        Ok((snnx_gpu::learner(gpu, problem, dt, state)?, name))
    }
}
