//! Populations that feed each other, forward on the exact clock.
//!
//! Time passes in short windows. Each neuron walks ahead on the arrivals that it knows of, to its
//! next knot or the window's end. The earliest knot of all is certain, so it is kept; a neuron that
//! has walked past one of that spike's arrivals walks again. Delays of zero need no special case.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Engine;
use super::cells::{Arrival, Knot, Walker};
use super::forward::Trial;
use crate::spiking::{Network, Source, Stage};
use crate::train::Tensor;
use crate::{Error, Result};

/// Bounds the memory of spikes in flight.
const MAX_IN_FLIGHT: usize = 1 << 26;
const MAX_WINDOWS: f64 = 4096.0;

struct Member {
    population: usize,
    neuron: usize,
    /// From earlier stages, latest first.
    outer: Vec<Arrival>,
    /// From this stage, after the window: the bits of time and weight.
    in_flight: BinaryHeap<Reverse<(u64, u64)>>,
    /// In the window and not yet taken for certain, in order.
    due: Vec<Arrival>,
    /// Where it gets to on `due`, how many of them it takes, and the knot that stops it.
    ahead: (Walker, usize, Option<Knot>),
}

impl Member {
    fn open_window(&mut self, end: f64) {
        while let Some(arrival) = self.outer.pop_if(|arrival| arrival.time < end) {
            self.due.push(arrival);
        }
        while let Some(&Reverse((time, weight))) = self.in_flight.peek().filter(|next| f64::from_bits(next.0.0) < end) {
            self.due.push(Arrival { time: f64::from_bits(time), weight: f64::from_bits(weight) });
            self.in_flight.pop();
        }
        self.due.sort_unstable_by_key(Arrival::order);
    }

    fn walk_ahead(&mut self, engine: &Engine, trial: &mut Trial, end: f64) {
        let history = &mut trial.histories[self.population];
        let (mut walker, path) = (history.neurons[self.neuron].walker, history.paths.get_mut(self.neuron));
        let (taken, knot) = engine.cells[self.population].walk(&mut walker, &self.due, end, path);
        self.ahead = (walker, taken, knot);
    }

    fn keep(&mut self, engine: &Engine, trial: &mut Trial) -> Result<()> {
        let (walker, taken, knot) = self.ahead;
        let history = &mut trial.histories[self.population];
        history.neurons[self.neuron].walker = walker;
        self.due.drain(..taken);
        knot.map_or(Ok(()), |knot| history.record(&engine.problem.systems[self.population], self.neuron, knot))
    }

    /// All before `now` is certain, so it need never be walked again.
    fn catch_up(&mut self, now: f64, engine: &Engine, trial: &mut Trial) {
        let history = &mut trial.histories[self.population];
        let (kept, path) = (&mut history.neurons[self.neuron].walker, history.paths.get_mut(self.neuron));
        let (mut walker, past) = (*kept, self.due.partition_point(|due| due.time < now));
        if engine.cells[self.population].walk(&mut walker, &self.due[..past], now, path).1.is_none() {
            *kept = walker;
            self.due.drain(..past);
        }
    }

    /// Takes an arrival from a spike that was sent `now`.
    fn receive(&mut self, arrival: Arrival, now: f64, engine: &Engine, trial: &mut Trial, end: f64) {
        if arrival.time < end {
            self.due.insert(self.due.partition_point(|due| due.time <= arrival.time), arrival);
            if self.ahead.2.is_none_or(|knot| arrival.time <= knot.time) {
                self.catch_up(now, engine, trial);
                self.walk_ahead(engine, trial, end);
            }
        } else if arrival.time < engine.problem.duration {
            self.in_flight.push(Reverse((arrival.order(), arrival.weight.to_bits())));
        }
    }
}

pub fn run(engine: &Engine, parameters: &[Tensor], stage: &Stage, trial: &mut Trial) -> Result<()> {
    let (problem, network) = (&engine.problem, &engine.problem.network);
    let mut members = Vec::new();
    let mut first_member = vec![0; network.populations.len()];
    for &population in &stage.populations {
        first_member[population] = members.len();
        for neuron in 0..network.populations[population].size {
            let mut outer = Vec::new();
            trial.merge_arrivals(engine, parameters, population, neuron, &mut outer);
            outer.reverse();
            let ahead = (engine.cells[population].start(neuron), 0, None);
            members.push(Member { population, neuron, outer, in_flight: BinaryHeap::new(), due: Vec::new(), ahead });
        }
    }

    let fastest = stage.populations.iter().map(|&population| engine.cells[population].pace()).fold(0.0, f64::max);
    let windows = (4.0 * fastest * problem.duration).ceil().clamp(1.0, MAX_WINDOWS) as u32;
    for window in 1..=windows {
        let end = problem.duration * (f64::from(window) / f64::from(windows));
        for member in &mut members {
            member.open_window(end);
            member.walk_ahead(engine, trial, end);
        }
        while let Some((first, knot)) = earliest_knot(&members) {
            let Member { population, neuron, .. } = members[first];
            members[first].keep(engine, trial)?;
            members[first].walk_ahead(engine, trial, end);
            if !knot.is_spike {
                continue;
            }
            let fired = trial.histories[population].spikes.times.len();
            problem.check_spikes(super::BUDGET, population, fired)?;
            if fired.is_multiple_of(256) && members.iter().map(|m| m.in_flight.len()).sum::<usize>() > MAX_IN_FLIGHT {
                return Err(Error::TooManySpikes {
                    population: network.populations[population].name.clone(),
                    limit: fired - 1,
                });
            }
            for (index, projection) in network.outgoing(Source::Population(population)) {
                if stage.inner.contains(&index) {
                    let weights = parameters[Network::weight_tensor(index)].row(neuron);
                    let delays = parameters[Network::delay_tensor(index)].row(neuron);
                    for ((&weight, delay), target) in
                        weights.iter().zip(delays).zip(&mut members[first_member[projection.to]..])
                    {
                        target.receive(Arrival { time: knot.time + delay, weight }, knot.time, engine, trial, end);
                    }
                }
            }
        }
        members.iter_mut().try_for_each(|member| member.keep(engine, trial))?;
    }
    Ok(())
}

fn earliest_knot(members: &[Member]) -> Option<(usize, Knot)> {
    let knots = members.iter().enumerate().filter_map(|(index, member)| Some((index, member.ahead.2.as_ref()?)));
    knots.min_by(|a, b| a.1.time.total_cmp(&b.1.time)).map(|(index, knot)| (index, *knot))
}
