//! A batch's input spikes, made ready on the CPU.

use std::ops::Range;

use rayon::prelude::*;
use snnx_core::data::{Batch, Spikes};
use snnx_core::spiking::grid::SpikeTable;

use crate::layout::Layout;

#[derive(Default)]
struct Trial {
    /// With each input's steps in order.
    spikes: SpikeTable,
    /// Its label, and the most spikes that one input has in one step.
    facts: [u32; 2],
}

#[derive(Default)]
pub struct Inputs {
    trials: Vec<Trial>,
    /// What tells the batch from any other: its split's address, its indices and its epoch of augmentation.
    identity: (usize, Vec<usize>, Option<usize>),
}

fn identity(batch: &Batch) -> (usize, Vec<usize>, Option<usize>) {
    (batch.samples.as_ptr().addr(), batch.indices.to_vec(), batch.augment.map(|(_, epoch)| epoch))
}

impl Inputs {
    pub fn holds(&self, batch: &Batch) -> bool {
        self.identity == identity(batch)
    }

    pub fn read(&mut self, batch: &Batch, layout: &Layout) {
        self.identity = identity(batch);
        self.trials.resize_with(batch.size(), Trial::default);
        self.trials.par_iter_mut().enumerate().for_each_init(
            <(Spikes, Vec<u32>)>::default,
            |(spikes, rounded), (position, trial)| {
                batch.read(position, spikes);
                trial.spikes.fill_from_times(layout.problem.network.inputs, spikes, &layout.clock, rounded);
                trial.spikes.sort_in_time();
                let crowding =
                    trial.spikes.by_neuron().flat_map(|steps| steps.chunk_by(u32::eq)).map(<[u32]>::len).max();
                trial.facts = [batch.label(position) as u32, crowding.unwrap_or(0) as u32];
            },
        );
    }

    /// The batch in parts of at most so many `trials`.
    pub fn parts(&self, trials: usize) -> impl Iterator<Item = Range<usize>> + Clone + use<> {
        let all = self.trials.len();
        (0..all).step_by(trials).map(move |first| first..all.min(first + trials))
    }

    pub fn slots(&self, part: Range<usize>) -> usize {
        self.trials[part].iter().map(|trial| trial.spikes.steps().len()).sum()
    }

    /// Replaces `ranges` and `steps` with how the device's buffers of those names begin for a part.
    pub fn pack(&self, part: Range<usize>, channels: usize, ranges: &mut Vec<[u32; 2]>, steps: &mut Vec<u32>) {
        steps.resize(self.slots(part.clone()), 0);
        let trials = &self.trials[part];
        ranges.resize(trials.len() * channels, [0; 2]);
        let (mut rest, mut end) = (&mut steps[..], 0);
        let mut place = |trial: &Trial| {
            let (first, count) = (end, trial.spikes.steps().len());
            end += count as u32;
            (first, rest.split_off_mut(..count).unwrap_or_default())
        };
        let places: Vec<_> = trials.iter().map(&mut place).collect();
        (trials, places, ranges.par_chunks_mut(channels)).into_par_iter().for_each(
            |(trial, (first, steps), ranges)| {
                steps.copy_from_slice(trial.spikes.steps());
                for (range, ends) in ranges.iter_mut().zip(trial.spikes.starts().windows(2)) {
                    *range = [first + ends[0], first + ends[1]];
                }
            },
        );
        ranges.extend(trials.iter().map(|trial| trial.facts));
    }
}
