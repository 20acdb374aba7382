//! `submission.json`: an experiment as it was when it was submitted.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::experiment::{Presence, Study};
use crate::plugins::library_path;
use crate::refusal::Refusal;
use crate::runner::{Device, Jobs};
use crate::whole::write_whole;

#[derive(Serialize, Deserialize)]
pub struct Submission {
    /// Where the experiment was, for the sake of its relative paths.
    file: PathBuf,
    text: String,
    overrides: Vec<String>,
    variants: Vec<String>,
    plugin_copies: HashMap<PathBuf, PathBuf>,
    /// Those of its runs.
    names: HashSet<String>,
    pub out: PathBuf,
    pub device: Device,
}

fn names(jobs: &Jobs) -> impl Iterator<Item = &String> {
    jobs.candidates.iter().chain(&jobs.finalists).map(|job| &job.name)
}

impl Submission {
    /// Writes it to `path`, with copies of the plugins beside it.
    pub fn save(
        path: &Path,
        study: &Study,
        variants: &[String],
        jobs: &Jobs,
        (out, device): (&Path, Device),
    ) -> Result<()> {
        let mut plugin_copies = HashMap::new();
        for (number, plugin) in study.sources.plugins.keys().concat().into_iter().enumerate() {
            let library = library_path(&plugin);
            let copy = path.with_file_name(format!("plugin-{number}")).join(library.file_name().unwrap_or_default());
            write_whole(&copy, &std::fs::read(library)?)?;
            plugin_copies.insert(plugin, copy);
        }
        let submission = Self {
            file: std::path::absolute(study.file())?,
            text: study.source.clone(),
            overrides: study.all_overrides.clone(),
            variants: variants.into(),
            plugin_copies,
            names: names(jobs).cloned().collect(),
            out: out.into(),
            device,
        };
        write_whole(path, &serde_json::to_vec(&submission)?)
    }

    pub fn read(path: &Path) -> Result<Self> {
        let read = || anyhow::Ok(serde_json::from_slice(&std::fs::read(path)?)?);
        read().with_context(|| format!("cannot use {}", path.display()))
    }

    pub fn study(&self) -> Result<Study> {
        let mut study = Study::of_text(self.text.clone(), &self.file, &self.overrides, &self.variants)?;
        (study.sources.presence, study.sources.plugin_copies) = (Presence::Required, self.plugin_copies.clone());
        Ok(study)
    }

    /// Data are too large to copy, so a change to them can only be refused.
    pub fn check(&self, jobs: &Jobs) -> Result<(), Refusal> {
        names(jobs).find(|name| !self.names.contains(*name)).map_or(Ok(()), |name| {
            Err(Refusal::new(format!("{name} was not submitted: a file that it reads, or snnx, has changed since"))
                .help("submit it again"))
        })
    }
}
