//! `snnx eval`

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::columns;
use crate::experiment::{DataFile, Other, TIME_UNITS, Trained};
use crate::refusal::{Place, Refusal};
use crate::results::{PREDICTIONS, tables};
use crate::runner::Recording;
use crate::whole::write_whole;

#[derive(Args)]
pub struct Arguments {
    /// A run's folder, or results with only one run
    run: PathBuf,

    /// A file of samples, with or without labels [default: the run's test split]
    data: Option<PathBuf>,

    /// The labels of DATA, as a NumPy array
    #[arg(long, value_name = "FILE", requires = "data")]
    labels: Option<PathBuf>,

    /// The targets of DATA, for regression
    #[arg(long, value_name = "FILE", requires = "data")]
    targets: Option<PathBuf>,

    /// That of DATA's times, if it is a table [default: the experiment's]
    #[arg(long, value_name = "UNIT", requires = "data", value_parser = PossibleValuesParser::new(TIME_UNITS.map(|own| own.0)).map(unit))]
    time_unit: Option<f64>,

    /// What to record, such as hidden.spikes,output.V
    #[arg(long, value_name = "POPULATION.WHAT", value_delimiter = ',')]
    record: Vec<String>,

    /// The time between recorded states [default: dt, or 1 on the exact clock]
    #[arg(long, value_name = "MS", value_parser = super::positive)]
    every: Option<f64>,

    /// Take only the first so many samples
    #[arg(long, value_name = "N")]
    samples: Option<std::num::NonZeroUsize>,

    /// Override a setting of the run, as in --set simulation.dt=0.1; repeatable
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,

    /// The folder for what it writes [default: results/eval-<the run's name>]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

fn unit(name: String) -> f64 {
    TIME_UNITS.iter().find(|own| own.0 == name).map_or(1.0, |own| own.1)
}

pub fn execute(arguments: &Arguments) -> Result<String> {
    let other = arguments.data.as_ref().map(|path| {
        let (labels, output, place) = (
            arguments.labels.clone(),
            arguments.targets.clone(),
            Place::of_argument("DATA", path.display().to_string()),
        );
        Other {
            file: Some(DataFile { path: path.clone(), labels, output, place }),
            time_unit: arguments.time_unit,
            shape: None,
        }
    });
    let trained = Trained::open(&arguments.run, &arguments.set, other)?;
    let (plan, (split, samples)) = (&trained.plan, trained.plan.dataset.final_split());
    plan.loaded.notes.iter().for_each(|note| say!("note: {note}"));
    let samples = &samples[..arguments.samples.map_or(samples.len(), |most| samples.len().min(most.get()))];
    let recordings = arguments
        .record
        .iter()
        .map(|name| Recording::new(name, plan, arguments.every))
        .collect::<Result<Vec<_>, _>>()?;
    let out =
        arguments.out.clone().unwrap_or_else(|| Path::new("results").join(format!("eval-{}", trained.folder.name())));
    if out.join("run.json").exists() {
        return Err(Refusal::new(format!("{} is a run's folder, which is never overwritten", out.display()))
            .help("choose another `--out`")
            .into());
    }

    let (pass, report) = trained.evaluate(&trained.parameters, samples)?;
    let split = if arguments.data.is_some() { "data" } else { split };
    let problem = plan.net.stochastic().filter(|_| plan.loaded.is_labelled);
    let fit = problem.and_then(|own| snnx_core::stochastic::assess(own, &trained.parameters, samples, [0, 0]).0);
    write_whole(&out.join(PREDICTIONS), &tables::predictions(plan, split, samples, &report.outcomes, fit.as_ref())?)?;
    recordings.iter().try_for_each(|recording| recording.write(&trained, samples, &out))?;
    say!("the predictions are in {}", out.join(PREDICTIONS).display());
    let mut cells = vec![("split", split.into()), ("samples", samples.len().to_string())];
    if plan.loaded.is_labelled {
        cells.push(("loss", format!("{:.6}", pass.loss)));
        cells.extend(trained.record.accuracy(&pass).map(|share| ("accuracy", format!("{:.2}%", 100.0 * share))));
    }
    let (heads, values) = cells.into_iter().map(|(head, value)| (head.to_owned(), value)).unzip();
    Ok(columns(&[heads, values]))
}
