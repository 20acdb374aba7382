//! States drawn from a trained network.

use ndarray::Array2;
use rand::RngExt;
use rand::seq::SliceRandom;

use super::engine::Engine;
use super::machine::{Part, States};
use super::sampling::ladder;
use super::{Learning, Sampler};
use crate::data::{Batch, Sample};
use crate::random::{Stream, stream};
use crate::rate::Float;

/// The operations that the draws for one question may take, unless that makes them fewer than the least.
const WORK: f64 = 1e10;
const LEAST: usize = 64;
/// The sweeps of the slow annealing that stands in for the minus phase of contrastive divergence.
const SLOW_SWEEPS: usize = 500;
/// The fewest sweeps that a ladder records, after five times as many that it does not.
const LADDER_SWEEPS: usize = 50;
/// Sweeps leave an exact draw one, and take diffusion units off the nodes of their quadrature.
const BLURRING_SWEEPS: usize = 4;

/// The answers of a network to one question.
pub struct Draws {
    /// The first sample that asks it.
    pub sample: usize,
    /// Each with the units of all scored populations.
    pub states: Vec<Vec<f64>>,
}

impl<F: Float> Engine<F> {
    /// Up to `count` for each of the first `questions`, by the sampler of the training.
    pub fn draws(&mut self, samples: &[Sample], questions: usize, count: usize) -> Vec<Draws> {
        let mut all = Vec::new();
        for sample in 0..samples.len() {
            if samples[sample].odds(sample).question == all.len() && all.len() < questions {
                let trials = self.read(&Batch::plain(samples, &[sample])).remove(0);
                let random = &mut stream(self.scheme.seed, "draws", &[sample]);
                let given = match self.stack[..] {
                    [] => trials.minus(&self.machine),
                    _ => self.machine.begin(self.parts_at(self.top(), Part::Free), trials.values.clone(), 1),
                };
                let mut values = self.draw(&given, count, random);
                for depth in (0..self.top()).rev() {
                    let (below, mut nets) =
                        (self.stack[depth], self.pass([depth + 1, depth], values[self.stack[depth + 1]].clone()));
                    self.machine.layers[below].draw(self.machine.level, nets.view_mut(), random);
                    values[below] = nets;
                }
                let units = |row: usize, own: usize| match trials.parts[0][own] {
                    Part::Held => self.machine.units(own, &trials.values[own], 0),
                    _ => self.machine.units(own, &values[own], row),
                };
                let state =
                    |row| self.problem.scored.iter().flat_map(|&own| units(row, own)).map(|own| own.wide()).collect();
                let mut states = Vec::from_iter((0..values.iter().map(Array2::nrows).max().unwrap_or(0)).map(state));
                states.shuffle(random);
                states.truncate(count);
                all.push(Draws { sample, states });
            }
        }
        all
    }

    /// By free population, about `count` rows.
    fn draw(&self, given: &States<F>, count: usize, random: &mut Stream) -> Vec<Array2<F>> {
        let (machine, plan) = (&self.machine, self.machine.enumeration(&given.parts));
        let mut drawn = given.select(&[]);
        let affordable = |sweeps: usize| (WORK / (3.0 * sweeps as f64 * plan.work_per_state)) as usize;
        let (sampler, chains) = match (&self.scheme.sampler, &self.scheme.learning) {
            (Sampler::Exact, _) => {
                let mut marks = Vec::from_iter((0..count).map(|_| random.random::<f64>()));
                marks.sort_by(|a, b| b.total_cmp(a));
                let mut sum = 0.0;
                machine.visit_all(given, &plan, |states, probabilities| {
                    let mut rows = Vec::new();
                    for (row, probability) in probabilities.iter().enumerate() {
                        sum += probability;
                        rows.extend(std::iter::from_fn(|| marks.pop_if(|mark| *mark < sum).map(|_| row)));
                    }
                    drawn.append(&states.select(&rows));
                });
                for &population in &plan.summed {
                    drawn.values[population] = machine.nets(&drawn, population);
                    machine.layers[population].draw(machine.level, drawn.values[population].view_mut(), random);
                }
                (0..BLURRING_SWEEPS).for_each(|_| machine.sweep(&mut drawn, |_| 1.0, random));
                return drawn.values;
            }
            (Sampler::Temper { temperatures, sweeps }, _) => {
                let sweeps = LADDER_SWEEPS.max(count.min(*sweeps));
                let chains =
                    affordable(6 * sweeps * temperatures.len()).clamp(LEAST.div_ceil(sweeps), count.div_ceil(4));
                (Sampler::Temper { temperatures: temperatures.clone(), sweeps }, chains)
            }
            (Sampler::Anneal { temperatures, sweeps }, Learning::Hebbian) => {
                // Each sweep of each chain is kept until `count` of them are picked.
                let (temperatures, sweeps) = (temperatures.clone(), count.min(*sweeps));
                let chains = affordable(temperatures.len() + sweeps).max(LEAST).min(count);
                (Sampler::Anneal { temperatures, sweeps }, chains)
            }
            (Sampler::Anneal { .. }, Learning::Divergence { .. }) => {
                let temperatures = ladder(SLOW_SWEEPS).into_iter().rev().collect();
                (Sampler::Anneal { temperatures, sweeps: 1 }, affordable(SLOW_SWEEPS).max(LEAST).min(count))
            }
        };
        machine.sample(given, (&sampler, chains, false), None, random, |states| drawn.append(states));
        drawn.values
    }
}
