//! What the runs of a study share, each read once.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use super::DataFile;
use super::calibration::Calibration;
use crate::datasets::{Loaded, Shape, Split};
use crate::plugins::Plugins;
use crate::refusal::Checked;

#[derive(Default)]
pub struct Sources {
    pub plugins: Memo<Vec<PathBuf>, Plugins>,
    /// By all that decides them, as text.
    pub files: Memo<String, Split>,
    pub datasets: Memo<String, Loaded>,
    pub(super) calibrations: Memo<String, Calibration>,
    /// What to load in place of each plugin.
    pub plugin_copies: HashMap<PathBuf, PathBuf>,
    pub presence: Presence,
    pub other: Option<Other>,
    /// The bytes that a run may take, if they are known.
    pub memory: Option<f64>,
}

/// What becomes of a named set whose files are not there.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Presence {
    #[default]
    Fetched,
    /// Empty samples stand in for it.
    Optional,
    Required,
}

/// For a trained network, what takes the place of the test split.
pub struct Other {
    pub file: Option<DataFile>,
    /// In ms, unless it is the experiment's.
    pub time_unit: Option<f64>,
    /// With it, spikes can be read without the training data.
    pub shape: Option<Shape>,
}

impl Sources {
    pub fn new() -> Self {
        Self { memory: super::memory::available(), ..Self::default() }
    }
}

pub struct Memo<Key, Value>(Mutex<HashMap<Key, Arc<Value>>>);

impl<Key, Value> Default for Memo<Key, Value> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<Key: Eq + std::hash::Hash, Value> Memo<Key, Value> {
    pub fn keys(&self) -> Vec<Key>
    where
        Key: Clone,
    {
        self.0.lock().expect("nothing panics under the lock").keys().cloned().collect()
    }

    pub fn get(&self, key: Key, make: impl FnOnce() -> Checked<Value>) -> Checked<Arc<Value>> {
        let known = || self.0.lock().expect("nothing panics under the lock");
        if let Some(value) = known().get(&key) {
            return Ok(value.clone());
        }
        let value = Arc::new(make()?);
        Ok(known().entry(key).or_insert(value).clone())
    }
}
