//! What the backward pass needs to know of the forward pass: events, and no traces.

use super::{LANES, SpikeTable};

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
    pub lane: u8,
    pub kind: EventKind,
}

/// Events of one or more blocks, each block's in order of time.
#[derive(Clone, Debug, Default)]
pub struct Log {
    pub events: Vec<Event>,
    /// For each event, the neuron's variables and then their rates; for a peak, the share comes first.
    pub values: Vec<f32>,
    pub grazing: usize,
}

impl Log {
    pub fn clear(&mut self) {
        self.events.clear();
        self.values.clear();
        self.grazing = 0;
    }
}

/// One trial of one population.
#[derive(Debug, Default)]
pub struct History {
    pub log: Log,
    /// Where each block's events end in the log.
    block_ends: Vec<usize>,
    pub spikes: SpikeTable,
}

impl History {
    pub fn clear(&mut self) {
        self.log.clear();
        self.block_ends.clear();
    }

    /// Adds the next block's events.
    pub fn push_block(&mut self, block: &Log) {
        self.log.events.extend_from_slice(&block.events);
        self.log.values.extend_from_slice(&block.values);
        self.log.grazing += block.grazing;
        self.block_ends.push(self.log.events.len());
    }

    /// A block's place in the log.
    pub fn block(&self, block: usize) -> std::ops::Range<usize> {
        block.checked_sub(1).map_or(0, |previous| self.block_ends[previous])..self.block_ends[block]
    }

    /// Fills the table of spikes, once all blocks are in.
    pub fn tabulate(&mut self, neurons: usize) {
        let mut spikes = std::mem::take(&mut self.spikes);
        let of_block = |block| {
            let fired = self.log.events[self.block(block)].iter().filter(|event| event.kind == EventKind::Spike);
            fired.map(move |event| (block * LANES + usize::from(event.lane), event.step))
        };
        spikes.fill(neurons, (0..self.block_ends.len()).flat_map(of_block));
        self.spikes = spikes;
    }
}
