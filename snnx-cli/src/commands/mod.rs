//! The command line. Each command gives the text that it prints to standard output.

mod check;
mod gradients;
mod memory;
mod models;
mod new;
mod report;
mod run;
mod trace;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Parser, Subcommand};

use crate::experiment::Study;

/// Trains spiking neural networks, weights and delays, from one TOML file.
#[derive(Parser)]
#[command(name = "snnx", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,

    /// Threads to use [default: one for each core]. It changes no result
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

#[derive(Subcommand)]
enum Command {
    /// Train every run of an experiment, write the results and print a summary
    Run(run::Arguments),
    /// Check an experiment and describe what it would run
    Check(check::Arguments),
    /// Print the loss, spikes and gradients of the first training batch
    Trace(trace::Arguments),
    /// Draw the figures and the report again from what is stored, also of an unfinished study
    Report(report::Arguments),
    /// List the neuron and synapse models, with their equations and parameters
    Models(models::Arguments),
    /// Write files to start from
    #[command(subcommand)]
    New(new::Subject),
    #[command(hide = true)]
    TranscribePlugin { library: PathBuf, answer: PathBuf },
}

#[derive(Args)]
struct ExperimentArguments {
    /// The experiment, a TOML file
    file: PathBuf,

    /// Override a setting, as in --set train.epochs=5; repeatable
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,

    /// Take only this variant; repeatable
    #[arg(long, value_name = "NAME")]
    variant: Vec<String>,
}

impl ExperimentArguments {
    fn study(&self) -> Result<Study> {
        Ok(Study::read(&self.file, &self.set, &self.variant)?)
    }
}

impl Cli {
    /// A command that fails may still have added to `output`.
    pub fn execute(self, output: &mut String) -> Result<()> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.threads.map_or(0, usize::from)).build()?;
        pool.install(|| {
            *output = match self.command {
                Command::Run(arguments) => return run::execute(&arguments, output),
                Command::Check(arguments) => return check::execute(&arguments, output),
                Command::Trace(arguments) => trace::execute(&arguments)?,
                Command::Report(arguments) => report::execute(&arguments)?,
                Command::Models(arguments) => models::execute(&arguments)?,
                Command::New(subject) => new::execute(&subject)?,
                Command::TranscribePlugin { library, answer } => return crate::plugins::transcribe(&library, &answer),
            };
            Ok(())
        })
    }
}

/// Lines up the cells of `rows`.
pub fn columns(rows: &[Vec<String>]) -> String {
    let width = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max().unwrap_or(0)
    };
    let line = |row: &Vec<String>| {
        let cells: Vec<_> = row.iter().enumerate().map(|(column, cell)| format!("{cell:0$}", width(column))).collect();
        format!("{}\n", cells.join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}
