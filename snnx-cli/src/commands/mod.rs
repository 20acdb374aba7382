//! The command line. Each command gives the text that it prints to standard output.

mod check;
mod data;
mod eval;
mod export;
mod gradients;
mod models;
mod new;
mod report;
mod run;
mod submit;
mod trace;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, CommandFactory, Parser, Subcommand};

use crate::experiment::Study;

/// Trains spiking neural networks, weights and delays, from one TOML file.
#[derive(Parser)]
#[command(
    name = "snnx",
    version,
    after_help = "Examples:
  snnx new experiment demo && snnx run demo.toml
  snnx check demo.toml --set population.hidden.size=60
  snnx eval results/demo --record hidden.spikes

`snnx help COMMAND` has more."
)]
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
    #[command(after_help = "Examples:
  snnx run demo.toml
  snnx run demo.toml --set train.epochs=5 --set 'sweep.seed=[1, 2, 3]' --out results/short
  snnx run sweep.toml --share 2/8        one of eight shares, for any scheduler
  snnx run sweep.toml --stage report     afterwards, the summary and the report")]
    Run(run::Arguments),
    /// Check an experiment and describe what it would run
    #[command(after_help = "Example:\n  snnx check demo.toml --gradients")]
    Check(check::Arguments),
    /// Print the loss, spikes and gradients of the first training batch
    #[command(after_help = "Example:\n  snnx trace demo.toml --json --set train.batch_size=1")]
    Trace(trace::Arguments),
    /// Score a trained network on its test split or on other data, and record its spikes and states
    #[command(after_help = "Examples:
  snnx eval results/demo/runs/seed1-0123456789ab
  snnx eval results/demo recordings.csv --record hidden.spikes,output.V --out predictions")]
    Eval(eval::Arguments),
    /// Draw the figures and the report again from what is stored, also of an unfinished study
    #[command(after_help = "Example:\n  snnx report results/demo")]
    Report(report::Arguments),
    /// Write a trained network as NIR, for other simulators and for chips
    #[command(
        after_help = "Examples:\n  snnx export results/demo --nir demo.nir\n  snnx export results/demo --nir snntorch.nir --pulse 0.1"
    )]
    Export(export::Arguments),
    /// Hand the unfinished runs to Slurm as a job array, with a job for the report after it
    #[command(
        after_help = "Examples:\n  snnx submit sweep.toml --dry-run\n  snnx submit sweep.toml --set slurm.cpus=8 -- --mail-type=END"
    )]
    Submit(submit::Arguments),
    /// Fetch, describe or convert a dataset
    #[command(
        subcommand,
        after_help = "Examples:
  snnx data fetch shd
  snnx data describe recordings.csv --set dataset.time_unit=s
  snnx data convert shd_test.h5 test.parquet"
    )]
    Data(data::Action),
    /// List the neuron and synapse models, with their equations and parameters
    #[command(after_help = "Example:\n  snnx models --plugin target/release/my_plugin")]
    Models(models::Arguments),
    /// Write files to start from
    #[command(subcommand, after_help = "Examples:\n  snnx new experiment demo\n  snnx new plugin my-neuron")]
    New(new::Subject),
    /// Print a JSON schema of experiment files, for editors
    #[command(
        after_help = "Example:\n  snnx schema > snnx.schema.json     then start an experiment with `#:schema snnx.schema.json`"
    )]
    Schema,
    /// Print a script that completes these commands in a shell
    #[command(after_help = "Example:\n  source <(snnx completions bash)")]
    Completions { shell: clap_complete::Shell },
    #[command(hide = true)]
    Task(submit::Task),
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
                Command::Eval(arguments) => eval::execute(&arguments)?,
                Command::Export(arguments) => export::execute(&arguments)?,
                Command::Submit(arguments) => submit::execute(&arguments)?,
                Command::Task(task) => return submit::execute_task(&task, output),
                Command::Data(action) => data::execute(&action)?,
                Command::Schema => format!("{:#}\n", crate::keys::schema()),
                Command::Completions { shell } => {
                    let mut script = Vec::new();
                    clap_complete::generate(shell, &mut Self::command(), "snnx", &mut script);
                    String::from_utf8(script)?
                }
                Command::Models(arguments) => models::execute(&arguments)?,
                Command::New(subject) => new::execute(&subject)?,
                Command::TranscribePlugin { library, answer } => return crate::plugins::transcribe(&library, &answer),
            };
            Ok(())
        })
    }
}

fn positive(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number| (1e-6..=1e7).contains(number)).ok_or("it must be a number from 1e-6 to 1e7")
}

/// Lines up the cells of `rows`.
pub fn columns(rows: &[Vec<String>]) -> String {
    let width = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max().unwrap_or(0)
    };
    let widths = Vec::from_iter((0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(width));
    // A width in `format!` may not pass 65,535, and a list of classes can.
    let pad = |(cell, width): (&String, &usize)| format!("{cell}{}", " ".repeat(width - cell.chars().count()));
    let line = |row: &Vec<String>| {
        let cells: Vec<_> = row.iter().zip(&widths).map(pad).collect();
        format!("{}\n", cells.join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}
