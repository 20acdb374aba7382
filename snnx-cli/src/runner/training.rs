//! One run, from its last checkpoint to its scores.

use std::time::{Duration, Instant};

use anyhow::Result;
use snnx_core::stochastic;
use snnx_core::train::{State, Trainer};

use super::Device;
use super::memory::Watch;
use super::progress::{Board, Display};
use crate::experiment::Plan;
use crate::results::{EXPERIMENT, Gain, METRICS, PREDICTIONS, Record, RunFolder, SAMPLES, tables};

/// Epochs that are so short that checkpoints would take more than this share of the time are saved several at once.
const SAVING_SHARE: u32 = 50;
const MAX_UNSAVED: Duration = Duration::from_secs(1);
/// For so many inputs of a stochastic network, so many answers are drawn.
const DRAWS: [usize; 2] = [8, 1000];

pub fn train(plan: &Plan, device: Device, folder: &RunFolder, board: &Board, is_alone: bool) -> Result<Record> {
    let mut record = folder.record()?.unwrap_or_else(|| Record::new(plan));
    if record.finished {
        board.say(format!("{} is finished already", plan.name));
        let missing = Vec::from_iter(folder.missing_files());
        if let Some(Err(cause)) = missing.is_empty().then(|| folder.best_parameters(plan)) {
            board.say(format!("warning: {cause:#}"));
        }
        for lost in missing {
            board.say(format!("warning: {} is missing; to train this run anew, move its folder away", lost.display()));
        }
        return Ok(record);
    }
    let settings = &plan.settings;
    let mut state = State::new(plan.first_parameters.clone(), &settings.tensors);
    folder.restore(&settings.tensors, &mut state, &mut record.progress)?;
    let (learner, device) = device.learner(plan, &plan.net, state)?;
    if !record.devices.contains(&device) {
        record.devices.push(device);
    }
    folder.write(EXPERIMENT, plan.resolved.as_bytes())?;

    // Runs side by side share the process, and so have no memory of their own.
    let watch = is_alone.then(Watch::start);
    let mut trainer = Trainer::new(settings, &plan.dataset, learner, record.progress.clone());
    let mut display = Display::new(board, plan, record.progress.epochs(), is_alone);
    // The state of a best epoch that has not been saved.
    let (mut next_save, mut best) = (Instant::now(), None);
    while !trainer.progress.is_finished(settings) {
        trainer.epoch(&mut |report| display.finish_batch(report))?;
        record.peak_memory = record.peak_memory.max(watch.as_ref().and_then(Watch::peak));
        let (progress, started) = (&trainer.progress, Instant::now());
        let is_best = progress.best_epoch == progress.epochs();
        if started >= next_save || progress.is_finished(settings) {
            record.progress.clone_from(progress);
            folder.save_epoch(
                &record,
                &settings.tensors,
                trainer.learner.state()?,
                best.take().filter(|_| !is_best).as_ref(),
            )?;
            next_save = Instant::now() + MAX_UNSAVED.min(SAVING_SHARE * started.elapsed());
        } else if is_best && !progress.validation.is_empty() {
            best = Some(trainer.learner.state()?.clone());
        }
        display.finish_epoch(&trainer.progress);
    }
    drop(display);

    trainer.learner.set_parameters(folder.best_parameters(plan)?)?;
    let (split, samples) = plan.dataset.final_split();
    let (pass, report) = trainer.evaluate(samples)?;
    record.test = (split == "test").then_some(pass);
    record.finished = true;
    let mut fit = None;
    if let Some(problem) = plan.net.stochastic() {
        let draws;
        (fit, draws) = stochastic::assess(problem, &trainer.learner.state()?.parameters, samples, DRAWS);
        record.information_gain = fit.as_ref().map(|fit| Gain { total: fit.information_gain, is_exact: fit.is_exact });
        folder.write(SAMPLES, &tables::samples(problem, &draws)?)?;
    }
    folder.write(PREDICTIONS, &tables::predictions(plan, split, samples, &report.outcomes, fit.as_ref())?)?;
    folder.write(METRICS, &tables::metrics(&[&record])?)?;
    folder.save_record(&record)?;
    Ok(record)
}
