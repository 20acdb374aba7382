//! Trains the runs of a study: small ones side by side, large ones in turn.

mod device;
mod jobs;
mod lesions;
mod memory;
mod naming;
mod progress;
mod recall;
mod recording;
mod session;
mod training;

use std::collections::{HashMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Mutex;

use anyhow::{Result, anyhow};
pub use device::Device;
pub use jobs::{Job, Jobs, checked_plan};
pub use recording::Recording;
pub use session::{Phase, Session, Share};

use self::progress::Board;
use crate::experiment::{Plan, Study};
use crate::results::{RunFolder, hash_of};

/// Gives the cause for each hash of a run that failed. Jobs that are the same run are trained once, and those that
/// another process is at come last.
fn train_all(study: &Study, jobs: &[&Job], out: &Path, device: Device) -> Result<HashMap<String, String>> {
    let mut seen = HashSet::new();
    let distinct = Vec::from_iter(jobs.iter().copied().filter(|job| seen.insert(hash_of(&job.name))));
    let (board, known) = (Board::new(distinct.len()), RunFolder::names_in(out));
    let (failures, busy) = (Mutex::new(HashMap::new()), Mutex::new(Vec::new()));
    // Whether it got its turn.
    let train = |job: &Job, is_alone: bool, waits: bool| {
        // A run keeps its folder, even if it had another label then.
        let name = known.get(hash_of(&job.name)).unwrap_or(&job.name);
        let attempt = || {
            let Some(folder) = RunFolder::open(out, name, waits)? else { return Ok(None) };
            let plan = Plan { name: name.clone(), ..study.plan(&job.run)? };
            let record = training::train(&plan, device, &folder, &board, is_alone)?;
            if job.is_example {
                crate::portrait::ensure(&plan, &folder);
            }
            Ok(Some(record))
        };
        let outcome =
            catch_unwind(AssertUnwindSafe(attempt)).unwrap_or_else(|_| Err(anyhow!("snnx has a bug, as shown above")));
        let Some(outcome) = outcome.transpose() else { return false };
        board.finish_run(name, &outcome);
        let failure = outcome.err().map(|error| (hash_of(name).to_owned(), format!("{error:#}")));
        failures.lock().expect(UNPOISONED).extend(failure);
        true
    };

    let (small, large): (Vec<&Job>, Vec<&Job>) = distinct.iter().partition(|job| job.is_small && distinct.len() > 1);
    let (threads, queue) = (rayon::current_num_threads(), Mutex::new(small.iter().copied()));
    let workers = threads.min(small.len());
    let pools = (0..workers)
        .map(|_| rayon::ThreadPoolBuilder::new().num_threads(threads / workers).build())
        .collect::<Result<Vec<_>, _>>()?;
    let next = || queue.lock().expect(UNPOISONED).next();
    let work = || {
        let passed = Vec::from_iter(std::iter::from_fn(next).filter(|job| !train(job, false, false)));
        busy.lock().expect(UNPOISONED).extend(passed);
    };
    std::thread::scope(|scope| pools.iter().for_each(|pool| _ = scope.spawn(|| pool.install(work))));
    let mut busy = busy.into_inner().expect(UNPOISONED);
    busy.extend(large.into_iter().filter(|job| !train(job, true, false)));
    busy.into_iter().for_each(|job| _ = train(job, true, true));
    Ok(failures.into_inner().expect(UNPOISONED))
}

const UNPOISONED: &str = "nothing panics under the lock";
