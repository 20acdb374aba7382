//! Markov chains: annealing, parallel tempering, and annealed importance sampling.

use ndarray::Array2;
use rand::RngExt;

use super::layer::normalise;
use super::machine::{Machine, Part, States};
use crate::random::Stream;
use crate::rate::Float;

/// The temperature that slow annealing starts from.
const HOTTEST: f64 = 8.0;

/// `count` temperatures in equal ratios, from 1 up.
pub fn ladder(count: usize) -> Vec<f64> {
    (0..count).map(|rung| HOTTEST.powf(rung as f64 / (count - 1) as f64)).collect()
}

impl<F: Float> Machine<F> {
    /// `chains` states for each row of `given`, after a sweep at each of `temperatures`.
    pub fn anneal<'a>(
        &self,
        given: &States<F>,
        chains: usize,
        temperatures: impl IntoIterator<Item = &'a f64>,
        random: &mut Stream,
    ) -> States<F> {
        let mut states = given.repeat(chains);
        self.randomise(&mut states, random);
        temperatures.into_iter().for_each(|temperature| self.sweep(&mut states, |_| temperature.recip(), random));
        states
    }

    /// Moves `ladders` on, which have a row for each of `temperatures`, and shows `visit` the coldest after each sweep.
    pub fn temper(
        &self,
        ladders: &mut States<F>,
        temperatures: &[f64],
        sweeps: usize,
        random: &mut Stream,
        mut visit: impl FnMut(States<F>),
    ) {
        // The rows stay where they are, and swap their temperatures.
        let (mut order, free) = (Vec::from_iter(0..ladders.rows()), Vec::from_iter(ladders.with(Part::Free)));
        let mut coldness = Vec::from_iter(temperatures.iter().map(|own| own.recip()).cycle().take(order.len()));
        for _ in 0..sweeps {
            self.sweep(ladders, |row| coldness[row], random);
            let goodness = self.goodness(ladders, &free);
            for rows in order.chunks_mut(temperatures.len()) {
                for rung in (1..rows.len()).rev() {
                    let (cold, hot) = (rows[rung - 1], rows[rung]);
                    let gain = (coldness[cold] - coldness[hot]) * (goodness[hot] - goodness[cold]);
                    if gain >= 0.0 || random.random::<f64>() < gain.exp() {
                        coldness.swap(cold, hot);
                        rows.swap(rung - 1, rung);
                    }
                }
            }
            visit(ladders.select(&Vec::from_iter(order.iter().copied().step_by(temperatures.len()))));
        }
        *ladders = ladders.select(&order);
    }

    /// Estimates [`Self::log_partitions`] by annealed importance sampling (Neal 2001), from infinite temperature.
    pub fn estimate_log_partitions(
        &self,
        given: &States<F>,
        [chains, steps]: [usize; 2],
        random: &mut Stream,
    ) -> Vec<f64> {
        let (mut states, free) = (self.anneal(given, chains, [], random), Vec::from_iter(given.with(Part::Free)));
        let mut start = [-(chains as f64).ln()];
        for layer in free.iter().map(|&population| &self.layers[population]) {
            layer.expect(self.level, Array2::zeros((1, layer.width())).view_mut(), &mut start);
        }
        let mut log_weights = vec![start[0]; states.rows()];
        for step in 1..=steps {
            log_weights.iter_mut().zip(self.goodness(&states, &free)).for_each(|(sum, own)| *sum += own / steps as f64);
            self.sweep(&mut states, |_| step as f64 / steps as f64, random);
        }
        log_weights.chunks_mut(chains).map(normalise).collect()
    }
}
