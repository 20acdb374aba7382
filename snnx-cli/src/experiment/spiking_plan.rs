//! A spiking network joined with its data.

use snnx_core::spiking::{Loss, Measure, Network, Problem, Readings};
use snnx_core::train::{Revival, TensorSpec, cut};

use super::checks::{check_size, check_structure, idle_settings};
use super::memory;
use super::network::NetworkSpec;
use super::plan::{Clock, Draft};
use super::populations::PopulationSpec;
use super::training::SpikingTraining;
use super::values::Extent;
use crate::datasets::Loaded;
use crate::refusal::{Checked, Refusal};

pub fn plan(mut spec: NetworkSpec, training: &SpikingTraining, clock: &Clock, draft: &mut Draft) -> Checked<Problem> {
    let dataset = draft.loaded.dataset.clone();
    let readings = fit_loss(training.loss, &draft.loaded, clock.duration)
        .map_err(|(cause, help)| training.loss_place.refuse(cause).help(help))?;
    let (output, (outputs, what)) = (
        &mut spec.populations[spec.output],
        dataset.targets.map_or((dataset.classes, "classes"), |own| (own.outputs, "targets")),
    );
    if ![0, outputs].contains(&output.population.size) {
        let cause = format!("`output` has {} neurons, but the dataset has {outputs} {what}", output.population.size);
        return Err(output.size_place.refuse(cause).help("leave `size` out, or set `dataset.classes`"));
    }
    output.population.size = outputs;
    draft.resolved.show(&["population".into(), "output".into()], "size", (outputs as i64).into());

    let network = Network {
        inputs: dataset.channels,
        populations: spec.populations.iter().map(|spec| spec.population.clone()).collect(),
        projections: spec.projections.iter().map(|spec| spec.projection.clone()).collect(),
        output: spec.output,
    };
    let problem = Problem::new(network, training.loss, clock.duration, training.slope_floor, draft.settings.batch_size)
        .map_err(|error| Refusal::new(error.to_string()))?;
    let mut problem = Problem { readings, ..problem.with_surrogate(training.surrogate) };
    check_structure(&problem, &spec)?;
    check_size(&problem, &spec, clock.dt)?;
    let largest = spec.populations.iter().max_by_key(|own| own.population.size).expect("there is an output");
    memory::check(memory::of_spiking(&problem, &dataset, clock.dt, 0.0), &dataset, draft.memory, &largest.size_place)?;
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
    draft.notes.extend(idle_settings(&problem.network, &draft.settings, &draft.loaded));
    Ok(problem)
}

/// The readings that a loss takes of the data's targets. A fault is a cause and its remedy.
fn fit_loss(loss: Loss, loaded: &Loaded, duration: f64) -> Result<Readings, (&'static str, &'static str)> {
    const FILES: &str = "give each split as `{ input = \"in.parquet\", output = \"voltage.npy\" }`";
    match (loss, loaded.dataset.targets.map(|targets| targets.times)) {
        (Loss::Squared { measure: Measure::Trace, window: [from, to] }, Some(Some((count, step)))) => {
            let within =
                |row: &usize| (from - 1e-9 * step..=to.min(duration) + 1e-9 * step).contains(&(*row as f64 * step));
            let rows = (0..count).find(within).zip((0..count).rfind(within));
            let (first, last) =
                rows.ok_or(("no time of the targets is within the window and the trial", "widen `loss.window`"))?;
            Ok(Readings { rows: first..last + 1, step })
        }
        (Loss::Squared { measure: Measure::FirstSpike, window: [from, _] }, Some(None)) if from > duration => {
            Err(("the window starts after the trial", "change `loss.window`"))
        }
        (Loss::Squared { measure: Measure::FirstSpike, .. }, Some(None)) => Ok(Readings::default()),
        (Loss::Squared { .. }, None) => Err(("this loss needs targets, and the data have only labels", FILES)),
        (Loss::Squared { .. }, Some(None)) => Err(("the targets are spike times", "set `readout = \"first-spike\"`")),
        (Loss::Squared { .. }, _) => Err(("the targets are voltages", "set `readout = \"trace\"`")),
        (_, Some(_)) => Err(("this loss needs labels, and the data have targets", "set `loss.kind = \"squared\"`")),
        (_, None) => Ok(Readings::default()),
    }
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
        (Measure::Trace, true) => (
            "a reset makes the voltage jump, so a trace of spiking outputs has no gradient",
            "give `output` a model that does not fire",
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
