//! EventProp's backward pass on the exact clock.
//!
//! Knots are crossed from the last to the first. Each spike pulls its error from its targets' adjoints,
//! so no arrival is stored or sorted. Paths would be too large to keep for a batch, so where a population
//! needs them, the trial runs again.

use super::Engine;
use super::cells::{Adjoints, Reading, Volley};
use super::fans::{Fan, Fans};
use super::forward::{Neuron, Trial};
use crate::Result;
use crate::data::Batch;
use crate::model::VOLTAGE;
use crate::spiking::{Measure, Problem, Source};
use crate::train::Tensor;

/// What all trials of a batch share.
pub struct Pass<'a> {
    pub engine: &'a Engine,
    pub batch: &'a Batch<'a>,
    /// The activity targets' terms, by population and neuron.
    pub pushes: &'a [Vec<f64>],
}

/// The summed gradients of a run of trials.
pub struct Chunk {
    /// By projection.
    pub synapses: Vec<Vec<Fan>>,
    /// By tensor, and empty for those of projections.
    pub models: Vec<Tensor>,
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
    synapses: &'a mut [Vec<Fan>],
}

impl Chunk {
    pub fn new(engine: &Engine, parameters: &[Tensor]) -> Self {
        let zeros = |(k, tensor): (usize, &Tensor)| {
            Tensor::zeros(if k < 2 * engine.fans.len() { (0, 0) } else { tensor.dim() })
        };
        Self {
            synapses: engine.fans.iter().map(Fans::zeros).collect(),
            models: parameters.iter().enumerate().map(zeros).collect(),
            order: Vec::new(),
            errors: Vec::new(),
        }
    }

    /// `first` is the position of the first of `trials` in the batch.
    pub fn differentiate(&mut self, pass: &Pass, first: usize, trials: &[Trial]) -> Result<()> {
        self.synapses.iter_mut().for_each(|gradients| gradients.fill(Fan::default()));
        self.models.iter_mut().for_each(|gradient| gradient.fill(0.0));
        let mut adjoints: Vec<_> = pass.engine.cells.iter().map(|cells| cells.adjoints()).collect();
        let mut again =
            Trial { keeps_paths: pass.engine.problem.cells.iter().any(Option::is_none), ..Trial::default() };
        for (position, mut trial) in (first..).zip(trials) {
            if again.keeps_paths {
                again.run(pass.engine, pass.batch, position, &mut Vec::new())?;
                trial = &again;
            }
            self.rewind(pass, trial, &mut adjoints)?;
        }
        Ok(())
    }

    /// Takes one trial back, and leaves its `adjoints` at its start.
    pub fn rewind<'a>(
        &mut self,
        pass: &Pass<'a>,
        trial: &Trial,
        adjoints: &mut [Box<dyn Adjoints + 'a>],
    ) -> Result<()> {
        Rewind { pass, trial, adjoints, synapses: &mut self.synapses }.run(&mut self.order, &mut self.errors);
        // From the last stage on, so that a NaN is blamed on the population where it arose.
        let populations = pass.engine.problem.stages.iter().rev().flat_map(|stage| &stage.populations);
        populations.copied().try_for_each(|k| adjoints[k].finish(&trial.histories[k].paths, &mut self.models))
    }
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
    fn run(&mut self, order: &mut Vec<Crossing>, by_spike: &mut Vec<Vec<f64>>) {
        let (problem, trial) = (&self.pass.engine.problem, self.trial);
        for (population, (adjoints, history)) in self.adjoints.iter_mut().zip(&trial.histories).enumerate() {
            let errors = if population == problem.network.output { &trial.measure_errors[..] } else { &[] };
            let readings =
                history.neurons.iter().zip(errors).filter_map(|(neuron, &error)| reading(problem, neuron, error));
            adjoints.restart(&history.paths, &readings.collect::<Vec<_>>());
            adjoints.expect(trial.arrivals_at(&problem.network, population));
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
                        self.pull(inner, (&[time], &[neuron as u32]), Some(time), std::slice::from_mut(&mut error));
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
    }

    /// Makes `errors` those of a source's spikes, from all its projections but the `inner` ones.
    fn pull_from_later_stages(&mut self, source: Source, inner: &[usize], errors: &mut Vec<f64>) {
        let (problem, spikes) = (&self.pass.engine.problem, self.trial.spikes_of(source));
        errors.clear();
        errors.resize(spikes.times.len(), 0.0);
        for (index, projection) in problem.network.outgoing(source) {
            if !inner.contains(&index) && (source != Source::Input || projection.learns) {
                self.pull(index, (&spikes.times, &spikes.channels), None, errors);
            }
        }
    }

    /// Adds the gradients from the arrivals of some spikes, and adds to their `errors`.
    fn pull(&mut self, projection: usize, (times, sources): (&[f64], &[u32]), now: Option<f64>, errors: &mut [f64]) {
        let (engine, gradients) = (self.pass.engine, &mut self.synapses[projection]);
        let (to, fans) = (engine.problem.network.projections[projection].to, &engine.fans[projection]);
        self.adjoints[to]
            .pull(&self.trial.histories[to].paths, Volley { times, sources, fans, now, gradients, errors });
    }
}
