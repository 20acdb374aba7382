//! One trial's spikes from one population.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::Clock;
use super::dense::Counts;
use super::groups::Groups;
use crate::data::Spikes;

/// The steps of each neuron's spikes. A spike's place among all of them is its *slot*.
#[derive(Clone, Debug, Default)]
pub struct SpikeTable {
    steps: Groups,
    /// No step exceeds it; the kernels' safety rests on that.
    last: u32,
    counts: Option<Counts>,
}

impl SpikeTable {
    #[inline(always)]
    pub(super) fn fill(&mut self, fill: impl FnOnce(&mut Groups)) {
        fill(&mut self.steps);
        self.counts = None;
        self.last = self.steps().iter().copied().max().unwrap_or(0);
    }

    /// Refills the table with the spikes that fall within the trial. `rounded` is scratch space.
    pub fn fill_from_times(&mut self, channels: usize, spikes: &Spikes, clock: &Clock, rounded: &mut Vec<u32>) {
        rounded.resize(spikes.times.len(), 0);
        dispatch!(Level::new(), _ => {
            for (step, &time) in rounded.iter_mut().zip(&spikes.times) {
                *step = clock.nearest(time);
            }
            let pairs = spikes.channels.iter().zip(&*rounded).map(|(&channel, &step)| (channel as usize, step));
            self.fill(|steps| steps.sort(channels, pairs.filter(|&(_, step)| step < clock.steps)));
        });
    }

    /// For synapses with delays of up to `longest` steps. Without any, they have faster kernels still.
    pub fn count_if_dense(&mut self, longest: usize) {
        self.counts = (longest > 0).then(|| Counts::new(self, longest)).flatten();
    }

    pub(super) fn counts(&self) -> Option<&Counts> {
        self.counts.as_ref()
    }

    /// The first slot of each neuron, then the number of spikes.
    pub fn starts(&self) -> &[u32] {
        self.steps.starts()
    }

    #[inline(always)]
    pub(super) fn slots(&self, neuron: u32) -> Range<usize> {
        self.starts()[neuron as usize] as usize..self.starts()[neuron as usize + 1] as usize
    }

    /// By slot.
    pub fn steps(&self) -> &[u32] {
        self.steps.items()
    }

    /// The latest step, or 0.
    pub fn last(&self) -> u32 {
        self.last
    }

    /// Each neuron's steps.
    #[inline(always)]
    pub fn by_neuron(&self) -> impl Iterator<Item = &[u32]> {
        self.steps.iter()
    }
}
