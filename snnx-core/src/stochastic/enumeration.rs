//! Sums over all states of the free units.
//!
//! Populations whose units do not interact, given the others, are summed out in closed form. So a restricted machine
//! needs only the states of its smaller layer.

use super::layer::{normalise, slices};
use super::machine::{Machine, Part, States};
use crate::rate::Float;

/// The values that the states of one visit hold, roughly.
const VALUES_AT_ONCE: usize = 1 << 16;
/// Of the populations that might be summed out, so many of the largest are tried in all combinations.
const CANDIDATES: usize = 8;

pub struct Enumeration {
    listed: Vec<usize>,
    pub summed: Vec<usize>,
    pub states: f64,
    /// Operations, roughly.
    pub work_per_state: f64,
}

impl Enumeration {
    pub fn work(&self) -> f64 {
        self.states * self.work_per_state
    }
}

impl<F: Float> Machine<F> {
    pub fn enumeration(&self, parts: &[Part]) -> Enumeration {
        let free = Vec::from_iter((0..parts.len()).filter(|&population| parts[population] == Part::Free));
        let inner = || self.network.projections.iter().filter(|own| free.contains(&own.from) && free.contains(&own.to));
        let mut candidates = free.clone();
        candidates.sort_by(|&a, &b| self.layers[b].states().total_cmp(&self.layers[a].states()));
        candidates.truncate(CANDIDATES);
        let products: usize = inner().map(|own| self.layers[own.from].size * self.layers[own.to].width()).sum();
        let upkeep: usize = free.iter().map(|&population| 500 + 20 * self.layers[population].width()).sum();
        let choice = |chosen: usize| {
            let is_summed =
                |population| candidates.iter().position(|&own| own == population).is_some_and(|k| chosen >> k & 1 == 1);
            if inner().any(|own| is_summed(own.from) && is_summed(own.to)) {
                return None;
            }
            let (summed, listed): (Vec<usize>, Vec<usize>) =
                free.iter().partition(|&&population| is_summed(population));
            let states = listed.iter().map(|&population| self.layers[population].states()).product();
            let summing: f64 = summed.iter().map(|&population| self.layers[population].summing_work()).sum();
            Some(Enumeration { work_per_state: (products + upkeep) as f64 + summing, listed, summed, states })
        };
        (0..1 << candidates.len())
            .filter_map(choice)
            .min_by(|a, b| a.work().total_cmp(&b.work()))
            .expect("all can be listed")
    }

    /// Calls `visit` with the states of each row of `given`, a run of them at a time, and the logarithms of their
    /// weights. Populations that are summed out hold their means.
    fn enumerate(&self, given: &States<F>, plan: &Enumeration, mut visit: impl FnMut(&States<F>, &mut [f64])) {
        let count = plan.states as usize;
        let (total, run) = (given.rows() * count, self.states_at_once(given, count));
        for first in (0..total).step_by(run) {
            let numbers = first..total.min(first + run);
            let mut states = given.select(&Vec::from_iter(numbers.clone().map(|number| number / count)));
            let (mut own_weights, mut stride) = (vec![0.0; numbers.len()], 1);
            for &population in &plan.listed {
                let (layer, values) = (&self.layers[population], &mut states.values[population]);
                let own = layer.states() as usize;
                values.fill(F::zero());
                for ((row, number), sum) in slices(values.view_mut()).zip(numbers.clone()).zip(&mut own_weights) {
                    *sum += layer.write_state(number / stride % own, row);
                }
                stride *= own;
            }
            let mut log_weights = self.goodness(&states, &plan.listed);
            log_weights.iter_mut().zip(own_weights).for_each(|(sum, own)| *sum += own);
            for &population in &plan.summed {
                let mut nets = self.nets(&states, population);
                self.layers[population].expect(self.level, nets.view_mut(), &mut log_weights);
                states.values[population] = nets;
            }
            visit(&states, &mut log_weights);
        }
    }

    /// A multiple of `count`, unless that many would be far too many.
    fn states_at_once(&self, given: &States<F>, count: usize) -> usize {
        let width: usize = given.with(Part::Free).map(|population| self.layers[population].width()).sum();
        let most = (VALUES_AT_ONCE / width.max(1)).max(16);
        if count <= 16 * most { (most / count).max(1) * count } else { most }
    }

    /// By row of `given`, the logarithm of the sum of its states' weights.
    pub fn log_partitions(&self, given: &States<F>, plan: &Enumeration) -> Vec<f64> {
        let mut sums = vec![f64::MIN; given.rows()];
        self.enumerate(given, plan, |states, logs| {
            for (owner, logs) in by_owner(states, logs) {
                sums[owner] = normalise(&mut [sums[owner], normalise(logs)]);
            }
        });
        sums
    }

    /// Calls `visit` with all states and their probabilities, and returns the same as [`Self::log_partitions`].
    pub fn visit_all(
        &self,
        given: &States<F>,
        plan: &Enumeration,
        mut visit: impl FnMut(&States<F>, &[f64]),
    ) -> Vec<f64> {
        let count = plan.states as usize;
        let is_split = self.states_at_once(given, count) < count;
        let mut sums = if is_split { self.log_partitions(given, plan) } else { vec![0.0; given.rows()] };
        self.enumerate(given, plan, |states, logs| {
            for (owner, logs) in by_owner(states, logs) {
                if is_split {
                    logs.iter_mut().for_each(|log| *log = (*log - sums[owner]).exp());
                } else {
                    sums[owner] = normalise(logs);
                }
            }
            visit(states, logs);
        });
        sums
    }
}

fn by_owner<'a, F>(states: &'a States<F>, mut figures: &'a mut [f64]) -> impl Iterator<Item = (usize, &'a mut [f64])> {
    let runs = states.owners.chunk_by(|a, b| a == b);
    runs.map(move |run| (run[0], figures.split_off_mut(..run.len()).expect("there is a figure for each row")))
}
