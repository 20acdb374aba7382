//! What is reported of a trial: its loss, whether it is right, and the network's average answer.

use ndarray::Array2;

use super::Learning;
use super::engine::{Engine, Findings};
use super::likelihood::Inquiry;
use super::machine::{Part, select_rows};
use super::trial::Trials;
use crate::random::Stream;
use crate::rate::{Averaging, Float, Units};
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
        let (problem, needs_answers) = (&self.problem, findings.is_none() || !self.scheme.scores_gain);
        let Findings { means, log_partitions } = findings.unwrap_or_default();
        if needs_answers || problem.is_labelled {
            let answers = self.answers(trials, depth, means, random);
            for (row, &position) in trials.positions.iter().enumerate() {
                self.score_answer(trials, &answers, row, &mut outcomes[position]);
                outcomes[position].loss *= self.script.shares[position];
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

    fn score_answer(&self, trials: &Trials<F>, answers: &[Array2<F>], row: usize, outcome: &mut Outcome) {
        let (problem, mut is_near) = (&self.problem, true);
        for &population in &problem.scored {
            outcome
                .scores
                .extend(self.machine.units(population, &answers[population], row).iter().map(|mean| mean.wide()));
        }
        for population in trials.targets() {
            let [means, targets] =
                [&answers[population], &trials.values[population]].map(|own| self.machine.units(population, own, row));
            let units = problem.network.populations[population].units.expect("what has targets has units");
            let (units, errors) =
                (Units { averaging: Averaging::Activation, ..units }, &mut vec![F::zero(); means.len()]);
            outcome.loss += problem.loss.score(units, [means; 2], targets, F::zero(), errors);
            is_near &=
                means.iter().zip(targets).all(|(&mean, &target)| (mean - target).abs().wide() < problem.loss.tolerance);
        }
        outcome.is_right = (!problem.is_labelled).then_some(is_near);
    }
}
