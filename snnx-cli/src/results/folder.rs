//! One run's folder.
//!
//! After each epoch it gets the record, then the last checkpoint, then the best one. Stopped between any
//! two of these, a run goes on from the last checkpoint as if nothing had happened.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use snnx_core::train::{Progress, State, Tensor, TensorSpec};

use super::checkpoint::{self, Stamp};
use super::{Record, check_format_version, write_whole};

pub const EXPERIMENT: &str = "experiment.toml";
pub const METRICS: &str = "metrics.parquet";
pub const PREDICTIONS: &str = "predictions.parquet";
const RECORD: &str = "run.json";
const LAST: &str = "last.safetensors";
const BEST: &str = "best.safetensors";

pub struct RunFolder {
    pub path: PathBuf,
    /// Held so that no other process writes here.
    _lock: File,
}

impl RunFolder {
    pub fn open(out: &Path, name: &str) -> Result<Self> {
        let path = out.join("runs").join(name);
        let lock = std::fs::create_dir_all(&path).and_then(|()| File::create(path.join(".lock")));
        let lock = lock.with_context(|| format!("cannot write to {}", path.display()))?;
        // Any other failure is a file system without locks, which is no reason not to train.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            bail!("another snnx is training the run in {}", path.display());
        }
        Ok(Self { path, _lock: lock })
    }

    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<()> {
        write_whole(&self.path.join(name), bytes)
    }

    /// The files that a finished run should have, and this one lacks.
    pub fn missing_files(&self) -> impl Iterator<Item = PathBuf> {
        [EXPERIMENT, METRICS, PREDICTIONS, LAST, BEST]
            .into_iter()
            .map(|name| self.path.join(name))
            .filter(|path| !path.exists())
    }

    /// `None` if there is no such file.
    fn read<T>(&self, name: &str, decode: impl FnOnce(&[u8]) -> Result<T>) -> Result<Option<T>> {
        let path = self.path.join(name);
        let read = || path.try_exists()?.then(|| decode(&std::fs::read(&path)?)).transpose();
        read().with_context(|| format!("cannot use {} (to train this run anew, move its folder away)", path.display()))
    }

    pub fn record(&self) -> Result<Option<Record>> {
        self.read(RECORD, |bytes| {
            let record: Record = serde_json::from_slice(bytes)?;
            check_format_version(record.format_version)?;
            Ok(record)
        })
    }

    pub fn save_record(&self, record: &Record) -> Result<()> {
        self.write(RECORD, &serde_json::to_vec(record)?)
    }

    pub fn save_epoch(&self, record: &Record, specs: &[TensorSpec], state: &State) -> Result<()> {
        let stamp = Stamp { epoch: record.progress.epochs(), best_epoch: record.progress.best_epoch };
        self.save_record(record)?;
        self.write(LAST, &checkpoint::encode(specs, &state.parameters, &state.moments, stamp)?)?;
        self.save_if_best(specs, state, stamp)
    }

    fn save_if_best(&self, specs: &[TensorSpec], state: &State, stamp: Stamp) -> Result<()> {
        if stamp.epoch == stamp.best_epoch {
            self.write(BEST, &checkpoint::encode(specs, &state.parameters, &[], stamp)?)?;
        }
        Ok(())
    }

    /// Sets `state` to the last checkpoint, if there is one, and cuts `progress` back to match.
    pub fn restore(&self, specs: &[TensorSpec], state: &mut State, progress: &mut Progress) -> Result<()> {
        let stamp = self.read(LAST, |bytes| {
            let stamp = checkpoint::decode(bytes, specs, &mut state.parameters, &mut state.moments)?;
            ensure!(
                (1..=stamp.epoch).contains(&stamp.best_epoch) && stamp.epoch <= progress.epochs(),
                "it does not match {RECORD}"
            );
            Ok(stamp)
        })?;
        let Stamp { epoch, best_epoch } = stamp.unwrap_or(Stamp { epoch: 0, best_epoch: 0 });
        progress.train.truncate(epoch);
        progress.validation.truncate(epoch);
        progress.best_epoch = best_epoch;
        stamp.map_or(Ok(()), |stamp| self.save_if_best(specs, state, stamp))
    }

    /// Overwrites `parameters` with those of the best epoch.
    pub fn load_best(&self, specs: &[TensorSpec], parameters: &mut [Tensor]) -> Result<()> {
        let stamp = self.read(BEST, |bytes| checkpoint::decode(bytes, specs, parameters, &mut []))?;
        stamp.map(drop).with_context(|| format!("{} is missing", self.path.join(BEST).display()))
    }
}
