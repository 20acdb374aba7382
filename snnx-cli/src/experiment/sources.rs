//! What the runs of a study share, each read once.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use crate::datasets::{Loaded, Split};
use crate::plugins::Plugins;
use crate::refusal::Checked;

#[derive(Default)]
pub struct Sources {
    pub plugins: Memo<Vec<PathBuf>, Plugins>,
    /// By all that decides them, as text.
    pub files: Memo<String, Split>,
    pub datasets: Memo<String, Loaded>,
}

pub struct Memo<Key, Value>(Mutex<HashMap<Key, Arc<Value>>>);

impl<Key, Value> Default for Memo<Key, Value> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<Key: Eq + std::hash::Hash, Value> Memo<Key, Value> {
    pub fn get(&self, key: Key, make: impl FnOnce() -> Checked<Value>) -> Checked<Arc<Value>> {
        let known = || self.0.lock().expect("nothing panics under the lock");
        if let Some(value) = known().get(&key) {
            return Ok(value.clone());
        }
        let value = Arc::new(make()?);
        Ok(known().entry(key).or_insert(value).clone())
    }
}
