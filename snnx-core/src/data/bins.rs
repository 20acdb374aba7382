//! Spikes as one vector of values, for rate networks.

use rayon::prelude::*;

use super::{Dataset, Sample, Spikes};

/// Counts spikes by time bin and pool of channels. A count becomes `ln(1 + count)`, less that feature's
/// mean over the training split, over the spread of all features there.
#[derive(Clone, Debug)]
pub struct Bins {
    bins: usize,
    pool: usize,
    bins_per_ms: f64,
    means: Vec<f32>,
    scale: f32,
}

impl Bins {
    /// Spikes after `duration` are dropped.
    pub fn new(dataset: &Dataset, bins: usize, pool: usize, duration: f64) -> Self {
        let size = bins * dataset.channels.div_ceil(pool);
        let mut own = Self { bins, pool, bins_per_ms: bins as f64 / duration, means: vec![0.0; size], scale: 1.0 };
        let add = |samples: &[Sample]| {
            let (mut sums, mut squares, mut spikes) = (vec![0.0; size], 0.0, Spikes::default());
            for sample in samples {
                spikes.clear();
                sample.append_to(&mut spikes);
                for (sum, value) in sums.iter_mut().zip(own.encode(&spikes).into_iter().map(f64::from)) {
                    (*sum, squares) = (*sum + value, squares + value * value);
                }
            }
            (sums, squares)
        };
        let parts: Vec<_> = dataset.train.par_chunks(dataset.train.len().div_ceil(16)).map(add).collect();
        let count = dataset.train.len() as f64;
        own.means = (0..size).map(|k| (parts.iter().map(|part| part.0[k]).sum::<f64>() / count) as f32).collect();
        let variance = parts.iter().map(|part| part.1).sum::<f64>() / count
            - own.means.iter().map(|&mean| f64::from(mean).powi(2)).sum::<f64>();
        own.scale = if variance > 1e-6 { (size as f64 / variance).sqrt() as f32 } else { 1.0 };
        own
    }

    pub fn size(&self) -> usize {
        self.means.len()
    }

    /// By bin, then by pool.
    pub fn encode(&self, spikes: &Spikes) -> Vec<f32> {
        let (mut counts, pools) = (vec![0u32; self.size()], self.size() / self.bins);
        for (time, channel) in spikes.iter() {
            let bin = (time * self.bins_per_ms) as usize;
            if bin < self.bins {
                counts[bin * pools + (channel / self.pool as u32) as usize] += 1;
            }
        }
        let value =
            |(&count, mean): (&u32, _)| (if count == 0 { 0.0 } else { (1.0 + count as f32).ln() } - mean) * self.scale;
        counts.iter().zip(&self.means).map(value).collect()
    }
}
