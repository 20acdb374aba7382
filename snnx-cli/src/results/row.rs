//! A run as one command met it: its record, and its place in the study.

use std::collections::HashMap;

use snnx_core::train::Pass;
use toml::Value;

use super::Record;
use crate::experiment::{Recalled, RunSpec, Study};
use crate::refusal::Checked;
use crate::runner::Damage;

pub struct Row {
    pub record: Record,
    pub variant: Option<String>,
    /// The swept keys but for the seed, with their values. It includes those that only other runs sweep, where set.
    pub swept: Vec<(String, Value)>,
    pub stage: Stage,
    /// Empty without `[lesion]`.
    pub damage: Vec<Damage>,
    /// Empty without `[recall]`.
    pub recall: Vec<Recalled>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    /// With folds a candidate is judged at its last epoch, since that is where the winner is taken.
    Candidate {
        fold: Option<u64>,
        at_last_epoch: bool,
    },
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

impl Row {
    pub fn new(study: &Study, run: &RunSpec, stage: Stage, record: Record) -> Checked<Self> {
        Ok(Self {
            record,
            variant: run.variant.clone(),
            swept: study.swept_values(run)?,
            stage,
            damage: Vec::new(),
            recall: Vec::new(),
        })
    }

    /// Each split's figures at the epoch that counts.
    pub fn passes(&self) -> [(&'static str, Option<&Pass>); 3] {
        let mut passes = self.record.best();
        passes[1].1 = self.stage.validation(&self.record);
        passes
    }

    pub fn value_of(&self, key: &str) -> Option<&Value> {
        self.swept.iter().find(|(own, _)| own == key).map(|(_, value)| value)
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
