//! `snnx submit`, and the command that its jobs run.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;

use super::run::{Portion, Work};
use crate::experiment::Presence;
use crate::runner::{Job, Session};
use crate::slurm::{self, Batch, Submission};
use crate::whole::write_whole;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    work: Work,

    /// Print the scripts; submit, download and write nothing
    #[arg(long)]
    dry_run: bool,

    /// Further arguments for `sbatch`, which count over the [slurm] table
    #[arg(last = true, value_name = "SBATCH ARGUMENTS")]
    more: Vec<String>,
}

#[derive(Args)]
pub struct Task {
    submission: PathBuf,

    #[command(flatten)]
    portion: Portion,
}

pub fn execute(Arguments { work, dry_run, more }: &Arguments) -> Result<String> {
    let (mut study, out) = (work.experiment.study()?, std::path::absolute(work.out())?);
    // The tasks run on other machines, and check their own memory.
    (study.sources.presence, study.sources.memory) =
        (if *dry_run { Presence::Optional } else { Presence::Fetched }, None);
    let session = Session::new(&study, &out, work.device, None, None)?;
    let limit = slurm::array_limit().min(study.slurm.max_tasks.map_or(usize::MAX, |most| most as usize));
    let array = |stage, jobs: &[&Job], are_known: bool| {
        let (count, records) = (jobs.len().min(limit), session.records(jobs.iter().copied()));
        let open = (0..jobs.len()).filter(|&place| !are_known || records[place].is_none()).map(|place| place % count);
        let open = Vec::from_iter(BTreeSet::from_iter(open));
        (!open.is_empty()).then_some(Batch { stage, tasks: Some((count, open)) })
    };
    let (candidates, winners) = (Vec::from_iter(&session.jobs.candidates), session.winners(true));
    let mut batches = Vec::from_iter(array("candidates", &candidates, true));
    let are_known = batches.is_empty();
    batches.extend(array("final", &winners, are_known));
    batches.push(Batch { stage: "report", tasks: None });

    let mut folders = (1..).map(|number| out.join("slurm").join(number.to_string()));
    let folder = folders.find(|folder| !folder.exists()).expect("there is no last number");
    let (submission, name) =
        (folder.join("submission.json"), study.file().file_stem().unwrap_or_default().to_string_lossy());
    let scripts =
        batches.iter().map(|batch| batch.script(&name, &study.slurm, &submission)).collect::<Result<Vec<_>>>()?;
    let arguments = [&study.slurm.options[..], more].concat();
    if *dry_run {
        say!(
            "note: `sbatch` would get these {} scripts, each to run after the one before, and the arguments {arguments:?}",
            scripts.len()
        );
        return Ok(scripts.join("\n"));
    }
    let made = std::fs::create_dir_all(out.join("slurm")).and_then(|()| std::fs::create_dir(&folder));
    made.with_context(|| format!("cannot make {}", folder.display()))?;
    Submission::save(&submission, &study, &work.experiment.variant, &session.jobs, (&out, work.device))?;
    session.manifest(&[&candidates[..], if are_known { &winners } else { &[] }].concat())?.save(&out)?;
    let (mut rows, mut last) = (vec![["job", "stage", "tasks"].map(String::from).to_vec()], None);
    for (batch, script) in batches.iter().zip(scripts) {
        let path = folder.join(batch.stage).with_extension("sh");
        write_whole(&path, script.as_bytes())?;
        let job = slurm::sbatch(&path, last.as_deref(), &[&[batch.log_argument(&folder)], &arguments[..]].concat())
            .inspect_err(|_| {
                last.iter().for_each(|job| say!("note: job {job} is in the queue; once it has ended, submit again"));
            })?;
        rows.push(vec![job.clone(), batch.stage.into(), batch.tasks.as_ref().map_or(1, |own| own.1.len()).to_string()]);
        last = Some(job);
    }
    say!("the logs will be in {}, and `snnx report` shows how far the runs are", folder.display());
    Ok(super::columns(&rows))
}

pub fn execute_task(Task { submission, portion }: &Task, output: &mut String) -> Result<()> {
    let submission = Submission::read(submission)?;
    let study = submission.study()?;
    let session = Session::new(&study, &submission.out, submission.device, portion.share, portion.stage)?;
    submission.check(&session.jobs)?;
    say!("using {} threads", rayon::current_num_threads());
    session.run(output)
}
