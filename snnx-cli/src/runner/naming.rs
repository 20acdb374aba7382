//! The naming test of Rogers and others (2004): the answer is the strongest name above 0.5, if there is one.

use std::ops::Range;

use snnx_core::data::{Role, Sample};
use snnx_core::train::Outcome;

use crate::experiment::{Naming, Net, Plan};
use crate::refusal::Checked;

const ANSWERS: [&str; 5] = ["correct", "superordinate", "same_domain", "cross_domain", "omission"];

pub struct Namer<'a> {
    naming: &'a Naming,
    /// The pools of the cue and of the answer.
    pools: [usize; 2],
    /// Where the answer's units are among an outcome's scores.
    scores: Range<usize>,
}

impl<'a> Namer<'a> {
    pub fn new(naming: &'a Naming, plan: &Plan) -> Checked<Self> {
        let names: Vec<_> = plan.dataset.pools.iter().map(|pool| &pool.name[..]).collect();
        let unknown =
            |name: &str| naming.place.refuse(format!("the dataset has no values for `{name}`")).suggest(name, &names);
        let [cue, answer] = [&naming.cue, &naming.answer]
            .map(|name| names.iter().position(|known| known == name).ok_or_else(|| unknown(name)));
        let (pools, Net::Rate(problem)) = ([cue?, answer?], &plan.net) else {
            unreachable!("only a rate network's data have pools")
        };
        let earlier = problem.scored.iter().take_while(|&&population| population != problem.pools[pools[1]]);
        let first: usize = earlier.map(|&population| problem.network.populations[population].size).sum();
        let namer = Self { naming, pools, scores: first..first + plan.dataset.pools[pools[1]].size };
        if naming
            .domains
            .iter()
            .flatten()
            .chain(naming.superordinates.iter().flatten())
            .any(|&unit| unit >= namer.scores.len())
        {
            return Err(naming.place.refuse(format!(
                "`{}` has only the units 0 to {}",
                naming.answer,
                namer.scores.len() - 1
            )));
        } else if plan.dataset.final_split().1.iter().all(|sample| namer.right_name(sample).is_none()) {
            return Err(naming.place.refuse(format!(
                "no pattern clamps `{}` and has a name in `{}` as its target",
                naming.cue, naming.answer
            )));
        }
        Ok(namer)
    }

    /// `None` for a pattern that does not ask for one.
    fn right_name(&self, sample: &Sample) -> Option<usize> {
        let event =
            |pool, role| sample.pattern.as_ref()?.events.iter().find(|event| event.pool == pool && event.role == role);
        event(self.pools[0], Role::Clamp)
            .and(event(self.pools[1], Role::Target))?
            .values
            .iter()
            .position(|&target| target > 0.5)
    }

    pub fn shares(&self, samples: &[Sample], outcomes: &[Outcome]) -> Vec<(String, f64)> {
        let (mut counts, within) =
            ([0.0; ANSWERS.len()], |name: usize, ends: &[usize]| (ends[0]..=ends[1]).contains(&name));
        for (right, outcome) in
            samples.iter().zip(outcomes).filter_map(|(sample, outcome)| Some((self.right_name(sample)?, outcome)))
        {
            let names = outcome.scores[self.scores.clone()].iter().enumerate();
            let answer = names.filter(|(_, activation)| **activation > 0.5).max_by(|a, b| a.1.total_cmp(b.1));
            counts[match answer.map(|(name, _)| name) {
                Some(name) if name == right => 0,
                Some(name)
                    if self.naming.superordinates.iter().any(|own| own[0] == name && within(right, &own[1..])) =>
                {
                    1
                }
                Some(name) if self.naming.domains.iter().any(|ends| within(name, ends) && within(right, ends)) => 2,
                Some(_) => 3,
                None => 4,
            }] += 1.0;
        }
        ANSWERS.iter().zip(counts).map(|(&kind, count)| (kind.into(), count / counts.iter().sum::<f64>())).collect()
    }
}
