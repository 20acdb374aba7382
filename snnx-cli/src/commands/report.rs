//! `snnx report`

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::results::Manifest;

#[derive(Args)]
pub struct Arguments {
    /// The folder that `snnx run` wrote
    #[arg(value_name = "DIR")]
    out: PathBuf,
}

pub fn execute(Arguments { out }: &Arguments) -> Result<String> {
    let manifest = Manifest::read(out)?;
    let _alone = crate::results::lock(out, true)?;
    let runs = manifest.gather(out);
    if let Some((name, state)) = runs.open.first() {
        say!(
            "note: {} of {} runs are not finished, the first being {name} ({state})",
            runs.open.len(),
            manifest.entries.len()
        );
    }
    let summary = crate::report::write(out, &manifest, &runs)?;
    say!("the report is {}", out.join("report.html").display());
    Ok(summary)
}
