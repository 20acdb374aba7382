//! The averages of a phase, and their difference, `Δw_ij = ⟨s_i s_j⟩⁺ - ⟨s_i s_j⟩⁻`.

use fearless_simd::dispatch;
use ndarray::Array2;

use super::Sampler;
use super::layer::slices;
use super::machine::{Machine, Part, States};
use crate::random::Stream;
use crate::rate::{Float, OuterProducts, Projection};
use crate::train::Tensor;

/// Fresh ladders make this many times their recorded sweeps first.
const BURN_IN: usize = 5;
/// Up to this much work for a row, tempering enumerates a phase that keeps no chains.
const LITTLE_WORK: f64 = 1e6;

/// The gradient so far.
pub struct Sums<F> {
    weights: Vec<OuterProducts<F>>,
    /// By population, for each of its biases.
    biases: Vec<[Vec<f64>; 2]>,
    /// Whether each projection has been added to.
    is_used: Vec<bool>,
}

impl<F: Float> Sums<F> {
    pub fn new(machine: &Machine<F>) -> Self {
        let projections = &machine.network.projections;
        Self {
            weights: projections.iter().map(|_| OuterProducts::new(machine.level)).collect(),
            biases: machine.layers.iter().map(|layer| [vec![0.0; layer.size], vec![0.0; layer.size]]).collect(),
            is_used: vec![false; projections.len()],
        }
    }

    /// Adds each row of `values` times its factor: to the weights of the projections that are `chosen`, and
    /// `with_biases` to those too.
    pub fn add(
        &mut self,
        machine: &Machine<F>,
        (parts, values): (&[Part], &[Array2<F>]),
        factors: &[f64],
        chosen: impl Fn(&Projection) -> bool,
        with_biases: bool,
    ) {
        for (population, own) in values.iter().enumerate().filter(|(population, _)| parts[*population] != Part::Absent)
        {
            let into = machine.network.projections.iter().enumerate().filter(|(_, projection)| {
                projection.to == population
                    && projection.learns
                    && parts[projection.from] != Part::Absent
                    && chosen(projection)
            });
            if into.clone().next().is_some() {
                let mut scaled = own.clone();
                for (row, &factor) in slices(scaled.view_mut()).zip(factors) {
                    row.iter_mut().for_each(|value| *value *= F::of(factor));
                }
                for (index, projection) in into {
                    if !std::mem::replace(&mut self.is_used[index], true) {
                        self.weights[index].clear(machine.network.shape_of(projection));
                    }
                    self.weights[index].add([values[projection.from].view(), scaled.view()]);
                }
            }
            if with_biases && machine.network.populations[population].units.is_some() {
                let sums = &mut self.biases[population][machine.bias_of(parts, population)];
                dispatch!(machine.level, _ => for (row, &factor) in factors.iter().enumerate() {
                    sums.iter_mut().zip(machine.units(population, own, row)).for_each(|(sum, value)| *sum += factor * value.wide());
                });
            }
        }
    }

    /// Writes them out, and starts afresh. A population has its second bias if it is among `middle`.
    pub fn finish(&mut self, machine: &Machine<F>, middle: &[usize], gradients: &mut [Tensor]) {
        for (index, (projection, gradient)) in machine.network.projections.iter().zip(&mut *gradients).enumerate() {
            if std::mem::take(&mut self.is_used[index]) {
                self.weights[index].write(projection, gradient);
            } else if projection.learns {
                gradient.fill(0.0);
            }
        }
        for (population, (own, sums)) in machine.network.populations.iter().zip(&mut self.biases).enumerate() {
            let Some(units) = own.units else { continue };
            let count = 1 + usize::from(middle.contains(&population));
            for (gradient, sums) in gradients[units.bias..][..count].iter_mut().zip(sums) {
                gradient.iter_mut().zip(sums).for_each(|(gradient, sum)| *gradient = std::mem::take(sum));
            }
        }
    }
}

/// One phase for some rows.
pub struct Phase<'a, F> {
    pub given: &'a States<F>,
    pub sampler: &'a Sampler,
    pub chains: usize,
    /// The ladders that tempering goes on from, and leaves its states in.
    pub kept: Option<&'a mut States<F>>,
    pub is_plus: bool,
    /// Where the averages go, and what each row's are multiplied by.
    pub sums: Option<(&'a mut Sums<F>, &'a [f64])>,
}

pub struct Averages<F> {
    /// By population, for each row: the means of free units, and the values of held ones.
    pub means: Vec<Array2<F>>,
    /// If they were enumerated.
    pub log_partitions: Option<Vec<f64>>,
}

impl<F: Float> Machine<F> {
    pub fn average(&self, phase: Phase<F>, random: &mut Stream) -> Averages<F> {
        let Phase { given, sampler, chains, kept, is_plus, mut sums } = phase;
        let (mut means, parts) = (given.values.clone(), &given.parts[..]);
        let is_inner = |own: &Projection| [parts[own.from], parts[own.to]] == [Part::Free; 2];
        let mut visit = |states: &States<F>, probabilities: &[f64]| {
            for population in states.with(Part::Free) {
                let mut means = Vec::from_iter(slices(means[population].view_mut()));
                for ((row, &owner), &share) in
                    states.values[population].rows().into_iter().zip(&states.owners).zip(probabilities)
                {
                    let row = row.to_slice().expect("a row is contiguous");
                    means[owner].iter_mut().zip(row).for_each(|(mean, &value)| *mean += F::of(share) * value);
                }
            }
            if let Some((sums, factors)) = &mut sums {
                let factors =
                    Vec::from_iter(states.owners.iter().zip(probabilities).map(|(&row, own)| factors[row] * own));
                sums.add(self, (parts, &states.values), &factors, is_inner, false);
            }
        };
        let plan = self.enumeration(parts);
        let log_partitions = match sampler {
            Sampler::Exact => Some(self.visit_all(given, &plan, visit)),
            Sampler::Temper { .. } if kept.is_none() && (plan.work() < LITTLE_WORK || plan.states == 1.0) => {
                Some(self.visit_all(given, &plan, visit))
            }
            Sampler::Anneal { sweeps, .. } | Sampler::Temper { sweeps, .. } => {
                let shares = vec![1.0 / (chains * sweeps) as f64; chains * given.rows()];
                self.sample(given, (sampler, chains, is_plus), kept, random, |states| visit(states, &shares));
                None
            }
        };
        if let Some((sums, factors)) = sums {
            sums.add(self, (parts, &means), factors, |own| !is_inner(own), true);
        }
        Averages { means, log_partitions }
    }

    /// Shows `visit` the states that a sampler records, `chains` for each row at a time. In the plus phase, tempering
    /// only anneals down its ladder.
    pub fn sample(
        &self,
        given: &States<F>,
        (sampler, chains, is_plus): (&Sampler, usize, bool),
        kept: Option<&mut States<F>>,
        random: &mut Stream,
        mut visit: impl FnMut(&States<F>),
    ) {
        let (mut states, sweeps) = match (sampler, kept) {
            (Sampler::Exact, _) => unreachable!("it records no chains"),
            (Sampler::Anneal { temperatures, sweeps }, _) => (self.anneal(given, chains, temperatures, random), sweeps),
            (Sampler::Temper { temperatures, sweeps }, _) if is_plus => {
                (self.anneal(given, chains, temperatures.iter().rev().flat_map(|own| [own; 2]), random), sweeps)
            }
            (Sampler::Temper { temperatures, sweeps }, Some(ladders)) => {
                return self.temper(ladders, temperatures, *sweeps, random, |states| visit(&states));
            }
            (Sampler::Temper { temperatures, sweeps }, None) => {
                let ladders = &mut self.anneal(given, chains * temperatures.len(), [], random);
                self.temper(ladders, temperatures, BURN_IN * sweeps, random, drop);
                return self.temper(ladders, temperatures, *sweeps, random, |states| visit(&states));
            }
        };
        for _ in 0..*sweeps {
            self.sweep(&mut states, |_| 1.0, random);
            visit(&states);
        }
    }
}
