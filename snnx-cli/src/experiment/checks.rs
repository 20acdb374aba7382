//! What cannot work, or can have no effect, once the whole network is known.

use snnx_core::spiking::{Network, Problem, Source};
use snnx_core::train::Settings;

use super::network::NetworkSpec;
use crate::datasets::Loaded;
use crate::refusal::Checked;

pub const MAX_SYNAPSES: usize = 1 << 27;
/// The values that a thread may keep for all steps of one population on the grid.
const MAX_STEP_VALUES: f64 = (1u64 << 30) as f64;

pub fn check_structure(problem: &Problem, spec: &NetworkSpec) -> Checked<()> {
    let network = &problem.network;
    for (index, own) in spec.populations.iter().enumerate() {
        let name = &own.population.name;
        if network.incoming(index).next().is_none() {
            return Err(own
                .place
                .refuse(format!("nothing projects to `{name}`"))
                .help(format!("add a projection with `to = \"{name}\"`")));
        }
        if problem.systems[index].fires() {
            continue;
        }
        let never = format!("the `{}` neurons of `{name}` never fire", own.population.neuron.model.name);
        if let Some((projection, _)) = network.outgoing(Source::Population(index)).next() {
            return Err(spec.projections[projection]
                .place
                .refuse(format!("{never}, so they can send nothing"))
                .help("give them a spiking model"));
        }
        if own.revive.is_some() || own.population.activity.is_some() || own.population.refractory > 0.0 {
            return Err(own
                .place
                .refuse(never)
                .help("remove `activity`, `revive` and `refractory`, or give them a spiking model"));
        }
    }
    Ok(())
}

pub fn check_size(problem: &Problem, spec: &NetworkSpec, dt: Option<f64>) -> Checked<()> {
    let mut synapses = 0;
    for (index, own) in spec.projections.iter().enumerate() {
        let (sources, targets) = problem.network.shape_of(&own.projection);
        synapses += sources * targets;
        if synapses > MAX_SYNAPSES {
            let cause =
                format!("with this projection the network has {synapses} synapses, and the limit is {MAX_SYNAPSES}");
            return Err(own.place.refuse(cause).help("make the populations smaller"));
        }
        if problem.is_inner(index) && dt.is_some_and(|dt| problem.duration / dt * targets as f64 > MAX_STEP_VALUES) {
            let cause = format!("in a recurrent population, steps times neurons may be at most {MAX_STEP_VALUES}");
            return Err(own.place.refuse(cause).help("raise `dt`, or leave it out for exact spike times"));
        }
    }
    for (own, (system, cell)) in spec.populations.iter().zip(problem.systems.iter().zip(&problem.cells)) {
        let values = dt.filter(|_| cell.is_none()).map_or(0.0, |dt| problem.duration / dt)
            * (system.size.max(64) * (system.total + 2)) as f64;
        if values > MAX_STEP_VALUES {
            let cause = format!(
                "under BPTT, or with models that are nonlinear or differ between neurons, steps times neurons times (variables + 2) \
                 may be at most {MAX_STEP_VALUES}"
            );
            return Err(own.place.refuse(cause).help("raise `dt`, or leave it out for exact spike times"));
        }
    }
    Ok(())
}

/// Notes on what is allowed, but probably not meant.
pub fn idle_settings(network: &Network, settings: &Settings, loaded: &Loaded) -> Vec<String> {
    let mut notes = Vec::new();
    if !loaded.is_stand_in && loaded.dataset.train.iter().all(|sample| sample.channels.is_empty()) {
        notes.push("no training sample has a spike".into());
    }
    for projection in &network.projections {
        if projection.wiring.mask.as_ref().is_some_and(|mask| !mask.iter().any(|&exists| exists)) {
            notes.push(format!("the projection `{}` has no synapse", projection.name));
        }
    }
    let fed = network.reached_from(Source::Input);
    for (index, population) in network.populations.iter().enumerate() {
        let name = &population.name;
        if !fed[index] {
            notes.push(format!("no projections lead from `input` to `{name}`"));
        }
        if index != network.output && !network.reached_from(Source::Population(index))[network.output] {
            notes.push(format!("no projections lead from `{name}` to `output`"));
        }
        if settings.revivals.iter().any(|revival| revival.population == index && revival.tensors.is_empty()) {
            notes.push(format!("`population.{name}.revive` has no effect, since no weights into it are learned"));
        }
    }
    notes
}
