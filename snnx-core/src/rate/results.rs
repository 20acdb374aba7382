//! What is read off the units: losses, scores and gradients.

use ndarray::{Array2, ArrayView2, Axis};

use super::engine::Engine;
use super::float::Float;
use super::layer::row;
use super::{Link, Method};
use crate::data::Role;
use crate::train::{Outcome, Tensor};

impl<F: Float> Engine<F> {
    /// Scores the targets that cover `state`, which is in `slot`, and adds their derivatives to `errors`, by population.
    pub fn score(
        &self,
        (state, slot, first): (usize, usize, usize),
        outcomes: &mut [Outcome],
        errors: &mut [Array2<F>],
    ) {
        let (problem, script) = (&self.problem, &self.script);
        for cue in script.cues.iter().filter(|cue| cue.role == Role::Target && cue.states.contains(&state)) {
            let (layer, outcome, targets) =
                (&self.layers[cue.population], &mut outcomes[cue.row], script.values(cue, state));
            let slot = if layer.is_fixed { first } else { slot };
            let rows = [&layer.averaged, &layer.activations].map(|array| row(array, slot, cue.row));
            let errors = errors[cue.population].row_mut(cue.row).into_slice().expect("a row is contiguous");
            let (share, units) = (script.shares[cue.row], layer.units.expect("what has targets has units"));
            outcome.loss += share * problem.loss.score(units, rows, targets, F::of(share / self.rows() as f64), errors);
            // A steady target counts where its window ends, and a course all the way.
            if !problem.is_labelled
                && (!cue.is_steady() || state + 1 == cue.states.end || problem.method != Method::Bptt)
            {
                let is_near = rows[1].iter().zip(targets).all(|(&a, &d)| (a - d).abs().wide() < problem.loss.tolerance);
                outcome.is_right = Some(is_near && outcome.is_right != Some(false));
            }
        }
    }

    /// Gives each outcome the scored units' values in `slot`: nets for classes, since activations saturate.
    pub fn read_scores(&self, slot: usize, first: usize, outcomes: &mut [Outcome]) {
        for (index, outcome) in outcomes.iter_mut().enumerate() {
            for &population in &self.problem.scored {
                let (layer, size) = (&self.layers[population], self.problem.network.populations[population].size);
                let array = if self.problem.is_labelled { &layer.averaged } else { &layer.activations };
                outcome.scores.extend(
                    row(array, if layer.is_fixed { first } else { slot }, index)[..size]
                        .iter()
                        .map(|value| value.wide()),
                );
            }
        }
    }

    /// From each population's terms for its biases, and the `pairs` whose `sourcesᵀ targets` each link adds to its
    /// projection's weights.
    pub fn set_gradients<'a, Pairs: IntoIterator<Item = [ArrayView2<'a, F>; 2]>>(
        &mut self,
        by_bias: &[Array2<F>],
        gradients: &mut [Tensor],
        pairs: impl Fn(Link) -> Pairs,
    ) {
        let network = &self.problem.network;
        for (population, terms) in network.populations.iter().zip(by_bias) {
            population.units.iter().for_each(|units| sum_columns(terms.view(), &mut gradients[units.bias]));
        }
        for (index, (projection, gradient)) in network.projections.iter().zip(gradients).enumerate() {
            if projection.learns {
                self.products.clear(gradient.dim());
                for pair in self.links.iter().filter(|link| link.projection == index).flat_map(|&link| pairs(link)) {
                    self.products.add(pair);
                }
                self.products.write(projection, gradient);
            }
        }
    }
}

/// Sets a tensor's one row to the sums of the columns of `terms`.
pub fn sum_columns<F: Float>(terms: ArrayView2<F>, gradient: &mut Tensor) {
    gradient.iter_mut().zip(terms.sum_axis(Axis(0))).for_each(|(gradient, sum)| *gradient = sum.wide());
}
