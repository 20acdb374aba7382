//! Losses on one number per output neuron.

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
}

impl Measure {
    /// For an integral, the `k` of its weight `exp(-k t/T)`.
    pub fn decay(self) -> Option<f64> {
        match self {
            Self::Mean => Some(0.0),
            Self::ExpWeighted => Some(1.0),
            Self::Max | Self::FirstSpike | Self::Count => None,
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
}

impl Loss {
    pub fn measure(&self) -> Measure {
        match *self {
            Self::CrossEntropy { measure, .. } => measure,
            Self::DeltaMse { .. } => Measure::FirstSpike,
        }
    }

    /// The score of an output per unit of its measure.
    pub fn score_factor(&self) -> f64 {
        match *self {
            Self::CrossEntropy { measure: Measure::FirstSpike, gain } => -gain,
            Self::CrossEntropy { gain, .. } => gain,
            Self::DeltaMse { .. } => -1.0,
        }
    }

    /// Scores one trial, and replaces each measure with `share * dL/dmeasure`.
    pub fn differentiate(&self, measures: &mut [f64], label: usize, share: f64) -> Outcome {
        let factor = self.score_factor();
        let scores: Vec<f64> = measures.iter().map(|measure| factor * measure).collect();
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
        }
        Outcome { loss, scores, ..Outcome::default() }
    }
}
