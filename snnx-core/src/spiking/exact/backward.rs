//! EventProp's backward pass on the exact clock.
//!
//! Knots are crossed from the last to the first. Each spike pulls its error from its targets' adjoints,
//! so no arrival is stored or sorted. Paths would be too large to keep for a batch, so where a population
//! needs them, the trial runs again.

use std::ops::Range;

use super::Engine;
use super::cells::{Adjoints, Fan, Reading};
use super::forward::{Neuron, Trial};
use super::inbox::{LANES, Volley, part_of_row};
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
    order: Vec<Crossing>,
    /// `dL/dt` of a stage's spikes, by population.
    errors: Vec<Vec<f64>>,
}

/// A knot, with its place among its neuron's. If it is a spike, `slot` is its place among its population's.
struct Crossing {
    time: f64,
    population: usize,
    neuron: usize,
    index: usize,
    slot: usize,
}

/// A trial on its way back.
struct Rewind<'a, 'b> {
    pass: &'a Pass<'b>,
    trial: &'a Trial,
    /// By population.
    adjoints: &'a mut [Box<dyn Adjoints + 'b>],
    gradients: &'a mut [Tensor],
    /// By population, the neurons that take their arrivals at once.
    widths: Vec<usize>,
}

impl Chunk {
    pub fn new(parameters: &[Tensor]) -> Self {
        Self {
            gradients: parameters.iter().map(|tensor| Tensor::zeros(tensor.dim())).collect(),
            order: Vec::new(),
            errors: Vec::new(),
        }
    }

    /// `first` is the position of the first of `trials` in the batch.
    pub fn differentiate(&mut self, pass: &Pass, first: usize, trials: &[Trial]) -> Result<()> {
        let Self { gradients, order, errors } = self;
        gradients.iter_mut().for_each(|gradient| gradient.fill(0.0));
        let mut adjoints: Vec<_> = pass.engine.cells.iter().map(|cells| cells.adjoints()).collect();
        let mut again =
            Trial { keeps_paths: pass.engine.problem.cells.iter().any(Option::is_none), ..Trial::default() };
        for (position, mut trial) in (first..).zip(trials) {
            if again.keeps_paths {
                again.run(pass.engine, pass.parameters, pass.batch, position, &mut Vec::new())?;
                trial = &again;
            }
            Rewind { pass, trial, adjoints: &mut adjoints, gradients, widths: Vec::new() }.run(order, errors)?;
        }
        Ok(())
    }
}

/// Takes one trial back, and leaves its `adjoints` at its start.
pub fn rewind<'a>(pass: &Pass<'a>, trial: &Trial, adjoints: &mut [Box<dyn Adjoints + 'a>]) -> Result<()> {
    let Chunk { gradients, order, errors } = &mut Chunk::new(pass.parameters);
    Rewind { pass, trial, adjoints, gradients, widths: Vec::new() }.run(order, errors)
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
    fn run(&mut self, order: &mut Vec<Crossing>, by_spike: &mut Vec<Vec<f64>>) -> Result<()> {
        let (problem, trial) = (&self.pass.engine.problem, self.trial);
        for (population, (adjoints, history)) in self.adjoints.iter_mut().zip(&trial.histories).enumerate() {
            let errors = if population == problem.network.output { &trial.measure_errors[..] } else { &[] };
            let readings =
                history.neurons.iter().zip(errors).filter_map(|(neuron, &error)| reading(problem, neuron, error));
            adjoints.restart(&history.paths, &readings.collect::<Vec<_>>());
            let is_blocked = adjoints.expect(self.pass.engine.level, trial.arrivals_at(&problem.network, population));
            self.widths.push(if is_blocked { LANES } else { history.neurons.len() });
            for (time, errors) in problem.readings.times().zip(errors.chunks(history.neurons.len())).rev() {
                (0..)
                    .zip(errors)
                    .for_each(|(neuron, &error)| adjoints.add_reading(&history.paths, neuron, time, error));
            }
        }
        by_spike.resize_with(trial.histories.len() + 1, Vec::new);
        for stage in problem.stages.iter().rev() {
            order.clear();
            for &population in &stage.populations {
                self.pull_from_later_stages(Source::Population(population), &stage.inner, &mut by_spike[population]);
                let mut slot = 0;
                for (neuron, record) in trial.histories[population].neurons.iter().enumerate() {
                    for (index, knot) in record.knots.iter().enumerate() {
                        order.push(Crossing { time: knot.time, population, neuron, index, slot });
                        slot += usize::from(knot.is_spike);
                    }
                }
            }
            if !stage.inner.is_empty() {
                order.sort_by(|a, b| a.time.total_cmp(&b.time));
            }
            for &Crossing { time, population, neuron, index, slot } in order.iter().rev() {
                let history = &trial.histories[population];
                let knot = &history.neurons[neuron].knots[index];
                let mut error = if knot.is_spike { by_spike[population][slot] } else { 0.0 };
                for &inner in stage.inner.iter().filter(|_| knot.is_spike) {
                    let projection = &problem.network.projections[inner];
                    if projection.from == Source::Population(population) {
                        let targets = 0..problem.systems[projection.to].size;
                        self.pull(inner, (neuron, &[time]), targets, time, std::slice::from_mut(&mut error));
                    }
                }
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
        self.pull_from_later_stages(Source::Input, &[], &mut by_spike[trial.histories.len()]);
        // From the last stage on, so that a NaN is blamed on the population where it arose.
        let populations = problem.stages.iter().rev().flat_map(|stage| &stage.populations);
        populations.copied().try_for_each(|k| self.adjoints[k].finish(&trial.histories[k].paths, self.gradients))
    }

    /// Makes `errors` those of a source's spikes, from all its projections but the `inner` ones.
    fn pull_from_later_stages(&mut self, source: Source, inner: &[usize], errors: &mut Vec<f64>) {
        let (problem, spikes) = (&self.pass.engine.problem, self.trial.spikes_of(source));
        errors.clear();
        errors.resize(spikes.times.len(), 0.0);
        for (index, projection) in problem.network.outgoing(source) {
            let (size, width) = (problem.systems[projection.to].size, self.widths[projection.to]);
            let is_needed = !inner.contains(&index) && (source != Source::Input || projection.learns);
            for first in (0..size).step_by(width).filter(|_| is_needed) {
                let mut slot = 0;
                for (neuron, times) in spikes.by_channel() {
                    self.pull(index, (neuron, times), first..size.min(first + width), f64::MIN, &mut errors[slot..]);
                    slot += times.len();
                }
            }
        }
    }

    /// Adds the gradients from the arrivals of one neuron's spikes at some `targets`, and adds to their `errors`.
    #[inline(always)]
    fn pull(
        &mut self,
        projection: usize,
        (neuron, times): (usize, &[f64]),
        targets: Range<usize>,
        settled: f64,
        errors: &mut [f64],
    ) {
        let (to, tensors) = (
            self.pass.engine.problem.network.projections[projection].to,
            [Network::weight_tensor(projection), Network::delay_tensor(projection)],
        );
        let row = part_of_row(&self.pass.parameters[tensors[0]], neuron, &targets);
        let [weight_gradients, delay_gradients] = (self.gradients.get_disjoint_mut(tensors))
            .expect("a projection has two tensors")
            .map(|gradient| &mut gradient.as_slice_mut().expect("tensors are in standard layout")[row.clone()]);
        let volley = Volley::new(self.pass.parameters, projection, neuron, targets, times);
        self.adjoints[to]
            .pull(&self.trial.histories[to].paths, Fan { volley, settled, weight_gradients, delay_gradients, errors });
    }
}
