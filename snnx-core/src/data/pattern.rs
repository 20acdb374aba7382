//! Samples for rate networks: values for named pools of units.

use super::{Dataset, Odds, Sample};

#[derive(Clone, Debug, PartialEq)]
pub struct Pool {
    pub name: String,
    pub size: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The units have these activations.
    Clamp,
    /// The values are added to the units' drive.
    SoftClamp,
    Target,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    /// A place among the dataset's pools.
    pub pool: usize,
    pub role: Role,
    /// In intervals. Without one, a clamp lasts the whole trial and a target has the loss's window.
    pub window: Option<[f64; 2]>,
    /// One for each unit, or such a row for each tick of the window.
    pub values: Vec<f64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Pattern {
    pub name: String,
    /// What its loss is multiplied by.
    pub probability: f64,
    pub events: Vec<Event>,
    /// Only a stochastic network needs them.
    pub odds: Option<Odds>,
}

impl Event {
    pub fn steady(pool: usize, role: Role, values: Vec<f64>) -> Self {
        Self { pool, role, window: None, values }
    }
}

impl Pattern {
    pub fn new(name: impl Into<String>, events: Vec<Event>) -> Self {
        Self { name: name.into(), probability: 1.0, events, odds: None }
    }

    /// `label` matters only in a dataset with classes.
    pub fn labelled(self, label: usize) -> Sample {
        Sample { pattern: Some(self.into()), ..Sample::new(label, []) }
    }
}

impl Dataset {
    /// A set that is to be learned whole, so that its training patterns are also its test split.
    pub fn of_patterns(pools: &[(&str, usize)], patterns: impl IntoIterator<Item = Pattern>) -> Self {
        let train: Vec<_> = patterns.into_iter().map(|pattern| pattern.labelled(0)).collect();
        let pools = pools.iter().map(|&(name, size)| Pool { name: name.into(), size }).collect();
        Self { pools, test: train.clone(), train, ..Self::default() }
    }
}
