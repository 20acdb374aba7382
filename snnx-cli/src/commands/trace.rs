//! `snnx trace`

use anyhow::Result;
use clap::Args;
use serde_json::{Map, Value, json};
use snnx_core::Error;
use snnx_core::data::Batch;
use snnx_core::train::{Report, State, Tensor, Trace};

use super::device::Device;
use super::{ExperimentArguments, columns};
use crate::experiment::Plan;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    experiment: ExperimentArguments,

    /// Print every spike time and gradient as JSON, not just their sizes
    #[arg(long)]
    json: bool,

    /// Where to compute
    #[arg(long, value_enum, default_value_t)]
    device: Device,
}

pub fn execute(arguments: &Arguments) -> Result<String> {
    let plan = arguments.experiment.plan()?;
    arguments.device.check(&plan)?;
    let state = State::new(plan.first_parameters.clone(), &plan.settings.tensors);
    let indices: Vec<usize> = (0..plan.settings.batch_size).collect();
    let (mut learner, _) = arguments.device.learner(plan.problem.clone().without_aids(), plan.dt, state)?;
    let trace = learner.trace(&Batch::plain(&plan.dataset.train, &indices))?;
    check_finite(&trace.report, &trace.gradients)?;
    Ok(if arguments.json { format!("{}\n", as_json(&plan, &trace)) } else { as_text(&plan, &trace) })
}

pub fn check_finite(report: &Report, gradients: &[Tensor]) -> Result<(), Error> {
    let is_finite = report.mean_loss().is_finite() && gradients.iter().flatten().all(|entry| entry.is_finite());
    is_finite.then_some(()).ok_or(Error::NotFinite { what: "the loss or its gradient".into() })
}

/// The names of the populations that fire, each with its index.
fn spiking(plan: &Plan) -> impl Iterator<Item = (usize, &String)> {
    let names = plan.problem.network.populations.iter().map(|population| &population.name);
    names.enumerate().filter(|(index, _)| plan.problem.systems[*index].fires())
}

fn as_json(plan: &Plan, trace: &Trace) -> Value {
    let spikes: Vec<Map<_, _>> = trace
        .rasters
        .iter()
        .map(|rasters| spiking(plan).map(|(index, name)| (name.clone(), json!(rasters[index]))).collect())
        .collect();
    let mut gradients = json!({});
    for (tensor, owner, kind) in plan.learned() {
        let mut rows: Vec<Value> = trace.gradients[tensor].rows().into_iter().map(|row| row.to_vec().into()).collect();
        gradients[owner][kind] = if plan.settings.tensors[tensor].is_list { rows.remove(0) } else { rows.into() };
    }
    json!({ "loss": trace.report.mean_loss(), "spikes": spikes, "gradients": gradients })
}

fn as_text(plan: &Plan, trace: &Trace) -> String {
    let mut rows = vec![vec!["loss".into(), trace.report.mean_loss().to_string()]];
    for (index, name) in spiking(plan) {
        let spikes: u64 = trace.report.activity[index].spikes.iter().sum();
        rows.push(vec![name.clone(), format!("{spikes} spikes in {} trials", trace.rasters.len())]);
    }
    for (spec, gradient) in
        plan.settings.tensors.iter().zip(&trace.gradients).filter(|(spec, _)| spec.optimizer.is_some())
    {
        let length = gradient.iter().map(|entry| entry * entry).sum::<f64>().sqrt();
        rows.push(vec![spec.name.clone(), format!("gradient of length {length:.6e}")]);
    }
    columns(&rows)
}
