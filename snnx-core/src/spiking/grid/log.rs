//! What the backward pass needs to know of the forward pass: events, and no traces.

use super::groups::Groups;
use super::{LANES, SpikeTable};
use crate::model::Jump;
use crate::spiking::prefetch::prefetch;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    Spike,
    /// The end of a refractory hold.
    Release,
    /// A step that takes a share of the derivative by the highest voltage.
    Peak,
}

#[derive(Clone, Copy, Debug)]
pub struct Event {
    pub step: u32,
    pub block: u16,
    pub lane: u8,
    pub kind: EventKind,
}

impl Event {
    pub fn neuron(&self) -> usize {
        usize::from(self.block) * LANES + usize::from(self.lane)
    }
}

/// Events, with each neuron's in order of time.
#[derive(Clone, Debug, Default)]
pub struct Log {
    pub events: Vec<Event>,
    /// For each event of linear and alike neurons, the numbers of its jump. For a peak, its share in each place.
    pub values: Vec<f32>,
    pub grazing: usize,
    /// Under BPTT, the number of steps up to the last at which some surrogate is not zero.
    pub last_near: u32,
}

impl Log {
    pub fn clear(&mut self) {
        self.events.clear();
        self.values.clear();
        (self.grazing, self.last_near) = (0, 0);
    }

    #[inline(always)]
    pub fn push<const M: usize>(&mut self, event: Event, jump: &Jump<f32, M>) {
        self.events.push(event);
        self.values.extend_from_slice([jump.shift, jump.timing].as_flattened());
    }

    #[inline(always)]
    pub fn prefetch<const M: usize>(&self, index: usize) {
        prefetch(self.events.as_ptr().wrapping_add(index));
        prefetch(self.values.as_ptr().wrapping_add(2 * M * index));
    }

    #[inline(always)]
    pub fn get<const M: usize>(&self, index: usize) -> (Event, Jump<f32, M>) {
        let [shift, timing] = self.values.as_chunks().0.as_chunks().0[index];
        (self.events[index], Jump { shift, timing })
    }
}

/// One trial of one population.
#[derive(Debug, Default)]
pub struct History {
    /// In a cycle, all its events are in order of time.
    pub log: Log,
    /// Each neuron's places in the log.
    pub events: Groups,
    pub spikes: SpikeTable,
}

impl History {
    /// Fills `events` and `spikes` from the finished log.
    pub fn tabulate(&mut self, neurons: usize) {
        let events = &self.log.events;
        self.events.sort(neurons, events.iter().map(Event::neuron).zip(0..));
        let step = |index: u32| {
            Some(events[index as usize]).filter(|event| event.kind == EventKind::Spike).map(|event| event.step)
        };
        self.spikes.fill(|steps| steps.filter_from(&self.events, step));
    }
}
