//! `--device`

use anyhow::Result;
use clap::ValueEnum;
use snnx_core::train::{HostLearner, Learner, State};
use snnx_gpu::Gpu;

use crate::experiment::{Net, Plan};
use crate::refusal::{Checked, Refusal};

#[derive(Clone, Copy, Default, PartialEq, ValueEnum, serde::Serialize, serde::Deserialize)]
pub enum Device {
    #[default]
    Cpu,
    Gpu,
}

impl Device {
    /// Refuses a plan that this device cannot run.
    pub fn check(self, plan: &Plan) -> Checked<()> {
        let cause = match (self, &plan.net) {
            (Self::Cpu, _) => return Ok(()),
            (_, Net::Rate(_)) => "the GPU does not run rate networks".into(),
            (_, Net::Spiking(_, None)) => {
                return Err(Refusal::new("the GPU does not run the exact clock")
                    .help("set `simulation.dt`, or use `--device cpu`"));
            }
            (_, Net::Spiking(problem, _)) if problem.surrogate.is_some() => {
                "the GPU does not run the rule `bptt`".into()
            }
            _ if plan.dataset.targets.is_some() => "the GPU does not run the loss `squared`".into(),
            (_, Net::Spiking(problem, _)) => match snnx_gpu::supported_cells(problem) {
                Ok(_) => return Ok(()),
                Err(error) => error.to_string(),
            },
        };
        Err(Refusal::new(cause).help("use `--device cpu`"))
    }

    /// A learner on this device for a plan that passed [`Self::check`], and the device's name for the record.
    pub fn learner(self, plan: &Plan, net: &Net, state: State) -> Result<(Box<dyn Learner>, String)> {
        let (Self::Gpu, Net::Spiking(problem, Some(dt))) = (self, net) else {
            return Ok((Box::new(HostLearner::new(net.rule(), state).clipping(plan.clip)), "cpu".into()));
        };
        let gpu = Gpu::open()?;
        let name = gpu.describe();
        if gpu.is_software() {
            say!("note: the only adapter is a software one, which is far slower than `--device cpu`: {name}");
        } else {
            say!("using {name}");
        }
        Ok((snnx_gpu::learner(gpu, problem.clone(), *dt, state, plan.clip)?, name))
    }
}
