//! `snnx run`

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use clap::Args;
use snnx_core::train::Monitor;

use super::{ExperimentArguments, summary};
use crate::experiment::{RunSpec, Study, winners};
use crate::figures;
use crate::results::{METRICS, Record, Row, RunFolder, Stage, tables, write_whole};
use crate::runner::{self, Device, Job};

const LESIONS: &str = "lesions.parquet";
const RECALL: &str = "recall.parquet";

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

pub fn execute(arguments: &Arguments, output: &mut String) -> Result<()> {
    let study = arguments.experiment.study()?;
    let Jobs { candidates, finalists } = Jobs::new(&study, arguments.device)?;
    let default_out = || Path::new("results").join(arguments.experiment.file.file_stem().unwrap_or_default());
    let out = arguments.out.clone().unwrap_or_else(default_out);
    let (mut rows, mut failures) = (Vec::new(), Vec::new());
    let mut keep = |job: &Job, stage, outcome: Result<Record, String>| -> Result<()> {
        let Ok(record) = outcome.map_err(|cause| failures.push((job.name.clone(), cause))) else { return Ok(()) };
        let row = rows.push_mut(Row::new(&study, &job.run, stage, record)?);
        if job.is_assessed && stage == Stage::Final {
            let plan = study.plan(&job.run)?;
            let parameters = RunFolder::open(&out, &row.record.name)?.best_parameters(&plan)?;
            (row.damage, row.recall) =
                (runner::assess(&plan, &parameters)?, runner::assess_recall(&plan, &parameters)?);
        }
        Ok(())
    };

    let at_last_epoch = study.select.as_ref().is_some_and(|select| select.has_folds());
    let outcomes =
        runner::train_all(&study, &candidates.iter().map(|own| &own.0).collect::<Vec<_>>(), &out, arguments.device)?;
    let mut merits = Vec::new();
    for ((job, of, fold, monitor), outcome) in candidates.iter().zip(outcomes) {
        let stage = Stage::Candidate { fold: *fold, at_last_epoch };
        merits.push((
            *of,
            outcome.as_ref().ok().and_then(|record| stage.validation(record)).map(|pass| monitor.merit(pass)),
        ));
        keep(job, stage, outcome)?;
    }
    let finalists: Vec<_> = winners(&study.runs, &merits).into_iter().map(|run| &finalists[run]).collect();
    for (job, outcome) in finalists.iter().zip(runner::train_all(&study, &finalists, &out, arguments.device)?) {
        keep(job, Stage::Final, outcome)?;
    }

    if !rows.is_empty() {
        write_whole(&out.join("summary.parquet"), &tables::summary(&rows)?)?;
        write_whole(&out.join(METRICS), &tables::metrics(&rows.iter().map(|row| &row.record).collect::<Vec<_>>())?)?;
        let (has_damage, has_recall) =
            (rows.iter().any(|row| !row.damage.is_empty()), rows.iter().any(|row| !row.recall.is_empty()));
        for (name, table) in
            [(LESIONS, has_damage.then(|| tables::lesions(&rows))), (RECALL, has_recall.then(|| tables::recall(&rows)))]
        {
            match table {
                Some(table) => write_whole(&out.join(name), &table?)?,
                // That of an earlier command would pass for this one's.
                None => _ = std::fs::remove_file(out.join(name)),
            }
        }
        figures::draw_all(&rows, &out.join("figures"))?;
        say!("results are in {}", out.display());
        *output = summary::describe(&rows);
    }
    match &failures[..] {
        [] => Ok(()),
        [(_, cause)] if study.runs.len() == 1 && candidates.is_empty() => Err(anyhow!("{cause}")),
        [(name, cause), ..] => {
            bail!("{} of {} runs failed, the first being {name}: {cause}", failures.len(), failures.len() + rows.len())
        }
    }
}
