//! A study as Slurm jobs: an array for each stage that trains, and one job for the report.

mod script;
mod submission;

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
pub use script::{Batch, quote};
pub use submission::Submission;

/// Slurm's own default allows the indices 0 to 1,000.
const USUAL_ARRAY: usize = 1001;

/// The most tasks that this cluster takes in an array.
pub fn array_limit() -> usize {
    let config =
        Command::new("scontrol").args(["show", "config"]).output().map(|output| output.stdout).unwrap_or_default();
    limit_in(&String::from_utf8_lossy(&config))
}

fn limit_in(config: &str) -> usize {
    let words = Vec::from_iter(
        config.split(|own: char| own.is_whitespace() || "=,".contains(own)).filter(|word| !word.is_empty()),
    );
    let setting = |key| words.windows(2).find(|pair| pair[0] == key).and_then(|pair| pair[1].parse().ok());
    setting("MaxArraySize").unwrap_or(USUAL_ARRAY).min(setting("max_array_tasks").unwrap_or(usize::MAX)).max(1)
}

/// Submits a script, and gives the job's number.
pub fn sbatch(script: &Path, after: Option<&str>, arguments: &[String]) -> Result<String> {
    let mut command = Command::new("sbatch");
    command.arg("--parsable").args(arguments);
    let output = command.args(after.map(|job| format!("--dependency=afterany:{job}"))).arg(script).output();
    let output = output.context("cannot run `sbatch`; is this a machine of a Slurm cluster?")?;
    ensure!(
        output.status.success(),
        "`sbatch` refused {}: {}",
        script.display(),
        String::from_utf8_lossy(&output.stderr).trim()
    );
    let printed = String::from_utf8_lossy(&output.stdout);
    let job =
        printed.lines().last().and_then(|line| line.trim().split(';').next()).filter(|job| job.parse::<u64>().is_ok());
    job.map(String::from).with_context(|| format!("`sbatch` gave no job number, but `{}`", printed.trim()))
}

#[test]
fn the_array_limit_is_the_lesser_of_two_settings() {
    assert_eq!(limit_in(""), 1001);
    assert_eq!(limit_in("MaxArraySize            = 5000\n"), 5000);
    assert_eq!(limit_in("MaxArraySize = 5000\nSchedulerParameters = bf_continue,max_array_tasks=200,defer\n"), 200);
}
