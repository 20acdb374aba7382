//! `study.json`: the runs of the latest command, written before they start. With their records it gives the report.

use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{Entry, FORMAT_VERSION, Row, RunFolder, check_format_version, hash_of};
use crate::experiment::{FigureSpec, Study};
use crate::refusal::Refusal;
use crate::whole::write_whole;

const FILE: &str = "study.json";

#[derive(Default, Serialize, Deserialize)]
pub struct Manifest {
    format_version: u32,
    pub title: String,
    /// The experiment file's text, and what was laid over it.
    pub source: String,
    pub overrides: Vec<String>,
    pub figures: Vec<FigureSpec>,
    pub entries: Vec<Entry>,
}

/// What there is of a manifest's runs.
#[derive(Default)]
pub struct Gathered {
    pub finished: Vec<Row>,
    /// Those that have an epoch, but no end.
    pub begun: Vec<Row>,
    /// The name and the state of each that is not finished.
    pub open: Vec<(String, String)>,
}

impl Manifest {
    pub fn new(study: &Study) -> Result<Self> {
        Ok(Self {
            format_version: FORMAT_VERSION,
            title: study
                .title()?
                .unwrap_or_else(|| study.file().file_stem().unwrap_or_default().to_string_lossy().into()),
            source: study.source.clone(),
            overrides: study.all_overrides.clone(),
            figures: study.figures.clone(),
            entries: Vec::new(),
        })
    }

    pub fn save(&self, out: &Path) -> Result<()> {
        write_whole(&out.join(FILE), &serde_json::to_vec(self)?)
    }

    /// A folder without one stands for all the runs in it.
    pub fn read(out: &Path) -> Result<Self> {
        let path = out.join(FILE);
        if !path.exists() {
            let mut names = Vec::from_iter(RunFolder::names_in(out).into_values());
            names.sort();
            if names.is_empty() {
                return Err(Refusal::new(format!("{} holds no results", out.display()))
                    .help("name the folder that `snnx run` wrote, the one with `runs` in it")
                    .into());
            }
            let entries =
                names.into_iter().map(|name| Entry { variant: Some(name.clone()), name, ..Entry::default() }).collect();
            return Ok(Self { title: "Results".into(), entries, ..Self::default() });
        }
        let read = || {
            let manifest: Self = serde_json::from_slice(&std::fs::read(&path)?)?;
            check_format_version(manifest.format_version).map(|()| manifest)
        };
        read().with_context(|| format!("cannot use {} (`snnx run` writes it anew)", path.display()))
    }

    pub fn gather(&self, out: &Path) -> Gathered {
        let (known, mut gathered) = (RunFolder::names_in(out), Gathered::default());
        for entry in &self.entries {
            let name = known.get(hash_of(&entry.name));
            let record =
                name.filter(|_| entry.failure.is_none()).map_or(Ok(None), |name| RunFolder::at(out, name).record());
            let state = match (record, &entry.failure) {
                (_, Some(cause)) => format!("failed: {cause}"),
                (Err(cause), _) => format!("{cause:#}"),
                (Ok(None), _) => "not begun".into(),
                (Ok(Some(mut record)), _) => {
                    // Paths are made of this name, so it is the folder's own.
                    record.name = name.cloned().unwrap_or_default();
                    let (state, is_finished) = (format!("after epoch {}", record.progress.epochs()), record.finished);
                    if is_finished { &mut gathered.finished } else { &mut gathered.begun }
                        .push(Row { record, entry: entry.clone() });
                    if is_finished {
                        continue;
                    }
                    state
                }
            };
            gathered.open.push((entry.name.clone(), state));
        }
        gathered
    }
}
