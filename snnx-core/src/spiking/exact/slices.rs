//! Takes a cycle, or a population with many arrivals, forward through short slices of time.
//!
//! Linear neurons that cannot fire within a slice [leap](super::leap) across it. Each of the others walks ahead on the
//! arrivals that it knows of, to its next knot or the slice's end. The earliest knot of all is certain, so it is kept; a
//! neuron that has walked past one of that spike's arrivals walks again. Delays of zero need no special case.

use std::cell::RefCell;
use std::ops::Range;

use super::Engine;
use super::cells::{Arrival, Knot, Walker};
use super::forward::Trial;
use super::inbox::{Inbox, LANES, Volley};
use crate::spiking::{Source, Stage};
use crate::train::Tensor;
use crate::{Error, Result};

/// Bounds the memory of a cycle's arrivals.
const MAX_ARRIVALS: usize = 1 << 29;

/// A neuron that walks through the present slice.
struct Walking {
    /// Its population's place in the stage.
    member: usize,
    neuron: usize,
    /// In the slice and not yet taken for certain, in order.
    due: Vec<Arrival>,
    /// Where it gets to on `due`, how many of them it takes, and the knot that stops it.
    ahead: (Walker, usize, Option<Knot>),
}

/// One thread's memory. No result depends on what it held before.
#[derive(Default)]
struct Scratch {
    /// By member, like the next.
    inboxes: Vec<Inbox>,
    /// By neuron, its place among those that walk.
    places: Vec<Vec<Option<u32>>>,
    walking: Vec<Walking>,
    spare: Vec<Vec<Arrival>>,
    /// Those that are about to walk.
    near: Vec<usize>,
    /// For each of them that has arrivals left to fetch, its place and its chain.
    chains: Vec<(usize, usize)>,
}

struct Stepper<'a> {
    engine: &'a Engine,
    parameters: &'a [Tensor],
    stage: &'a Stage,
    trial: &'a mut Trial,
    scratch: &'a mut Scratch,
    slice: usize,
    span: Range<f64>,
}

pub fn run(engine: &Engine, parameters: &[Tensor], stage: &Stage, trial: &mut Trial) -> Result<()> {
    thread_local!(static SCRATCH: RefCell<Scratch> = RefCell::default());
    SCRATCH.with_borrow_mut(|scratch| {
        let members = scratch.inboxes.len().max(stage.populations.len());
        scratch.inboxes.resize_with(members, Inbox::default);
        scratch.places.resize_with(members, Vec::new);
        let mut stepper = Stepper { engine, parameters, stage, trial, scratch, slice: 0, span: 0.0..0.0 };
        match stage.inner.is_empty() {
            // Independent neurons go a block at a time, whose inbox stays in the cache.
            true => (0..stepper.size(0)).step_by(LANES).try_for_each(|first| stepper.run(first..first + LANES)),
            false => stepper.run(0..usize::MAX),
        }
    })?;
    for &population in &stage.populations {
        trial.histories[population].spikes.sort_by_channel();
    }
    Ok(())
}

impl Stepper<'_> {
    fn size(&self, member: usize) -> usize {
        self.engine.problem.systems[self.stage.populations[member]].size
    }

    /// Takes those `neurons` of each member through the trial.
    fn run(&mut self, neurons: Range<usize>) -> Result<()> {
        let (engine, stage) = (self.engine, self.stage);
        (0..stage.populations.len())
            .for_each(|member| self.fill_inbox(member, neurons.start..neurons.end.min(self.size(member))));
        let (slicing, mut held) = (engine.slicings[stage.populations[0]], Vec::<(usize, usize)>::new());
        self.scratch.walking.clear();
        self.scratch.near.clear();
        for slice in 0..slicing.count {
            (self.slice, self.span) =
                (slice, slicing.start(slice)..slicing.start(slice + 1).min(engine.problem.duration));
            for (member, &population) in stage.populations.iter().enumerate() {
                let all = self.scratch.inboxes[member].neurons.clone();
                self.scratch.near.extend(held.extract_if(.., |own| own.0 == member).map(|own| own.1));
                match engine.cells[population].leaper().filter(|_| slice + 1 < slicing.count) {
                    Some(_) => self.leap(member, all),
                    None => self.scratch.near.extend(all),
                }
                self.open(member);
            }
            while let Some((first, knot)) = self.earliest_knot() {
                self.keep(first)?;
                self.walk_ahead(first);
                if knot.is_spike {
                    self.send(first, knot.time)?;
                }
            }
            while let Some(last) = self.scratch.walking.len().checked_sub(1) {
                self.keep(last)?;
                let Walking { member, neuron, due, ahead: (walker, ..) } = self.scratch.walking.swap_remove(last);
                self.scratch.inboxes[member]
                    .next_state(neuron)
                    .iter_mut()
                    .zip(walker.state)
                    .for_each(|(own, value)| *own = value);
                self.scratch.places[member][neuron] = None;
                self.scratch.spare.push(due);
                held.extend(walker.release.map(|_| (member, neuron)));
            }
            self.scratch.inboxes[..stage.populations.len()].iter_mut().for_each(Inbox::turn);
        }
        Ok(())
    }

    /// With the spikes of earlier stages.
    fn fill_inbox(&mut self, member: usize, neurons: Range<usize>) {
        let (engine, population, size) = (self.engine, self.stage.populations[member], self.size(member));
        let (cells, inbox) = (&engine.cells[population], &mut self.scratch.inboxes[member]);
        let variables = cells.leaper().map_or(0, |leaper| leaper.variables());
        inbox.restart(engine.slicings[population], neurons.clone(), &cells.start(0).state[..variables]);
        self.scratch.places[member].resize(size, None);
        self.scratch.places[member][neurons.clone()].fill(None);
        let outer =
            || engine.problem.network.incoming(population).filter(|(index, _)| !self.stage.inner.contains(index));
        for (index, projection) in outer() {
            self.trial
                .spikes_of(projection.from)
                .iter()
                .for_each(|(time, source)| inbox.announce(index, source as usize, time));
        }
        for first in neurons.clone().step_by(LANES) {
            for (index, projection) in outer() {
                for (source, times) in self.trial.spikes_of(projection.from).by_channel() {
                    let volley =
                        Volley::new(self.parameters, index, source, first..neurons.end.min(first + LANES), times);
                    inbox.deliver(engine.level, cells.leaper(), &volley);
                }
            }
        }
    }

    /// Notes those of `neurons` as near that cannot leap.
    fn leap(&mut self, member: usize, neurons: Range<usize>) {
        let Scratch { inboxes, near, .. } = self.scratch;
        match self.engine.cells[self.stage.populations[member]].leaper() {
            Some(leaper) => leaper.leap(self.engine.level, &mut inboxes[member], self.slice, neurons, near),
            None => near.extend(neurons),
        }
    }

    /// Lets the near neurons walk from the slice's start, unless they do already.
    #[inline(always)]
    fn open(&mut self, member: usize) {
        let Scratch { inboxes, places, walking, spare, near, chains } = &mut *self.scratch;
        let (inbox, first) = (&inboxes[member], walking.len());
        for neuron in near.drain(..) {
            let place = walking.len();
            if *places[member][neuron].get_or_insert(place as u32) != place as u32 {
                continue;
            }
            let walker = &mut self.trial.histories[self.stage.populations[member]].neurons[neuron].walker;
            walker.state.iter_mut().zip(inbox.state(neuron)).for_each(|(own, &value)| *own = value);
            walker.time = self.span.start;
            let mut due = spare.pop().unwrap_or_default();
            due.clear();
            let marks = self.trial.marks.iter().filter(|time| self.span.contains(time));
            due.extend(marks.map(|&time| Arrival { time, weight: 0.0 }));
            chains.push((place, inbox.chain(neuron, self.slice)));
            walking.push(Walking { member, neuron, due, ahead: (*walker, 0, None) });
        }
        // The chains take turns, so that their misses in the cache overlap.
        while !chains.is_empty() {
            chains.retain_mut(|(place, chain)| {
                let Walking { neuron, due, .. } = &mut walking[*place];
                inbox.pop(self.parameters, *neuron, chain).map(|arrival| due.push(arrival)).is_some()
            });
        }
        for place in first..walking.len() {
            let due = &mut self.scratch.walking[place].due;
            due.sort_unstable_by_key(Arrival::order);
            due.truncate(due.partition_point(|own| own.time < self.span.end));
            self.walk_ahead(place);
        }
    }

    /// Where a neuron gets to by `until`, from what is certain of it and on its first `count` arrivals.
    fn walk(&mut self, place: usize, count: usize, until: f64) -> (Walker, usize, Option<Knot>) {
        let Walking { member, neuron, ref due, .. } = self.scratch.walking[place];
        let (population, histories) = (self.stage.populations[member], &mut self.trial.histories);
        let mut walker = histories[population].neurons[neuron].walker;
        let (taken, knot) = self.engine.cells[population].walk(
            &mut walker,
            &due[..count],
            until,
            histories[population].paths.get_mut(neuron),
        );
        (walker, taken, knot)
    }

    fn walk_ahead(&mut self, place: usize) {
        self.scratch.walking[place].ahead = self.walk(place, self.scratch.walking[place].due.len(), self.span.end);
    }

    fn keep(&mut self, place: usize) -> Result<()> {
        let Walking { member, neuron, ref mut due, ahead: (walker, taken, knot) } = self.scratch.walking[place];
        let population = self.stage.populations[member];
        self.trial.histories[population].neurons[neuron].walker = walker;
        due.drain(..taken);
        knot.map_or(Ok(()), |knot| {
            self.trial.histories[population].record(&self.engine.problem.systems[population], neuron, knot)
        })
    }

    fn earliest_knot(&self) -> Option<(usize, Knot)> {
        let knots =
            self.scratch.walking.iter().enumerate().filter_map(|(place, own)| Some((place, own.ahead.2.as_ref()?)));
        knots.min_by(|a, b| a.1.time.total_cmp(&b.1.time)).map(|(place, knot)| (place, *knot))
    }

    /// Delivers a spike within the stage.
    fn send(&mut self, place: usize, now: f64) -> Result<()> {
        let (engine, Walking { member, neuron: source, .. }) = (self.engine, &self.scratch.walking[place]);
        let (network, population, source) = (&engine.problem.network, self.stage.populations[*member], *source);
        let fired = self.trial.histories[population].spikes.times.len();
        engine.problem.check_spikes(super::BUDGET, population, fired)?;
        for (index, projection) in network.outgoing(Source::Population(population)) {
            let Some(member) = self.stage.populations.iter().position(|&own| own == projection.to) else { continue };
            if fired * self.size(member) > MAX_ARRIVALS {
                return Err(Error::TooManySpikes {
                    population: network.populations[population].name.clone(),
                    limit: fired - 1,
                });
            }
            let times = [now];
            let volley = Volley::new(self.parameters, index, source, 0..self.size(member), &times);
            self.scratch.inboxes[member].announce(index, source, now);
            self.scratch.inboxes[member].deliver(engine.level, engine.cells[projection.to].leaper(), &volley);
            let end = self.span.end;
            for (neuron, delay) in volley.delays.iter().enumerate().filter(|(_, delay)| now + **delay < end) {
                match self.scratch.places[member][neuron] {
                    Some(place) => {
                        self.receive(place as usize, Arrival { time: now + delay, weight: volley.weights[neuron] }, now)
                    }
                    None => self.leap(member, neuron..neuron + 1),
                }
            }
            self.open(member);
        }
        Ok(())
    }

    /// Takes an arrival from a spike that was sent `now`.
    fn receive(&mut self, place: usize, arrival: Arrival, now: f64) {
        let Walking { due, ahead, .. } = &mut self.scratch.walking[place];
        due.insert(due.partition_point(|due| due.time <= arrival.time), arrival);
        if ahead.2.is_some_and(|knot| knot.time < arrival.time) {
            return;
        }
        // All before `now` is certain, so it need never be walked again.
        let past = due.partition_point(|due| due.time < now);
        if let caught_up @ (_, _, None) = self.walk(place, past, now) {
            self.scratch.walking[place].ahead = caught_up;
            self.keep(place).expect("there is no knot to refuse");
        }
        self.walk_ahead(place);
    }
}
