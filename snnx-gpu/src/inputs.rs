//! A batch's input spikes, made ready on the CPU.

use std::ops::Range;

use bytemuck::cast_slice;
use rayon::prelude::*;
use snnx_core::data::{Batch, Spikes};
use snnx_core::spiking::grid::SpikeTable;

use crate::layout::{Layout, NEVER};
use crate::memory::Working;

#[derive(Default)]
struct Trial {
    /// As in the device's buffers of these names, but counted from the trial's own first slot.
    ranges: Vec<[u32; 2]>,
    steps: Vec<u32>,
    /// Its label, and the most spikes that one input has in one step.
    facts: [u32; 2],
}

impl Trial {
    fn fill(&mut self, spikes: &SpikeTable, label: usize) {
        self.ranges.clear();
        self.steps.clear();
        let mut crowding = 1;
        for own in spikes.by_neuron() {
            let first = self.steps.len();
            self.steps.extend_from_slice(own);
            if !own.is_sorted_by(|a, b| a < b) {
                self.steps[first..].sort_unstable();
                crowding = self.steps[first..].chunk_by(u32::eq).map(<[u32]>::len).fold(crowding, usize::max);
            }
            self.ranges.push([first, self.steps.len()].map(|slot| slot as u32));
            self.steps.resize(self.steps.len().next_multiple_of(4), NEVER);
        }
        self.facts = [label as u32, crowding as u32];
    }
}

#[derive(Default)]
pub struct Inputs {
    trials: Vec<Trial>,
    /// What tells the batch from any other: its split's address, its indices and its epoch of augmentation.
    identity: (usize, Vec<usize>, Option<usize>),
}

fn identity(batch: &Batch) -> (usize, Vec<usize>, Option<usize>) {
    (batch.samples.as_ptr().addr(), batch.indices.to_vec(), batch.augmenter.and(batch.epoch))
}

impl Inputs {
    pub fn holds(&self, batch: &Batch) -> bool {
        self.identity == identity(batch)
    }

    pub fn read(&mut self, batch: &Batch, layout: &Layout) {
        self.identity = identity(batch);
        self.trials.resize_with(batch.size(), Trial::default);
        let scratch = <(Spikes, SpikeTable, Vec<u32>)>::default;
        self.trials.par_iter_mut().enumerate().for_each_init(scratch, |(spikes, table, rounded), (position, trial)| {
            batch.read(position, spikes);
            table.fill_from_times(layout.problem.network.inputs, spikes, &layout.clock, rounded);
            trial.fill(table, batch.label(position));
        });
    }

    /// The batch in parts of at most so many `trials`.
    pub fn parts(&self, trials: usize) -> impl Iterator<Item = Range<usize>> + Clone + use<> {
        let all = self.trials.len();
        (0..all).step_by(trials).map(move |first| first..all.min(first + trials))
    }

    pub fn slots(&self, part: Range<usize>) -> usize {
        self.trials[part].iter().map(|trial| trial.steps.len()).sum()
    }

    /// Queues a part for the start of the device's `ranges` and `steps`.
    pub fn upload(&self, part: Range<usize>, channels: usize, queue: &wgpu::Queue, working: &Working) {
        let trials = &self.trials[part];
        let (mut ranges, mut first) = (Vec::with_capacity(trials.len() * (channels + 1)), 0);
        for trial in trials {
            ranges.extend(trial.ranges.iter().map(|range| range.map(|slot| first + slot)));
            first += trial.steps.len() as u32;
        }
        ranges.extend(trials.iter().map(|trial| trial.facts));
        queue.write_buffer(&working.ranges, 0, cast_slice(&ranges));

        // There is no view if there are no spikes, or after a failure, which the next fetch reports.
        let size = wgpu::BufferSize::new(4 * u64::from(first));
        let Some(mut view) = size.and_then(|size| queue.write_buffer_with(&working.steps, 0, size)) else { return };
        let mut end = 0;
        for trial in trials {
            let bytes: &[u8] = cast_slice(&trial.steps);
            view.slice(end..end + bytes.len()).copy_from_slice(bytes);
            end += bytes.len();
        }
    }
}
