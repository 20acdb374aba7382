//! Spikes, voltages and adjoints of a trained spiking network.

use anyhow::Result;
use ndarray::Axis;
use snnx_core::data::{Batch, Sample, Spikes};
use snnx_core::model::{Configured, Setting, VOLTAGE};
use snnx_core::spiking::exact::probe;
use snnx_core::spiking::{Measure, Problem};
use snnx_core::train::Tensor;

use super::narrowed;
use crate::experiment::Plan;
use crate::results::portrait::{Portrait, Raster, Traces, Trial};

const RATED: usize = 64;
/// The most spikes of a population in a raster, and the most outputs whose voltages are followed.
const SPIKES: usize = 4000;
const OUTPUTS: usize = 256;
const STEPS: usize = 300;
/// A network is small, and has its adjoints shown, up to so many outputs, and synapses times spikes.
const SMALL: (usize, usize) = (4, 100_000);

pub fn add(
    plan: &Plan,
    problem: &Problem,
    parameters: &[Tensor],
    samples: &[Sample],
    portrait: &mut Portrait,
) -> Result<()> {
    let (network, output) = (&problem.network, &problem.network.populations[problem.network.output]);
    let firing = || network.populations.iter().enumerate().filter(|(_, own)| own.neuron.model.fires());
    let rated = Vec::from_iter(samples.iter().step_by(samples.len().div_ceil(RATED)).cloned());
    let activity = super::run(&plan.net, parameters, &rated)?.activity;
    let per_trial = |counts: &[u64]| counts.iter().map(|&count| count as f32 / rated.len() as f32).collect();
    portrait.rates = firing().map(|(index, own)| (own.name.clone(), per_trial(&activity[index].spikes))).collect();
    (portrait.rated, portrait.duration) = (rated.len(), problem.duration);

    let times = Vec::from_iter((0..=STEPS).map(|step| problem.duration * step as f64 / STEPS as f64));
    let mut rule = plan.net.rule();
    rule.load(parameters)?;
    for index in std::iter::once(0).chain(samples.iter().position(|sample| sample.label != samples[0].label)) {
        let (indices, mut input) = ([index], Spikes::default());
        let batch = Batch::plain(samples, &indices);
        batch.read(0, &mut input);
        rule.run(parameters, &batch, None)?;
        let rasters = rule.rasters(&batch)?.remove(0);
        let of_population = |index: usize| {
            rasters[index].iter().zip(0..).flat_map(|(times, neuron)| times.iter().map(move |&time| (time, neuron)))
        };
        let mut shown = vec![(
            "input".into(),
            thinned(network.inputs, input.iter().filter(|spike| spike.0 < problem.duration).collect()),
        )];
        shown
            .extend(firing().map(|(index, own)| (own.name.clone(), thinned(own.size, of_population(index).collect()))));
        let states =
            (output.size <= OUTPUTS).then(|| rule.states(parameters, 0, network.output, &times)).transpose()?;
        let voltages =
            states.iter().flat_map(|states| states.axis_iter(Axis(1))).map(|own| narrowed(own.column(VOLTAGE)));
        let (rows, targets) = (problem.readings.rows.clone(), samples[index].targets.as_deref().unwrap_or_default());
        let target = |neuron: usize| {
            let point = |row: usize| [(row as f64 * problem.readings.step) as f32, targets[row * output.size + neuron]];
            rows.clone().step_by(rows.len().div_ceil(STEPS)).map(point).collect()
        };
        let targets = (0..output.size.min(OUTPUTS)).filter(|_| !rows.is_empty()).map(target).collect();
        portrait.trials.push(Trial {
            label: samples[index].label,
            rasters: shown,
            voltages: voltages.collect(),
            targets,
        });

        let work = plan.first_parameters.iter().map(Tensor::len).sum::<usize>()
            * (input.times.len() + rasters.iter().flatten().map(Vec::len).sum::<usize>() / 10).max(10);
        if index == 0
            && output.size <= SMALL.0
            && work <= SMALL.1
            && ![Measure::Count, Measure::Trace].contains(&problem.loss.measure())
        {
            // What the grid holds in check may run away on the exact clock.
            let courses = probe::examine(problem, parameters, &batch, &times[..STEPS]).unwrap_or_default();
            portrait.traces = courses.iter().map(|course| traces(problem, course)).collect();
        }
    }
    Ok(())
}

fn thinned(size: usize, mut spikes: Vec<(f64, u32)>) -> Raster {
    let stride = spikes.len().div_ceil(SPIKES).clamp(1, size);
    spikes.retain(|(_, neuron)| (*neuron as usize).is_multiple_of(stride));
    let every = spikes.len().div_ceil(4 * SPIKES).max(1);
    Raster {
        size,
        stride,
        spikes: spikes.into_iter().step_by(every).map(|(time, neuron)| (time as f32, neuron)).collect(),
    }
}

/// The voltage and the synapse's first variable. With the time constants of the papers they get the papers' `λ = -p / tau`.
fn traces(problem: &Problem, course: &probe::Course) -> Traces {
    let output = &problem.network.populations[problem.network.output];
    let constant = |Configured { model, settings }: &Configured, name: &str| match settings
        [model.parameters.iter().position(|own| own.name == name)?]
    {
        Setting::Fixed(value) if model.variables.len() == 1 => Some(value),
        _ => None,
    };
    let current = problem.systems[problem.network.output].own;
    let variables = Vec::from_iter(
        [(&output.neuron, VOLTAGE), (&output.synapse, current)]
            .into_iter()
            .filter_map(|(own, place)| Some((own.model.variables.first()?, place))),
    );
    let forward = |&(name, place): &(&String, usize)| {
        (
            name.clone(),
            course.times.iter().zip(&course.states).map(|(&time, state)| [time as f32, state[place] as f32]).collect(),
        )
    };
    let adjoint = |name: String, of: &dyn Fn(&[f64]) -> f64| {
        (name, course.adjoints.iter().map(|(time, p)| [*time as f32, of(p) as f32]).collect())
    };
    let backward = match constant(&output.neuron, "tau_mem").zip(constant(&output.synapse, "tau")) {
        Some((tau_mem, tau)) => vec![
            adjoint("λ of V".into(), &|p| -p[VOLTAGE] / tau_mem),
            adjoint("λ of I".into(), &|p| -p[current] / tau),
            adjoint("λ of I − λ of V".into(), &|p| p[VOLTAGE] / tau_mem - p[current] / tau),
        ],
        None => variables.iter().map(|&(name, place)| adjoint(format!("∂L/∂{name}"), &|p| p[place])).collect(),
    };
    Traces { forward: variables.iter().map(forward).collect(), backward, arrivals: narrowed(&course.arrivals) }
}
