//! The `snnx` command. Results go to standard output; progress and errors go to standard error.

mod commands;
mod datasets;
mod experiment;
mod figures;
mod refusal;
mod results;

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;

use crate::refusal::Refusal;

/// Reading a large file leaves gaps in the heap that the C library's allocator would keep for good.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

pub fn main() -> ExitCode {
    let printed = commands::Cli::parse().execute().and_then(|text| Ok(std::io::stdout().write_all(text.as_bytes())?));
    let Err(error) = printed else { return ExitCode::SUCCESS };
    match error.downcast_ref::<Refusal>() {
        Some(refusal) => {
            eprintln!("{refusal}");
            ExitCode::from(2)
        }
        None => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
