//! Progress on standard error: bars on a terminal, and otherwise lines.

use anyhow::Result;
use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use snnx_core::train::{Progress, Report};

use crate::experiment::{Net, Plan};
use crate::results::Record;

/// Firing in more than this share of the steps, or of the milliseconds on the exact clock, is saturation.
const SATURATED: f64 = 0.5;

/// What all runs of a command write to.
pub struct Board {
    bars: MultiProgress,
    runs: ProgressBar,
}

impl Board {
    pub fn new(runs: usize) -> Self {
        let (bars, bar) = (MultiProgress::new(), new_bar(runs, "{pos} of {len} runs"));
        Self { runs: if runs > 1 { bars.add(bar) } else { ProgressBar::hidden() }, bars }
    }

    fn has_many(&self) -> bool {
        self.runs.length().is_some()
    }

    pub fn say(&self, line: String) {
        self.bars.suspend(|| say!("{line}"));
    }

    pub fn finish_run(&self, name: &str, outcome: &Result<Record>) {
        self.runs.inc(1);
        let count = format!("[{}/{}]", self.runs.position(), self.runs.length().unwrap_or(1));
        match outcome {
            _ if !self.has_many() => {}
            Err(error) => self.say(format!("{count} {name} failed: {error:#}")),
            Ok(_) if !self.runs.is_hidden() => {}
            Ok(record) => self.say(format!(
                "{count} {name}  {} epochs in {:.1} s",
                record.progress.epochs(),
                record.train_seconds()
            )),
        }
    }
}

fn new_bar(length: usize, tail: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(&format!("{{bar:20}} {{percent:>3}}%  {{eta}} left  {tail}"))
        .expect("the template is valid");
    ProgressBar::new(length as u64).with_style(style).with_finish(ProgressFinish::AndClear)
}

/// One run's progress. Only a run that has the machine to itself shows its epochs.
pub struct Display<'a> {
    board: &'a Board,
    plan: &'a Plan,
    bar: Option<ProgressBar>,
    /// The populations whose silence or saturation has been pointed out.
    warned: Vec<usize>,
}

impl<'a> Display<'a> {
    pub fn new(board: &'a Board, plan: &'a Plan, epochs_done: usize, is_alone: bool) -> Self {
        if epochs_done > 0 {
            board.say(format!("{} goes on after epoch {epochs_done}", plan.name));
        } else if is_alone && board.has_many() {
            board.say(plan.name.clone());
        }
        let samples = plan.dataset.train.len();
        let bar = is_alone.then(|| {
            board.bars.add(
                new_bar(samples * plan.settings.epochs, "{wide_msg}").with_position((samples * epochs_done) as u64),
            )
        });
        bar.iter().for_each(ProgressBar::reset_eta);
        Self { board, plan, bar, warned: Vec::new() }
    }

    pub fn finish_batch(&mut self, report: &Report) {
        let trials = report.outcomes.len();
        self.bar.iter().for_each(|bar| bar.inc(trials as u64));
        let Net::Spiking(problem, dt) = &self.plan.net else { return };
        for (index, population) in problem.network.populations.iter().enumerate() {
            let (spikes, name) = (report.activity[index].mean(trials), &population.name);
            let warning = match spikes {
                _ if !problem.systems[index].fires() || self.warned.contains(&index) => continue,
                0.0 if problem.surrogate.is_some() => format!("no neuron of `{name}` fired in a batch; raise"),
                0.0 => format!("no neuron of `{name}` fired in a batch, so no gradient passed it; raise"),
                _ if spikes > SATURATED * problem.duration / dt.unwrap_or(1.0) => {
                    format!("each neuron of `{name}` fires {spikes:.0} times a trial; lower")
                }
                _ => continue,
            };
            self.warned.push(index);
            let run = if self.board.has_many() { format!("in {}, ", self.plan.name) } else { String::new() };
            self.board.say(format!("warning: {run}{warning} the `weight` of the projections into it"));
        }
    }

    pub fn finish_epoch(&self, progress: &Progress) {
        let Some((bar, train)) = self.bar.as_ref().zip(progress.train.last()) else { return };
        let (epoch, epochs) = (progress.epochs(), self.plan.settings.epochs);
        let mut line = format!("epoch {epoch}/{epochs}  loss {:.4}", train.loss);
        if self.plan.dataset.targets.is_some() {
            line.extend(progress.validation.last().map(|pass| format!("  validation loss {:.4}", pass.loss)));
        } else {
            line += &format!("  train {:.1}%", 100.0 * train.accuracy);
            line.extend(progress.validation.last().map(|pass| format!("  validation {:.1}%", 100.0 * pass.accuracy)));
        }
        let firing = self.plan.net.populations().into_iter().zip(&train.spikes).filter(|((_, fires), _)| *fires);
        line.extend(firing.map(|((name, _), spikes)| format!("  {name} {spikes:.1} spikes")));
        line.extend((train.unsettled > 0).then(|| format!("  {} unsettled", train.unsettled)));
        if bar.is_hidden() {
            say!("{line}  {:.0} samples/s", train.samples as f64 / train.seconds);
        } else {
            bar.set_message(line);
        }
    }
}
