//! The batch scripts.

use std::path::Path;

use anyhow::{Context, Result};

use crate::experiment::SlurmSpec;

/// A task whose epochs are longer than its time limit would otherwise come back for ever.
const MAX_RESTARTS: usize = 50;

/// One job.
pub struct Batch {
    pub stage: &'static str,
    /// The shares that its stage is cut into, and those of them that are still to do, from 0. `None` for no array.
    pub tasks: Option<(usize, Vec<usize>)>,
}

/// As one word of a shell.
pub fn quote(path: &Path) -> Result<String> {
    Ok(shlex::try_quote(path.to_str().with_context(|| format!("{} is not valid UTF-8", path.display()))?)?.into())
}

impl Batch {
    /// The argument that puts its logs into `folder`. Slurm reads all of the path as a pattern, unless it has a backslash.
    pub fn log_argument(&self, folder: &Path) -> String {
        let (folder, stage) = (folder.to_string_lossy(), self.stage);
        match folder.contains('\\') {
            true => format!("--output={}/{stage}.log", folder.replace('\\', "\\\\")),
            false => format!(
                "--output={}/{stage}{}.log",
                folder.replace('%', "%%"),
                self.tasks.as_ref().map_or("", |_| "-%a")
            ),
        }
    }

    pub fn script(&self, name: &str, spec: &SlurmSpec, submission: &Path) -> Result<String> {
        let name = name.replace(|own: char| !own.is_ascii_alphanumeric() && own != '_', "-");
        let mut options = vec![
            format!("job-name=snnx-{name}-{}", self.stage),
            "ntasks=1".into(),
            "requeue".into(),
            "open-mode=append".into(),
        ];
        let resources = spec.resources.iter().filter(|(option, _)| self.tasks.is_some() || *option != "gpus");
        options.extend(resources.map(|(option, value)| format!("{option}={value}")));
        let mut command = format!(
            "{} task {} --stage {} --threads \"${{SLURM_CPUS_PER_TASK:-${{SLURM_CPUS_ON_NODE:-1}}}}\"",
            quote(&std::env::current_exe()?)?,
            quote(submission)?,
            self.stage
        );
        if let Some((count, open)) = &self.tasks {
            let range = |run: &[usize]| {
                if let [first, .., last] = run { format!("{first}-{last}") } else { run[0].to_string() }
            };
            let ranges = Vec::from_iter(open.chunk_by(|a, b| a + 1 == *b).map(range)).join(",");
            options.push(format!(
                "array={ranges}{}",
                spec.max_parallel.map(|most| format!("%{most}")).unwrap_or_default()
            ));
            options.push("signal=B:USR1@30".into());
            command += &format!(
                " --share \"$((SLURM_ARRAY_TASK_ID + 1))/{count}\" &
task=$!
# Near its time limit the task goes back into the queue, and then on from its checkpoints.
trap 'if [ \"${{SLURM_RESTART_COUNT:-0}}\" -lt {MAX_RESTARTS} ]; then
  scontrol requeue \"${{SLURM_ARRAY_JOB_ID}}_${{SLURM_ARRAY_TASK_ID}}\"
fi' USR1
until wait \"$task\"; do
  status=$?
  kill -0 \"$task\" 2>/dev/null || exit \"$status\"
done"
            );
        }
        let lines = options.iter().map(|option| format!("#SBATCH --{option}")).chain(spec.setup.iter().cloned());
        Ok(format!("#!/bin/bash\n{}\n{command}\n", Vec::from_iter(lines).join("\n")))
    }
}
