//! Neurons of any model, each with parameters of its own, on the exact clock.

mod backward;
mod polynomial;
mod recurrence;
mod series;

use std::cell::RefCell;

use self::backward::{Backward, Cursors};
use self::series::{Expansion, Series, Space};
use super::cells::{Adjoints, Arrival, Cells, Knot, Leg, Path, Peak, Walker};
use crate::Result;
use crate::algebra::{Formulas, Graph};
use crate::model::{Jump, MAX_NEURON, System, Terms, VOLTAGE};
use crate::spiking::{Measure, Problem};
use crate::train::Tensor;

/// All its formulas take a state, then a neuron's parameters.
pub struct GeneralCells {
    system: System,
    /// Free, then held. They watch the threshold function, or else the voltage.
    flows: [Series; 2],
    /// The state at the start of a trial, then what an arrival adds.
    outset: Formulas,
    reset: Formulas,
    level: Formulas,
    backward: Backward,
    neurons: Vec<Loaded>,
    pace: f64,
    measure: Option<Measure>,
    slope_floor: f64,
    duration: f64,
}

/// What follows from one neuron's parameters.
struct Loaded {
    parameters: Vec<f64>,
    start: Vec<f64>,
    arrival: Vec<f64>,
}

#[derive(Default)]
struct Scratch {
    space: Space,
    /// The state, then the parameters.
    inputs: Vec<f64>,
}

impl GeneralCells {
    pub fn new(problem: &Problem, population: usize) -> Self {
        let (system, graph) = (&problem.systems[population], Graph::default());
        let (terms, x) = (Terms::new(system, &graph), graph.inputs(system.total));
        let watched = if system.fires() { terms.threshold(&x) } else { x[VOLTAGE] };
        let flows = [1.0, 0.0].map(|free| {
            let rates = terms.holding(&terms.drift(&x), graph.constant(free));
            Series::new(&x, &rates, &terms.parameters, watched, std::iter::once(0..x.len()).collect(), 1e-16)
        });
        Self {
            flows,
            outset: graph.extract(&terms.parameters, &[terms.start(), terms.arrival()].concat()),
            reset: graph.extract(&[&x[..], &terms.parameters].concat(), &terms.reset(&x)),
            level: graph.extract(&[&x[..], &terms.parameters].concat(), &[terms.threshold(&x)]),
            backward: Backward::new(&terms, problem.slope_floor),
            system: system.clone(),
            neurons: Vec::new(),
            pace: 0.0,
            measure: problem.measure_of(population),
            slope_floor: problem.slope_floor,
            duration: problem.duration,
        }
    }

    /// Moves on to `to` with no arrival on the way, or to the first knot before it.
    fn coast(&self, walker: &mut Walker, to: f64, scratch: &mut Scratch, mut path: Option<&mut Path>) -> Option<Knot> {
        let (Scratch { space, inputs }, system) = (scratch, &self.system);
        let (held, stop) = (walker.release.is_some(), walker.release.map_or(to, |release| release.min(to)));
        loop {
            let (from, span) = (walker.time, stop - walker.time);
            let expansion = self.flows[usize::from(held)].expand(inputs, span, space);
            let spike =
                (system.fires() && !held).then(|| expansion.watched().first_rise(0.0, 0.0, expansion.reach)).flatten();
            let length = spike.unwrap_or(expansion.reach);
            // A NaN spoils the state and ends the walk, and the trial's end reports it.
            walker.time = if length < span { stop.min(from + length) } else { stop };
            if self.measure == Some(Measure::Max) {
                climb(&expansion, [from, walker.time], &mut walker.peak);
            }
            let is_knot = spike.is_some() || (walker.time == stop && stop < to);
            let weight = std::mem::take(&mut walker.trodden.1);
            path.iter_mut().for_each(|path| path.states.extend(&inputs[..system.total]));
            expansion.state_at(length, &mut inputs[..system.total]);
            if let Some(path) = &mut path {
                path.states.extend(&inputs[..system.total]);
                path.legs.push(Leg { time: from, length, held, weight, ends_in_knot: is_knot });
                walker.trodden.0 += 1;
            }
            if is_knot {
                let grazes = spike.is_some_and(|time| expansion.watched().slope().at(time) < self.slope_floor);
                if spike.is_some() {
                    let after = self.reset.at(inputs);
                    inputs[..system.total].copy_from_slice(&after);
                }
                walker.release = spike.filter(|_| system.refractory > 0.0).map(|_| walker.time + system.refractory);
                let is_stuck = walker.release.is_none() && self.level.at(inputs)[0] >= 0.0;
                let jump = Jump { shift: [0.0; MAX_NEURON], timing: [0.0; MAX_NEURON] };
                return Some(Knot { time: walker.time, is_spike: spike.is_some(), grazes, is_stuck, jump });
            } else if walker.time == stop {
                return None;
            }
        }
    }
}

/// Through one step between two times: waits for the voltage to pass the peak, follows it to its top, and repeats.
fn climb(expansion: &Expansion, [from, to]: [f64; 2], peak: &mut Peak) {
    let (voltage, mut time) = (expansion.watched(), 0.0);
    while let Some(passing) = voltage.first_rise(peak.level_above(), time, expansion.reach) {
        let top = voltage.slope().negated().first_rise(0.0, passing, expansion.reach);
        time = top.unwrap_or(expansion.reach);
        let when = top.map_or(to, |top| to.min(from + top));
        *peak = Peak { voltage: voltage.at(time), time: when, slope: voltage.slope().at(time), weight: 0.0 };
        if top.is_none() {
            break;
        }
    }
}

impl Cells for GeneralCells {
    fn load(&mut self, tensors: &[Tensor]) -> Result<()> {
        self.pace = self.system.examine(tensors)?;
        let loaded = |neuron| {
            let parameters = self.system.parameters_of(tensors, neuron);
            let mut start = self.outset.at(&parameters);
            Loaded { arrival: start.split_off(self.system.total), start, parameters }
        };
        self.neurons = (0..self.system.size).map(loaded).collect();
        Ok(())
    }

    fn pace(&self) -> f64 {
        self.pace
    }

    fn start(&self, neuron: usize) -> Walker {
        Walker::new(neuron, &self.neurons[neuron].start)
    }

    fn walk(
        &self,
        walker: &mut Walker,
        arrivals: &[Arrival],
        until: f64,
        mut path: Option<&mut Path>,
    ) -> (usize, Option<Knot>) {
        thread_local!(static SCRATCH: RefCell<Scratch> = RefCell::default());
        let (own, total) = (&self.neurons[walker.neuron], self.system.total);
        if let Some(path) = &mut path {
            path.legs.truncate(walker.trodden.0);
            path.states.truncate(walker.trodden.0 * 2 * total);
        }
        let is_read = self.measure.is_some_and(|measure| measure != Measure::FirstSpike);
        if !is_read && walker.release.is_some_and(|release| release >= self.duration) {
            return (arrivals.len(), None);
        }
        SCRATCH.with_borrow_mut(|scratch| {
            scratch.inputs.clear();
            scratch.inputs.extend(walker.state[..total].iter().chain(&own.parameters));
            let mut taken = 0;
            let knot = loop {
                let arrival = arrivals.get(taken);
                let to = arrival.map_or(until, |arrival| arrival.time);
                if to > walker.time
                    && let Some(knot) = self.coast(walker, to, scratch, path.as_deref_mut())
                {
                    break Some(knot);
                }
                let Some(arrival) = arrival else { break None };
                scratch.inputs.iter_mut().zip(&own.arrival).for_each(|(x, jump)| *x += arrival.weight * jump);
                walker.trodden.1 += arrival.weight;
                walker.peak.note(arrival);
                taken += 1;
            };
            walker.state[..total].copy_from_slice(&scratch.inputs[..total]);
            (taken, knot)
        })
    }

    fn adjoints(&self) -> Box<dyn Adjoints + '_> {
        Box::new(Cursors::new(self))
    }
}
