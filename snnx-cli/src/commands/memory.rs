//! The bytes that training on the CPU takes, roughly.

use snnx_core::data::Sample;
use snnx_core::spiking::{Network, Problem};

use crate::experiment::{Net, Plan};

const PROGRAM: f64 = 50e6;
/// Where a population has no activity target.
const ASSUMED_SPIKES: f64 = 20.0;

pub fn estimate(plan: &Plan) -> f64 {
    let patterns =
        plan.dataset.samples().filter_map(|sample| sample.pattern.as_ref()).flat_map(|pattern| &pattern.events);
    let data = plan
        .dataset
        .samples()
        .map(Sample::bytes)
        .chain(patterns.map(|event| size_of_val(&event.values[..])))
        .sum::<usize>();
    let network = match &plan.net {
        Net::Spiking(problem, dt) => spiking(plan, problem, *dt),
        Net::Rate(problem) => {
            let units: usize = problem.network.populations.iter().map(|population| population.size).sum();
            let states = if problem.method != snnx_core::rate::Method::Bptt { 12 } else { problem.ticks + 1 };
            (16 * states * units * plan.settings.batch_size
                + 70 * plan.first_parameters.iter().map(|tensor| tensor.len()).sum::<usize>()) as f64
        }
    };
    PROGRAM + data as f64 + network
}

fn spiking(plan: &Plan, problem: &Problem, dt: Option<f64>) -> f64 {
    let (dataset, network) = (&plan.dataset, &problem.network);
    let synapses =
        network.projections.iter().map(|link| network.shape_of(link)).map(|shape| shape.0 * shape.1).sum::<usize>()
            as f64;
    let spikes = network
        .populations
        .iter()
        .map(|p| p.size as f64 * p.activity.map_or(ASSUMED_SPIKES, |activity| activity.target));
    // A synapse has values, gradients, moments and a checkpoint's copy; the exact clock adds 16 partial gradients.
    let (per_synapse, per_spike) = if dt.is_some() { (160.0, 60.0) } else { (400.0, 130.0) };
    // Each thread works on one trial. On the grid it has a sheet for a cycle and a few blocks' timelines, which
    // reach past the trial by the longest delay; on the exact clock, all of a cycle's arrivals.
    let cycles = problem.stages.iter().filter(|stage| !stage.inner.is_empty()).flat_map(|stage| &stage.populations);
    let in_cycles = cycles.map(|&index| network.populations[index].size).sum::<usize>() as f64;
    let delays = (0..network.projections.len()).flat_map(|index| &plan.first_parameters[Network::delay_tensor(index)]);
    let span = problem.duration + delays.copied().fold(0.0, f64::max).min(problem.duration);
    let input_spikes = dataset.train.iter().map(|sample| sample.channels.len()).max().unwrap_or(0) as f64;
    let per_thread = dt.map_or(16.0 * input_spikes * in_cycles, |dt| 4.0 * span / dt * (in_cycles + 64.0));
    // Other neurons than linear and alike ones add a tape and four trials' sensitivities, or their paths.
    let general = problem.systems.iter().zip(&problem.cells).filter(|(_, cell)| cell.is_none());
    let neurons = general.clone().map(|(system, _)| system.size).sum::<usize>() as f64;
    let per_neuron = |variables: usize| {
        dt.map_or(input_spikes * (32 + 24 * variables) as f64, |dt| span / dt * (4 * (variables + 6)) as f64)
    };
    let per_thread = per_thread + general.map(|(system, _)| system.size as f64 * per_neuron(system.total)).sum::<f64>();
    let drives = dt.map_or(0.0, |dt| neurons * problem.duration / dt * plan.settings.batch_size as f64);
    let threads = rayon::current_num_threads().min(plan.settings.batch_size) as f64;
    4.0 * drives.min(snnx_core::spiking::grid::MAX_KEPT_DRIVES as f64)
        + synapses * per_synapse
        + spikes.sum::<f64>() * plan.settings.batch_size as f64 * per_spike
        + threads * per_thread
}
