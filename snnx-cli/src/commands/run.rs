//! `snnx run`

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;

use super::ExperimentArguments;
use crate::runner::{Device, Phase, Session, Share};

/// What to train, and where.
#[derive(Args)]
pub struct Work {
    #[command(flatten)]
    pub experiment: ExperimentArguments,

    /// The folder for the results [default: results/<the file's name>]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    /// Where to compute
    #[arg(long, value_enum, default_value_t)]
    pub device: Device,
}

#[derive(Args)]
pub struct Portion {
    /// Train only every Nth run from the Kth on, and write no report
    #[arg(long, value_name = "K/N")]
    pub share: Option<Share>,

    /// Do only this part [default: all in turn]
    #[arg(long, value_enum)]
    pub stage: Option<Phase>,
}

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    work: Work,

    #[command(flatten)]
    portion: Portion,
}

impl Work {
    pub fn out(&self) -> PathBuf {
        self.out
            .clone()
            .unwrap_or_else(|| Path::new("results").join(self.experiment.file.file_stem().unwrap_or_default()))
    }
}

pub fn execute(Arguments { work, portion }: &Arguments, output: &mut String) -> Result<()> {
    Session::new(&work.experiment.study()?, &work.out(), work.device, portion.share, portion.stage)?.run(output)
}
