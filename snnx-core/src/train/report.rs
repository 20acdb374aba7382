//! What happened in a trial, a batch and a pass over a split.

use serde::{Deserialize, Serialize};

/// The result of one trial.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub loss: f64,
    /// One for each class; the highest wins.
    pub scores: Vec<f64>,
    /// For a pattern with targets of its own, whose scores are its units' last activations.
    pub is_right: Option<bool>,
    pub is_unsettled: bool,
}

impl Outcome {
    /// `None` for a tie, which includes a trial without output spikes.
    pub fn prediction(&self) -> Option<usize> {
        let top = self.scores.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let mut winners = (0..self.scores.len()).filter(|&class| self.scores[class] == top);
        winners.next().filter(|_| winners.next().is_none())
    }
}

/// A population's firing over some trials.
#[derive(Clone, Debug, Default)]
pub struct Activity {
    /// By neuron.
    pub spikes: Vec<u64>,
    /// By neuron, the trials in which it did not fire.
    pub silent_trials: Vec<u64>,
    /// The spikes that crossed threshold more slowly than the slope floor.
    pub grazing: u64,
}

impl Activity {
    pub fn new(neurons: usize) -> Self {
        Self { spikes: vec![0; neurons], silent_trials: vec![0; neurons], grazing: 0 }
    }

    /// Adds a trial, given each neuron's number of spikes.
    pub fn add_trial(&mut self, counts: impl Iterator<Item = usize>, grazing: usize) {
        for ((spikes, silent), count) in self.spikes.iter_mut().zip(&mut self.silent_trials).zip(counts) {
            *spikes += count as u64;
            *silent += u64::from(count == 0);
        }
        self.grazing += grazing as u64;
    }

    /// The mean number of spikes per neuron and trial.
    pub fn mean(&self, trials: usize) -> f64 {
        self.spikes.iter().sum::<u64>() as f64 / (self.spikes.len() * trials) as f64
    }

    fn add(&mut self, other: &Self) {
        for (sums, more) in [(&mut self.spikes, &other.spikes), (&mut self.silent_trials, &other.silent_trials)] {
            sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
        }
        self.grazing += other.grazing;
    }
}

/// The results of some trials.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub outcomes: Vec<Outcome>,
    /// By population.
    pub activity: Vec<Activity>,
}

impl Report {
    pub fn mean_loss(&self) -> f64 {
        self.outcomes.iter().map(|outcome| outcome.loss).sum::<f64>() / self.outcomes.len() as f64
    }

    pub fn append(&mut self, mut other: Self) {
        if self.outcomes.is_empty() {
            *self = other;
        } else {
            self.outcomes.append(&mut other.outcomes);
            self.activity.iter_mut().zip(&other.activity).for_each(|(sum, more)| sum.add(more));
        }
    }

    /// `labels` are those of the outcomes, in order.
    pub fn summarise(&self, labels: impl Iterator<Item = usize>, seconds: f64) -> Pass {
        let samples = self.outcomes.len();
        let right = self
            .outcomes
            .iter()
            .zip(labels)
            .filter(|(outcome, label)| outcome.is_right.unwrap_or_else(|| outcome.prediction() == Some(*label)));
        let by_population = |figure: &dyn Fn(&Activity) -> f64| self.activity.iter().map(figure).collect();
        Pass {
            loss: self.mean_loss(),
            accuracy: right.count() as f64 / samples as f64,
            samples,
            seconds,
            unsettled: self.outcomes.iter().filter(|outcome| outcome.is_unsettled).count(),
            spikes: by_population(&|a| a.mean(samples)),
            silent: by_population(&|a| a.spikes.iter().filter(|&&n| n == 0).count() as f64 / a.spikes.len() as f64),
            grazing: self.activity.iter().map(|activity| activity.grazing).collect(),
        }
    }
}

/// The figures of one pass over a split. The lists are by population.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pass {
    pub loss: f64,
    pub accuracy: f64,
    pub samples: usize,
    pub seconds: f64,
    /// The trials of a settling rule that ran out of time.
    #[serde(default)]
    pub unsettled: usize,
    /// The mean per neuron and sample.
    pub spikes: Vec<f64>,
    /// The share of neurons that never fired.
    pub silent: Vec<f64>,
    pub grazing: Vec<u64>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tie_predicts_nothing() {
        let prediction = |scores: &[f64]| Outcome { scores: scores.to_vec(), ..Outcome::default() }.prediction();
        assert_eq!(prediction(&[1.0, 1.0, 3.0]), Some(2));
        assert_eq!(prediction(&[3.0, 1.0, 3.0]), None);
    }
}
