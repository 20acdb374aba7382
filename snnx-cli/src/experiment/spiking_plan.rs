//! A spiking network joined with its data.

use snnx_core::spiking::{Measure, Network, Problem};
use snnx_core::train::{Revival, TensorSpec, cut};

use super::checks::{check_size, check_structure, idle_settings};
use super::network::NetworkSpec;
use super::plan::{Clock, Draft};
use super::populations::PopulationSpec;
use super::training::SpikingTraining;
use super::values::Extent;
use crate::refusal::{Checked, Refusal};

/// Losing more than this share of the spikes can only be a mistake.
const MAX_CUT_OFF: f64 = 0.99;

pub fn plan(mut spec: NetworkSpec, training: &SpikingTraining, clock: &Clock, draft: &mut Draft) -> Checked<Problem> {
    let (dataset, cut_off) = (draft.loaded.dataset.clone(), draft.loaded.cut_off);
    let loss_of_spikes =
        format!("{:.2}% of the input spikes come after the trial's {} ms", 100.0 * cut_off, clock.duration);
    if cut_off > MAX_CUT_OFF {
        return Err(clock
            .duration_place
            .refuse(loss_of_spikes)
            .help("`duration` is in milliseconds, and HDF5 files hold seconds"));
    } else if cut_off > 0.0 {
        draft.notes.push(format!("{loss_of_spikes}, and are cut off"));
    }

    let output = &mut spec.populations[spec.output];
    if ![0, dataset.classes].contains(&output.population.size) {
        let cause =
            format!("`output` has {} neurons, but the dataset has {} classes", output.population.size, dataset.classes);
        return Err(output.size_place.refuse(cause).help("leave `size` out, or set `dataset.classes`"));
    }
    output.population.size = dataset.classes;
    draft.resolved.show(&["population".into(), "output".into()], "size", (dataset.classes as i64).into());

    let network = Network {
        inputs: dataset.channels,
        populations: spec.populations.iter().map(|spec| spec.population.clone()).collect(),
        projections: spec.projections.iter().map(|spec| spec.projection.clone()).collect(),
        output: spec.output,
    };
    let mut problem =
        Problem::new(network, training.loss, clock.duration, training.slope_floor, draft.settings.batch_size)
            .map_err(|error| Refusal::new(error.to_string()))?;
    if let Some(surrogate) = training.surrogate {
        problem = problem.with_surrogate(surrogate);
    }
    check_structure(&problem, &spec)?;
    check_size(&problem, &spec, clock.dt)?;
    check_readout(&problem).map_err(|(cause, help)| training.loss_place.refuse(cause).help(help))?;

    for (index, own) in spec.projections.iter().enumerate() {
        let (name, shape) = (&own.projection.name, problem.network.shape_of(&own.projection));
        let mask = own.sparsity.as_ref().map(|sparsity| sparsity.draw(name, shape, draft)).transpose()?;
        let [by_weight, by_delay] = own.extents(shape);
        cut(draft.draw(name, &own.tensors[0], by_weight)?, mask.as_ref());
        draft.draw(name, &own.tensors[1], by_delay)?;
        problem.network.projections[index].wiring.mask = mask;
    }
    for (own, system) in spec.populations.iter().zip(&problem.systems) {
        own.tensors
            .iter()
            .try_for_each(|source| draft.draw(&own.population.name, source, Extent::Neurons(system.size)).map(drop))?;
        system.examine(&draft.tensors).map_err(|error| own.place.refuse(error.to_string()))?;
    }
    draft.settings.revivals = revivals(&problem.network, &spec, &draft.settings.tensors);
    draft.notes.extend(idle_settings(&problem.network, &draft.settings, &dataset));
    Ok(problem)
}

/// Gives a cause and its remedy.
fn check_readout(problem: &Problem) -> Result<(), (&'static str, &'static str)> {
    const FIRE: &str = "give them a spiking model, or choose a readout of the voltage";
    Err(match (problem.loss.measure(), problem.systems[problem.network.output].fires()) {
        (Measure::FirstSpike, false) => ("this loss reads spike times, but the `output` neurons never fire", FIRE),
        (Measure::Count, false) => ("this loss counts spikes, but the `output` neurons never fire", FIRE),
        (Measure::Count, true) if problem.surrogate.is_none() => (
            "a count of spikes has no exact gradient, so EventProp cannot learn from it",
            "set `train.rule = \"bptt\"`, or choose another readout",
        ),
        (Measure::Max, true) => (
            "`max` cannot tell spiking outputs apart: all that fire peak at threshold",
            "give `output` a model that does not fire, or choose another readout",
        ),
        _ => return Ok(()),
    })
}

fn revivals(network: &Network, spec: &NetworkSpec, tensors: &[TensorSpec]) -> Vec<Revival> {
    let revival = |(population, own): (usize, &PopulationSpec)| {
        let (step, silent_share) = own.revive?;
        let weights = network.incoming(population).map(|(index, _)| Network::weight_tensor(index));
        Some(Revival {
            population,
            tensors: weights.filter(|&k| tensors[k].optimizer.is_some()).collect(),
            step,
            silent_share,
        })
    };
    spec.populations.iter().enumerate().filter_map(revival).collect()
}
