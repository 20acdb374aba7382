//! Losses on what is read off the output neurons.

use std::ops::Range;

use crate::data::Sample;
use crate::train::Outcome;

/// The number that a loss reads off each output neuron. `T` is the duration.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    /// `(1/T) ∫ V dt`
    Mean,
    /// `(1/T) ∫ exp(-t/T) V dt`
    ExpWeighted,
    /// `max V`
    Max,
    /// The time of the first spike, or `T` where there is none.
    FirstSpike,
    /// The number of spikes, whose gradient only BPTT has.
    Count,
    /// `V` at each of the problem's [readings](Readings), so many numbers for each output.
    Trace,
}

/// The times at which a trace counts: some rows of the targets, which are `step` apart.
#[derive(Clone, Debug, Default)]
pub struct Readings {
    pub rows: Range<usize>,
    pub step: f64,
}

impl Readings {
    pub fn times(&self) -> impl DoubleEndedIterator<Item = f64> + ExactSizeIterator + use<> {
        let step = self.step;
        self.rows.clone().map(move |row| row as f64 * step)
    }
}

impl Measure {
    /// For an integral, the `k` of its weight `exp(-k t/T)`.
    pub fn decay(self) -> Option<f64> {
        match self {
            Self::Mean => Some(0.0),
            Self::ExpWeighted => Some(1.0),
            _ => None,
        }
    }

    pub fn reads_voltage(self) -> bool {
        !matches!(self, Self::FirstSpike | Self::Count)
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Loss {
    /// Softmax over the scores `gain * measure`, negated for spike times.
    CrossEntropy { measure: Measure, gain: f64 },
    /// `½ Σ_{j≠c} (t_j - t_c - delta)²` on first spikes, for true class `c` (Göltz and others).
    DeltaMse { delta: f64 },
    /// `½ Σ_j (t_j - target_j)²` over the first spikes whose target is in the `window`, or for a trace the mean of
    /// `½ Σ_j (V_j - target_j)²` over the readings in it.
    Squared { measure: Measure, window: [f64; 2] },
}

impl Loss {
    pub fn measure(&self) -> Measure {
        match *self {
            Self::CrossEntropy { measure, .. } | Self::Squared { measure, .. } => measure,
            Self::DeltaMse { .. } => Measure::FirstSpike,
        }
    }

    /// The score of an output per unit of its measure.
    pub fn score_factor(&self) -> f64 {
        match *self {
            Self::CrossEntropy { measure: Measure::FirstSpike, gain } => -gain,
            Self::CrossEntropy { gain, .. } => gain,
            Self::DeltaMse { .. } => -1.0,
            Self::Squared { .. } => 1.0,
        }
    }

    /// Scores one trial, and replaces each measure with `share * dL/dmeasure`.
    pub fn differentiate(&self, measures: &mut [f64], sample: &Sample, readings: &Readings, share: f64) -> Outcome {
        let (factor, label, is_trace) = (self.score_factor(), sample.label, self.measure() == Measure::Trace);
        let scores: Vec<f64> = measures.iter().filter(|_| !is_trace).map(|measure| factor * measure).collect();
        let mut loss = 0.0;
        match *self {
            Self::CrossEntropy { .. } => {
                let top = scores.iter().copied().fold(f64::NEG_INFINITY, f64::max);
                let log_sum = scores.iter().map(|score| (score - top).exp()).sum::<f64>().ln();
                loss = top - scores[label] + log_sum;
                for (class, (measure, score)) in measures.iter_mut().zip(&scores).enumerate() {
                    *measure = share * factor * ((score - top - log_sum).exp() - f64::from(class == label));
                }
            }
            Self::DeltaMse { delta } => {
                let (own, mut total) = (measures[label], 0.0);
                for (_, measure) in measures.iter_mut().enumerate().filter(|(class, _)| *class != label) {
                    let excess = *measure - own - delta;
                    loss += 0.5 * excess * excess;
                    total += excess;
                    *measure = share * excess;
                }
                measures[label] = -share * total;
            }
            Self::Squared { window: [from, to], .. } => {
                let times = readings.rows.len().max(1);
                let first = readings.rows.start * measures.len() / times;
                for (place, measure) in (first..).zip(measures) {
                    let target = sample.targets.as_ref().map(|targets| f64::from(targets[place]));
                    let target = target.filter(|target| is_trace || (from..=to).contains(target));
                    let excess = target.map_or(0.0, |target| *measure - target);
                    loss += 0.5 * excess * excess / times as f64;
                    *measure = share * excess / times as f64;
                }
                return Outcome { loss, scores, is_right: Some(false), ..Outcome::default() };
            }
        }
        Outcome { loss, scores, ..Outcome::default() }
    }
}
