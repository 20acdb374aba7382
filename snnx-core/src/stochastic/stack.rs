//! Deep belief nets (Hinton, Osindero and Teh 2006): each restricted machine learns the hidden probabilities of the one
//! below. The stack generates by sampling its top machine and passing down, so `p(v) = Σ_h P(v | h) p_above(h)`.

use ndarray::{Array2, s};

use super::engine::Engine;
use super::layer::{normalise, slices};
use super::likelihood::Inquiry;
use super::machine::{Part, select_rows};
use super::trial::Trials;
use crate::data::Odds;
use crate::rate::Float;

/// The most states of a layer that are listed.
const MAX_STATES: f64 = 65_536.0;
/// The fewest and the most draws of the hidden layers in an estimate.
const DRAWS: (f64, f64) = (1.0, 256.0);

impl<F: Float> Engine<F> {
    /// The number of the top machine. Without a stack there is only machine 0.
    pub fn top(&self) -> usize {
        self.stack.len().saturating_sub(2)
    }

    /// What the populations do in a phase of machine number `depth`, whose visible layer has the part `visible`.
    pub fn parts_at(&self, depth: usize, visible: Part) -> Vec<Part> {
        let mut parts = vec![Part::Absent; self.machine.layers.len()];
        (parts[self.stack[depth]], parts[self.stack[depth + 1]]) = (visible, Part::Free);
        parts
    }

    /// The nets that the `values` of one layer give the next, above or below.
    pub fn pass(&self, [from, to]: [usize; 2], values: Array2<F>) -> Array2<F> {
        let (parts, rows) = (self.parts_at(from.min(to), Part::Free), values.nrows());
        let mut nets = self.machine.bias_rows(&parts, self.stack[to], rows);
        self.machine.drive(self.stack[to], &self.only(from, values), |own| own == self.stack[from], &mut nets);
        nets
    }

    fn only(&self, depth: usize, values: Array2<F>) -> Vec<Array2<F>> {
        let mut all = vec![Array2::default((0, 0)); self.machine.layers.len()];
        all[self.stack[depth]] = values;
        all
    }

    /// The probabilities that `values` of the layer `from` lead to in the layer `to`.
    pub fn pass_means(&self, [from, to]: [usize; 2], values: Array2<F>) -> Array2<F> {
        if from == to {
            return values;
        }
        let next = if to > from { from + 1 } else { from - 1 };
        let mut nets = self.pass([from, next], values);
        self.machine.layers[self.stack[next]].expect(self.machine.level, nets.view_mut(), &mut []);
        self.pass_means([next, to], nets)
    }

    /// The trials of machine number `depth`, with these targets.
    pub fn trials_at(&self, depth: usize, values: Array2<F>) -> Trials<F> {
        let rows = values.nrows();
        Trials {
            positions: (0..rows).collect(),
            odds: vec![Odds { question: 0, share: 1.0, desired: 1.0 }; rows],
            parts: [Part::Free, Part::Held].map(|visible| self.parts_at(depth, visible)),
            values: self.only(depth, values),
            askers: vec![0],
            asked: vec![0; rows],
        }
    }

    /// `ln p` of each row of the layer `depth`, in the stack up to the machine `top`.
    pub fn stack_log_probabilities(
        &self,
        [depth, top]: [usize; 2],
        values: Array2<F>,
        inquiry: &mut Inquiry,
    ) -> Vec<f64> {
        if depth == top {
            return self.machine.log_probabilities(&self.trials_at(top, values), 0.0, [None, None], inquiry);
        }
        let [below, above] = [depth, depth + 1].map(|depth| &self.machine.layers[self.stack[depth]]);
        let (level, rows, width) = (self.machine.level, values.nrows(), below.size);
        let is_listed = above.states() <= MAX_STATES && above.states() * (rows * width) as f64 <= inquiry.work[0];
        let sizes = self.stack.iter().map(|&population| self.machine.layers[population].size as f64);
        let draws =
            if depth == 0 { (inquiry.work[1] / sizes.sum::<f64>().powi(2)).clamp(DRAWS.0, DRAWS.1) } else { 1.0 };
        let count = if is_listed { above.states() } else { draws } as usize;

        // Either all states of the layer above, or for each row some from the way up, weighted against its odds.
        let (hidden, mut logs) = if is_listed {
            let mut all = Array2::zeros((count, above.width()));
            slices(all.view_mut()).enumerate().for_each(|(state, row)| _ = above.write_state(state, row));
            (all, vec![0.0; count])
        } else {
            inquiry.is_exact = false;
            let nets = select_rows(
                &self.pass([depth, depth + 1], values.clone()),
                &Vec::from_iter((0..rows * count).map(|k| k / count)),
            );
            let (mut drawn, mut logs) = (nets.clone(), vec![-(count as f64).ln(); rows * count]);
            above.expect(level, drawn.view_mut(), &mut logs);
            above.draw_from_means(level, drawn.view_mut(), &mut inquiry.random);
            logs.iter_mut().enumerate().for_each(|(row, log)| *log -= nets.row(row).dot(&drawn.row(row)).wide());
            (drawn, logs)
        };
        let (nets, mut log_sums) = (self.pass([depth + 1, depth], hidden.clone()), vec![0.0; logs.len()]);
        below.expect(level, nets.clone().view_mut(), &mut log_sums);
        let priors = self.stack_log_probabilities([depth + 1, top], hidden, inquiry);
        logs.iter_mut().zip(priors).zip(log_sums).for_each(|((log, prior), sum)| *log += prior - sum);
        let of_row = |row: usize| {
            let first = if is_listed { 0 } else { row * count };
            let fits = nets.slice(s![first..first + count, ..]).dot(&values.row(row));
            normalise(&mut Vec::from_iter(fits.iter().zip(&logs[first..]).map(|(fit, log)| fit.wide() + log)))
        };
        (0..rows).map(of_row).collect()
    }
}
