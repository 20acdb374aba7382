//! Samples, the sets that need no files, and augmented batches.

mod augment;
mod batch;
mod sample;
pub mod sequence;
pub mod yin_yang;

pub use augment::{Augmentation, Augmenter, Blend};
pub use batch::Batch;
use rand::seq::SliceRandom;
pub use sample::{MAX_CHANNELS, Sample, Spikes, Times};

#[derive(Debug, Default)]
pub struct Dataset {
    pub channels: usize,
    pub classes: usize,
    pub train: Vec<Sample>,
    /// Empty where there is none, like `test`.
    pub validation: Vec<Sample>,
    pub test: Vec<Sample>,
}

impl Dataset {
    /// Makes the training samples that `chosen` picks, given each with its index, the validation split.
    pub fn hold_out(&mut self, chosen: impl Fn(usize, &Sample) -> bool) {
        self.validation.clear();
        for (index, sample) in std::mem::take(&mut self.train).into_iter().enumerate() {
            if chosen(index, &sample) { &mut self.validation } else { &mut self.train }.push(sample);
        }
    }

    /// Holds out a random `fraction` of the training samples.
    pub fn hold_out_fraction(&mut self, fraction: f64, seed: u64) {
        let count = (fraction * self.train.len() as f64).round() as usize;
        let mut chosen: Vec<bool> = (0..self.train.len()).map(|index| index < count).collect();
        chosen.shuffle(&mut crate::random::stream(seed, "validation", &[]));
        self.hold_out(|index, _| chosen[index]);
    }
}
