//! `snnx check`

use anyhow::{Result, anyhow};
use clap::Args;
use indicatif::{HumanBytes, HumanCount};
use snnx_core::data::Sample;
use snnx_core::model::{Configured, Setting};
use snnx_core::spiking::{DelayKind, Network, Source};

use super::{ExperimentArguments, columns, gradients};
use crate::experiment::{DELAY_KINDS, Plan};

/// For the estimate of memory, where a population has no activity target.
const ASSUMED_SPIKES: f64 = 20.0;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    experiment: ExperimentArguments,

    /// Hold its gradients against finite differences too, and exit with 1 if they differ
    #[arg(long)]
    gradients: bool,
}

pub fn execute(arguments: &Arguments, output: &mut String) -> Result<()> {
    let plan = arguments.experiment.plan()?;
    *output = describe(&plan);
    if !arguments.gradients {
        return Ok(());
    }
    let (report, fault) = gradients::check(&plan)?;
    *output += &report;
    fault.map_or(Ok(()), |fault| Err(anyhow!(fault)))
}

fn describe(plan: &Plan) -> String {
    let (dataset, network) = (&plan.dataset, &plan.problem.network);
    let mut populations = vec![["population", "size", "neuron", "synapse"].map(String::from).to_vec()];
    populations.push(vec!["input".into(), network.inputs.to_string()]);
    for population in &network.populations {
        let [neuron, synapse] = [&population.neuron, &population.synapse].map(|configured| model(plan, configured));
        populations.push(vec![population.name.clone(), population.size.to_string(), neuron, synapse]);
    }

    let mut projections = vec![["projection", "from", "to", "shape", "learns"].map(String::from).to_vec()];
    for (index, projection) in network.projections.iter().enumerate() {
        let from =
            if let Source::Population(from) = projection.from { &network.populations[from].name } else { "input" };
        let (to, (sources, targets)) = (&network.populations[projection.to].name, network.shape_of(projection));
        let mut shape = format!("{sources} x {targets}");
        shape.extend(
            projection
                .wiring
                .mask
                .as_ref()
                .map(|_| format!(", {} synapses", plan.size_of(Network::weight_tensor(index)))),
        );
        let shared =
            DELAY_KINDS.iter().find(|kind| kind.1 == projection.wiring.delays && kind.1 != DelayKind::Synaptic);
        shape.extend(shared.map(|(kind, _)| format!(", {kind} delays")));
        let learned: Vec<_> =
            plan.learned().filter(|(tensor, ..)| tensor / 2 == index).map(|(.., kind)| kind).collect();
        let learned = if learned.is_empty() { "nothing".into() } else { learned.join(", ") };
        projections.push(vec![projection.name.clone(), from.into(), to.clone(), shape, learned]);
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

fn model(plan: &Plan, Configured { model, settings }: &Configured) -> String {
    let values = model.parameters.iter().zip(settings).map(|(parameter, setting)| {
        let (value, remark) = match *setting {
            Setting::Fixed(value) => (value.to_string(), ""),
            Setting::PerNeuron { tensor, learned } => {
                let [least, most] =
                    [f64::min, f64::max].map(|pick| plan.first_parameters[tensor].iter().copied().fold(f64::NAN, pick));
                let span = if least == most { least.to_string() } else { format!("{least:.3} to {most:.3}") };
                (span, if learned { "learned" } else { "" })
            }
        };
        [&parameter.name, &value, &parameter.unit, remark]
            .into_iter()
            .filter(|word| !word.is_empty())
            .collect::<Vec<_>>()
            .join(" ")
    });
    format!("{} ({})", model.name, values.collect::<Vec<_>>().join(", "))
}

/// The bytes that training on the CPU takes, roughly.
fn memory(plan: &Plan) -> f64 {
    let (dataset, network): (_, &Network) = (&plan.dataset, &plan.problem.network);
    let samples = dataset.train.iter().chain(&dataset.validation).chain(&dataset.test);
    let data = samples.map(Sample::bytes).sum::<usize>() as f64;
    let synapses =
        network.projections.iter().map(|link| network.shape_of(link)).map(|shape| shape.0 * shape.1).sum::<usize>()
            as f64;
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
    // Other neurons than linear and alike ones add a tape and four trials' sensitivities, or their paths.
    let general = plan.problem.systems.iter().zip(&plan.problem.cells).filter(|(_, cell)| cell.is_none());
    let neurons = general.clone().map(|(system, _)| system.size).sum::<usize>() as f64;
    let per_neuron = |variables: usize| {
        plan.dt.map_or(input_spikes * (32 + 24 * variables) as f64, |dt| span / dt * (4 * (variables + 6)) as f64)
    };
    let per_thread = per_thread + general.map(|(system, _)| system.size as f64 * per_neuron(system.total)).sum::<f64>();
    let drives = plan.dt.map_or(0.0, |dt| neurons * plan.problem.duration / dt * plan.settings.batch_size as f64);
    let threads = rayon::current_num_threads().min(plan.settings.batch_size) as f64;
    let program = 50e6;
    program
        + data
        + 4.0 * drives.min(snnx_core::spiking::grid::MAX_KEPT_DRIVES as f64)
        + synapses * per_synapse
        + spikes.sum::<f64>() * plan.settings.batch_size as f64 * per_spike
        + threads * per_thread
}
