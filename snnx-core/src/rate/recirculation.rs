//! Recirculation (Hinton and McClelland 1988): an autoencoder passes its own output round once more.
//!
//! ```text
//! h1 = f(A v0)     v2 = ρ v0 + (1 - ρ) f(B h1)     h3 = ρ h1 + (1 - ρ) f(A v2)
//! ΔB = (v0 - v2) h1ᵀ       ΔA = (h1 - h3) v2ᵀ
//! ```

use ndarray::{Array1, Array2, Axis, aview1};

use super::Link;
use super::engine::Engine;
use super::float::Float;
use super::layer::{Targets, flat};
use crate::train::{Outcome, Tensor};

impl<F: Float> Engine<F> {
    pub(super) fn recirculate(&mut self, regression: f64, outcomes: &mut [Outcome], gradients: Option<&mut [Tensor]>) {
        let inward = usize::from(self.layers[self.links[0].from].units.is_some());
        let (up, down) = (self.links[inward], self.links[1 - inward]);
        self.make_room(2);
        self.begin(0, Targets::Ignored);
        let v0 = self.activations(up.from, 0, 0).to_owned();
        let h1 = self.pass(up, &v0, 0);
        let output = self.pass(down, &h1, 0);
        self.score((self.problem.ticks, 0, 0), outcomes, &mut self.zeros());
        self.read_scores(0, 0, outcomes);
        self.shown = 0..1;
        let Some(gradients) = gradients else { return };

        let (kept, rest) = (F::of(regression), F::of(1.0 - regression));
        let v2 = &v0 * kept + output * rest;
        let h3 = &h1 * kept + self.pass(up, &v2, 1) * rest;
        let shares = Array1::from_iter(self.script.shares.iter().map(|share| F::of(share / self.rows() as f64)))
            .insert_axis(Axis(1));
        let mut errors = self.zeros();
        (errors[down.to], errors[up.to]) = ((&v2 - v0) * &shares, (h3 - &h1) * &shares);
        self.set_gradients(&errors, gradients, |link| {
            [[if link.to == up.to { v2.view() } else { h1.view() }, errors[link.to].view()]]
        });
    }

    /// The activations that `sources` give along a link, which are also left in `slot`.
    fn pass(&mut self, link: Link, sources: &Array2<F>, slot: usize) -> Array2<F> {
        let mut nets = self.zeros().swap_remove(link.to) + aview1(&self.layers[link.to].bias);
        self.weights(link, false).add_product(self.level, sources.view(), nets.view_mut());
        let layer = &mut self.layers[link.to];
        [&mut layer.averaged, &mut layer.activations]
            .into_iter()
            .for_each(|array| array.index_axis_mut(Axis(0), slot).assign(&nets));
        F::activate(
            self.level,
            layer.units.expect("a projection ends at units").activation,
            flat(&mut layer.activations, slot),
        );
        layer.activations.index_axis(Axis(0), slot).to_owned()
    }
}
