//! What is reported of a trial: its loss, whether it is right, and the network's average answer.

use ndarray::{Array2, aview1};

use super::Learning;
use super::engine::{Engine, Findings};
use super::likelihood::Inquiry;
use super::machine::{Part, select_rows};
use super::trial::Trials;
use crate::random::Stream;
use crate::rate::{Averaging, Float, LossKind, Units};
use crate::train::Outcome;

/// The operations that each phase of a sample's information gain may take during training.
const WORK: f64 = 1e8;

impl<F: Float> Engine<F> {
    /// `findings` are `None` outside training. `depth` is the highest machine of a stack that has been trained.
    pub fn score(
        &self,
        trials: &Trials<F>,
        depth: usize,
        findings: Option<Findings<F>>,
        outcomes: &mut [Outcome],
        random: &mut Stream,
    ) {
        let (problem, needs_scores) = (&self.problem, findings.is_none() || self.problem.is_labelled);
        let Findings { means, log_partitions } = findings.unwrap_or_default();
        if needs_scores || !self.scheme.scores_gain {
            let answers = self.answers(trials, depth, means, random);
            for (row, &position) in trials.positions.iter().enumerate() {
                let (outcome, (loss, is_near)) = (&mut outcomes[position], self.miss(trials, &answers, row));
                (outcome.loss, outcome.is_right) =
                    (self.script.shares[position] * loss, (!problem.is_labelled).then_some(is_near));
                for &population in problem.scored.iter().filter(|_| needs_scores) {
                    outcome.scores.extend(
                        self.machine.units(population, &answers[population], row).iter().map(|mean| mean.wide()),
                    );
                }
            }
        }
        if self.scheme.scores_gain {
            let logs =
                self.log_probabilities(trials, depth, log_partitions, &mut Inquiry::new([WORK; 2], random.clone()));
            for ((&position, odds), log) in trials.positions.iter().zip(&trials.odds).zip(logs) {
                let outcome = &mut outcomes[position];
                outcome.loss = self.script.shares[position] * odds.surprise(log);
                outcome.is_right =
                    (!problem.is_labelled).then(|| log.exp() >= (1.0 - problem.loss.tolerance) * odds.desired);
            }
        }
        if self.scheme.judges_codes {
            let (plus, rows) = (trials.plus(&self.machine), 0..trials.rows());
            let signs = |row| {
                plus.with(Part::Free)
                    .flat_map(|own| self.machine.units(own, &plus.bases[own], row))
                    .map(|&net| net > F::zero())
                    .collect()
            };
            let codes: Vec<Vec<bool>> = rows.clone().map(signs).collect();
            let differ = |a: usize, b: usize| {
                plus.with(Part::Held).any(|own| plus.values[own].row(a) != plus.values[own].row(b))
            };
            for (row, &position) in trials.positions.iter().enumerate() {
                outcomes[position].is_right =
                    Some(!rows.clone().any(|other| codes[other] == codes[row] && differ(row, other)));
            }
        }
    }

    /// By population and sample, the means of the minus phase. Without clamps those would be the same for all
    /// samples, so then it is what the hidden units of the plus phase make of the targets again.
    fn answers(
        &self,
        trials: &Trials<F>,
        depth: usize,
        [minus, plus]: [Option<Vec<Array2<F>>>; 2],
        random: &mut Stream,
    ) -> Vec<Array2<F>> {
        let machine = &self.machine;
        let mut answers = vec![Array2::default((0, 0)); machine.layers.len()];
        if let Some(&bottom) = self.stack.first() {
            let up = || self.pass_means([0, depth + 1], trials.values[bottom].clone());
            let top = plus.map_or_else(up, |mut plus| plus.swap_remove(self.stack[depth + 1]));
            answers[bottom] = self.pass_means([depth + 1, 0], top);
        } else if trials.has_clamps() {
            let minus = minus.unwrap_or_else(|| self.observe(&trials.minus(machine), false, random).means);
            self.problem.scored.iter().for_each(|&own| answers[own] = select_rows(&minus[own], &trials.asked));
        } else {
            let plus = plus.unwrap_or_else(|| match self.scheme.learning {
                Learning::Hebbian => self.observe(&trials.plus(machine), true, random).means,
                Learning::Divergence { .. } => self.infer(trials),
            });
            for &population in &self.problem.scored {
                answers[population] = machine.bias_rows(&trials.parts[0], population, trials.rows());
                machine.drive(population, &plus, |_| true, &mut answers[population]);
                machine.layers[population].expect(machine.level, answers[population].view_mut(), &mut []);
            }
        }
        answers
    }

    /// The loss of one sample's answer, and whether all its units are near their targets.
    fn miss(&self, trials: &Trials<F>, answers: &[Array2<F>], row: usize) -> (f64, bool) {
        let (problem, mut loss, mut is_near) = (&self.problem, 0.0, true);
        for population in trials.targets() {
            let [means, targets] =
                [&answers[population], &trials.values[population]].map(|own| self.machine.units(population, own, row));
            let misses = &aview1(means) - &aview1(targets);
            is_near &= misses.iter().all(|miss| miss.abs().wide() < problem.loss.tolerance);
            loss += if problem.loss.kind == LossKind::Squared {
                misses.dot(&misses).wide() / 2.0
            } else {
                let units = problem.network.populations[population].units.expect("what has targets has units");
                let units = Units { averaging: Averaging::Activation, ..units };
                problem.loss.score(units, [means; 2], targets, F::zero(), &mut misses.to_vec())
            };
        }
        (loss, is_near)
    }
}
