//! EventProp's backward pass on the exact clock.
//!
//! Arrivals do not change the adjoint, so a neuron's adjoint at any time follows from its next
//! anchor. Each spike pulls its error from its targets that way, and no arrival is stored or sorted.

use super::Engine;
use super::cells::{Anchor, Fan};
use super::forward::Trial;
use crate::model::{MAX_STATE, VOLTAGE};
use crate::spiking::{Measure, Network, Source};
use crate::train::Tensor;

/// The summed gradients of a run of trials.
pub struct Chunk {
    pub gradients: Vec<Tensor>,
    /// By population and neuron, latest first.
    anchors: Vec<Vec<Vec<Anchor>>>,
    /// The knots of a stage as (time, population, neuron, index).
    order: Vec<(f64, usize, usize, usize)>,
}

impl Chunk {
    pub fn new(parameters: &[Tensor]) -> Self {
        let gradients = parameters.iter().map(|tensor| Tensor::zeros(tensor.dim())).collect();
        Self { gradients, anchors: Vec::new(), order: Vec::new() }
    }

    /// `pushes` are the activity targets' terms, by population and neuron.
    pub fn differentiate(&mut self, engine: &Engine, parameters: &[Tensor], pushes: &[Vec<f64>], trials: &[Trial]) {
        self.gradients.iter_mut().for_each(|gradient| gradient.fill(0.0));
        for trial in trials {
            self.anchor_loss(engine, trial);
            self.add_trial(engine, parameters, pushes, trial);
        }
    }

    /// Clears all anchors, and sets those of a loss on the outputs' voltage.
    fn anchor_loss(&mut self, engine: &Engine, trial: &Trial) {
        let (problem, output) = (&engine.problem, engine.problem.network.output);
        self.anchors.resize_with(trial.histories.len(), Vec::new);
        for (anchors, history) in self.anchors.iter_mut().zip(&trial.histories) {
            anchors.resize_with(history.neurons.len(), Vec::new);
            anchors.iter_mut().for_each(Vec::clear);
        }
        let outputs = trial.histories[output].neurons.iter().zip(&trial.measure_errors);
        for ((neuron, &error), anchors) in outputs.zip(&mut self.anchors[output]) {
            let (held, peak) = (neuron.walker.release.is_some(), neuron.walker.peak);
            let mut anchor =
                Anchor { time: problem.duration, adjoint: [0.0; MAX_STATE], held, release_error: 0.0, peak_cost: 0.0 };
            if let Some(scale) = problem.integral_scale() {
                anchor.adjoint[problem.cells[output].integral()] = scale * error;
            } else if problem.loss.measure() == Measure::Max {
                anchor.time = peak.time;
                anchor.adjoint[VOLTAGE] = error;
                // Arrivals at one time share the peak's move by their weights.
                anchor.peak_cost = if peak.weight == 0.0 { 0.0 } else { error * peak.slope / peak.weight };
            } else {
                continue;
            }
            anchors.push(anchor);
        }
    }

    fn add_trial(&mut self, engine: &Engine, parameters: &[Tensor], pushes: &[Vec<f64>], trial: &Trial) {
        let problem = &engine.problem;
        let reads_first_spikes = problem.loss.measure() == Measure::FirstSpike;
        let mut order = std::mem::take(&mut self.order);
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
                let knot = &trial.histories[population].neurons[neuron].knots[index];
                let mut error = 0.0;
                if knot.is_spike {
                    error = self.pull(engine, parameters, Source::Population(population), neuron, time);
                }
                if reads_first_spikes && population == problem.network.output && index == 0 {
                    error += trial.measure_errors[neuron];
                }
                let anchors = &mut self.anchors[population][neuron];
                anchors.push(engine.cells[population].cross(knot, anchors.last(), error, pushes[population][neuron]));
            }
        }
        self.order = order;
        for (time, channel) in trial.input.iter() {
            self.pull(engine, parameters, Source::Input, channel as usize, time);
        }
    }

    /// Adds the gradients from one spike's arrivals, and returns its `dL/dt`.
    fn pull(&mut self, engine: &Engine, parameters: &[Tensor], source: Source, neuron: usize, time: f64) -> f64 {
        const LAYOUT: &str = "tensors are in standard layout";
        let mut error = 0.0;
        for (index, projection) in engine.problem.network.outgoing(source) {
            if source == Source::Input && !projection.learns {
                continue;
            }
            let anchors = &self.anchors[projection.to];
            let row = neuron * anchors.len()..(neuron + 1) * anchors.len();
            let tensors = [Network::weight_tensor(index), Network::delay_tensor(index)];
            let [weights, delays] = tensors.map(|tensor| &parameters[tensor].as_slice().expect(LAYOUT)[row.clone()]);
            let [weight_gradients, delay_gradients] = (self.gradients.get_disjoint_mut(tensors))
                .expect("a projection has two tensors")
                .map(|gradient| &mut gradient.as_slice_mut().expect(LAYOUT)[row.clone()]);
            error += engine.cells[projection.to].pull(
                time,
                Fan { weights, delays, weight_gradients, delay_gradients },
                anchors,
            );
        }
        error
    }
}
