//! Continuous backpropagation through time. With `r = dt / tau` and `u` what is averaged:
//!
//! ```text
//! u(k) = u(k-1) + r (pull(k) - u(k-1))        δ(k) = r dL/du(k) dpull/ddrive
//! dL/du(k) = (1 - r) dL/du(k+1) + da/du Σ_i w_ij δ_i(k+1) + the loss's term, or 0 while clamped
//! dL/dw_ij = Σ_k δ_i(k) a_j(k-1)
//! ```

use fearless_simd::dispatch;
use ndarray::{Array2, Array3, ArrayView2, Axis, s};

use super::Averaging;
use super::engine::Engine;
use super::float::Float;
use super::layer::{Targets, flat, row};
use super::results::sum_columns;
use crate::train::{Outcome, Tensor};

impl<F: Float> Engine<F> {
    pub(super) fn bptt(&mut self, parameters: &[Tensor], outcomes: &mut [Outcome], gradients: Option<&mut [Tensor]>) {
        let ticks = self.problem.ticks;
        self.make_room(ticks + 1);
        self.begin(0, Targets::Ignored);
        (1..=ticks).for_each(|tick| self.tick(tick, [tick - 1, tick], Targets::Ignored));
        self.shown = 0..ticks + 1;
        self.read_scores(ticks, 0, outcomes);

        let mut carried = self.zeros();
        let Some(gradients) = gradients else {
            return (1..=ticks).rev().for_each(|tick| self.score((tick, tick, 0), outcomes, &mut carried));
        };
        let (mut by_activation, mut by_rate) = (self.zeros(), self.zeros());
        for tick in (1..=ticks).rev() {
            self.score((tick, tick, 0), outcomes, &mut carried);
            for &link in self.links.iter().filter(|link| tick < ticks && self.moves(link.from) && self.moves(link.to)) {
                let deltas = self.layers[link.to].pull.index_axis(Axis(0), tick + 1);
                self.weights(link, true).add_product(self.level, deltas, by_activation[link.from].view_mut());
            }
            for population in 0..self.layers.len() {
                if self.moves(population) {
                    self.step_back(
                        population,
                        tick,
                        [&mut carried, &mut by_activation, &mut by_rate].map(|own| &mut own[population]),
                    );
                }
            }
        }
        self.gather(parameters, &by_rate, gradients);
    }

    pub(super) fn moves(&self, population: usize) -> bool {
        self.layers[population].units.is_some() && !self.layers[population].is_fixed
    }

    /// Replaces the tick's pull with its `δ`, and clears `by_activation`.
    fn step_back(&mut self, population: usize, tick: usize, arrays: [&mut Array2<F>; 3]) {
        let layer = &mut self.layers[population];
        let (units, width, one) = (layer.units.expect("it moves"), layer.rate.len(), F::one());
        let [carried, by_activation, by_rate] =
            arrays.map(|array| array.as_slice_mut().expect("it is in standard layout"));
        for cue in self.script.at(population, tick).filter(|cue| Targets::Ignored.clamps(cue)) {
            [&mut *carried, by_activation]
                .into_iter()
                .for_each(|errors| errors[cue.row * width..][..width].fill(F::zero()));
        }
        let (pulls, averages_net) = (flat(&mut layer.pull, tick), units.averaging == Averaging::Net);
        dispatch!(self.level, _ => for (index, pulls) in pulls.chunks_mut(width).enumerate() {
            let (before, activations) = (row(&layer.averaged, tick - 1, index), row(&layer.activations, tick, index));
            let own = index * width..(index + 1) * width;
            let (carried, by_activation, by_rate) = (&mut carried[own.clone()], &mut by_activation[own.clone()], &mut by_rate[own]);
            for k in 0..pulls.len().min(before.len()).min(activations.len()).min(layer.rate.len()) {
                let slope = if averages_net { activations[k] } else { pulls[k] }.slope(units.activation);
                let (outer, inner) = if averages_net { (slope, one) } else { (one, slope) };
                let error = carried[k] + outer * std::mem::replace(&mut by_activation[k], F::zero());
                by_rate[k] += error * (pulls[k] - before[k]);
                (pulls[k], carried[k]) = (error * layer.rate[k] * inner, error * (one - layer.rate[k]));
            }
        });
    }

    fn gather(&mut self, parameters: &[Tensor], by_rate: &[Array2<F>], gradients: &mut [Tensor]) {
        let (layers, ticks) = (std::mem::take(&mut self.layers), self.problem.ticks);
        let mut totals = Vec::new();
        for (layer, by_rate) in layers.iter().zip(by_rate) {
            let moved = layer.units.is_some() && !layer.is_fixed;
            totals.push(if moved { layer.pull.slice(s![1.., .., ..]).sum_axis(Axis(0)) } else { by_rate.clone() });
            let Some(units) = layer.units else { continue };
            sum_columns(by_rate.view(), &mut gradients[units.bias + 1]);
            gradients[units.bias + 1]
                .zip_mut_with(&parameters[units.bias + 1], |by_rate, tau| *by_rate *= -self.problem.dt / (tau * tau));
        }
        self.set_gradients(&totals, gradients, |link| {
            let (source, target) = (&layers[link.from], &layers[link.to]);
            if target.is_fixed {
                return None;
            }
            Some(link.oriented(match source.is_fixed {
                true => [source.activations.index_axis(Axis(0), 0), totals[link.to].view()],
                false => [stacked(&source.activations, 0, ticks), stacked(&target.pull, 1, ticks)],
            }))
        });
        self.layers = layers;
    }
}

/// The rows of `count` slots from `first` on, as one matrix.
fn stacked<F>(array: &Array3<F>, first: usize, count: usize) -> ArrayView2<'_, F> {
    let (_, rows, width) = array.dim();
    array
        .slice(s![first..first + count, .., ..])
        .into_shape_with_order((count * rows, width))
        .expect("slots are contiguous")
}
