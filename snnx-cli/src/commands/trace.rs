//! `snnx trace`

use anyhow::Result;
use clap::Args;
use serde_json::{Map, Value, json};
use snnx_core::Error;
use snnx_core::data::Batch;
use snnx_core::train::{Report, State, Tensor, Trace};

use super::{ExperimentArguments, columns};
use crate::experiment::{Net, Plan};
use crate::runner::{Device, checked_plan};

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
    let study = arguments.experiment.study()?;
    if study.runs.len() > 1 {
        say!("note: this is the first of {} runs, with {}", study.runs.len(), study.runs[0].describe());
    }
    let plan = checked_plan(&study, &study.runs[0], arguments.device, &mut Vec::new())?;
    let state = State::new(plan.first_parameters.clone(), &plan.settings.tensors);
    let indices: Vec<usize> = (0..plan.settings.batch_size).collect();
    let (mut learner, _) = arguments.device.learner(&plan, &plan.net.without_aids(), state)?;
    let trace = learner.trace(&Batch::plain(&plan.dataset.train, &indices))?;
    check_finite(&trace.report, &trace.gradients)?;
    Ok(if arguments.json { format!("{}\n", as_json(&plan, &trace)) } else { as_text(&plan, &trace) })
}

pub fn check_finite(report: &Report, gradients: &[Tensor]) -> Result<(), Error> {
    let is_finite = report.mean_loss().is_finite() && gradients.iter().flatten().all(|entry| entry.is_finite());
    is_finite.then_some(()).ok_or(Error::NotFinite { what: "the loss or its gradient".into() })
}

/// The names of the populations that fire, or of all rate units, each with its index.
fn shown(plan: &Plan) -> impl Iterator<Item = (usize, &str)> {
    let populations = plan.net.populations().into_iter().enumerate();
    populations
        .filter(|(_, (_, fires))| *fires || matches!(plan.net, Net::Rate(_)))
        .map(|(index, (name, _))| (index, name))
}

fn as_json(plan: &Plan, trace: &Trace) -> Value {
    let by_sample = |rasters: &Vec<_>| shown(plan).map(|(index, name)| (name.into(), json!(rasters[index]))).collect();
    let activity: Vec<Map<_, _>> = trace.rasters.iter().map(by_sample).collect();
    let mut gradients = json!({});
    for (tensor, owner, kind) in plan.learned() {
        let mut rows: Vec<Value> = trace.gradients[tensor].rows().into_iter().map(|row| row.to_vec().into()).collect();
        gradients[owner][kind] = if plan.settings.tensors[tensor].is_list { rows.remove(0) } else { rows.into() };
    }
    let key = if let Net::Rate(_) = plan.net { "activations" } else { "spikes" };
    json!({ "loss": trace.report.mean_loss(), key: activity, "gradients": gradients })
}

fn as_text(plan: &Plan, trace: &Trace) -> String {
    let mut rows = vec![vec!["loss".into(), trace.report.mean_loss().to_string()]];
    for (name, activity) in shown(plan).filter_map(|(index, name)| Some((name, trace.report.activity.get(index)?))) {
        let spikes: u64 = activity.spikes.iter().sum();
        rows.push(vec![name.into(), format!("{spikes} spikes in {} trials", trace.rasters.len())]);
    }
    for (spec, gradient) in
        plan.settings.tensors.iter().zip(&trace.gradients).filter(|(spec, _)| spec.optimizer.is_some())
    {
        let length = gradient.iter().map(|entry| entry * entry).sum::<f64>().sqrt();
        rows.push(vec![spec.name.clone(), format!("gradient of length {length:.6e}")]);
    }
    columns(&rows)
}
