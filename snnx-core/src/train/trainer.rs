//! The training loop: epochs, batches, revival, validation and early stopping.

use std::time::Instant;

use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use super::{Learner, Pass, Report, TensorSpec, Update};
use crate::data::{Augmentation, Augmenter, Batch, Dataset, Sample};
use crate::random::stream;
use crate::{Error, Result};

#[derive(Clone, Debug)]
pub struct Settings {
    pub seed: u64,
    pub epochs: usize,
    pub batch_size: usize,
    /// Stop after this many epochs without a better validation result.
    pub patience: Option<usize>,
    pub monitor: Monitor,
    pub augmentation: Augmentation,
    pub tensors: Vec<TensorSpec>,
    pub revivals: Vec<Revival>,
}

/// What makes one epoch's validation result better than another's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Monitor {
    /// A higher accuracy or, at equal accuracy, a lower loss.
    Accuracy,
    Loss,
}

impl Monitor {
    /// The greater is the better.
    pub fn merit(self, pass: &Pass) -> [f64; 2] {
        [if self == Self::Accuracy { pass.accuracy } else { 0.0 }, -pass.loss]
    }
}

/// Raises the weights into neurons that are silent, since no gradient reaches them.
#[derive(Clone, Debug)]
pub struct Revival {
    pub population: usize,
    /// The learned weights into it.
    pub tensors: Vec<usize>,
    pub step: f64,
    /// Act after each batch on neurons silent in more than this share of it.
    /// `None`: after each epoch, on neurons that never fired.
    pub silent_share: Option<f64>,
}

/// How far a run has come. With the learner's state, it is all that is needed to go on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// One for each finished epoch.
    pub train: Vec<Pass>,
    /// Likewise, or empty where there is no validation split.
    pub validation: Vec<Pass>,
    /// Counted from 1.
    pub best_epoch: usize,
}

impl Progress {
    pub fn epochs(&self) -> usize {
        self.train.len()
    }

    pub fn is_finished(&self, settings: &Settings) -> bool {
        self.epochs() >= settings.epochs
            || settings.patience.is_some_and(|wait| self.epochs() - self.best_epoch >= wait)
    }

    fn record(&mut self, train: Pass, validation: Option<Pass>, settings: &Settings) {
        // No epoch counts as the best to beat until every tensor has begun to learn.
        let first = settings.tensors.iter().filter_map(|spec| Some(spec.epochs.as_ref()?.start)).max().unwrap_or(0);
        let best = self.best_epoch.checked_sub(1).filter(|&epoch| epoch >= first);
        let (best, monitor) = (best.and_then(|epoch| self.validation.get(epoch)), settings.monitor);
        let better = validation.as_ref().zip(best).is_none_or(|(new, best)| monitor.merit(new) > monitor.merit(best));
        self.train.push(train);
        self.validation.extend(validation);
        if better {
            self.best_epoch = self.epochs();
        }
    }
}

pub struct Trainer<'a> {
    settings: &'a Settings,
    dataset: &'a Dataset,
    augmenter: Option<Augmenter>,
    pub learner: Box<dyn Learner>,
    pub progress: Progress,
}

impl<'a> Trainer<'a> {
    pub fn new(settings: &'a Settings, dataset: &'a Dataset, learner: Box<dyn Learner>, progress: Progress) -> Self {
        let augmenter = Augmenter::new(settings.augmentation, dataset, settings.seed);
        Self { settings, dataset, augmenter, learner, progress }
    }

    /// Trains for one epoch and validates. `on_batch` gets the report of each training batch.
    pub fn epoch(&mut self, on_batch: &mut dyn FnMut(&Report)) -> Result<()> {
        let dataset = self.dataset;
        let train = self.train(on_batch)?;
        let epoch = Some(self.progress.epochs());
        let validation =
            (!dataset.validation.is_empty()).then(|| self.score(&dataset.validation, epoch)).transpose()?;
        self.progress.record(train, validation.map(|(pass, _)| pass), self.settings);
        Ok(())
    }

    /// Scores `samples` with the present parameters, and changes nothing.
    pub fn evaluate(&mut self, samples: &[Sample]) -> Result<(Pass, Report)> {
        self.score(samples, None)
    }

    fn score(&mut self, samples: &[Sample], epoch: Option<usize>) -> Result<(Pass, Report)> {
        let started = Instant::now();
        let order: Vec<usize> = (0..samples.len()).collect();
        let batches: Vec<_> = order
            .chunks(self.settings.batch_size)
            .map(|indices| Batch { epoch, ..Batch::plain(samples, indices) })
            .collect();
        let mut total = Report::default();
        for (index, batch) in batches.iter().enumerate() {
            total.append(run_checked(&mut *self.learner, batch, batches.get(index + 1), None, self.settings)?);
        }
        let pass = total.summarise(samples.iter().map(|sample| sample.label), started.elapsed().as_secs_f64());
        Ok((pass, total))
    }

    fn train(&mut self, on_batch: &mut dyn FnMut(&Report)) -> Result<Pass> {
        let started = Instant::now();
        let (settings, samples, epoch) = (self.settings, &self.dataset.train[..], self.progress.epochs());
        let mut order: Vec<usize> = (0..samples.len()).collect();
        order.shuffle(&mut stream(settings.seed, "shuffle", &[epoch]));
        let augmenter = self.augmenter.as_ref();
        let batches: Vec<_> = order
            .chunks(settings.batch_size)
            .map(|indices| Batch { samples, indices, epoch: Some(epoch), augmenter })
            .collect();

        let learner = &mut *self.learner;
        let mut total = Report::default();
        for (index, batch) in batches.iter().enumerate() {
            let update = |spec: &TensorSpec| {
                let span =
                    Some(spec.epochs.clone().unwrap_or(0..settings.epochs)).filter(|own| own.contains(&epoch))?;
                let done = epoch - span.start;
                Some(spec.optimizer?.update(done * batches.len() + index, done, span.len(), spec.range))
            };
            let updates: Vec<_> = settings.tensors.iter().map(update).collect();
            let report = run_checked(learner, batch, batches.get(index + 1), Some(&updates), settings)
                .map_err(|cause| Error::InBatch { epoch: epoch + 1, batch: index + 1, cause: Box::new(cause) })?;
            for revival in &settings.revivals {
                if let Some(share) = revival.silent_share {
                    revival.apply(learner, &report, |silent| silent as f64 > share * batch.size() as f64)?;
                }
            }
            on_batch(&report);
            total.append(report);
        }
        for revival in settings.revivals.iter().filter(|revival| revival.silent_share.is_none()) {
            revival.apply(learner, &total, |silent| silent == samples.len() as u64)?;
        }
        Ok(total.summarise(order.iter().map(|&index| samples[index].label), started.elapsed().as_secs_f64()))
    }
}

/// Runs a batch, and stops at the first number that is not finite.
fn run_checked(
    learner: &mut dyn Learner,
    batch: &Batch,
    next: Option<&Batch>,
    updates: Option<&[Option<Update>]>,
    settings: &Settings,
) -> Result<Report> {
    let (report, broken) = learner.run(batch, next, updates)?;
    if !report.mean_loss().is_finite() {
        return Err(Error::NotFinite { what: "the loss".into() });
    }
    match broken {
        Some(tensor) => Err(Error::NotFinite { what: format!("the update of `{}`", settings.tensors[tensor].name) }),
        None => Ok(report),
    }
}

impl Revival {
    /// Revives the neurons whose number of silent trials is `too_many`.
    fn apply(&self, learner: &mut dyn Learner, report: &Report, too_many: impl Fn(u64) -> bool) -> Result<()> {
        let silent = &report.activity[self.population].silent_trials;
        let neurons: Vec<usize> = (0..silent.len()).filter(|&neuron| too_many(silent[neuron])).collect();
        if neurons.is_empty() {
            return Ok(());
        }
        self.tensors.iter().try_for_each(|&tensor| learner.raise(tensor, &neurons, self.step))
    }
}
