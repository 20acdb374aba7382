//! A study's runs, each checked.

use anyhow::Result;
use snnx_core::train::Monitor;

use super::{Device, lesions};
use crate::experiment::{Net, Plan, RunSpec, Study};
use crate::results::Stage;

/// Below about this many operations in a batch, threads that share it spend much of their time waiting for each other.
const SMALL_BATCH: usize = 20_000_000;
/// With more, runs side by side would take too much memory.
const SMALL_PARAMETERS: usize = 1 << 20;

pub struct Job {
    pub run: RunSpec,
    /// Its run's place in the study.
    pub of: usize,
    pub name: String,
    pub stage: Stage,
    pub monitor: Monitor,
    pub regressand: Option<&'static str>,
    /// Whether it has `[lesion]` or `[recall]`.
    pub is_assessed: bool,
    /// Whether it gets its portrait at once, so that the report of an unfinished study has one.
    pub is_example: bool,
    pub is_small: bool,
}

pub struct Jobs {
    pub candidates: Vec<Job>,
    /// One for each run of the study, of which `[select]` keeps the winners.
    pub finalists: Vec<Job>,
}

/// Checks a run. Its notes are printed unless they are among those `said` before.
pub fn checked_plan(study: &Study, run: &RunSpec, device: Device, said: &mut Vec<String>) -> Result<Plan> {
    let plan = study.plan(run)?;
    device.check(&plan)?;
    lesions::check_lesion(&plan)?;
    for note in &plan.notes {
        if !said.contains(note) {
            say!("note: {}", said.push_mut(note.clone()));
        }
    }
    Ok(plan)
}

impl Jobs {
    /// Without `[select]`, it has only the runs whose place `is_wanted`.
    pub fn new(study: &Study, device: Device, is_wanted: impl Fn(usize) -> bool) -> Result<Self> {
        let (select, mut said) = (study.select.as_ref(), Vec::new());
        let mut job = |run: RunSpec, of: usize, stage| {
            let plan = checked_plan(study, &run, device, &mut said)?;
            let is_first = of == 0 || study.runs[of - 1].variant != run.variant;
            Ok(Job {
                is_assessed: stage == Stage::Final && (plan.lesion.is_some() || plan.recall.is_some()),
                is_example: stage == Stage::Final && is_first,
                is_small: device == Device::Cpu && is_small(&plan),
                monitor: plan.settings.monitor,
                regressand: plan.dataset.targets.map(|own| own.times.map_or("spike times", |_| "voltages")),
                name: plan.name,
                run,
                of,
                stage,
            })
        };
        let runs = study.runs.iter().enumerate().filter(|(of, _)| select.is_some() || is_wanted(*of));
        let finalists =
            runs.map(|(of, run)| job(select.map_or(run.clone(), |select| select.finalist(run)), of, Stage::Final));
        let mut finalists: Vec<_> = finalists.collect::<Result<_>>()?;
        finalists
            .iter_mut()
            .filter(|own| own.is_example)
            .skip(crate::report::EXAMPLES)
            .for_each(|own| own.is_example = false);
        let at_last_epoch = select.is_some_and(|select| select.has_folds());
        let candidates = select.map_or(Ok(Vec::new()), |select| select.candidates(study))?.into_iter();
        let candidates = candidates.map(|own| job(own.run, own.of, Stage::Candidate { fold: own.fold, at_last_epoch }));
        Ok(Self { candidates: candidates.collect::<Result<_>>()?, finalists })
    }
}

fn is_small(plan: &Plan) -> bool {
    let values: usize = plan.first_parameters.iter().map(|tensor| tensor.len()).sum();
    let per_sample = match &plan.net {
        Net::Rate(problem) => values * problem.ticks.min(30) / 16,
        Net::Spiking(problem, dt) => {
            let neurons: usize = problem.systems.iter().map(|system| system.size).sum();
            let steps = dt.map_or(0, |dt| (problem.duration / dt) as usize);
            values + neurons * (steps + plan.dataset.train[0].channels.len())
        }
    };
    values < SMALL_PARAMETERS && per_sample.saturating_mul(plan.settings.batch_size) < SMALL_BATCH
}
