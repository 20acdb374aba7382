//! `snnx run`

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use clap::Args;
use snnx_core::train::Monitor;

use super::ExperimentArguments;
use crate::experiment::{Plan, RunSpec, Study, winners};
use crate::results::{Entry, Manifest, Record, RunFolder, Stage};
use crate::runner::{self, Device, Job};
use crate::{portrait, report};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    experiment: ExperimentArguments,

    /// The folder for the results [default: results/<the file's name>]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    /// Where to compute
    #[arg(long, value_enum, default_value_t)]
    device: Device,
}

/// A study, all of whose runs have been checked.
pub struct Jobs {
    /// Each with the place of its run in the study, its fold, and what it is judged by.
    pub candidates: Vec<(Job, usize, Option<u64>, Monitor)>,
    /// One for each run of the study, of which `[select]` keeps the winners.
    pub finalists: Vec<Job>,
}

impl Jobs {
    pub fn new(study: &Study, device: Device) -> Result<Self> {
        let (select, mut said) = (study.select.as_ref(), Vec::new());
        let finalist = |run: &RunSpec| select.map_or(run.clone(), |select| select.finalist(run));
        let finalists = study
            .runs
            .iter()
            .map(|run| Ok(Job::new(study, &finalist(run), device, &mut said)?.0))
            .collect::<Result<_>>()?;
        let mut candidates = Vec::new();
        for candidate in select.map_or(Ok(Vec::new()), |select| select.candidates(study))? {
            let (job, plan) = Job::new(study, &candidate.run, device, &mut said)?;
            candidates.push((job, candidate.of, candidate.fold, plan.settings.monitor));
        }
        Ok(Self { candidates, finalists })
    }
}

/// A command's runs, with the manifest that is kept of them.
struct Session<'a> {
    study: &'a Study,
    out: PathBuf,
    device: Device,
    manifest: Manifest,
}

impl Session<'_> {
    /// Each job's record, unless it failed.
    fn train(&mut self, jobs: &[(&Job, Stage)]) -> Result<Vec<Option<Record>>> {
        let first = self.manifest.entries.len();
        for (job, stage) in jobs {
            self.manifest.entries.push(Entry::new(self.study, &job.run, &job.name, *stage)?);
        }
        if !jobs.is_empty() {
            self.manifest.save(&self.out)?;
        }
        let outcomes =
            runner::train_all(self.study, &Vec::from_iter(jobs.iter().map(|own| own.0)), &self.out, self.device)?;
        let mut records = Vec::new();
        for (((job, stage), outcome), entry) in jobs.iter().zip(outcomes).zip(&mut self.manifest.entries[first..]) {
            let record = records.push_mut(outcome.map_err(|cause| entry.failure = Some(cause)).ok());
            if let Some(record) = record.as_ref().filter(|_| job.is_assessed && *stage == Stage::Final) {
                let plan = self.study.plan(&job.run)?;
                let parameters = RunFolder::at(&self.out, &record.name).best_parameters(&plan)?;
                (entry.damage, entry.recall) =
                    (runner::assess(&plan, &parameters)?, runner::assess_recall(&plan, &parameters)?);
            }
        }
        Ok(records)
    }
}

pub fn execute(arguments: &Arguments, output: &mut String) -> Result<()> {
    let study = &arguments.experiment.study()?;
    let Jobs { candidates, mut finalists } = Jobs::new(study, arguments.device)?;
    finalists
        .chunk_by_mut(|a, b| a.run.variant == b.run.variant)
        .take(report::EXAMPLES)
        .for_each(|own| own[0].is_example = true);
    let default_out = || Path::new("results").join(arguments.experiment.file.file_stem().unwrap_or_default());
    let (out, title) = (arguments.out.clone().unwrap_or_else(default_out), study.title()?);
    let mut session = Session { study, out, device: arguments.device, manifest: Manifest::new(study, title) };

    let at_last_epoch = study.select.as_ref().is_some_and(|select| select.has_folds());
    let staged = Vec::from_iter(
        candidates.iter().map(|(job, _, fold, _)| (job, Stage::Candidate { fold: *fold, at_last_epoch })),
    );
    let merit =
        |(((_, of, _, monitor), (_, stage)), record): ((&(_, usize, _, Monitor), &(_, Stage)), Option<Record>)| {
            (*of, record.and_then(|record| Some(monitor.merit(stage.validation(&record)?))))
        };
    let merits = Vec::from_iter(candidates.iter().zip(&staged).zip(session.train(&staged)?).map(merit));
    session
        .train(&Vec::from_iter(winners(&study.runs, &merits).into_iter().map(|run| (&finalists[run], Stage::Final))))?;

    let Session { out, manifest, .. } = session;
    manifest.save(&out)?;
    let runs = manifest.gather(&out);
    for row in report::candidates_for_examples(&runs.finished).into_iter().map(|rows| rows[0]) {
        if let Some(job) = finalists.iter().find(|job| job.name == row.name && !job.is_example) {
            portrait::ensure(
                &Plan { name: row.record.name.clone(), ..study.plan(&job.run)? },
                &RunFolder::open(&out, &row.record.name)?,
            );
        }
    }
    if !runs.finished.is_empty() {
        *output = report::write(&out, &manifest, &runs)?;
        say!("results are in {}, and report.html there shows them", out.display());
    }
    let failures =
        Vec::from_iter(manifest.entries.iter().filter_map(|entry| Some((&entry.name, entry.failure.as_ref()?))));
    match &failures[..] {
        [] => Ok(()),
        [(_, cause)] if manifest.entries.len() == 1 => Err(anyhow!("{cause}")),
        [(name, cause), ..] => {
            bail!("{} of {} runs failed, the first being {name}: {cause}", failures.len(), manifest.entries.len())
        }
    }
}
