//! The `[slurm]` table. It changes no run.

use super::section::Section;
use crate::refusal::Checked;

/// Each key with its option of `sbatch`.
const RESOURCES: [(&str, &str); 8] = [
    ("partition", "partition"),
    ("account", "account"),
    ("qos", "qos"),
    ("constraint", "constraint"),
    ("time", "time"),
    ("cpus", "cpus-per-task"),
    ("memory", "mem"),
    ("gpus", "gpus"),
];

pub struct SlurmSpec {
    /// For `sbatch`: an option's name and its value.
    pub resources: Vec<(&'static str, String)>,
    /// Further arguments, as they are.
    pub options: Vec<String>,
    /// Lines of shell that come before snnx.
    pub setup: Vec<String>,
    pub max_tasks: Option<u64>,
    pub max_parallel: Option<u64>,
}

impl SlurmSpec {
    pub fn read(table: &Section) -> Checked<Self> {
        table.allow(
            &[&RESOURCES.map(|(key, _)| key)[..], &["options", "setup", "max_tasks", "max_parallel"]].concat(),
        )?;
        let mut resources = Vec::new();
        for (key, option, node) in RESOURCES.iter().filter_map(|&(key, option)| Some((key, option, table.get(key)?))) {
            // A bare number would be megabytes to Slurm, and is too easily meant as gigabytes.
            let number = node.whole_number().filter(|_| key != "memory").map(|number| number.to_string());
            let is_word = |text: &String| {
                !text.is_empty()
                    && !text.contains(|own: char| own.is_whitespace() || own.is_control() || "\"'\\#".contains(own))
            };
            let cause = || {
                format!(
                    "{} must be one word in quotes, as `sbatch --{option}` takes it, such as \"4G\" or \"2:00:00\"",
                    table.name(key)
                )
            };
            resources.push((
                option,
                node.text().map(String::from).or(number).filter(is_word).ok_or_else(|| node.place.refuse(cause()))?,
            ));
        }
        let texts = |key| Ok(table.texts(key)?.into_iter().flatten().map(|(text, _)| text.to_owned()).collect());
        Ok(Self {
            resources,
            options: texts("options")?,
            setup: texts("setup")?,
            max_tasks: table.integer("max_tasks", 1..=1_000_000)?,
            max_parallel: table.integer("max_parallel", 1..=1_000_000)?,
        })
    }
}
