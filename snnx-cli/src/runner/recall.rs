//! Runs the memory task on a trained network.

use anyhow::Result;
use snnx_core::stochastic::memory::{Recall, recall};
use snnx_core::train::Tensor;

use crate::experiment::{BASE_RATE, Net, Plan, Recalled};
use crate::results::{Spread, group_by};

/// The mean over the subjects for each group and kind of pair, and then the user's human data.
pub fn assess_recall(plan: &Plan, parameters: &[Tensor]) -> Result<Vec<Recalled>> {
    let (Some(spec), Net::Rate(problem)) = (&plan.recall, &plan.net) else { return Ok(Vec::new()) };
    let pairs = recall(problem, parameters, &plan.dataset.train, &spec.task(&plan.net, &plan.dataset)?)?;
    let mut means = Vec::new();
    for (index, group) in spec.groups.iter().map(String::as_str).chain([BASE_RATE]).enumerate() {
        for (kind, ease) in spec.eases.iter().enumerate() {
            let of_pair = |pair: &&Recall| pair.probabilities.get(index).copied().unwrap_or(pair.base_rate);
            let subjects = group_by(pairs.iter().filter(|pair| pair.ease == kind), |pair| pair.subject);
            let spread = Spread::of(subjects.iter().filter_map(|own| Some(Spread::of(own.iter().map(of_pair))?.mean)));
            means.extend(spread.map(|own| Recalled {
                group: group.into(),
                ease: ease.clone(),
                probability: own.mean,
                error: own.deviation / (own.count as f64).sqrt(),
                is_human: false,
            }));
        }
    }
    Ok([means, spec.human.clone()].concat())
}
