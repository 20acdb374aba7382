//! Takes a cycle, or a population with many arrivals, forward through short slices of time.
//!
//! Linear neurons that cannot fire within a slice [leap](super::leap) across it. Each of the others walks ahead on the
//! arrivals that it knows of, to its next knot or the slice's end. The earliest knot of all is certain, so it is kept; a
//! neuron that has walked past one of that spike's arrivals walks again. Delays of zero need no special case.

use std::cell::RefCell;
use std::ops::Range;

use fearless_simd::dispatch;

use super::Engine;
use super::cells::{Arrival, Knot, Walker};
use super::fans::LANES;
use super::forward::Trial;
use super::inbox::Inbox;
use super::inlet::Inlet;
use super::leap::Response;
use crate::spiking::{Source, Stage};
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
    /// By neuron.
    walks: Vec<Vec<bool>>,
    walking: Vec<Walking>,
    /// For each of them, the bits of the time of its knot ahead, which sort as times do, or else the greatest number.
    knot_times: Vec<u64>,
    spare: Vec<Vec<Arrival>>,
    /// Those that are about to walk.
    near: Vec<usize>,
    /// Those that are about to leap.
    blocks: Vec<usize>,
}

struct Stepper<'a> {
    engine: &'a Engine,
    stage: &'a Stage,
    trial: &'a mut Trial,
    scratch: &'a mut Scratch,
    slice: usize,
    span: Range<f64>,
}

pub fn run(engine: &Engine, stage: &Stage, trial: &mut Trial) -> Result<()> {
    thread_local!(static SCRATCH: RefCell<Scratch> = RefCell::default());
    SCRATCH.with_borrow_mut(|scratch| {
        let members = scratch.inboxes.len().max(stage.populations.len());
        scratch.inboxes.resize_with(members, Inbox::default);
        scratch.walks.resize_with(members, Vec::new);
        let mut stepper = Stepper { engine, stage, trial, scratch, slice: 0, span: 0.0..0.0 };
        (0..stage.populations.len()).for_each(|member| stepper.list_spikes(member));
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
        self.slice = 0;
        while self.slice < slicing.count {
            for member in 0..stage.populations.len() {
                self.scratch.near.extend(held.extract_if(.., |own| own.0 == member).map(|own| own.1));
                self.scratch.blocks.extend(self.scratch.inboxes[member].blocks());
                // Only a lone population can go on without the others.
                self.leap(member, if stage.populations.len() == 1 { slicing.count - 1 } else { self.slice + 1 });
                self.span = slicing.start(self.slice)..slicing.start(self.slice + 1).min(engine.problem.duration);
                self.open(member);
            }
            while let Some((first, knot)) = self.earliest_knot() {
                self.keep(first)?;
                self.walk_ahead(first);
                if knot.is_spike {
                    self.send(first, knot.time)?;
                }
            }
            for place in 0..self.scratch.walking.len() {
                self.keep(place)?;
                let Walking { member, neuron, ref mut due, ahead: (ref walker, ..) } = self.scratch.walking[place];
                self.scratch.inboxes[member].set_next_state(neuron, &walker.state);
                self.scratch.walks[member][neuron] = false;
                self.scratch.spare.push(std::mem::take(due));
                held.extend(walker.release.map(|_| (member, neuron)));
            }
            self.scratch.walking.clear();
            self.scratch.inboxes[..stage.populations.len()].iter_mut().for_each(Inbox::turn);
            self.slice += 1;
        }
        Ok(())
    }

    /// Gives a member's inlets the spikes of earlier stages.
    fn list_spikes(&mut self, member: usize) {
        let (projections, inlets) =
            (&self.engine.problem.network.projections, &mut self.scratch.inboxes[member].inlets);
        inlets.resize_with(projections.len(), Inlet::default);
        for (Inlet { spikes, .. }, projection) in inlets.iter_mut().zip(projections) {
            spikes.clear();
            if projection.to == self.stage.populations[member] {
                spikes.extend(self.trial.spikes_of(projection.from).iter());
                spikes.sort_unstable_by_key(|spike| spike.0.abs().to_bits());
            }
        }
    }

    fn fill_inbox(&mut self, member: usize, neurons: Range<usize>) {
        let (engine, population, size) = (self.engine, self.stage.populations[member], self.size(member));
        let cells = &engine.cells[population];
        let start = &cells.start(0).state[..cells.leaper().map_or(0, |leaper| leaper.variables())];
        self.scratch.inboxes[member].restart(engine.slicings[population], neurons.clone(), start);
        self.scratch.walks[member].resize(size, false);
        self.scratch.walks[member][neurons].fill(false);
        engine.problem.network.incoming(population).for_each(|(projection, _)| self.deliver(member, projection));
    }

    fn deliver(&mut self, member: usize, projection: usize) {
        let (Engine { cells, fans, level, .. }, inbox) = (self.engine, &mut self.scratch.inboxes[member]);
        match cells[self.stage.populations[member]].leaper() {
            Some(leaper) => leaper.deliver(*level, inbox, projection, &fans[projection]),
            None => dispatch!(*level, simd => inbox.deliver(simd, &Response::<0>::NONE, projection, &fans[projection])),
        }
    }

    /// Goes on to the first slice before `end` that some neurons cannot leap across, and notes those as near.
    /// All walk through the last slice, which leaves them at the trial's end.
    fn leap(&mut self, member: usize, end: usize) {
        let (Scratch { inboxes, near, blocks, .. }, population) = (&mut *self.scratch, self.stage.populations[member]);
        match self.engine.cells[population].leaper().filter(|_| self.slice + 1 < self.engine.slicings[population].count)
        {
            Some(leaper) => {
                self.slice = leaper.leap(self.engine.level, &mut inboxes[member], self.slice..end, blocks, near)
            }
            None => near.extend(inboxes[member].neurons.clone()),
        }
        blocks.clear();
    }

    /// Lets the near neurons walk from the slice's start, unless they do already.
    fn open(&mut self, member: usize) {
        let Scratch { inboxes, walks, walking, knot_times, spare, near, .. } = &mut *self.scratch;
        let (inbox, first) = (&mut inboxes[member], walking.len());
        for neuron in near.drain(..).filter(|&neuron| !std::mem::replace(&mut walks[member][neuron], true)) {
            let walker = &mut self.trial.histories[self.stage.populations[member]].neurons[neuron].walker;
            inbox.read_state(neuron, &mut walker.state);
            walker.time = self.span.start;
            let mut due = spare.pop().unwrap_or_default();
            due.clear();
            let marks = self.trial.marks.iter().filter(|time| self.span.contains(time));
            due.extend(marks.map(|&time| Arrival { time, weight: 0.0 }));
            inbox.fetch(self.engine.level, &self.engine.fans, neuron, &self.span, &mut due);
            walking.push(Walking { member, neuron, due, ahead: (*walker, 0, None) });
        }
        knot_times.resize(walking.len(), u64::MAX);
        (first..walking.len()).for_each(|place| self.walk_ahead(place));
    }

    /// Walks ahead to `until`, from what is certain of a neuron and on its first `count` arrivals.
    fn walk(&mut self, place: usize, count: usize, until: f64) {
        let Walking { member, neuron, due, ahead: (walker, taken, knot) } = &mut self.scratch.walking[place];
        let population = self.stage.populations[*member];
        let history = &mut self.trial.histories[population];
        *walker = history.neurons[*neuron].walker;
        (*taken, *knot) =
            self.engine.cells[population].walk(walker, &due[..count], until, history.paths.get_mut(*neuron));
        self.scratch.knot_times[place] = knot.as_ref().map_or(u64::MAX, |knot| knot.time.abs().to_bits());
    }

    fn walk_ahead(&mut self, place: usize) {
        self.walk(place, self.scratch.walking[place].due.len(), self.span.end);
    }

    fn keep(&mut self, place: usize) -> Result<()> {
        let Walking { member, neuron, ref mut due, ahead: (ref walker, taken, ref knot) } = self.scratch.walking[place];
        let population = self.stage.populations[member];
        let history = &mut self.trial.histories[population];
        history.neurons[neuron].walker = *walker;
        due.drain(..taken);
        knot.map_or(Ok(()), |knot| history.record(&self.engine.problem.systems[population], neuron, knot))
    }

    fn earliest_knot(&self) -> Option<(usize, Knot)> {
        let times = &self.scratch.knot_times[..self.scratch.walking.len()];
        let earliest = times.iter().copied().min()?;
        let place = times.iter().position(|&time| time == earliest)?;
        Some((place, self.scratch.walking[place].ahead.2?))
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
            self.scratch.inboxes[member].inlets[index].spikes.push((now, source as u32));
            self.deliver(member, index);
            if now + engine.fans[index].delays[0] >= self.span.end {
                continue;
            }
            for place in 0..self.scratch.walking.len() {
                let Walking { neuron, member: own, .. } = self.scratch.walking[place];
                let Some(fan) = (own == member).then(|| &engine.fans[index].of(neuron / LANES)[source]) else {
                    continue;
                };
                let arrival = Arrival { time: now + fan.delays[neuron % LANES], weight: fan.weights[neuron % LANES] };
                if arrival.time < self.span.end {
                    self.receive(place, arrival, now);
                }
            }
            let (fans, end) = (&engine.fans[index], self.span.end);
            let is_reached =
                |&block: &usize| fans.of(block)[source].delays.iter().fold(false, |is, delay| is | (now + delay < end));
            self.scratch.blocks.extend((0..fans.blocks()).filter(is_reached));
            self.leap(member, self.slice + 1);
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
        self.walk(place, past, now);
        if self.scratch.walking[place].ahead.2.is_none() {
            self.keep(place).expect("there is no knot to refuse");
        }
        self.walk_ahead(place);
    }
}
