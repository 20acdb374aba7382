//! EventProp's backward pass on the exact clock.
//!
//! Knots are crossed from the last to the first. Each spike pulls its error from its targets' adjoints,
//! so no arrival is stored or sorted. Paths would be too large to keep for a batch, so where a population
//! needs them, the trial runs again.

use super::Engine;
use super::cells::{Adjoints, Fan, Reading};
use super::forward::{Neuron, Trial};
use crate::Result;
use crate::data::Batch;
use crate::model::VOLTAGE;
use crate::spiking::{Measure, Network, Problem, Source};
use crate::train::Tensor;

/// What all trials of a batch share.
pub struct Pass<'a> {
    pub engine: &'a Engine,
    pub parameters: &'a [Tensor],
    pub batch: &'a Batch<'a>,
    /// The activity targets' terms, by population and neuron.
    pub pushes: &'a [Vec<f64>],
}

/// The summed gradients of a run of trials.
pub struct Chunk {
    pub gradients: Vec<Tensor>,
    /// The knots of a stage as (time, population, neuron, index).
    order: Vec<(f64, usize, usize, usize)>,
}

/// A trial on its way back.
struct Rewind<'a, 'b> {
    pass: &'a Pass<'b>,
    trial: &'a Trial,
    /// By population.
    adjoints: &'a mut [Box<dyn Adjoints + 'b>],
    gradients: &'a mut [Tensor],
}

impl Chunk {
    pub fn new(parameters: &[Tensor]) -> Self {
        Self { gradients: parameters.iter().map(|tensor| Tensor::zeros(tensor.dim())).collect(), order: Vec::new() }
    }

    /// `first` is the position of the first of `trials` in the batch.
    pub fn differentiate(&mut self, pass: &Pass, first: usize, trials: &[Trial]) -> Result<()> {
        let Self { gradients, order } = self;
        gradients.iter_mut().for_each(|gradient| gradient.fill(0.0));
        let mut adjoints: Vec<_> = pass.engine.cells.iter().map(|cells| cells.adjoints()).collect();
        let mut again =
            Trial { keeps_paths: pass.engine.problem.cells.iter().any(Option::is_none), ..Trial::default() };
        for (position, mut trial) in (first..).zip(trials) {
            if again.keeps_paths {
                again.run(pass.engine, pass.parameters, pass.batch, position, &mut Vec::new())?;
                trial = &again;
            }
            Rewind { pass, trial, adjoints: &mut adjoints, gradients }.run(order)?;
        }
        Ok(())
    }
}

/// Takes one trial back, and leaves its `adjoints` at its start.
pub fn rewind<'a>(pass: &Pass<'a>, trial: &Trial, adjoints: &mut [Box<dyn Adjoints + 'a>]) -> Result<()> {
    let Chunk { gradients, order } = &mut Chunk::new(pass.parameters);
    Rewind { pass, trial, adjoints, gradients }.run(order)
}

/// What a loss on the outputs' voltage reads off one of them.
fn reading(problem: &Problem, neuron: &Neuron, error: f64) -> Option<Reading> {
    let (held, peak) = (neuron.walker.release.is_some(), neuron.walker.peak);
    if let Some(scale) = problem.integral_scale() {
        return Some(Reading {
            time: problem.duration,
            variable: problem.integral(),
            error: scale * error,
            held,
            peak_cost: 0.0,
        });
    }
    // Arrivals at one time share the peak's move by their weights.
    let peak_cost = if peak.weight == 0.0 { 0.0 } else { error * peak.slope / peak.weight };
    (problem.loss.measure() == Measure::Max).then_some(Reading {
        time: peak.time,
        variable: VOLTAGE,
        error,
        held,
        peak_cost,
    })
}

impl Rewind<'_, '_> {
    fn run(&mut self, order: &mut Vec<(f64, usize, usize, usize)>) -> Result<()> {
        let (problem, trial) = (&self.pass.engine.problem, self.trial);
        for (population, (adjoints, history)) in self.adjoints.iter_mut().zip(&trial.histories).enumerate() {
            let errors = if population == problem.network.output { &trial.measure_errors[..] } else { &[] };
            let readings =
                history.neurons.iter().zip(errors).filter_map(|(neuron, &error)| reading(problem, neuron, error));
            adjoints.restart(&history.paths, &readings.collect::<Vec<_>>());
            for (time, errors) in problem.readings.times().zip(errors.chunks(history.neurons.len())).rev() {
                (0..)
                    .zip(errors)
                    .for_each(|(neuron, &error)| adjoints.add_reading(&history.paths, neuron, time, error));
            }
        }
        for stage in problem.stages.iter().rev() {
            order.clear();
            for &population in &stage.populations {
                for (neuron, record) in trial.histories[population].neurons.iter().enumerate() {
                    order.extend(record.knots.iter().enumerate().map(|(k, knot)| (knot.time, population, neuron, k)));
                }
            }
            if !stage.inner.is_empty() {
                order.sort_by(|a, b| a.0.total_cmp(&b.0));
            }
            for &(time, population, neuron, index) in order.iter().rev() {
                let history = &trial.histories[population];
                let knot = &history.neurons[neuron].knots[index];
                let mut error =
                    if knot.is_spike { self.pull(Source::Population(population), neuron, time) } else { 0.0 };
                if index == 0 && problem.measure_of(population) == Some(Measure::FirstSpike) {
                    error += trial.measure_errors[neuron];
                }
                self.adjoints[population].cross(
                    &history.paths,
                    neuron,
                    knot,
                    error,
                    self.pass.pushes[population][neuron],
                );
            }
        }
        for (time, channel) in trial.input.iter() {
            self.pull(Source::Input, channel as usize, time);
        }
        // From the last stage on, so that a NaN is blamed on the population where it arose.
        let populations = problem.stages.iter().rev().flat_map(|stage| &stage.populations);
        populations.copied().try_for_each(|k| self.adjoints[k].finish(&trial.histories[k].paths, self.gradients))
    }

    /// Adds the gradients from one spike's arrivals, and returns its `dL/dt`.
    fn pull(&mut self, source: Source, neuron: usize, time: f64) -> f64 {
        const LAYOUT: &str = "tensors are in standard layout";
        let (network, parameters, mut error) = (&self.pass.engine.problem.network, self.pass.parameters, 0.0);
        for (index, projection) in network.outgoing(source) {
            if source == Source::Input && !projection.learns {
                continue;
            }
            let target = &self.trial.histories[projection.to];
            let row = neuron * target.neurons.len()..(neuron + 1) * target.neurons.len();
            let tensors = [Network::weight_tensor(index), Network::delay_tensor(index)];
            let [weights, delays] = tensors.map(|tensor| &parameters[tensor].as_slice().expect(LAYOUT)[row.clone()]);
            let [weight_gradients, delay_gradients] = (self.gradients.get_disjoint_mut(tensors))
                .expect("a projection has two tensors")
                .map(|gradient| &mut gradient.as_slice_mut().expect(LAYOUT)[row.clone()]);
            let fan = Fan { weights, delays, weight_gradients, delay_gradients };
            error += self.adjoints[projection.to].pull(&target.paths, time, fan);
        }
        error
    }
}
