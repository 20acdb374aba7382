//! `run.json`: a run's history, from which every table and figure is made.

use serde::{Deserialize, Serialize};
use snnx_core::train::{Pass, Progress};

use super::FORMAT_VERSION;
use crate::datasets::Shape;
use crate::experiment::{Net, Plan};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub format_version: u32,
    pub snnx_version: String,
    pub name: String,
    pub seed: u64,
    pub parameters: usize,
    /// Each device that it was trained on.
    pub devices: Vec<String>,
    /// In the order of the lists in each [`Pass`].
    pub populations: Vec<PopulationRecord>,
    /// Whether its rule settles, so that trials can fail to.
    #[serde(default)]
    pub settles: bool,
    /// Whether its training patterns have targets, so that they can be solved.
    #[serde(default)]
    pub has_targets: bool,
    /// Whether it learns voltages or spike times, and so has no accuracy.
    #[serde(default)]
    pub is_regression: bool,
    /// What its data were like, so that it can be used without them.
    #[serde(default)]
    pub shape: Option<Shape>,
    /// A hash of its data and plugins.
    #[serde(default)]
    pub contents: Option<String>,
    pub progress: Progress,
    pub test: Option<Pass>,
    /// Of a stochastic network, on the split of its predictions.
    #[serde(default)]
    pub information_gain: Option<Gain>,
    /// The resident bytes of the process while it trained, unless it shared that with other runs.
    #[serde(default)]
    pub peak_memory: Option<usize>,
    pub finished: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PopulationRecord {
    pub name: String,
    pub fires: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Gain {
    pub total: f64,
    pub is_exact: bool,
}

impl Record {
    pub fn new(plan: &Plan) -> Self {
        let populations = plan
            .net
            .populations()
            .into_iter()
            .map(|(name, fires)| PopulationRecord { name: name.into(), fires })
            .collect();
        Self {
            format_version: FORMAT_VERSION,
            snnx_version: env!("CARGO_PKG_VERSION").into(),
            name: plan.name.clone(),
            seed: plan.settings.seed,
            parameters: plan.parameter_count(),
            devices: Vec::new(),
            populations,
            settles: matches!(&plan.net, Net::Rate(problem) if problem.method.settles()),
            progress: Progress::default(),
            has_targets: plan.dataset.classes == 0 && plan.dataset.targets.is_none(),
            is_regression: plan.dataset.targets.is_some(),
            shape: Some(plan.loaded.shape.clone()),
            contents: Some(plan.contents.clone()),
            test: None,
            information_gain: None,
            peak_memory: None,
            finished: false,
        }
    }

    /// The names of the populations that fire, each with its index.
    pub fn spiking(&self) -> impl Iterator<Item = (usize, &str)> {
        self.populations
            .iter()
            .enumerate()
            .filter(|(_, population)| population.fires)
            .map(|(k, population)| (k, &population.name[..]))
    }

    /// Each split's figures at the best epoch.
    pub fn best(&self) -> [(&'static str, Option<&Pass>); 3] {
        let (progress, epoch) = (&self.progress, self.progress.best_epoch.wrapping_sub(1));
        [
            ("train", progress.train.get(epoch)),
            ("validation", progress.validation.get(epoch)),
            ("test", self.test.as_ref()),
        ]
    }

    /// Every pass as (epoch, split, figures). The test split is scored once, at the best epoch.
    pub fn passes(&self) -> impl Iterator<Item = (usize, &'static str, &Pass)> {
        let progress = &self.progress;
        let epoch = |(index, train)| {
            let validation = progress.validation.get(index).map(|pass| (index + 1, "validation", pass));
            std::iter::once((index + 1, "train", train)).chain(validation)
        };
        progress
            .train
            .iter()
            .enumerate()
            .flat_map(epoch)
            .chain(self.test.iter().map(|pass| (progress.best_epoch, "test", pass)))
    }

    pub fn accuracy(&self, pass: &Pass) -> Option<f64> {
        (!self.is_regression).then_some(pass.accuracy)
    }

    /// The first epoch in which every training pattern was right.
    pub fn solved_epoch(&self) -> Option<usize> {
        Some(1 + self.progress.train.iter().position(|pass| pass.accuracy == 1.0 && self.has_targets)?)
    }

    pub fn train_seconds(&self) -> f64 {
        self.progress.train.iter().map(|pass| pass.seconds).sum()
    }
}
