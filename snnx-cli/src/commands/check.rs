//! `snnx check`

use indicatif::{HumanBytes, HumanCount};
use snnx_core::data::Sample;
use snnx_core::model::Configured;
use snnx_core::spiking::{Network, Source};
use snnx_sdk::Description;

use super::columns;
use crate::experiment::Plan;

/// For the estimate of memory, where a population has no activity target.
const ASSUMED_SPIKES: f64 = 20.0;

pub fn describe(plan: &Plan) -> String {
    let (dataset, network) = (&plan.dataset, &plan.problem.network);
    let mut populations = vec![["population", "size", "neuron", "synapse"].map(String::from).to_vec()];
    populations.push(vec!["input".into(), network.inputs.to_string()]);
    for population in &network.populations {
        let neuron = model(&population.neuron, population.neuron.model.description);
        let synapse = model(&population.synapse, population.synapse.model.description);
        populations.push(vec![population.name.clone(), population.size.to_string(), neuron, synapse]);
    }

    let mut projections = vec![["projection", "from", "to", "shape", "learns"].map(String::from).to_vec()];
    for (index, projection) in network.projections.iter().enumerate() {
        let from =
            if let Source::Population(from) = projection.from { &network.populations[from].name } else { "input" };
        let (to, (sources, targets)) = (&network.populations[projection.to].name, network.shape_of(projection));
        let learned: Vec<_> = plan.learned_kinds(index).map(|(kind, _)| kind).collect();
        let learned = if learned.is_empty() { "nothing".into() } else { learned.join(", ") };
        projections.push(vec![
            projection.name.clone(),
            from.into(),
            to.clone(),
            format!("{sources} x {targets}"),
            learned,
        ]);
    }

    let clock = plan.dt.map_or("exact spike times".into(), |dt| format!("steps of {dt} ms"));
    let facts = [
        (
            "samples",
            format!(
                "{} train, {} validation, {} test",
                dataset.train.len(),
                dataset.validation.len(),
                dataset.test.len()
            ),
        ),
        ("trial", format!("{} ms, {clock}", plan.problem.duration)),
        ("parameters", HumanCount(plan.parameter_count() as u64).to_string()),
        ("runs", format!("1 ({})", plan.name)),
        ("memory", format!("about {}", HumanBytes(memory(plan) as u64))),
    ];
    let title = plan.title.as_ref().map_or(String::new(), |title| format!("{title}\n\n"));
    let facts = columns(&facts.map(|(name, fact)| vec![name.into(), fact]));
    format!("{title}{}\n{}\n{facts}", columns(&populations), columns(&projections))
}

fn model<Model>(configured: &Configured<Model>, description: Description) -> String {
    let values = description.parameters.iter().zip(&configured.parameters);
    let values: Vec<_> = values
        .map(|(parameter, value)| format!("{} {value} {}", parameter.name, parameter.unit).trim_end().to_owned())
        .collect();
    format!("{} ({})", description.name, values.join(", "))
}

/// The bytes that training on the CPU takes, roughly.
fn memory(plan: &Plan) -> f64 {
    let (dataset, network): (_, &Network) = (&plan.dataset, &plan.problem.network);
    let samples = dataset.train.iter().chain(&dataset.validation).chain(&dataset.test);
    let data = samples.map(Sample::bytes).sum::<usize>() as f64;
    let synapses = plan.first_parameters.iter().map(|tensor| tensor.len() as f64).sum::<f64>() / 2.0;
    let spikes = network
        .populations
        .iter()
        .map(|p| p.size as f64 * p.activity.map_or(ASSUMED_SPIKES, |activity| activity.target));
    // A synapse has values, gradients, moments and a checkpoint's copy; the exact clock adds 16 partial gradients.
    let (per_synapse, per_spike) = if plan.dt.is_some() { (160.0, 60.0) } else { (400.0, 130.0) };
    // Each thread works on one trial. On the grid it has a sheet for a cycle and a few blocks' timelines, which
    // reach past the trial by the longest delay; on the exact clock, all of a cycle's arrivals.
    let cycles =
        plan.problem.stages.iter().filter(|stage| !stage.inner.is_empty()).flat_map(|stage| &stage.populations);
    let in_cycles = cycles.map(|&index| network.populations[index].size).sum::<usize>() as f64;
    let delays = (0..network.projections.len()).flat_map(|index| &plan.first_parameters[Network::delay_tensor(index)]);
    let span = plan.problem.duration + delays.copied().fold(0.0, f64::max).min(plan.problem.duration);
    let input_spikes = dataset.train.iter().map(|sample| sample.channels.len()).max().unwrap_or(0) as f64;
    let per_thread = plan.dt.map_or(16.0 * input_spikes * in_cycles, |dt| 4.0 * span / dt * (in_cycles + 64.0));
    let threads = rayon::current_num_threads().min(plan.settings.batch_size) as f64;
    let program = 50e6;
    program
        + data
        + synapses * per_synapse
        + spikes.sum::<f64>() * plan.settings.batch_size as f64 * per_spike
        + threads * per_thread
}
