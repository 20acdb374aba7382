//! `snnx run`

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use snnx_core::train::{State, Trainer};

use super::device::Device;
use super::progress::Display;
use super::{ExperimentArguments, columns};
use crate::experiment::Plan;
use crate::figures;
use crate::results::{EXPERIMENT, METRICS, PREDICTIONS, Record, RunFolder, tables, write_whole};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    experiment: ExperimentArguments,

    /// The folder for the results [default: results/<the file's name>]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    /// Where to compute
    #[arg(long, value_enum, default_value_t)]
    device: Device,
}

pub fn execute(arguments: &Arguments) -> Result<String> {
    let plan = arguments.experiment.plan()?;
    arguments.device.check(&plan)?;
    let default_out = || Path::new("results").join(arguments.experiment.file.file_stem().unwrap_or_default());
    let out = arguments.out.clone().unwrap_or_else(default_out);
    let folder = RunFolder::open(&out, &plan.name)?;
    let record = match folder.record()? {
        Some(record) if record.finished => {
            say!("{} is finished already", plan.name);
            for lost in folder.missing_files() {
                say!("warning: {} is missing; to train this run anew, move its folder away", lost.display());
            }
            record
        }
        started => train(&plan, arguments.device, &folder, started.unwrap_or_else(|| Record::new(&plan)))?,
    };
    write_whole(&out.join("summary.parquet"), &tables::summary(std::slice::from_ref(&record))?)?;
    write_whole(&out.join(METRICS), &tables::metrics(&record)?)?;
    figures::draw_all(&record, &out.join("figures"))?;
    say!("results are in {}", out.display());
    Ok(summary(&record))
}

/// Trains a run from its last checkpoint to its end, and scores it.
fn train(plan: &Plan, device: Device, folder: &RunFolder, mut record: Record) -> Result<Record> {
    let (settings, dataset) = (&plan.settings, &plan.dataset);
    let mut state = State::new(plan.first_parameters.clone(), &settings.tensors);
    folder.restore(&settings.tensors, &mut state, &mut record.progress)?;
    let (learner, device) = device.learner(plan.problem.clone(), plan.dt, state)?;
    if !record.devices.contains(&device) {
        record.devices.push(device);
    }
    folder.write(EXPERIMENT, plan.resolved.as_bytes())?;

    let mut trainer = Trainer::new(settings, dataset, learner, record.progress.clone());
    let mut display = Display::new(plan, record.progress.epochs());
    while !trainer.progress.is_finished(settings) {
        trainer.epoch(&mut |report| display.finish_batch(report))?;
        record.progress.clone_from(&trainer.progress);
        folder.save_epoch(&record, &settings.tensors, trainer.learner.state()?)?;
        display.finish_epoch(&record);
    }
    drop(display);

    let mut best = plan.first_parameters.clone();
    folder.load_best(&settings.tensors, &mut best)?;
    trainer.learner.set_parameters(best)?;
    let splits = [("test", &dataset.test), ("validation", &dataset.validation)];
    let (split, samples) =
        splits.into_iter().find(|(_, samples)| !samples.is_empty()).unwrap_or(("train", &dataset.train));
    let (pass, report) = trainer.evaluate(samples)?;
    record.test = (split == "test").then_some(pass);
    record.finished = true;
    folder.write(PREDICTIONS, &tables::predictions(split, samples, &report.outcomes)?)?;
    folder.write(METRICS, &tables::metrics(&record)?)?;
    folder.save_record(&record)?;
    Ok(record)
}

fn summary(record: &Record) -> String {
    let mut cells = vec![
        ("run", record.name.clone()),
        ("parameters", record.parameters.to_string()),
        ("epochs", record.progress.epochs().to_string()),
        ("best", record.progress.best_epoch.to_string()),
        ("seconds", format!("{:.1}", record.train_seconds())),
    ];
    cells.extend(
        record.best().into_iter().filter_map(|(split, pass)| Some((split, format!("{:.2}%", 100.0 * pass?.accuracy)))),
    );
    let (heads, values) = cells.into_iter().map(|(head, value)| (head.to_string(), value)).unzip();
    columns(&[heads, values])
}
