//! `snnx export`

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use snnx_core::train::Tensor;

use crate::experiment::{Other, Trained, number};
use crate::nir::{self, Rounding};
use crate::refusal::Refusal;
use crate::whole::write_with;

#[derive(Args)]
pub struct Arguments {
    /// A run's folder, or results with only one run
    run: PathBuf,

    /// The file to write
    #[arg(long, value_name = "FILE")]
    nir: PathBuf,

    /// Write for tools that take a spike as a pulse of one step of this length; snnTorch's is 0.1 [default: impulses]
    #[arg(long, value_name = "MS", value_parser = super::positive)]
    pulse: Option<f64>,

    /// Round the delays to multiples of this [default: dt, or on the exact clock what leaves 256 in a projection]
    #[arg(long, value_name = "MS", value_parser = super::positive)]
    delay_step: Option<f64>,
}

pub fn execute(arguments: &Arguments) -> Result<String> {
    if arguments.nir.exists() && arguments.nir.extension().is_none_or(|own| own != "nir") {
        return Err(Refusal::new(format!("{} exists already, and is no `.nir` file", arguments.nir.display())).into());
    }
    let trained = Trained::open(&arguments.run, &[], Some(Other { file: None, time_unit: None, shape: None }))?;
    let ((problem, dt), mut parameters) = (nir::check(&trained.plan.net)?, trained.parameters.clone());
    let roundings = nir::round(problem, dt, arguments.delay_step, &mut parameters)?;
    let graph = nir::describe(problem, &parameters, arguments.pulse);
    write_with(&arguments.nir, |part| nir::write(part.path(), &graph))?;

    let spikes = arguments.pulse.map_or("impulses".into(), |length| format!("pulses of {length} ms"));
    let mut text = format!(
        "{} has {} nodes, with times in seconds and spikes as {spikes}\n",
        arguments.nir.display(),
        graph.nodes.len()
    );
    for Rounding { projection, step, mean, most } in &roundings {
        text += &format!(
            "the delays of `{projection}` are rounded to steps of {} ms: by {mean:.3} ms on average, and at most {most:.3}\n",
            number(*step)
        );
    }
    if !roundings.is_empty() {
        text += &effect(&arguments.run, &parameters)
            .unwrap_or_else(|cause| format!("its effect is unknown, since the data cannot be read:\n{cause:#}\n"));
    }
    Ok(text)
}

/// What the `rounded` parameters do to the result, never on the test split.
fn effect(run: &std::path::Path, rounded: &[Tensor]) -> Result<String> {
    let trained = Trained::open(run, &[], None)?;
    let dataset = &trained.plan.dataset;
    let (split, samples) = if dataset.validation.is_empty() {
        ("with no validation split, the training", &dataset.train)
    } else {
        ("the validation", &dataset.validation)
    };
    let [before, after] = [&trained.parameters[..], rounded].map(|parameters| trained.evaluate(parameters, samples));
    Ok(match (before?.0, after?.0) {
        (before, after) if trained.record.is_regression => {
            format!("{split} loss goes from {:.4e} to {:.4e}\n", before.loss, after.loss)
        }
        (before, after) => {
            format!("{split} accuracy goes from {:.2}% to {:.2}%\n", 100.0 * before.accuracy, 100.0 * after.accuracy)
        }
    })
}
