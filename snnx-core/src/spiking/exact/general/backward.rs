//! The adjoint of any model, a leg of its path at a time.
//!
//! ```text
//! p' = -(df/dx)ᵀ p        dL/dθ = ∫ p·df/dθ dt + p(0)·dx(0)/dθ + Σ_arrivals w p·db/dθ + the spikes' terms
//! ```
//!
//! State, adjoint and integral are expanded together. The state starts afresh from the path at each step,
//! since going back it is unstable.

use super::super::cells::{Adjoints, Knot, Path, Reading, Volley};
use super::GeneralCells;
use super::series::{Series, Space};
use crate::Result;
use crate::algebra::{Formulas, dot};
use crate::model::{Crossing, Terms, VOLTAGE};
use crate::train::Tensor;

/// Looser than the forward pass's, so that one step usually covers a leg.
const TOLERANCE: f64 = 1e-12;

/// All of these take the state, the adjoint, the learned parameters' gradients, two numbers, and the parameters.
/// The pairs are for a free and a held neuron.
pub struct Backward {
    flows: [Series; 2],
    /// With the spike's error: the adjoint and the gradients before it.
    spike: Formulas,
    release_error: Formulas,
    /// With the weight of some arrivals, and 1 at the start of the trial: the gradients before that.
    outset: Formulas,
    /// With the weight of a leg's arrivals, and that of one of them: its `dL/dw` and `dL/dd`.
    arrival: [Formulas; 2],
}

impl Backward {
    pub fn new(terms: &Terms, slope_floor: f64) -> Self {
        let (graph, system, learned) = (terms.graph, terms.system, terms.learned());
        let [x, p, sums, numbers] = [system.total, system.total, learned.len(), 2].map(|count| graph.inputs(count));
        let (variables, fixed) = ([&x[..], &p, &sums].concat(), [&numbers[..], &terms.parameters].concat());
        let extract = |outputs: &[_]| graph.extract(&[&variables[..], &fixed].concat(), outputs);
        let summed = |more: &[_]| sums.iter().zip(more).map(|(&sum, &more)| sum + more).collect::<Vec<_>>();
        let drift = |x: &[_], free| terms.holding(&terms.drift(x), graph.constant(free));

        let flows = [1.0, 0.0].map(|free| {
            let forward = drift(&x, free);
            let mut rates: Vec<_> = forward.iter().map(|&rate| -rate).collect();
            rates.extend(graph.pull_back(&forward, &p, &[&x[..], &learned].concat()));
            Series::new(&variables, &rates, &fixed, x[VOLTAGE], vec![0..x.len(), x.len()..2 * x.len()], TOLERANCE)
        });
        let rates = [terms.drift(&x), terms.drift(&terms.reset(&x))];
        let crossing = Crossing { state: x.clone(), rates, least_slope: graph.constant(slope_floor) };
        let before = terms.before_spike(&crossing, system.refractory > 0.0, &p[..system.own], numbers[0]);
        let moved = dot(&p, &terms.arrival()) * numbers[0] + dot(&p, &terms.start()) * numbers[1];
        let arrival = [1.0, 0.0].map(|free| {
            let [before, after] =
                [-numbers[0], numbers[1] - numbers[0]].map(|weight| drift(&terms.after_arrival(&x, weight), free));
            let change: Vec<_> = before.into_iter().zip(after).map(|(before, after)| before - after).collect();
            extract(&[dot(&p, &terms.arrival()), dot(&p, &change)])
        });
        Self {
            flows,
            spike: extract(&[&before[..system.own], &p[system.own..], &summed(&before[system.own..])].concat()),
            release_error: extract(&[terms.release_error(&x, &p)]),
            outset: extract(&summed(&graph.pull_back(&[moved], &[graph.constant(1.0)], &learned))),
            arrival,
        }
    }
}

/// How far a neuron has come back along its path.
#[derive(Default)]
struct Cursor {
    /// What [`Backward`] takes.
    inputs: Vec<f64>,
    /// The legs that are still to be gone back through.
    legs: usize,
    /// How much of the last of them counts, if the loss read the neuron within it.
    cut: Option<f64>,
    /// The leg that ends in the knot which was crossed last.
    crossed: usize,
    /// By leg, the adjoint at its start, once the cursor has been there.
    adjoints: Vec<f64>,
    release_error: f64,
    /// The time of the voltage's peak, and what an arrival then costs per unit of weight and delay.
    peak: (f64, f64),
}

pub struct Cursors<'a> {
    cells: &'a GeneralCells,
    by_neuron: Vec<Cursor>,
    space: Space,
    values: Vec<f64>,
    inputs: Vec<f64>,
}

impl<'a> Cursors<'a> {
    pub fn new(cells: &'a GeneralCells) -> Self {
        let by_neuron = cells.neurons.iter().map(|_| Cursor::default()).collect();
        Self { cells, by_neuron, space: Space::default(), values: Vec::new(), inputs: Vec::new() }
    }

    /// The number of variables, and the place of the two numbers among a cursor's inputs.
    fn layout(&self) -> (usize, usize) {
        let system = &self.cells.system;
        (system.total, 2 * system.total + system.learned.len())
    }

    /// Takes a neuron back to the start of leg number `first`.
    fn rewind(&mut self, path: &Path, neuron: usize, first: usize) {
        let ((total, numbers), cells) = (self.layout(), self.cells);
        while self.by_neuron[neuron].legs > first {
            let Cursor { inputs, legs, cut, adjoints, .. } = &mut self.by_neuron[neuron];
            *legs -= 1;
            let (leg, (start, end)) = (path.legs[*legs], path.states[2 * total * *legs..][..2 * total].split_at(total));
            let mut left = cut.take().map_or(leg.length, |cut| cut.min(leg.length));
            inputs[..total].copy_from_slice(end);
            while left > 0.0 && inputs[total..2 * total].iter().any(|&p| p != 0.0) {
                if left != leg.length {
                    self.inputs.clear();
                    self.inputs.extend(start.iter().chain(&cells.neurons[neuron].parameters));
                    let forward = cells.flows[usize::from(leg.held)].expand(&self.inputs, left, &mut self.space);
                    forward.state_at(left, &mut inputs[..total]);
                }
                let expansion = cells.backward.flows[usize::from(leg.held)].expand(inputs, left, &mut self.space);
                expansion.state_at(expansion.reach, &mut inputs[..numbers]);
                left -= expansion.reach;
            }
            adjoints[*legs * total..][..total].copy_from_slice(&inputs[total..2 * total]);
            self.update(neuron, &cells.backward.outset, [leg.weight, 0.0]);
        }
    }

    /// Lets `formulas` replace the values that come just before the two numbers.
    fn update(&mut self, neuron: usize, formulas: &Formulas, numbers: [f64; 2]) {
        let (end, inputs) = (self.layout().1, &mut self.by_neuron[neuron].inputs);
        inputs[end..][..2].copy_from_slice(&numbers);
        let values = formulas.evaluate(inputs, &mut self.values);
        inputs[end - formulas.outputs().len()..].iter_mut().zip(values).for_each(|(old, new)| *old = new);
    }
}

impl Adjoints for Cursors<'_> {
    fn restart(&mut self, paths: &[Path], readings: &[Reading]) {
        let (total, numbers) = self.layout();
        for (neuron, (cursor, path)) in self.by_neuron.iter_mut().zip(paths).enumerate() {
            cursor.inputs.clear();
            cursor.inputs.resize(numbers + 2, 0.0);
            cursor.inputs.extend(&self.cells.neurons[neuron].parameters);
            cursor.adjoints.clear();
            cursor.adjoints.resize(path.legs.len() * total, 0.0);
            (cursor.legs, cursor.crossed) = (path.legs.len(), path.legs.len());
            (cursor.cut, cursor.release_error, cursor.peak) = (None, 0.0, (0.0, 0.0));
            if let Some(reading) = readings.get(neuron) {
                cursor.inputs[total + reading.variable] = reading.error;
                cursor.legs = path.legs.partition_point(|leg| leg.time < reading.time);
                cursor.cut = path.legs[..cursor.legs].last().map(|leg| reading.time - leg.time);
                cursor.peak = (reading.time, reading.peak_cost);
            }
        }
    }

    fn add_reading(&mut self, paths: &[Path], neuron: usize, time: f64, error: f64) {
        self.rewind(&paths[neuron], neuron, paths[neuron].legs.partition_point(|leg| leg.time < time));
        let total = self.layout().0;
        self.by_neuron[neuron].inputs[total + VOLTAGE] += error;
    }

    fn cross(&mut self, paths: &[Path], neuron: usize, knot: &Knot, error: f64, push: f64) {
        let (path, total, backward) = (&paths[neuron], self.layout().0, &self.cells.backward);
        let earlier = &path.legs[..self.by_neuron[neuron].crossed];
        let leg = earlier.iter().rposition(|leg| leg.ends_in_knot).expect("each knot ends a leg");
        self.rewind(path, neuron, leg + 1);
        let cursor = &mut self.by_neuron[neuron];
        cursor.crossed = leg;
        cursor.inputs[..total].copy_from_slice(&path.states[(2 * leg + 1) * total..][..total]);
        if knot.is_spike {
            let error = error + std::mem::take(&mut cursor.release_error);
            self.update(neuron, &backward.spike, [error, 0.0]);
            self.by_neuron[neuron].inputs[total + VOLTAGE] += push;
        } else {
            cursor.release_error = backward.release_error.evaluate(&cursor.inputs, &mut self.values).sum();
        }
    }

    fn pull(&mut self, paths: &[Path], volley: Volley) {
        let (total, numbers) = self.layout();
        volley.pull_each(|target, arrival, weight| {
            let (path, mut gain) = (&paths[target], 0.0);
            // A peak that an arrival makes moves with it.
            let (peak, peak_cost) = self.by_neuron[target].peak;
            let mut cost = if peak == arrival { weight * peak_cost } else { 0.0 };
            // Each arrival that can matter starts a leg.
            let last = path.legs.partition_point(|leg| leg.time <= arrival).checked_sub(1);
            if let Some(index) = last.filter(|&index| path.legs[index].time == arrival) {
                self.rewind(path, target, index);
                let (cursor, leg) = (&self.by_neuron[target], path.legs[index]);
                self.inputs.clone_from(&cursor.inputs);
                self.inputs[..total].copy_from_slice(&path.states[2 * index * total..][..total]);
                self.inputs[total..2 * total].copy_from_slice(&cursor.adjoints[index * total..][..total]);
                self.inputs[numbers..][..2].copy_from_slice(&[leg.weight, weight]);
                let terms = self.cells.backward.arrival[usize::from(leg.held)].evaluate(&self.inputs, &mut self.values);
                [&mut gain, &mut cost].into_iter().zip(terms).for_each(|(sum, term)| *sum += term);
            }
            [gain, cost]
        });
    }

    fn along(&mut self, paths: &[Path], neuron: usize) -> &[f64] {
        self.rewind(&paths[neuron], neuron, 0);
        &self.by_neuron[neuron].adjoints
    }

    fn finish(&mut self, paths: &[Path], gradients: &mut [Tensor]) -> Result<()> {
        let ((total, numbers), system) = (self.layout(), &self.cells.system);
        for (neuron, path) in paths.iter().enumerate() {
            if !system.learned.is_empty() {
                self.rewind(path, neuron, 0);
                self.update(neuron, &self.cells.backward.outset, [0.0, 1.0]);
            }
            let inputs = &self.by_neuron[neuron].inputs;
            if !inputs[total..numbers].iter().all(|value| value.is_finite()) {
                return Err(system.diverged("gradient", neuron));
            }
            for (&parameter, sum) in system.learned.iter().zip(&inputs[2 * total..]) {
                gradients[system.tensors[parameter]][(0, neuron)] += sum;
            }
        }
        Ok(())
    }
}
