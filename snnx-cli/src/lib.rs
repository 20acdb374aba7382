//! The `snnx` command. Results go to standard output; progress and errors go to standard error.

/// Prints a line to standard error. Unlike `eprintln`, it does not end a run whose reader has gone.
macro_rules! say {
    ($($argument:tt)*) => {{
        use std::io::Write;
        _ = writeln!(std::io::stderr(), $($argument)*);
    }};
}

mod commands;
mod datasets;
mod experiment;
mod figures;
mod keys;
mod nir;
mod plot;
mod plugins;
mod portrait;
mod refusal;
mod report;
mod results;
mod runner;
mod signals;
mod slurm;
mod whole;

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;

use crate::refusal::Refusal;

/// Reading a large file leaves gaps in the heap that the C library's allocator would keep for good.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

pub fn main() -> ExitCode {
    signals::watch();
    let mut text = String::new();
    let outcome = commands::Cli::parse().execute(&mut text);
    let printed = std::io::stdout().write_all(text.as_bytes());
    let Err(error) = outcome.and_then(|()| Ok(printed?)) else { return ExitCode::SUCCESS };
    match error.downcast_ref::<Refusal>() {
        Some(refusal) => {
            say!("{refusal}");
            ExitCode::from(refusal.status)
        }
        None => {
            say!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
