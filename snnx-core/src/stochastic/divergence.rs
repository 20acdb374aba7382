//! Contrastive divergence (Hinton 2002), also with persistent chains (Tieleman 2008), for restricted machines.

use ndarray::Array2;

use super::engine::Engine;
use super::machine::{Part, select_rows, stacked};
use super::trial::Trials;
use crate::random::Stream;
use crate::rate::Float;
use crate::train::Tensor;

impl<F: Float> Engine<F> {
    /// By population, the samples' values and the hidden units' means.
    pub fn infer(&self, trials: &Trials<F>) -> Vec<Array2<F>> {
        let mut plus = trials.plus(&self.machine);
        for hidden in Vec::from_iter(plus.with(Part::Free)) {
            std::mem::swap(&mut plus.values[hidden], &mut plus.bases[hidden]);
            self.machine.layers[hidden].expect(self.machine.level, plus.values[hidden].view_mut(), &mut []);
        }
        plus.values
    }

    /// Adds the gradient, given what was [inferred](Self::infer) and what each sample's part is multiplied by.
    pub fn diverge(
        &mut self,
        (trials, plus): (&Trials<F>, &[Array2<F>]),
        factors: &[f64],
        (steps, is_persistent): (usize, bool),
        parameters: &[Tensor],
        random: &mut Stream,
    ) {
        let (machine, parts) = (&self.machine, &trials.parts[0]);
        let hidden = Vec::from_iter((0..parts.len()).filter(|&population| trials.parts[1][population] == Part::Free));
        let (given, chains) = (trials.minus(machine), self.scheme.chains[1]);
        let (mut states, minus_factors) = if is_persistent {
            let (mut states, sums) = (given.repeat(chains), trials.sum_by_question(factors));
            self.restore(&mut states, trials, parameters);
            let factors = states.owners.iter().map(|&question| sums[question] / chains as f64).collect();
            (states, factors)
        } else {
            let mut states = given.select(&trials.asked);
            hidden.iter().for_each(|&population| states.values[population].assign(&plus[population]));
            (states, factors.to_vec())
        };
        // The hidden units hold their means between steps, which is what the statistics take.
        for _ in 0..steps {
            for &population in &hidden {
                machine.layers[population].draw_from_means(machine.level, states.values[population].view_mut(), random);
            }
            for population in trials.targets().chain(hidden.iter().copied()) {
                let (layer, mut nets) = (&machine.layers[population], machine.nets(&states, population));
                layer.expect(machine.level, nets.view_mut(), &mut []);
                if !hidden.contains(&population) {
                    layer.draw_from_means(machine.level, nets.view_mut(), random);
                }
                states.values[population] = nets;
            }
        }
        // Both phases go into one product.
        let both = |(population, part): (usize, &Part)| match part {
            Part::Absent => Array2::default((0, 0)),
            Part::Held => stacked(&plus[population], &select_rows(&given.values[population], &states.owners)),
            Part::Free => stacked(&plus[population], &states.values[population]),
        };
        let values = Vec::from_iter(parts.iter().enumerate().map(both));
        let factors = Vec::from_iter(factors.iter().map(|factor| -factor).chain(minus_factors));
        self.sums.add(machine, (parts, &values), &factors, |_| true, true);
        if is_persistent {
            self.keep(states, trials);
        }
    }
}
