//! Linear neurons that are all alike, on the exact clock.
//!
//! Arrivals do not change their adjoint, so at any time it follows from the next anchor, and no path is kept.

use std::array::from_fn;

use super::cells::{Adjoints, Arrival, Cells, Fan, Knot, Path, Peak, Reading, Walker};
use super::flow::Flow;
use super::watch::Watch;
use crate::model::{Cell, Jump, Linear, MAX_STATE, SpikeRule, VOLTAGE, dot};
use crate::spiking::{Measure, Problem};

pub struct LinearCells<const M: usize, const N: usize> {
    size: usize,
    start: [f64; MAX_STATE],
    arrival: [f64; N],
    /// Free, then held.
    flows: [Flow<N>; 2],
    /// `A b` for each flow: what an arrival adds to the rates.
    arrival_rates: [[f64; N]; 2],
    rule: SpikeRule<f64, M>,
    refractory: f64,
    search: Search<N>,
    /// Whether the loss reads the state, so that it matters even after the last possible spike.
    is_read: bool,
    duration: f64,
}

/// What to look out for between arrivals.
enum Search<const N: usize> {
    Nothing,
    Spike(Watch<N>),
    Peak { voltage: Watch<N>, falling: Watch<N> },
}

#[inline(always)]
fn resized<const FROM: usize, const TO: usize>(values: &[f64; FROM]) -> [f64; TO] {
    from_fn(|k| if k < FROM { values[k] } else { 0.0 })
}

impl<const M: usize, const N: usize> LinearCells<M, N> {
    pub fn new(problem: &Problem, population: usize, cell: &Cell) -> Self {
        let (measure, duration) = (problem.measure_of(population), problem.duration);
        let flows = [cell.drift, cell.held_drift()].map(|drift| Flow::new(drift.leading(), duration));
        let arrival = resized(&cell.arrival);
        let watch = |function| Watch::new(function, &flows[0], duration);
        let voltage = Linear::variable(VOLTAGE);
        let search = match (cell.firing, measure) {
            (Some(firing), _) => Search::Spike(watch(firing.threshold.resized())),
            (None, Some(Measure::Max)) => {
                Search::Peak { voltage: watch(voltage), falling: watch(voltage.after(&flows[0].drift).negated()) }
            }
            (None, _) => Search::Nothing,
        };
        let refractory = cell.firing.map_or(0.0, |firing| firing.refractory);
        Self {
            size: problem.network.populations[population].size,
            start: cell.start,
            arrival,
            arrival_rates: flows.each_ref().map(|flow| flow.drift.matrix.map(|row| dot(&row, &arrival))),
            flows,
            rule: SpikeRule::new(cell, refractory > 0.0, problem.slope_floor),
            refractory,
            search,
            is_read: measure.is_some_and(|measure| measure != Measure::FirstSpike),
            duration,
        }
    }

    /// Moves on to `to` with no arrival on the way, or to the first knot before it.
    #[inline(always)]
    fn coast(&self, state: &mut [f64; N], walker: &mut Walker, to: f64) -> Option<Knot> {
        let from = std::mem::replace(&mut walker.time, to);
        if let Some(release) = walker.release {
            walker.time = release.min(to);
            *state = self.flows[1].advance(*state, walker.time - from);
            walker.release = walker.release.filter(|_| release >= to);
            return (release < to).then(|| self.knot(state, release, false));
        }
        match &self.search {
            Search::Nothing => *state = self.flows[0].advance(*state, to - from),
            Search::Peak { voltage, falling } => self.climb(voltage, falling, state, from, to, &mut walker.peak),
            Search::Spike(threshold) => {
                walker.time = (from + threshold.advance(&self.flows[0], state, to - from, 0.0)?).min(to);
                let knot = self.knot(state, walker.time, true);
                let after = self.rule.after_reset(&resized(state));
                state[..M].copy_from_slice(&after);
                walker.release = (self.refractory > 0.0).then_some(walker.time + self.refractory);
                return Some(knot);
            }
        }
        None
    }

    fn knot(&self, state: &[f64; N], time: f64, is_spike: bool) -> Knot {
        let rate = resized(&self.flows[0].drift.at(state));
        let (jump, grazes) =
            if is_spike { self.rule.at_spike(&resized(state), &rate) } else { (self.rule.at_release(&rate), false) };
        let own = resized(state);
        let is_stuck = (!is_spike || self.refractory == 0.0)
            && self.rule.level(&if is_spike { self.rule.after_reset(&own) } else { own }) >= 0.0;
        Knot {
            time,
            is_spike,
            grazes,
            is_stuck,
            jump: Jump { shift: resized(&jump.shift), timing: resized(&jump.timing) },
        }
    }

    /// Advances from `time` to `to`: waits for the voltage to pass the peak, follows it to its top, and repeats.
    fn climb(
        &self,
        voltage: &Watch<N>,
        falling: &Watch<N>,
        state: &mut [f64; N],
        mut time: f64,
        to: f64,
        peak: &mut Peak,
    ) {
        let flow = &self.flows[0];
        while let Some(wait) = voltage.advance(flow, state, to - time, peak.level_above()) {
            time = (time + wait).min(to);
            let top = falling.advance(flow, state, to - time, 0.0);
            time = top.map_or(to, |rise| (time + rise).min(to));
            *peak = Peak { voltage: state[VOLTAGE], time, slope: flow.drift.at(state)[VOLTAGE], weight: 0.0 };
            if top.is_none() {
                break;
            }
        }
    }
}

impl<const M: usize, const N: usize> Cells for LinearCells<M, N> {
    fn pace(&self) -> f64 {
        self.flows[0].drift.norm()
    }

    fn start(&self, neuron: usize) -> Walker {
        Walker::new(neuron, &self.start)
    }

    fn walk(
        &self,
        walker: &mut Walker,
        arrivals: &[Arrival],
        until: f64,
        _: Option<&mut Path>,
    ) -> (usize, Option<Knot>) {
        if !self.is_read && walker.release.is_some_and(|release| release >= self.duration) {
            return (arrivals.len(), None);
        }
        let mut state: [f64; N] = resized(&walker.state);
        let mut taken = 0;
        let knot = loop {
            let arrival = arrivals.get(taken);
            let to = arrival.map_or(until, |arrival| arrival.time);
            if to > walker.time
                && let Some(knot) = self.coast(&mut state, walker, to)
            {
                break Some(knot);
            }
            let Some(arrival) = arrival else { break None };
            state = from_fn(|k| if k < M { state[k] } else { state[k] + arrival.weight * self.arrival[k] });
            walker.peak.note(arrival);
            taken += 1;
        };
        walker.state[..N].copy_from_slice(&state);
        (taken, knot)
    }

    fn adjoints(&self) -> Box<dyn Adjoints + '_> {
        Box::new(Anchors { cells: self, by_neuron: vec![Vec::new(); self.size] })
    }
}

/// The adjoint just before `time`, which gives it for any earlier time back to the next anchor.
#[derive(Clone, Copy)]
struct Anchor<const N: usize> {
    time: f64,
    adjoint: [f64; N],
    /// Whether the neuron is refractory before `time`.
    held: bool,
    /// What the end of that hold adds to the error of the spike that began it.
    release_error: f64,
    peak_cost: f64,
}

impl<const N: usize> Anchor<N> {
    #[inline(always)]
    fn adjoint_at(&self, flows: &[Flow<N>; 2], time: f64) -> [f64; N] {
        flows[usize::from(self.held)].rewind(self.adjoint, self.time - time)
    }
}

struct Anchors<'a, const M: usize, const N: usize> {
    cells: &'a LinearCells<M, N>,
    /// Latest first.
    by_neuron: Vec<Vec<Anchor<N>>>,
}

impl<const M: usize, const N: usize> Adjoints for Anchors<'_, M, N> {
    fn restart(&mut self, _: &[Path], readings: &[Reading]) {
        self.by_neuron.iter_mut().for_each(Vec::clear);
        for (anchors, &Reading { time, variable, error, held, peak_cost }) in self.by_neuron.iter_mut().zip(readings) {
            let adjoint = from_fn(|k| if k == variable { error } else { 0.0 });
            anchors.push(Anchor { time, adjoint, held, release_error: 0.0, peak_cost });
        }
    }

    fn cross(&mut self, _: &[Path], neuron: usize, knot: &Knot, error: f64, push: f64) {
        let (cells, anchors) = (self.cells, &mut self.by_neuron[neuron]);
        let mut adjoint = anchors.last().map_or([0.0; N], |later| later.adjoint_at(&cells.flows, knot.time));
        let jump = Jump { shift: resized(&knot.jump.shift), timing: resized(&knot.jump.timing) };
        let own: [f64; M] = resized(&adjoint);
        let mut release_error = 0.0;
        if knot.is_spike {
            let error = error + anchors.last().map_or(0.0, |later| later.release_error);
            adjoint[..M].copy_from_slice(&cells.rule.before_spike(&jump, &own, error));
            adjoint[VOLTAGE] += push;
        } else {
            release_error = jump.cost(&own);
        }
        anchors.push(Anchor { time: knot.time, adjoint, held: !knot.is_spike, release_error, peak_cost: 0.0 });
    }

    fn pull(&mut self, _: &[Path], time: f64, fan: Fan) -> f64 {
        let (cells, mut error) = (self.cells, 0.0);
        for (target, anchors) in self.by_neuron.iter().enumerate() {
            let arrival = time + fan.delays[target];
            let later = anchors.partition_point(|anchor| anchor.time > arrival);
            // A peak that an arrival makes moves with it.
            let mut cost = anchors.get(later).filter(|peak| peak.time == arrival).map_or(0.0, |peak| peak.peak_cost);
            if let Some(anchor) = anchors[..later].last() {
                let adjoint = anchor.adjoint_at(&cells.flows, arrival);
                fan.weight_gradients[target] += dot(&adjoint, &cells.arrival);
                cost -= dot(&adjoint, &cells.arrival_rates[usize::from(anchor.held)]);
            }
            fan.delay_gradients[target] += fan.weights[target] * cost;
            error += fan.weights[target] * cost;
        }
        error
    }
}
