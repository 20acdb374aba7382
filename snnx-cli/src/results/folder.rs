//! One run's folder.
//!
//! After each epoch it gets the record, then the last checkpoint, then the best one. Stopped between any
//! two of these, a run goes on from the last checkpoint as if nothing had happened.

use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use snnx_core::train::{Progress, State, Tensor, TensorSpec};

use super::checkpoint::{self, Stamp};
use super::portrait::Portrait;
use super::{FORMAT_VERSION, Record, Stored, check_format_version};
use crate::experiment::Plan;
use crate::refusal::{Checked, Refusal};
use crate::whole::write_whole;

pub const EXPERIMENT: &str = "experiment.toml";
pub const METRICS: &str = "metrics.parquet";
pub const PREDICTIONS: &str = "predictions.parquet";
pub const SAMPLES: &str = "samples.parquet";
const RECORD: &str = "run.json";
const PORTRAIT: &str = "portrait.json";
const LAST: &str = "last.safetensors";
pub const BEST: &str = "best.safetensors";

pub struct RunFolder {
    pub path: PathBuf,
    /// Held so that no other process writes here.
    _lock: Option<File>,
}

/// The part of a run's name that stands for its settings.
pub fn hash_of(name: &str) -> &str {
    name.rsplit('-').next().unwrap_or(name)
}

/// Keeps other processes out of a folder. `None` if one is in it, unless it `waits` for that.
pub fn lock(folder: &Path, waits: bool) -> Result<Option<File>> {
    let lock = std::fs::create_dir_all(folder).and_then(|()| File::create(folder.join(".lock")));
    let lock = lock.with_context(|| format!("cannot write to {}", folder.display()))?;
    // Any other failure is a file system without locks, which is no reason not to train.
    if let Err(TryLockError::WouldBlock) = lock.try_lock() {
        if !waits {
            return Ok(None);
        }
        say!("waiting for another snnx, which is working in {}", folder.display());
        lock.lock()?;
    }
    Ok(Some(lock))
}

impl RunFolder {
    /// The names of the runs that have been begun in `out`, by their hashes.
    pub fn names_in(out: &Path) -> HashMap<String, String> {
        let folders = std::fs::read_dir(out.join("runs")).into_iter().flatten().flatten();
        let names = folders
            .filter(|folder| folder.path().join(RECORD).exists())
            .filter_map(|folder| folder.file_name().into_string().ok());
        names.map(|name| (hash_of(&name).into(), name)).collect()
    }

    /// Only for reading.
    pub fn at(out: &Path, name: &str) -> Self {
        Self { path: out.join("runs").join(name), _lock: None }
    }

    /// For training. `None` if another process has it, unless it `waits` for that.
    pub fn open(out: &Path, name: &str, waits: bool) -> Result<Option<Self>> {
        let path = Self::at(out, name).path;
        let folder = lock(&path, waits)?.map(|lock| Self { path, _lock: Some(lock) });
        folder.iter().for_each(|folder| crate::whole::sweep(&folder.path));
        Ok(folder)
    }

    /// The one that a user named: a run's folder, or results with only one run.
    pub fn named(path: &Path) -> Checked<Self> {
        let mut names = Vec::from_iter(Self::names_in(path).into_values());
        names.sort();
        match &names[..] {
            _ if path.join(RECORD).exists() => Ok(Self { path: path.into(), _lock: None }),
            [only] => Ok(Self::at(path, only)),
            [] => Err(Refusal::new(format!("{} is no run's folder", path.display()))
                .help("name one in `runs` of the results, such as results/NAME/runs/seed1-0123456789ab")),
            [first, ..] => Err(Refusal::new(format!("{} holds {} runs", path.display(), names.len()))
                .help(format!("name one, such as {}", Self::at(path, first).path.display()))),
        }
    }

    pub fn name(&self) -> String {
        let path = self.path.canonicalize().unwrap_or_default();
        path.file_name().unwrap_or_default().to_string_lossy().into()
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

    pub fn table(&self, name: &str) -> Result<Stored> {
        self.read(name, Stored::decode)?.with_context(|| format!("{} is missing", self.path.join(name).display()))
    }

    pub fn portrait(&self) -> Result<Option<Portrait>> {
        self.read(PORTRAIT, |bytes| {
            let portrait: Portrait = serde_json::from_slice(bytes)?;
            check_format_version(portrait.format_version).map(|()| portrait)
        })
    }

    pub fn has_portrait(&self) -> bool {
        self.portrait().is_ok_and(|own| own.is_some())
    }

    pub fn save_portrait(&self, portrait: Portrait) -> Result<()> {
        self.write(PORTRAIT, &serde_json::to_vec(&Portrait { format_version: FORMAT_VERSION, ..portrait })?)
    }

    pub fn save_record(&self, record: &Record) -> Result<()> {
        self.write(RECORD, &serde_json::to_vec(record)?)
    }

    /// `best` is the state of the best epoch, if that is an earlier one which has not been saved.
    pub fn save_epoch(&self, record: &Record, specs: &[TensorSpec], state: &State, best: Option<&State>) -> Result<()> {
        let (epoch, best_epoch) = (record.progress.epochs(), record.progress.best_epoch);
        self.save_record(record)?;
        for (state, epoch) in best.map(|best| (best, best_epoch)).into_iter().chain([(state, epoch)]) {
            let stamp = Stamp { epoch, best_epoch };
            self.write(LAST, &checkpoint::encode(specs, &state.parameters, &state.moments, stamp)?)?;
            self.save_if_best(specs, state, stamp)?;
        }
        Ok(())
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

    pub fn best_parameters(&self, plan: &Plan) -> Result<Vec<Tensor>> {
        let mut parameters = plan.first_parameters.clone();
        let stamp =
            self.read(BEST, |bytes| checkpoint::decode(bytes, &plan.settings.tensors, &mut parameters, &mut []))?;
        stamp.map(|_| parameters).with_context(|| format!("{} is missing", self.path.join(BEST).display()))
    }
}
