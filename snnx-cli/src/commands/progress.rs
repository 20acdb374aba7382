//! Training progress on standard error: a bar on a terminal, otherwise a line for each epoch.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::experiment::Plan;
use crate::results::Record;

pub struct Display {
    bar: ProgressBar,
    epochs: usize,
    /// The populations whose silence has been pointed out.
    warned: Vec<usize>,
}

impl Display {
    pub fn new(plan: &Plan, epochs_done: usize) -> Self {
        if epochs_done > 0 {
            eprintln!("{} goes on after epoch {epochs_done}", plan.name);
        }
        let (samples, epochs) = (plan.dataset.train.len(), plan.settings.epochs);
        let style = ProgressStyle::with_template("{bar:20} {percent:>3}%  {eta} left  {wide_msg}")
            .expect("the template is valid");
        let bar = ProgressBar::new((samples * epochs) as u64).with_style(style).with_finish(ProgressFinish::AndClear);
        bar.set_position((samples * epochs_done) as u64);
        bar.reset_eta();
        Self { bar, epochs, warned: Vec::new() }
    }

    pub fn advance(&self, samples: usize) {
        self.bar.inc(samples as u64);
    }

    pub fn finish_epoch(&mut self, record: &Record) {
        let progress = &record.progress;
        let Some(train) = progress.train.last() else { return };
        let mut line = format!(
            "epoch {}/{}  loss {:.4}  train {:.1}%",
            progress.epochs(),
            self.epochs,
            train.loss,
            100.0 * train.accuracy
        );
        line.extend(progress.validation.last().map(|pass| format!("  validation {:.1}%", 100.0 * pass.accuracy)));
        if self.bar.is_hidden() {
            line.extend(record.spiking().map(|(index, name)| format!("  {name} {:.1} spikes", train.spikes[index])));
            eprintln!("{line}  {:.0} samples/s", train.samples as f64 / train.seconds);
        } else {
            self.bar.set_message(line);
        }
        for (index, name) in record.spiking() {
            if train.spikes[index] == 0.0 && !self.warned.contains(&index) {
                self.warned.push(index);
                let advice = "raise the `weight` of the projections into it, or set its `revive`";
                self.bar
                    .suspend(|| eprintln!("warning: no neuron of `{name}` fired, so no gradient passes it; {advice}"));
            }
        }
    }
}
