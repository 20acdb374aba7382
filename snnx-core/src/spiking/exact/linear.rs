//! Linear neurons that are all alike, going forward on the exact clock.

use std::array::from_fn;

use fearless_simd::{Level, Simd, dispatch};

use super::anchors::Anchors;
use super::cells::{Adjoints, Arrival, Cells, Knot, Path, Peak, Walker};
use super::fans::LANES;
use super::flow::Flow;
use super::leap::{Leap, Leaper};
use super::slicing::{REACH, Slicing};
use super::watch::Watch;
use crate::model::{Cell, Jump, Linear, MAX_STATE, SpikeRule, VOLTAGE, dot};
use crate::spiking::{Measure, Problem};

pub struct LinearCells<const M: usize, const N: usize> {
    pub size: usize,
    pub level: Level,
    start: [f64; MAX_STATE],
    pub arrival: [f64; N],
    /// Free, then held.
    pub flows: [Flow<N>; 2],
    /// `A b` for each flow: what an arrival adds to the rates.
    pub arrival_rates: [[f64; N]; 2],
    pub rule: SpikeRule<f64, M>,
    /// Unless their slices are too long, or their peaks are read.
    pub leap: Option<Leap<N>>,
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
pub fn resized<const FROM: usize, const TO: usize>(values: &[f64; FROM]) -> [f64; TO] {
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
            level: Level::new(),
            start: cell.start,
            arrival,
            arrival_rates: flows.each_ref().map(|flow| flow.drift.matrix.map(|row| dot(&row, &arrival))),
            flows,
            rule: SpikeRule::new(cell, refractory > 0.0, problem.slope_floor),
            leap: None,
            refractory,
            search,
            is_read: measure.is_some_and(|measure| measure != Measure::FirstSpike),
            duration,
        }
    }

    #[inline(always)]
    fn walk_with<S: Simd>(
        &self,
        simd: S,
        walker: &mut Walker,
        arrivals: &[Arrival],
        until: f64,
    ) -> (usize, Option<Knot>) {
        let mut state: [f64; N] = resized(&walker.state);
        // Before `careful` it takes them one by one.
        let (mut taken, mut careful) = (0, 0);
        let knot = loop {
            if let (Some(leap), None, true) = (&self.leap, walker.release, taken == careful) {
                careful = arrivals.len().min(taken + LANES);
                if let Some(next) = leap.stride(simd, &self.flows[0], &state, walker.time, &arrivals[taken..careful]) {
                    (state, walker.time, taken) = (next, arrivals[careful - 1].time, careful);
                    continue;
                }
            }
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
        dispatch!(self.level, simd => self.walk_with(simd, walker, arrivals, until))
    }

    fn slice(&mut self, slicing: Slicing) {
        self.leap.take_if(|own| own.slicing != slicing);
        let threshold = match &self.search {
            _ if self.leap.is_some() || slicing.length * self.pace() > REACH => return,
            Search::Nothing => None,
            Search::Spike(threshold) => Some(threshold.clone()),
            Search::Peak { .. } => return,
        };
        self.leap = Some(Leap::new(slicing, self.flows[0].drift, self.arrival, threshold));
    }

    fn leaper(&self) -> Option<&dyn Leaper> {
        Some(self.leap.as_ref()?)
    }

    fn adjoints(&self) -> Box<dyn Adjoints + '_> {
        Box::new(Anchors::new(self))
    }
}
