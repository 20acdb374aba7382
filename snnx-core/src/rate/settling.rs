//! Rules for networks that settle to a fixed point: Almeida and Pineda's, GeneRec, and contrastive Hebbian learning.

use ndarray::{Array1, Array2, Axis, Zip, s};

use super::engine::Engine;
use super::float::Float;
use super::layer::{Targets, row};
use super::{Averaging, Form};
use crate::train::{Outcome, Tensor};

/// Units start at rest, so the first ticks may change little although more is to come.
const MIN_TICKS: usize = 3;
/// Each phase ticks to and fro between two slots, and leaves its result in the first.
const MINUS: usize = 0;
const PLUS: usize = 2;

impl<F: Float> Engine<F> {
    /// Each row stops when it has settled, so that none depends on the others. Marks those that never do.
    fn settle(&mut self, first: usize, targets: Targets, outcomes: &mut [Outcome]) {
        self.begin(first, targets);
        let (mut is_moving, bound) = (vec![true; self.rows()], F::of(self.problem.settled * self.problem.dt));
        let (mut from, mut to, mut changes) = (first, first + 1, Vec::new());
        for tick in 1..=self.problem.ticks {
            self.tick(tick, [from, to], targets);
            changes.clear();
            changes.resize(self.rows(), false);
            for layer in self.layers.iter_mut().filter(|layer| !layer.is_fixed) {
                let (slot, width) = (is_moving.len() * layer.bias.len(), layer.bias.len());
                for (index, changes) in changes.iter_mut().enumerate() {
                    if is_moving[index] {
                        let pairs = row(&layer.activations, from, index).iter().zip(row(&layer.activations, to, index));
                        *changes |=
                            pairs.fold(false, |changes, (&before, &after)| changes | ((after - before).abs() > bound));
                        continue;
                    }
                    for array in
                        [&mut layer.activations, &mut layer.averaged].into_iter().filter(|array| !array.is_empty())
                    {
                        let values = array.as_slice_mut().expect("it is in standard layout");
                        values.copy_within(
                            from * slot + index * width..from * slot + (index + 1) * width,
                            to * slot + index * width,
                        );
                    }
                }
            }
            is_moving
                .iter_mut()
                .zip(&changes)
                .for_each(|(is_moving, changes)| *is_moving &= *changes || tick < MIN_TICKS);
            (from, to) = (to, from);
            if !is_moving.contains(&true) {
                break;
            }
        }
        for layer in self.layers.iter_mut().filter(|layer| !layer.is_fixed && from != first) {
            for array in [&mut layer.activations, &mut layer.averaged].into_iter().filter(|array| !array.is_empty()) {
                let (mut kept, last) = array.multi_slice_mut((s![first, .., ..], s![from, .., ..]));
                kept.assign(&last);
            }
        }
        outcomes.iter_mut().zip(is_moving).for_each(|(outcome, is_moving)| outcome.is_unsettled |= is_moving);
    }

    /// Settles without targets, and scores that. Returns the loss's derivative by what is averaged.
    fn minus_phase(&mut self, outcomes: &mut [Outcome]) -> Vec<Array2<F>> {
        let mut errors = self.zeros();
        self.make_room(PLUS + 2);
        self.settle(MINUS, Targets::Ignored, outcomes);
        self.score((self.problem.ticks, MINUS, MINUS), outcomes, &mut errors);
        self.read_scores(MINUS, MINUS, outcomes);
        self.shown = MINUS..MINUS + 1;
        errors
    }

    /// The errors settle too: `δ = f' Σ_i w_ij δ_i + dL/dnet`. Then `dL/dw_ij = δ_i a_j`.
    pub(super) fn almeida_pineda(&mut self, outcomes: &mut [Outcome], gradients: Option<&mut [Tensor]>) {
        let mut errors = self.minus_phase(outcomes);
        let Some(gradients) = gradients else { return };
        let mut slopes = self.zeros();
        for (population, layer) in self.layers.iter().enumerate().filter(|(population, _)| self.moves(*population)) {
            let units = layer.units.expect("it moves");
            slopes[population] = self.activations(population, MINUS, MINUS).mapv(|a| a.slope(units.activation));
            if units.averaging == Averaging::Activation {
                errors[population] *= &slopes[population];
            }
            for cue in self.script.at(population, 0).filter(|cue| Targets::Ignored.clamps(cue)) {
                [&mut slopes, &mut errors].into_iter().for_each(|own| own[population].row_mut(cue.row).fill(F::zero()));
            }
        }
        let (mut deltas, mut returned) = (self.zeros(), self.zeros());
        let mut is_moving = vec![true; self.rows()];
        for tick in 1..=self.problem.ticks {
            for &link in self.links.iter().filter(|link| self.moves(link.from) && self.moves(link.to)) {
                self.weights(link, true).add_product(
                    self.level,
                    deltas[link.to].view(),
                    returned[link.from].view_mut(),
                );
            }
            for (index, is_moving) in is_moving.iter_mut().enumerate().filter(|(_, is_moving)| **is_moving) {
                // The errors carry each row's share of the batch.
                let bound =
                    F::of(self.problem.settled * self.problem.dt * self.script.shares[index] / self.rows() as f64);
                *is_moving = tick < MIN_TICKS;
                for population in (0..self.layers.len()).filter(|&population| self.moves(population)) {
                    let [returned, slopes, errors] = [&returned, &slopes, &errors]
                        .map(|own| own[population].row(index).to_slice().expect("a row is contiguous"));
                    let deltas = deltas[population].row_mut(index).into_slice().expect("a row is contiguous");
                    for ((((delta, &returned), &slope), &error), &rate) in
                        deltas.iter_mut().zip(returned).zip(slopes).zip(errors).zip(&self.layers[population].rate)
                    {
                        let change = rate * (slope * returned + error - *delta);
                        *delta += change;
                        *is_moving |= change.abs() > bound;
                    }
                }
            }
            returned.iter_mut().for_each(|returned| returned.fill(F::zero()));
            if !is_moving.contains(&true) {
                break;
            }
        }
        outcomes.iter_mut().zip(is_moving).for_each(|(outcome, is_moving)| outcome.is_unsettled |= is_moving);
        let minus = self.phase(MINUS);
        self.set_gradients(&deltas, gradients, |link| {
            [link.oriented([minus[link.from].view(), deltas[link.to].view()])]
        });
    }

    /// The gradient is minus the rule's direction. Where the same weights also lead back, that is the forward one's.
    pub(super) fn contrast(
        &mut self,
        form: Form,
        nudge: Option<f64>,
        outcomes: &mut [Outcome],
        gradients: Option<&mut [Tensor]>,
    ) {
        self.minus_phase(outcomes);
        let Some(gradients) = gradients else { return };
        let minus = self.phase(MINUS);
        let was_fixed: Vec<_> = self.layers.iter().map(|layer| layer.is_fixed).collect();
        self.settle(PLUS, nudge.map_or(Targets::Clamped, Targets::Nudging), outcomes);
        let plus = self.phase(PLUS);
        self.layers.iter_mut().zip(&was_fixed).for_each(|(layer, &was_fixed)| layer.is_fixed = was_fixed);

        let scale = -1.0 / (self.rows() as f64 * nudge.unwrap_or(1.0));
        let shares =
            Array1::from_iter(self.script.shares.iter().map(|share| F::of(share * scale))).insert_axis(Axis(1));
        // For each population, a sum of its two phases.
        let mixed = |of_plus: f64, of_minus: f64| -> Vec<Array2<F>> {
            let mix = |(plus, minus)| {
                let each =
                    |&plus: &F, &minus: &F, &share: &F| (F::of(of_plus) * plus + F::of(of_minus) * minus) * share;
                Zip::from(plus).and(minus).and_broadcast(&shares).map_collect(each)
            };
            plus.iter().zip(&minus).map(mix).collect()
        };
        let changes = mixed(1.0, -1.0);
        // What multiplies the sender's activity in each phase, for the forms that take both.
        let factors = match form {
            Form::Plain => None,
            Form::Midpoint => Some([mixed(0.5, -0.5), mixed(0.5, -0.5)]),
            Form::Symmetric => Some([mixed(0.0, 1.0), mixed(1.0, -2.0)]),
            Form::Hebbian => Some([mixed(1.0, 0.0), mixed(0.0, -1.0)]),
        };
        self.set_gradients(&changes, gradients, |link| match &factors {
            _ if link.is_reverse => Vec::new(),
            Some([of_plus, of_minus]) if !was_fixed[link.from] => vec![
                [plus[link.from].view(), of_plus[link.to].view()],
                [minus[link.from].view(), of_minus[link.to].view()],
            ],
            _ => vec![[minus[link.from].view(), changes[link.to].view()]],
        });
    }

    fn phase(&self, slot: usize) -> Vec<Array2<F>> {
        (0..self.layers.len()).map(|population| self.activations(population, slot, slot).to_owned()).collect()
    }
}
