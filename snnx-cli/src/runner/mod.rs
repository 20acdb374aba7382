//! Trains the runs of a study: small ones side by side, large ones in turn.

mod device;
mod lesions;
mod memory;
mod naming;
mod progress;
mod recall;
mod training;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Mutex;

use anyhow::Result;
pub use device::Device;
pub use lesions::{Damage, assess};
pub use recall::assess_recall;

use self::progress::Board;
use crate::experiment::{Net, Plan, RunSpec, Study};
use crate::results::{Record, RunFolder, hash_of};

/// Below about this many operations in a batch, threads that share it spend much of their time waiting for each other.
const SMALL_BATCH: usize = 20_000_000;
/// With more, runs side by side would take too much memory.
const SMALL_PARAMETERS: usize = 1 << 20;

/// A run that has been checked.
pub struct Job {
    pub run: RunSpec,
    pub name: String,
    /// Whether it has `[lesion]` or `[recall]`.
    pub is_assessed: bool,
    /// Whether it gets its portrait at once, so that the report of an unfinished study has one.
    pub is_example: bool,
    is_small: bool,
}

impl Job {
    /// Checks a run. Its notes are printed unless they are among those `said` before.
    pub fn new(study: &Study, run: &RunSpec, device: Device, said: &mut Vec<String>) -> Result<(Self, Plan)> {
        let plan = study.plan(run)?;
        device.check(&plan)?;
        lesions::check_lesion(&plan)?;
        for note in &plan.notes {
            if !said.contains(note) {
                say!("note: {}", said.push_mut(note.clone()));
            }
        }
        Ok((
            Self {
                run: run.clone(),
                name: plan.name.clone(),
                is_assessed: plan.lesion.is_some() || plan.recall.is_some(),
                is_example: false,
                is_small: device == Device::Cpu && is_small(&plan),
            },
            plan,
        ))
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

/// Each job's record, or why it failed. Jobs that are the same run are trained once.
pub fn train_all(study: &Study, jobs: &[&Job], out: &Path, device: Device) -> Result<Vec<Result<Record, String>>> {
    let mut first = HashMap::new();
    let distinct: Vec<_> = jobs
        .iter()
        .enumerate()
        .filter(|&(index, job)| *first.entry(hash_of(&job.name)).or_insert(index) == index)
        .collect();
    let (board, known, results) = (Board::new(distinct.len()), RunFolder::names_in(out), Mutex::new(HashMap::new()));
    let train = |job: &Job, is_alone: bool| {
        // A run keeps its folder, even if it had another label then.
        let name = known.get(hash_of(&job.name)).unwrap_or(&job.name);
        let outcome = study.plan(&job.run).map_err(anyhow::Error::from).and_then(|plan| {
            let (plan, folder) = (Plan { name: name.clone(), ..plan }, RunFolder::open(out, name)?);
            let record = training::train(&plan, device, &folder, &board, is_alone)?;
            if job.is_example {
                crate::portrait::ensure(&plan, &folder);
            }
            Ok(record)
        });
        board.finish_run(name, &outcome);
        results
            .lock()
            .expect("nothing panics under the lock")
            .insert(hash_of(&job.name).to_owned(), outcome.map_err(|error| format!("{error:#}")));
    };

    let (small, large): (Vec<&Job>, Vec<&Job>) =
        distinct.iter().map(|(_, job)| **job).partition(|job| job.is_small && distinct.len() > 1);
    let (threads, queue) = (rayon::current_num_threads(), Mutex::new(small.iter()));
    let workers = threads.min(small.len());
    let pools = (0..workers)
        .map(|_| rayon::ThreadPoolBuilder::new().num_threads(threads / workers).build())
        .collect::<Result<Vec<_>, _>>()?;
    let next = || queue.lock().expect("nothing panics under the lock").next();
    std::thread::scope(|scope| {
        for pool in &pools {
            scope.spawn(|| pool.install(|| std::iter::from_fn(next).for_each(|job| train(job, false))));
        }
    });
    large.into_iter().for_each(|job| train(job, true));
    let results = results.into_inner().expect("nothing panics under the lock");
    Ok(jobs.iter().map(|job| results[hash_of(&job.name)].clone()).collect())
}
