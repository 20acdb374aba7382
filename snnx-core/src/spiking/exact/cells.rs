//! One neuron of a linear model on the exact clock, forward and backward.

use std::array::from_fn;

use super::flow::Flow;
use super::watch::Watch;
use crate::model::{Jump, Linear, MAX_NEURON, MAX_STATE, SpikeRule, VOLTAGE, dot};
use crate::spiking::{Measure, Problem};

#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    pub time: f64,
    pub weight: f64,
}

/// A neuron part way through a trial.
#[derive(Clone, Copy, Debug)]
pub struct Walker {
    pub state: [f64; MAX_STATE],
    pub time: f64,
    /// When its refractory hold ends, if it is in one.
    pub release: Option<f64>,
    pub peak: Peak,
}

/// The highest voltage so far, where the loss reads it.
#[derive(Clone, Copy, Debug)]
pub struct Peak {
    pub voltage: f64,
    pub time: f64,
    /// `V'` just before it: not zero if an inhibitory arrival made it.
    pub slope: f64,
    /// The summed weight of the arrivals at that very time.
    pub weight: f64,
}

/// A spike or the end of a hold: a point where a neuron's equations change.
#[derive(Clone, Copy, Debug)]
pub struct Knot {
    pub time: f64,
    pub is_spike: bool,
    pub grazes: bool,
    jump: Jump<f64, MAX_NEURON>,
}

/// The adjoint just before `time`, which gives it for any earlier time back to the next anchor.
#[derive(Clone, Copy, Debug)]
pub struct Anchor {
    pub time: f64,
    pub adjoint: [f64; MAX_STATE],
    /// Whether the neuron is refractory before `time`.
    pub held: bool,
    /// What the end of that hold adds to the error of the spike that began it.
    pub release_error: f64,
    /// For a voltage peak, what an arrival at its very time costs per unit of weight and delay.
    pub peak_cost: f64,
}

/// One source's synapses onto a population: their values, and the gradients to add to.
pub struct Fan<'a> {
    pub weights: &'a [f64],
    pub delays: &'a [f64],
    pub weight_gradients: &'a mut [f64],
    pub delay_gradients: &'a mut [f64],
}

/// The neurons of one population.
pub trait Cells: Send + Sync {
    fn start(&self) -> Walker;

    /// Takes in `arrivals`, sorted and all before `until`, and stops at `until` or just after the first knot.
    /// Returns how many it took, and the knot.
    fn walk(&self, walker: &mut Walker, arrivals: &[Arrival], until: f64) -> (usize, Option<Knot>);

    /// The adjoint at `time`, before the anchor's.
    fn rewind(&self, anchor: &Anchor, time: f64) -> [f64; MAX_STATE];

    /// The anchor at a knot, from the next later one. A spike has `dL/dt = error` and adds `push` to `dL/dV`.
    fn cross(&self, knot: &Knot, later: Option<&Anchor>, error: f64, push: f64) -> Anchor;

    /// Adds the gradients from a spike sent at `time`, and returns the `dL/dt` of that spike.
    /// `anchors` are by target, latest first.
    fn pull(&self, time: f64, fan: Fan, anchors: &[Vec<Anchor>]) -> f64;
}

pub struct LinearCells<const M: usize, const N: usize> {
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
    pub fn new(problem: &Problem, population: usize) -> Self {
        let (cell, duration) = (&problem.cells[population], problem.duration);
        let flows = [cell.drift, cell.held_drift()].map(|drift| Flow::new(drift.leading(), duration));
        let arrival = resized(&cell.arrival);
        let measure = (population == problem.network.output).then(|| problem.loss.measure());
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
        Knot { time, is_spike, grazes, jump: Jump { shift: resized(&jump.shift), timing: resized(&jump.timing) } }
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
        // Just above the peak, so that a top which was just left is not found again.
        while let Some(wait) =
            voltage.advance(flow, state, to - time, peak.voltage + 1e-12 * peak.voltage.abs() + 1e-200)
        {
            time = (time + wait).min(to);
            let top = falling.advance(flow, state, to - time, 0.0);
            time = top.map_or(to, |rise| (time + rise).min(to));
            *peak = Peak { voltage: state[VOLTAGE], time, slope: flow.drift.at(state)[VOLTAGE], weight: 0.0 };
            if top.is_none() {
                break;
            }
        }
    }

    #[inline(always)]
    fn adjoint_at(&self, anchor: &Anchor, time: f64) -> [f64; N] {
        self.flows[usize::from(anchor.held)].rewind(resized(&anchor.adjoint), anchor.time - time)
    }
}

impl<const M: usize, const N: usize> Cells for LinearCells<M, N> {
    fn start(&self) -> Walker {
        let peak = Peak { voltage: self.start[VOLTAGE], time: 0.0, slope: 0.0, weight: 0.0 };
        Walker { state: self.start, time: 0.0, release: None, peak }
    }

    fn walk(&self, walker: &mut Walker, arrivals: &[Arrival], until: f64) -> (usize, Option<Knot>) {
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
            if arrival.time == walker.peak.time {
                walker.peak.weight += arrival.weight;
            }
            taken += 1;
        };
        walker.state = resized(&state);
        (taken, knot)
    }

    fn rewind(&self, anchor: &Anchor, time: f64) -> [f64; MAX_STATE] {
        resized(&self.adjoint_at(anchor, time))
    }

    fn cross(&self, knot: &Knot, later: Option<&Anchor>, error: f64, push: f64) -> Anchor {
        let mut adjoint = later.map_or([0.0; MAX_STATE], |later| self.rewind(later, knot.time));
        let jump = Jump { shift: resized(&knot.jump.shift), timing: resized(&knot.jump.timing) };
        let own: [f64; M] = resized(&adjoint);
        let mut release_error = 0.0;
        if knot.is_spike {
            let error = error + later.map_or(0.0, |later| later.release_error);
            adjoint[..M].copy_from_slice(&self.rule.before_spike(&jump, &own, error));
            adjoint[VOLTAGE] += push;
        } else {
            release_error = jump.cost(&own);
        }
        Anchor { time: knot.time, adjoint, held: !knot.is_spike, release_error, peak_cost: 0.0 }
    }

    fn pull(&self, time: f64, fan: Fan, anchors: &[Vec<Anchor>]) -> f64 {
        let mut error = 0.0;
        for (target, anchors) in anchors.iter().enumerate() {
            let arrival = time + fan.delays[target];
            let later = anchors.partition_point(|anchor| anchor.time > arrival);
            // A peak that an arrival makes moves with it.
            let mut cost = anchors.get(later).filter(|peak| peak.time == arrival).map_or(0.0, |peak| peak.peak_cost);
            if let Some(anchor) = anchors[..later].last() {
                let adjoint = self.adjoint_at(anchor, arrival);
                fan.weight_gradients[target] += dot(&adjoint, &self.arrival);
                cost -= dot(&adjoint, &self.arrival_rates[usize::from(anchor.held)]);
            }
            fan.delay_gradients[target] += fan.weights[target] * cost;
            error += fan.weights[target] * cost;
        }
        error
    }
}
