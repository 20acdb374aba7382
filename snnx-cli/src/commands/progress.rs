//! Training progress on standard error: a bar on a terminal, otherwise a line for each epoch.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use snnx_core::train::Report;

use crate::experiment::Plan;
use crate::results::Record;

/// Firing in more than this share of the steps, or of the milliseconds on the exact clock, is saturation.
const SATURATED: f64 = 0.5;

pub struct Display<'a> {
    plan: &'a Plan,
    bar: ProgressBar,
    /// The populations whose silence or saturation has been pointed out.
    warned: Vec<usize>,
}

impl<'a> Display<'a> {
    pub fn new(plan: &'a Plan, epochs_done: usize) -> Self {
        if epochs_done > 0 {
            say!("{} goes on after epoch {epochs_done}", plan.name);
        }
        let (samples, epochs) = (plan.dataset.train.len(), plan.settings.epochs);
        let style = ProgressStyle::with_template("{bar:20} {percent:>3}%  {eta} left  {wide_msg}")
            .expect("the template is valid");
        let bar = ProgressBar::new((samples * epochs) as u64).with_style(style).with_finish(ProgressFinish::AndClear);
        bar.set_position((samples * epochs_done) as u64);
        bar.reset_eta();
        Self { plan, bar, warned: Vec::new() }
    }

    pub fn finish_batch(&mut self, report: &Report) {
        let (problem, trials) = (&self.plan.problem, report.outcomes.len());
        self.bar.inc(trials as u64);
        for (index, population) in problem.network.populations.iter().enumerate() {
            let spikes = report.activity[index].mean(trials);
            let is_saturated = spikes > SATURATED * problem.duration / self.plan.dt.unwrap_or(1.0);
            if !problem.systems[index].fires() || self.warned.contains(&index) || !(is_saturated || spikes == 0.0) {
                continue;
            }
            self.warned.push(index);
            let name = &population.name;
            let warning = if is_saturated {
                format!(
                    "each neuron of `{name}` fires {spikes:.0} times a trial; lower the `weight` of the projections into it"
                )
            } else {
                format!(
                    "no neuron of `{name}` fired in a batch, so no gradient passed it; raise the `weight` of the projections into it"
                )
            };
            self.bar.suspend(|| say!("warning: {warning}"));
        }
    }

    pub fn finish_epoch(&self, record: &Record) {
        let progress = &record.progress;
        let Some(train) = progress.train.last() else { return };
        let mut line = format!(
            "epoch {}/{}  loss {:.4}  train {:.1}%",
            progress.epochs(),
            self.plan.settings.epochs,
            train.loss,
            100.0 * train.accuracy
        );
        line.extend(progress.validation.last().map(|pass| format!("  validation {:.1}%", 100.0 * pass.accuracy)));
        line.extend(record.spiking().map(|(index, name)| format!("  {name} {:.1} spikes", train.spikes[index])));
        if self.bar.is_hidden() {
            say!("{line}  {:.0} samples/s", train.samples as f64 / train.seconds);
        } else {
            self.bar.set_message(line);
        }
    }
}
