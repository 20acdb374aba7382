//! The command line. Each command returns what it prints to standard output.

mod check;
mod device;
mod progress;
mod run;
mod trace;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Parser, Subcommand};

use crate::experiment::{Experiment, Plan};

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
    /// Train a network, write its results and print a summary
    Run(run::Arguments),
    /// Check an experiment and describe what it would run
    Check(ExperimentArguments),
    /// Print the loss, spikes and gradients of the first training batch
    Trace(trace::Arguments),
}

#[derive(Args)]
struct ExperimentArguments {
    /// The experiment, a TOML file
    file: PathBuf,

    /// Override a setting, as in --set train.epochs=5; repeatable
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

impl ExperimentArguments {
    fn plan(&self) -> Result<Plan> {
        let plan = Plan::new(Experiment::read(&self.file, &self.set)?)?;
        plan.notes.iter().for_each(|note| say!("note: {note}"));
        Ok(plan)
    }
}

impl Cli {
    pub fn execute(self) -> Result<String> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.threads.map_or(0, usize::from)).build()?;
        pool.install(|| match self.command {
            Command::Run(arguments) => run::execute(&arguments),
            Command::Check(arguments) => Ok(check::describe(&arguments.plan()?)),
            Command::Trace(arguments) => trace::execute(&arguments),
        })
    }
}

/// Lines up the cells of `rows`.
fn columns(rows: &[Vec<String>]) -> String {
    let width = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max().unwrap_or(0)
    };
    let line = |row: &Vec<String>| {
        let cells: Vec<_> = row.iter().enumerate().map(|(column, cell)| format!("{cell:0$}", width(column))).collect();
        format!("{}\n", cells.join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}
