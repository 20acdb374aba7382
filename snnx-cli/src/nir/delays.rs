//! NIR has a delay for each channel, and none for each synapse. So each distinct delay is a branch, and they are rounded to few.

use std::collections::BTreeSet;

use snnx_core::spiking::grid::Clock;
use snnx_core::spiking::{DelayKind, Network, Problem};
use snnx_core::train::Tensor;

use crate::refusal::{Checked, Refusal};

/// In one projection: as many as the default rounding leaves, and the most that are written.
const USUAL_BRANCHES: usize = 256;
const MAX_BRANCHES: usize = 4096;

/// What became of one projection's delays, in ms.
pub struct Rounding {
    pub projection: String,
    pub step: f64,
    pub mean: f64,
    pub most: f64,
}

/// The delays of the synapses that have a weight, in rising order.
pub fn distinct(weights: &Tensor, delays: &Tensor) -> Vec<f64> {
    let used = weights.iter().zip(delays).filter(|(weight, _)| **weight != 0.0);
    BTreeSet::from_iter(used.map(|(_, delay)| delay.abs().to_bits())).into_iter().map(f64::from_bits).collect()
}

/// Rounds to multiples of `step`. By default that is `dt`, as in training, or else the finest that leaves few branches.
pub fn round(
    problem: &Problem,
    dt: Option<f64>,
    step: Option<f64>,
    parameters: &mut [Tensor],
) -> Checked<Vec<Rounding>> {
    let mut roundings = Vec::new();
    for (index, projection) in problem.network.projections.iter().enumerate() {
        let [weights, delays] = parameters
            .get_disjoint_mut([Network::weight_tensor(index), Network::delay_tensor(index)])
            .expect("they differ");
        let branches = |delays: &Tensor| {
            if projection.wiring.delays == DelayKind::Synaptic { distinct(weights, delays).len() } else { 1 }
        };
        let finest = || {
            let least = delays.fold(0.0, |longest, &delay| delay.max(longest)) / (USUAL_BRANCHES - 1) as f64;
            let steps = [1.0, 2.0, 5.0, 10.0].map(|factor| factor * 10f64.powf(least.log10().floor()));
            steps.into_iter().find(|&step| step >= least).filter(|_| branches(delays) > USUAL_BRANCHES)
        };
        let Some(own) = step.or(dt).or_else(finest) else { continue };
        let rounded = match dt.filter(|&dt| dt == own) {
            Some(dt) => delays.mapv(|delay| dt * f64::from(Clock::new(problem.duration, dt).nearest(delay))),
            None => delays.mapv(|delay| own * (delay / own).round()),
        };
        if branches(&rounded) > MAX_BRANCHES {
            let cause = format!(
                "`{}` has {} distinct delays, and the limit is {MAX_BRANCHES}",
                projection.name,
                branches(&rounded)
            );
            return Err(Refusal::new(cause).help("raise `--delay-step`"));
        }
        let moves = (&rounded - &*delays).abs();
        let most = moves.fold(0.0, |most, &own| own.max(most));
        roundings.extend((most > 1e-9 * own).then(|| Rounding {
            projection: projection.name.clone(),
            step: own,
            mean: moves.sum() / moves.len() as f64,
            most,
        }));
        *delays = rounded;
    }
    Ok(roundings)
}
