//! Samples, the sets that need no files, and augmented batches.

mod augment;
mod batch;
mod bins;
pub mod distributions;
mod odds;
mod pattern;
mod sample;
pub mod semantic;
pub mod sequence;
pub mod tasks;
pub mod yin_yang;

pub use augment::{Augmentation, Augmenter, Blend, Swell};
pub use batch::Batch;
pub use bins::Bins;
pub use odds::{Odds, set_odds};
pub use pattern::{Event, Pattern, Pool, Role};
use rand::seq::SliceRandom;
pub use sample::{MAX_CHANNELS, Sample, Spikes, Times};

#[derive(Clone, Debug, Default)]
pub struct Dataset {
    pub channels: usize,
    /// 0 for patterns that bring their own targets.
    pub classes: usize,
    /// By class, or empty where labels are only numbers.
    pub class_names: Vec<String>,
    /// What the samples' targets are, if they have some.
    pub targets: Option<Targets>,
    /// Empty for spikes.
    pub pools: Vec<Pool>,
    pub train: Vec<Sample>,
    /// Empty where there is none, like `test`.
    pub validation: Vec<Sample>,
    pub test: Vec<Sample>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Targets {
    pub outputs: usize,
    /// For voltages, the number of times, and the step between them. The first is at 0.
    pub times: Option<(usize, f64)>,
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
        self.hold_out_ranks(seed, |rank| rank < count);
    }

    /// Holds out the training samples whose place in a random order is `chosen`.
    pub fn hold_out_ranks(&mut self, seed: u64, chosen: impl Fn(usize) -> bool) {
        let mut chosen: Vec<bool> = (0..self.train.len()).map(chosen).collect();
        chosen.shuffle(&mut crate::random::stream(seed, "validation", &[]));
        self.hold_out(|index, _| chosen[index]);
    }

    /// Of each class, moves a share of the training samples to the validation split, and one to the test split.
    pub fn stratify(&mut self, [validation, test]: [f64; 2], seed: u64) {
        let mut all = std::mem::take(&mut self.train);
        all.shuffle(&mut crate::random::stream(seed, "strata", &[]));
        all.sort_by_key(|sample| sample.label);
        for class in all.chunk_by(|a, b| a.label == b.label) {
            let [first, second] = [test, test + validation].map(|share| (share * class.len() as f64).round() as usize);
            self.test.extend_from_slice(&class[..first]);
            self.validation.extend_from_slice(&class[first..second]);
            self.train.extend_from_slice(&class[second..]);
        }
    }

    pub fn splits_mut(&mut self) -> [&mut Vec<Sample>; 3] {
        [&mut self.train, &mut self.validation, &mut self.test]
    }

    /// The split that a finished run is scored on.
    pub fn final_split(&self) -> (&'static str, &[Sample]) {
        let splits = [("test", &self.test[..]), ("validation", &self.validation)];
        splits.into_iter().find(|(_, samples)| !samples.is_empty()).unwrap_or(("train", &self.train))
    }

    pub fn samples(&self) -> impl Iterator<Item = &Sample> + Clone {
        self.train.iter().chain(&self.validation).chain(&self.test)
    }
}
