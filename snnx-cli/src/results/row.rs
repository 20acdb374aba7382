//! A run as one command met it: its record, and its place in the study.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use snnx_core::train::{Monitor, Pass};
use toml::Value;

use super::{Record, Spread};
use crate::experiment::{Recalled, RunSpec, Study};
use crate::refusal::Checked;

pub struct Row {
    pub record: Record,
    pub entry: Entry,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    pub name: String,
    pub variant: Option<String>,
    /// The swept keys but for the seed, with their values. It includes those that only other runs sweep, where set.
    #[serde(with = "as_text")]
    pub swept: Vec<(String, Value)>,
    /// Likewise the settings that the user's figures name.
    #[serde(with = "as_text")]
    pub plotted: Vec<(String, Value)>,
    /// The swept keys that `[select]` settles.
    pub selected: Vec<String>,
    /// What it fits under regression. Losses of different ones cannot be compared.
    pub regressand: Option<String>,
    pub failure: Option<String>,
    pub stage: Stage,
    /// Empty without `[lesion]`.
    pub damage: Vec<Damage>,
    /// Empty without `[recall]`.
    pub recall: Vec<Recalled>,
}

/// The figures of one mask of a lesion.
#[derive(Clone, Serialize, Deserialize)]
pub struct Damage {
    /// `weights` or `units`.
    pub kind: String,
    pub share: f64,
    pub mask: usize,
    pub split: String,
    pub loss: f64,
    pub accuracy: f64,
    /// The share of each kind of answer, if names are asked for.
    pub naming: Vec<(String, f64)>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Stage {
    /// With folds a candidate is judged at its last epoch, since that is where the winner is taken.
    Candidate { fold: Option<u64>, at_last_epoch: bool },
    #[default]
    Final,
}

impl Stage {
    pub fn validation(self, record: &Record) -> Option<&Pass> {
        match self {
            Self::Candidate { at_last_epoch: true, .. } => record.progress.validation.last(),
            _ => record.best()[1].1,
        }
    }
}

/// The items with equal keys, in the order in which the keys first appear.
pub fn group_by<T, Key: Eq + std::hash::Hash>(items: impl Iterator<Item = T>, key: impl Fn(&T) -> Key) -> Vec<Vec<T>> {
    let (mut places, mut groups) = (HashMap::new(), Vec::new());
    for item in items {
        let place = *places.entry(key(&item)).or_insert(groups.len());
        groups.resize_with(places.len(), Vec::new);
        groups[place].push(item);
    }
    groups
}

/// JSON has no infinity, so values are kept as they are written in TOML.
mod as_text {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};
    use toml::Value;

    pub fn serialize<S: Serializer>(values: &[(String, Value)], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(values.iter().map(|(key, value)| (key, value.to_string())))
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(deserializer: D) -> Result<Vec<(String, Value)>, D::Error> {
        let texts = Vec::<(String, String)>::deserialize(deserializer)?;
        texts.into_iter().map(|(key, text)| Ok((key, text.parse().map_err(D::Error::custom)?))).collect()
    }
}

impl Entry {
    pub fn new(study: &Study, run: &RunSpec, name: &str, stage: Stage) -> Checked<Self> {
        let [swept, plotted] = study.shown_values(run)?;
        let selected = study.select.iter().flat_map(|select| &select.over).map(|key| key.join(".")).collect();
        Ok(Self { name: name.into(), variant: run.variant.clone(), swept, plotted, selected, stage, ..Self::default() })
    }
}

impl std::ops::Deref for Row {
    type Target = Entry;

    fn deref(&self) -> &Entry {
        &self.entry
    }
}

impl Row {
    /// Puts the best group first: by its mean on the validation split if all have one, or else in training.
    pub fn rank(groups: &mut [Vec<&Self>]) {
        let split = usize::from(groups.iter().flatten().all(|row| row.passes()[1].1.is_some()));
        let merit = |group: &Vec<&Self>| {
            let merits = || group.iter().filter_map(|row| Some(Monitor::Accuracy.merit(row.passes()[split].1?)));
            [0, 1].map(|k| Spread::of(merits().map(|merit| merit[k])).map_or(f64::MIN, |spread| spread.mean))
        };
        groups.sort_by(|a, b| merit(b).partial_cmp(&merit(a)).unwrap_or(std::cmp::Ordering::Equal));
    }

    /// The [groups](Self::groups) of `rows`, the best first.
    pub fn ranked_settings(rows: Vec<&Self>) -> Vec<Vec<&Self>> {
        let mut groups = Self::groups(rows.into_iter());
        Self::rank(&mut groups);
        groups
    }

    /// Each split's figures at the epoch that counts.
    pub fn passes(&self) -> [(&'static str, Option<&Pass>); 3] {
        let mut passes = self.record.best();
        passes[1].1 = self.stage.validation(&self.record);
        passes
    }

    pub fn value_of(&self, key: &str) -> Option<&Value> {
        self.swept.iter().chain(&self.plotted).find(|(own, _)| own == key).map(|(_, value)| value)
    }

    pub fn number_of(&self, key: &str) -> Option<f64> {
        self.value_of(key).and_then(|value| value.as_float().or(value.as_integer().map(|own| own as f64)))
    }

    pub fn text_of(&self, key: &str) -> Option<String> {
        self.value_of(key).map(|value| value.as_str().map_or_else(|| value.to_string(), String::from))
    }

    pub fn swept_keys<'a>(rows: impl Iterator<Item = &'a Self>) -> Vec<&'a str> {
        group_by(rows.flat_map(|row| &row.swept).map(|(key, _)| &key[..]), |&key| key)
            .into_iter()
            .map(|keys| keys[0])
            .collect()
    }

    /// The rows that differ only in seed and fold.
    pub fn groups<'a>(rows: impl Iterator<Item = &'a Self>) -> Vec<Vec<&'a Self>> {
        group_by(rows, |row| (row.variant.clone(), format!("{:?}", row.swept)))
    }
}
