//! The distribution of targets that a split gives each of its inputs.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Role, Sample};

/// A pattern's place in its split. Its clamps are a *question*, and its targets one *answer* to that.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Odds {
    /// Numbered in the order in which they first appear.
    pub question: usize,
    /// The pattern's own part of its question's probability.
    pub share: f64,
    /// That of all patterns with its answer, `p⁺(y | x)`.
    pub desired: f64,
}

impl Odds {
    /// `ln(p⁺ / p⁻)`, given `ln p⁻`.
    pub fn surprise(&self, log_probability: f64) -> f64 {
        self.desired.max(f64::MIN_POSITIVE).ln() - log_probability
    }
}

impl Sample {
    /// Without odds of its own, the sample at `index` is alone with its question.
    pub fn odds(&self, index: usize) -> Odds {
        let own = self.pattern.as_ref().and_then(|pattern| pattern.odds);
        own.unwrap_or(Odds { question: index, share: 1.0, desired: 1.0 })
    }
}

/// Gives each pattern its odds. With a `bin`, targets count as equal where they fall into one of that width.
pub fn set_odds(samples: &mut [Sample], bin: Option<f64>) {
    let (mut questions, mut answers) = (Tally::default(), Tally::default());
    let mut places = Vec::new();
    for (pattern, label) in samples.iter().filter_map(|sample| Some((sample.pattern.as_ref()?, sample.label))) {
        let key = |is_target: bool, bin: Option<f64>, first: [usize; 2]| {
            let mut events: Vec<_> =
                pattern.events.iter().filter(|event| (event.role == Role::Target) == is_target).collect();
            events.sort_by_key(|event| event.pool);
            // Adding 0 turns -0 into 0.
            let bits = |&value: &f64| (bin.map_or(value, |bin| (value / bin + 1e-9).floor()) + 0.0).to_bits();
            let parts = events.into_iter().flat_map(|event| event.values.iter().map(bits).chain([event.pool as u64]));
            parts.chain(first.map(|number| number as u64)).collect()
        };
        let question = questions.add(key(false, None, [0; 2]), pattern.probability);
        places.push((question, answers.add(key(true, bin, [question, label]), pattern.probability)));
    }
    for (pattern, (question, answer)) in samples.iter_mut().filter_map(|sample| sample.pattern.as_mut()).zip(places) {
        let total = questions.sums[question].max(f64::MIN_POSITIVE);
        let odds = Odds { question, share: pattern.probability / total, desired: answers.sums[answer] / total };
        Arc::make_mut(pattern).odds = Some(odds);
    }
}

#[derive(Default)]
struct Tally {
    places: HashMap<Vec<u64>, usize>,
    sums: Vec<f64>,
}

impl Tally {
    fn add(&mut self, key: Vec<u64>, probability: f64) -> usize {
        let place = *self.places.entry(key).or_insert(self.sums.len());
        self.sums.resize(self.places.len(), 0.0);
        self.sums[place] += probability;
        place
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::{Event, Pattern};

    #[test]
    fn repeated_rows_and_those_in_one_bin_are_one_answer() {
        let sample = |[input, output, probability]: [f64; 3]| {
            let events = vec![Event::steady(0, Role::Clamp, vec![input]), Event::steady(1, Role::Target, vec![output])];
            Pattern { probability, ..Pattern::new("", events) }.labelled(0)
        };
        let mut samples = [[0.0, 0.31, 1.0], [1.0, 0.31, 0.2], [-0.0, 0.39, 0.5], [0.0, 0.4, 0.5]].map(sample);
        set_odds(&mut samples, Some(0.1));
        let found = samples.map(|sample| sample.odds(9)).map(|odds| (odds.question, odds.share, odds.desired));
        assert_eq!(found, [(0, 0.5, 0.75), (1, 1.0, 1.0), (0, 0.25, 0.75), (0, 0.25, 0.25)]);
    }
}
