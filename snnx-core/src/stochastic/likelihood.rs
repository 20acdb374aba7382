//! The probability of a target, `p⁻(y | x) = Z⁺ / Z⁻`, and the total information gain, `Σ_x Σ_y p⁺ ln(p⁺ / p⁻)`.

use std::collections::HashMap;

use super::engine::Engine;
use super::machine::{Machine, Part, States};
use super::trial::Trials;
use crate::data::{Batch, Sample};
use crate::random::{Stream, stream};
use crate::rate::Float;

/// The operations that a trained network's fit may take in each phase: about a second.
const FINAL_WORK: f64 = 3e10;
const ROWS_AT_ONCE: usize = 1024;
/// The chains of an estimate, and its fewest and most steps.
const CHAINS: usize = 32;
const STEPS: (f64, f64) = (100.0, 10_000.0);

/// How well a network has learned a split.
pub struct Fit {
    pub information_gain: f64,
    pub is_exact: bool,
    /// By sample, `ln p⁻`.
    pub log_probabilities: Vec<f64>,
}

/// What finding probabilities may cost, and what it has found.
pub struct Inquiry {
    /// The operations for each question, and for each sample.
    pub work: [f64; 2],
    pub is_exact: bool,
    /// `ln Z⁻` by question.
    pub known: HashMap<usize, f64>,
    pub random: Stream,
}

impl Inquiry {
    pub fn new(work: [f64; 2], random: Stream) -> Self {
        Self { work, is_exact: true, known: HashMap::new(), random }
    }
}

impl<F: Float> Machine<F> {
    /// Enumerates a phase if that is within its work, or less than an estimate's.
    fn find_log_partitions(&self, given: &States<F>, phase: usize, inquiry: &mut Inquiry) -> Vec<f64> {
        let plan = self.enumeration(&given.parts);
        let step = 3.0 * CHAINS as f64 * plan.work_per_state;
        let steps = (inquiry.work[phase] / step).clamp(STEPS.0, STEPS.1);
        if plan.work() <= inquiry.work[phase].max(steps * step) {
            return self.log_partitions(given, &plan);
        }
        inquiry.is_exact = false;
        self.estimate_log_partitions(given, [CHAINS, steps as usize], &mut inquiry.random)
    }

    /// By sample, `ln p⁻`. For diffusion units it is the density at the target times the volume of its `bin`.
    /// `found` are the phases' own logarithms of their sums, where those are at hand.
    pub fn log_probabilities(
        &self,
        trials: &Trials<F>,
        bin: f64,
        [found_minus, found_plus]: [Option<Vec<f64>>; 2],
        inquiry: &mut Inquiry,
    ) -> Vec<f64> {
        let (minus, plus) = (trials.minus(self), trials.plus(self));
        let questions = Vec::from_iter(trials.askers.iter().map(|&row| trials.odds[row].question));
        let new = Vec::from_iter((0..questions.len()).filter(|&row| !inquiry.known.contains_key(&questions[row])));
        let sums = found_minus.map(|sums| new.iter().map(|&row| sums[row]).collect()).unwrap_or_else(|| {
            let mut given = minus.select(&new);
            given.owners = (0..new.len()).collect();
            if new.is_empty() { Vec::new() } else { self.find_log_partitions(&given, 0, inquiry) }
        });
        let [of_clamps, of_all] = [&minus, &plus].map(|own| self.goodness(own, &Vec::from_iter(own.with(Part::Held))));
        inquiry.known.extend(new.iter().zip(sums).map(|(&row, sum)| (questions[row], sum + of_clamps[row])));

        let mut logs = found_plus.unwrap_or_else(|| self.find_log_partitions(&plus, 1, inquiry));
        for (row, log) in logs.iter_mut().enumerate() {
            *log += of_all[row] - inquiry.known[&trials.odds[row].question];
            for population in trials.targets().filter(|&population| self.layers[population].kind.is_continuous()) {
                let (kind, units) =
                    (self.layers[population].kind, self.units(population, &trials.values[population], row));
                *log += units.iter().map(|a| kind.log_measure(a.wide()) + bin.ln()).sum::<f64>();
            }
        }
        logs
    }
}

impl<F: Float> Engine<F> {
    /// `None` where a target is no state of its units, such as a grey for binary ones.
    pub fn fit(&mut self, samples: &[Sample]) -> Option<Fit> {
        self.scheme.has_states.then_some(())?;
        let order = Vec::from_iter(0..samples.len());
        let questions = order.iter().map(|&index| samples[index].odds(index).question + 1).max()?;
        let work = [questions, samples.len()].map(|count| FINAL_WORK / count as f64);
        let mut inquiry = Inquiry::new(work, stream(self.scheme.seed, "fit", &[]));
        let (mut log_probabilities, mut information_gain) = (vec![0.0; samples.len()], 0.0);
        for indices in order.chunks(ROWS_AT_ONCE) {
            for trials in self.read(&Batch::plain(samples, indices)) {
                let logs = self.log_probabilities(&trials, self.top(), [None, None], &mut inquiry);
                for ((&position, odds), log) in trials.positions.iter().zip(&trials.odds).zip(logs) {
                    log_probabilities[indices[position]] = log;
                    information_gain += odds.share * odds.surprise(log);
                }
            }
        }
        Some(Fit { information_gain, is_exact: inquiry.is_exact, log_probabilities })
    }
}
