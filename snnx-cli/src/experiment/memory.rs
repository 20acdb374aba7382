//! The bytes that training on the CPU takes, roughly.

use indicatif::HumanBytes;
use snnx_core::data::{Dataset, Sample};
use snnx_core::spiking::{Network, Problem};

use super::{Net, Plan};
use crate::refusal::{Checked, Place};

const PROGRAM: f64 = 50e6;
/// Where a population has no activity target.
const ASSUMED_SPIKES: f64 = 20.0;

/// The least of the machine's memory, this process's group's, and its address space.
pub fn available() -> Option<f64> {
    let mut system = sysinfo::System::new().ok()?;
    system.refresh_memory();
    let mut limits = vec![Some(system.total_memory()), system.cgroup_limits().map(|limits| limits.total_memory)];
    #[cfg(unix)]
    limits.push(rustix::process::getrlimit(rustix::process::Resource::As).current);
    limits.into_iter().flatten().filter(|&bytes| bytes > 0).min().map(|bytes| bytes as f64)
}

/// Refuses a network of so many bytes if it does not fit beside its data.
pub fn check(network: f64, dataset: &Dataset, available: Option<f64>, place: &Place) -> Checked<()> {
    let needed = network + beside_network(dataset);
    let Some(available) = available.filter(|&available| needed > available) else { return Ok(()) };
    let [needed, available] = [needed, available].map(|bytes| HumanBytes(bytes as u64));
    Err(place
        .refuse(format!("this run needs about {needed} of memory, and the limit here is {available}"))
        .help("make the populations, `train.batch_size` or the number of steps smaller"))
}

pub fn estimate(plan: &Plan) -> f64 {
    beside_network(&plan.dataset) + of_network(plan)
}

fn beside_network(dataset: &Dataset) -> f64 {
    let values = dataset.samples().flat_map(Sample::events).map(|event| size_of_val(&event.values[..]));
    PROGRAM + dataset.samples().map(Sample::bytes).chain(values).sum::<usize>() as f64
}

pub fn of_network(plan: &Plan) -> f64 {
    match &plan.net {
        Net::Spiking(problem, dt) => {
            let delays = (0..problem.network.projections.len())
                .flat_map(|index| &plan.first_parameters[Network::delay_tensor(index)]);
            of_spiking(problem, &plan.dataset, *dt, delays.copied().fold(0.0, f64::max))
        }
        Net::Rate(problem) => {
            let units: usize = problem.network.populations.iter().map(|population| population.size).sum();
            let states = if problem.method != snnx_core::rate::Method::Bptt { 12 } else { problem.ticks + 1 };
            (16 * states * units * plan.settings.batch_size
                + 70 * plan.first_parameters.iter().map(|tensor| tensor.len()).sum::<usize>()) as f64
        }
    }
}

pub fn of_spiking(problem: &Problem, dataset: &Dataset, dt: Option<f64>, longest_delay: f64) -> f64 {
    let network = &problem.network;
    let synapses =
        network.projections.iter().map(|link| network.shape_of(link)).map(|shape| shape.0 * shape.1).sum::<usize>()
            as f64;
    let spikes = network
        .populations
        .iter()
        .map(|p| p.size as f64 * p.activity.map_or(ASSUMED_SPIKES, |activity| activity.target.min(problem.duration)));
    // A synapse has values, gradients, moments and a checkpoint's copy; the exact clock adds 16 partial gradients.
    let (per_synapse, per_spike) = if dt.is_some() { (160.0, 60.0) } else { (400.0, 130.0) };
    // Each thread works on one trial. On the grid it has a sheet for a cycle and a few blocks' timelines, which
    // reach past the trial by the longest delay; on the exact clock, all of a cycle's arrivals.
    let cycles = problem.stages.iter().filter(|stage| !stage.inner.is_empty()).flat_map(|stage| &stage.populations);
    let in_cycles = cycles.map(|&index| network.populations[index].size).sum::<usize>() as f64;
    let span = problem.duration + longest_delay.min(problem.duration);
    let input_spikes = dataset.train.iter().map(|sample| sample.channels.len()).max().unwrap_or(0) as f64;
    let per_thread = dt.map_or(16.0 * input_spikes * in_cycles, |dt| 4.0 * span / dt * (in_cycles + 64.0));
    // Other neurons than linear and alike ones add a tape and four trials' sensitivities, or their paths.
    let general = problem.systems.iter().zip(&problem.cells).filter(|(_, cell)| cell.is_none());
    let neurons = general.clone().map(|(system, _)| system.size).sum::<usize>() as f64;
    let per_neuron = |variables: usize| {
        dt.map_or(input_spikes * (32 + 24 * variables) as f64, |dt| span / dt * (4 * (variables + 6)) as f64)
    };
    let per_thread = per_thread + general.map(|(system, _)| system.size as f64 * per_neuron(system.total)).sum::<f64>();
    let drives = dt.map_or(0.0, |dt| neurons * problem.duration / dt * problem.batch_size as f64);
    let threads = rayon::current_num_threads().min(problem.batch_size) as f64;
    4.0 * drives.min(snnx_core::spiking::grid::MAX_KEPT_DRIVES as f64)
        + synapses * per_synapse
        + spikes.sum::<f64>() * problem.batch_size as f64 * per_spike
        + threads * per_thread
}
