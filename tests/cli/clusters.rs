//! Shares of a sweep, and `snnx submit` with a stand-in for `sbatch`. `slurm/sweep.py` uses a real Slurm.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::sandbox::{EXPERIMENT, Finished, Sandbox, column, finish, read_table};

const SWEEP: [&str; 2] = ["sweep.seed=[1,2,3]", "sweep.\"loss.gain\"=[2,20]"];
const SELECT: &str = "select={over=['loss.gain'],folds=2}";
const FOLDER: &str = "it's \"$HOME\" `id` %a";

fn losses(sandbox: &Sandbox, out: &str) -> Vec<f64> {
    column(&read_table(sandbox.path(out).join("summary.parquet")), "train_loss")
}

fn submit(sandbox: &Sandbox, arguments: &[&str]) -> Finished {
    for (name, script) in
        [("sbatch", "echo \"$*\" >>\"$CALLS\"; wc -l <\"$CALLS\""), ("scontrol", "echo 'MaxArraySize = 4'")]
    {
        sandbox.write(&format!("bin/{name}"), format!("#!/bin/sh\n{script}\n"));
        std::fs::set_permissions(sandbox.path("bin").join(name), std::fs::Permissions::from_mode(0o755)).unwrap();
    }
    let path = format!("{}:{}", sandbox.path("bin").display(), std::env::var("PATH").unwrap());
    finish(sandbox.command(&[&["submit"], arguments].concat()).env("PATH", path).env("CALLS", sandbox.path("calls")))
}

fn run_task(sandbox: &Sandbox, script: &str, task: usize) -> Finished {
    finish(
        Command::new("bash")
            .arg(sandbox.path(script))
            .env("SLURM_ARRAY_TASK_ID", task.to_string())
            .env("SLURM_CPUS_PER_TASK", "3"),
    )
}

#[test]
fn shares_and_stages_together_are_one_run() {
    let sandbox = Sandbox::new();
    for (out, select, stages) in [("plain", "title=x", &["final"][..]), ("selected", SELECT, &["candidates", "final"])]
    {
        let run = [&["run", "x.toml", select], &SWEEP[..], &["--out"]].concat();
        for (stage, share) in stages.iter().flat_map(|stage| ["2/2", "1/2"].map(|share| (stage, share))) {
            assert_eq!(sandbox.succeed(&[&run[..], &[out, "--stage", stage, "--share", share]].concat()).stdout, "");
        }
        sandbox.succeed(&[&run[..], &[out, "--stage", "report"]].concat());
        sandbox.succeed(&[&run[..], &["whole"]].concat());
        assert_eq!(losses(&sandbox, out), losses(&sandbox, "whole"));
    }
    sandbox.fail(&["run", "x.toml", "--share", "3/2"], 2, &["K from 1 to N"]);
    sandbox.fail(&["run", "x.toml", SWEEP[1], SELECT, "--share", "1/2"], 2, &["--stage candidates"]);
    sandbox.fail(&["run", "x.toml", "--stage", "report"], 1, &["not finished"]);
}

#[test]
fn tasks_run_the_experiment_as_it_was_submitted_under_any_path() {
    let sandbox = Sandbox::new();
    let (file, out, variant) = (format!("{FOLDER}/a $b.toml"), format!("{FOLDER}/out"), "'; $x");
    sandbox.write(
        &file,
        format!("{EXPERIMENT}[variant.\"{variant}\"]\n[slurm]\ncpus = 3\nmemory = '2G'\nmax_parallel = 2\n"),
    );
    let arguments = [&[&file[..], "--out", &out, "--variant", variant], &SWEEP[..]].concat();
    let scripts = submit(&sandbox, &[&arguments[..], &["--dry-run"]].concat()).stdout;
    assert!(
        ["--array=0-3%2\n", "--cpus-per-task=3\n", "--mem=2G\n"].iter().all(|part| scripts.contains(part)),
        "{scripts}"
    );
    assert!(!sandbox.path(&out).exists() && !sandbox.path("calls").exists());

    assert_eq!(submit(&sandbox, &[&arguments[..], &["--", "--mail-type=END"]].concat()).status, 0);
    let calls = std::fs::read_to_string(sandbox.path("calls")).unwrap();
    assert!(
        calls.lines().nth(1).unwrap().contains("%%a/out/slurm/1/report.log --mail-type=END --dependency=afterany:1 "),
        "{calls}"
    );
    sandbox.succeed(&[&["run", &file, "--out", "whole"], &SWEEP[..]].concat());
    let submitted = std::fs::read(sandbox.path(&file)).unwrap();
    sandbox.write(&file, "no longer an experiment");
    for task in [0, 1, 3] {
        let finished = run_task(&sandbox, &format!("{out}/slurm/1/final.sh"), task);
        assert!(finished.status == 0 && finished.stderr.contains("using 3 threads"), "{}", finished.stderr);
    }
    assert_eq!(run_task(&sandbox, &format!("{out}/slurm/1/report.sh"), 0).status, 1);

    sandbox.write(&file, submitted);
    submit(&sandbox, &arguments);
    assert!(
        std::fs::read_to_string(sandbox.path(&format!("{out}/slurm/2/final.sh"))).unwrap().contains("--array=2%2\n")
    );
    assert_eq!(
        ["final", "report"].map(|stage| run_task(&sandbox, &format!("{out}/slurm/2/{stage}.sh"), 2).status),
        [0, 0]
    );
    assert_eq!(losses(&sandbox, &out), losses(&sandbox, "whole"));
}

#[test]
fn data_that_changed_after_submission_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("train.csv", crate::data::EVENTS);
    assert_eq!(submit(&sandbox, &["x.toml", &crate::data::files("'train.csv'")]).status, 0);
    sandbox.write("train.csv", crate::data::EVENTS.replace("4.5", "5"));
    let finished = run_task(&sandbox, "results/x/slurm/1/final.sh", 0);
    assert!(finished.status == 2 && finished.stderr.contains("has changed since"), "{}", finished.stderr);
    sandbox.fail(
        &["submit", "x.toml", "--dry-run", "slurm.partition=\"a\\nrm x\""],
        2,
        &["`slurm.partition` must be one word"],
    );
}
