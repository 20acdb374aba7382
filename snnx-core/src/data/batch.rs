use super::{Augmenter, Sample, Spikes};

/// Some samples of a split. They are read on demand, so augmentation runs inside a rule's parallel region.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub samples: &'a [Sample],
    /// Which of `samples` belong to the batch.
    pub indices: &'a [usize],
    /// From 0. `None` outside the training loop.
    pub epoch: Option<usize>,
    pub augmenter: Option<&'a Augmenter>,
}

impl<'a> Batch<'a> {
    pub fn plain(samples: &'a [Sample], indices: &'a [usize]) -> Self {
        Self { samples, indices, epoch: None, augmenter: None }
    }

    pub fn size(&self) -> usize {
        self.indices.len()
    }

    pub fn sample(&self, position: usize) -> &'a Sample {
        &self.samples[self.indices[position]]
    }

    pub fn label(&self, position: usize) -> usize {
        self.sample(position).label
    }

    /// Replaces `spikes` with those of the sample at `position`.
    pub fn read(&self, position: usize, spikes: &mut Spikes) {
        let index = self.indices[position];
        spikes.clear();
        self.samples[index].append_to(spikes);
        if let Some((augmenter, epoch)) = self.augmenter.zip(self.epoch) {
            augmenter.apply(self.samples, index, epoch, spikes);
        }
    }
}
