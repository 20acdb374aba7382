//! The states and adjoints of neurons through one trial, which training has no need to keep.

use ndarray::Array3;
use rayon::prelude::*;

use super::cells::Path;
use super::forward::Trial;
use super::{Engine, ExactEventProp, backward};
use crate::Result;
use crate::data::Batch;
use crate::spiking::{Loss, Measure, Problem};
use crate::train::{Rule, Tensor};

/// The most of a population that [`examine`] follows.
const EXAMINED_SPIKES: usize = 2048;

/// One neuron at some times, in order. At an arrival or a spike it has its values before and after.
#[derive(Default)]
pub struct Course {
    pub times: Vec<f64>,
    pub states: Vec<Vec<f64>>,
    /// `dL/dstate`, by the start of each stretch, as `(time, adjoint)`.
    pub adjoints: Vec<(f64, Vec<f64>)>,
    pub arrivals: Vec<f64>,
}

/// An engine whose neurons all keep their paths, and may fire as much as in a batch of that size.
fn engine(problem: Problem, parameters: &[Tensor], batch_size: usize) -> Result<Engine> {
    let mut rule = ExactEventProp::new(Problem { cells: vec![None; problem.cells.len()], batch_size, ..problem });
    rule.load(parameters)?;
    Ok(rule.engine)
}

/// By time, neuron and variable, the states of a population that gets the spikes of a finished `trial`.
pub(super) fn replay(
    problem: &Problem,
    parameters: &[Tensor],
    trial: &Trial,
    population: usize,
    times: &[f64],
) -> Result<Array3<f64>> {
    // As if the loss read it, so that it is followed to the end.
    let mut problem = Problem { loss: Loss::CrossEntropy { measure: Measure::Mean, gain: 1.0 }, ..problem.clone() };
    problem.network.output = population;
    let engine = engine(problem, parameters, 1)?;
    let (cells, system) = (&engine.cells[population], &engine.problem.systems[population]);
    let follow = |neuron: usize| {
        let (mut walker, mut arrivals, mut knots) = (cells.start(neuron), Vec::new(), 0);
        trial.merge_arrivals(&engine, population, neuron, &mut arrivals);
        let mut waiting = &arrivals[..];
        let state_at = |&time: &f64| loop {
            let (taken, knot) =
                cells.walk(&mut walker, &waiting[..waiting.partition_point(|own| own.time < time)], time, None);
            (waiting, knots) = (&waiting[taken..], knots + usize::from(knot.is_some()));
            engine.problem.check_spikes(super::BUDGET, population, knots)?;
            match knot {
                None => return Ok(walker.state[..system.total].to_vec()),
                Some(knot) if knot.is_stuck => return Err(system.stuck(neuron, knot.time)),
                Some(_) => {}
            }
        };
        times.iter().map(state_at).collect()
    };
    let states: Vec<Vec<Vec<f64>>> = (0..system.size).into_par_iter().map(follow).collect::<Result<_>>()?;
    Ok(Array3::from_shape_fn((times.len(), system.size, system.total), |(time, neuron, k)| states[neuron][time][k]))
}

/// The outputs in the first trial of `batch`, forward and back on the exact clock, at `times` and at every event.
pub fn examine(problem: &Problem, parameters: &[Tensor], batch: &Batch, times: &[f64]) -> Result<Vec<Course>> {
    let (parameters, output) = (&problem.network.spread(parameters), problem.network.output);
    let engine = &engine(problem.clone().without_aids(), parameters, super::BUDGET.per_batch / EXAMINED_SPIKES)?;
    let mut trial = Trial { keeps_paths: true, marks: times.into(), ..Trial::default() };
    trial.run(engine, batch, 0, &mut Vec::new())?;
    let pushes = &Vec::from_iter(problem.systems.iter().map(|system| vec![0.0; system.size]));
    let mut adjoints = Vec::from_iter(engine.cells.iter().map(|cells| cells.adjoints()));
    backward::Chunk::new(engine, parameters).rewind(
        &backward::Pass { engine, batch, pushes },
        &trial,
        &mut adjoints,
    )?;

    let (paths, total) = (&trial.histories[output].paths, problem.systems[output].total);
    let course = |(neuron, Path { legs, states }): (usize, &Path)| Course {
        times: legs.iter().flat_map(|leg| [leg.time, leg.time + leg.length]).collect(),
        states: states.chunks(total).map(Vec::from).collect(),
        adjoints: legs
            .iter()
            .map(|leg| leg.time)
            .zip(adjoints[output].along(paths, neuron).chunks(total).map(Vec::from))
            .collect(),
        arrivals: legs.iter().filter(|leg| leg.weight != 0.0).map(|leg| leg.time).collect(),
    };
    Ok(paths.iter().enumerate().map(course).collect())
}
