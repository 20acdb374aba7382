//! One trial's spikes from one population, grouped by neuron.

use fearless_simd::{Level, dispatch};

use super::Clock;
use crate::data::Spikes;

/// A spike's place in `steps` is its *slot*.
///
/// The kernels rely on this: `starts` rises from 0 to `steps.len()`, and no step exceeds `last`.
#[derive(Clone, Debug, Default)]
pub struct SpikeTable {
    starts: Vec<u32>,
    steps: Vec<u32>,
    last: u32,
}

impl SpikeTable {
    /// Refills the table from `(neuron, step)` pairs. Each neuron's spikes keep their order.
    #[inline(always)]
    pub fn fill(&mut self, neurons: usize, spikes: impl Iterator<Item = (usize, u32)> + Clone) {
        // Counts go two places up, so that the placing pass leaves each start where it belongs.
        self.starts.clear();
        self.starts.resize(neurons + 2, 0);
        let starts = &mut self.starts[..];
        spikes.clone().for_each(|(neuron, _)| starts[neuron + 2] += 1);
        for neuron in 2..starts.len() {
            starts[neuron] += starts[neuron - 1];
        }
        self.steps.clear();
        self.steps.reserve_exact(starts[neurons + 1] as usize);
        self.steps.resize(starts[neurons + 1] as usize, 0);
        let steps = &mut self.steps[..];
        spikes.for_each(|(neuron, step)| {
            steps[starts[neuron + 1] as usize] = step;
            starts[neuron + 1] += 1;
        });
        self.starts.pop();
        self.last = self.steps.iter().copied().max().unwrap_or(0);
    }

    /// Refills the table with the spikes that fall within the trial. `rounded` is scratch space.
    pub fn fill_from_times(&mut self, channels: usize, spikes: &Spikes, clock: &Clock, rounded: &mut Vec<u32>) {
        rounded.resize(spikes.times.len(), 0);
        dispatch!(Level::new(), _ => {
            for (step, &time) in rounded.iter_mut().zip(&spikes.times) {
                *step = clock.nearest(time);
            }
            let pairs = spikes.channels.iter().zip(&*rounded).map(|(&channel, &step)| (channel as usize, step));
            self.fill(channels, pairs.filter(|&(_, step)| step < clock.steps));
        });
    }

    /// The first slot of each neuron, then the number of spikes.
    pub fn starts(&self) -> &[u32] {
        &self.starts
    }

    pub fn steps(&self) -> &[u32] {
        &self.steps
    }

    /// The latest step, or 0.
    pub fn last(&self) -> u32 {
        self.last
    }

    /// Each neuron's steps.
    #[inline(always)]
    pub fn by_neuron(&self) -> impl Iterator<Item = &[u32]> {
        self.starts.windows(2).map(|ends| &self.steps[ends[0] as usize..ends[1] as usize])
    }
}
