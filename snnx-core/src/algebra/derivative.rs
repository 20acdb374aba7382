//! Derivatives of formulas, as formulas.

use super::node::needed;
use super::{Graph, Operation, Term};

impl<'g> Term<'g> {
    /// `factor` times this term's derivative by its operand number `operand`.
    pub fn chain(self, operand: usize, factor: Self) -> Self {
        let zero = self.graph.constant(0.0);
        let Some((operation, [a, b, _])) = self.parts().filter(|_| factor != zero) else { return zero };
        let either =
            |test: Self, first: bool| if first { test.select(factor, zero) } else { test.select(zero, factor) };
        match (operation, operand) {
            (Operation::Add, _) | (Operation::Subtract, 0) => factor,
            (Operation::Subtract | Operation::Negate, _) => -factor,
            (Operation::Multiply, _) => factor * [b, a][operand],
            (Operation::Divide, 0) => factor / b,
            (Operation::Divide, _) => -(factor / b * self),
            (Operation::Min, _) => either(b - a, operand == 0),
            (Operation::Max, _) => either(a - b, operand == 0),
            (Operation::Exp, _) => factor * self,
            (Operation::Ln, _) => factor / a,
            (Operation::Sqrt, _) => factor * 0.5 / self,
            (Operation::Tanh, _) => factor - factor * (self * self),
            (Operation::Sin, _) => factor * a.unary(Operation::Cos),
            (Operation::Cos, _) => -(factor * a.unary(Operation::Sin)),
            (Operation::Select, 0) | (Operation::Freeze, _) => zero,
            (Operation::Select, _) => either(a, operand == 1),
        }
    }
}

impl Graph {
    /// The derivatives of `Σ weights[k] outputs[k]` by each of `by`, with the weights held still.
    ///
    /// `by` are inputs or [coefficients](Self::coefficients); simplifying may have bypassed any other term.
    pub fn pull_back<'g>(&'g self, outputs: &[Term<'g>], weights: &[Term<'g>], by: &[Term<'g>]) -> Vec<Term<'g>> {
        let mut sums = vec![self.constant(0.0); self.size()];
        for (output, &weight) in outputs.iter().zip(weights) {
            sums[output.place] = sums[output.place] + weight;
        }
        let depends = self.dependents(by, sums.len());
        for term in (0..sums.len()).rev().map(|place| self.term(place)).filter(|term| !by.contains(term)) {
            for (operand, &place) in term.node().operands().iter().enumerate().filter(|(_, place)| depends[**place]) {
                sums[place] = sums[place] + term.chain(operand, sums[term.place]);
            }
        }
        by.iter().map(|term| sums[term.place]).collect()
    }

    /// How fast `outputs` change while the inputs `by` change at `rates`.
    pub fn push_forward<'g>(&'g self, outputs: &[Term<'g>], by: &[Term<'g>], rates: &[Term<'g>]) -> Vec<Term<'g>> {
        let mut changes = vec![self.constant(0.0); self.size()];
        by.iter().zip(rates).for_each(|(input, &rate)| changes[input.place] = rate);
        let nodes = Vec::from_iter((0..changes.len()).map(|place| self.term(place).node()));
        let is_needed = needed(&nodes, outputs.iter().map(|output| output.place));
        for term in (0..changes.len()).filter(|&place| is_needed[place]).map(|place| self.term(place)) {
            for (operand, &place) in term.node().operands().iter().enumerate() {
                changes[term.place] = changes[term.place] + term.chain(operand, changes[place]);
            }
        }
        outputs.iter().map(|output| changes[output.place]).collect()
    }

    /// `[k][j]` is the derivative of `outputs[k]` by the input `by[j]`.
    pub fn jacobian<'g>(&'g self, outputs: &[Term<'g>], by: &[Term<'g>]) -> Vec<Vec<Term<'g>>> {
        outputs.iter().map(|&output| self.pull_back(&[output], &[self.constant(1.0)], by)).collect()
    }

    /// For each of the first `count` terms, whether it is or depends on one of `terms`.
    pub(super) fn dependents(&self, terms: &[Term], count: usize) -> Vec<bool> {
        let mut depends = vec![false; count];
        terms.iter().for_each(|term| depends[term.place] = true);
        for place in 0..count {
            depends[place] |= self.term(place).node().operands().iter().any(|&operand| depends[operand]);
        }
        depends
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::super::Pace;
    use super::*;

    /// Every operation, and every rule that simplifies.
    pub fn tangle<'g>(x: Term<'g>, y: Term<'g>) -> Vec<Term<'g>> {
        let functions = [Operation::Exp, Operation::Tanh, Operation::Sin, Operation::Cos].map(|f| (x * y).unary(f));
        let positive = [Operation::Ln, Operation::Sqrt].map(|f| (x * x + y.max(0.1)).unary(f));
        let rest = [-x * 2.0 * y * 3.0 / (y * y + 1.0) - -x, (-x + y).min(-x * -x), y - x * x, x.select(x * x, -y * x)];
        [&functions[..], &positive, &rest].concat()
    }

    /// [`tangle`] in plain numbers.
    pub fn plain(x: f64, y: f64) -> Vec<f64> {
        let (product, positive) = (x * y, x * x + y.max(0.1));
        let rest = [
            -6.0 * product / (y * y + 1.0) + x,
            (y - x).min(x * x),
            y - x * x,
            [-product, x * x][usize::from(x >= 0.0)],
        ];
        [&[product.exp(), product.tanh(), product.sin(), product.cos(), positive.ln(), positive.sqrt()], &rest[..]]
            .concat()
    }

    #[test]
    fn values_and_both_kinds_of_derivative_match_plain_arithmetic() {
        for (pace, x, y) in [(Pace::Varying, 0.7, -0.4), (Pace::Parameter, -0.3, 0.9), (Pace::Parameter, 1.1, 0.5)] {
            let graph = Graph::default();
            let inputs = [graph.input(Pace::Varying), graph.input(pace)];
            let outputs = tangle(inputs[0], inputs[1]);
            let direction = [2.0, -3.0].map(|rate| graph.constant(rate));
            let pulled: Vec<_> =
                graph.jacobian(&outputs, &inputs).iter().map(|row| super::super::dot(row, &direction)).collect();
            let [values, pushed, pulled] = [&outputs, &graph.push_forward(&outputs, &inputs, &direction), &pulled]
                .map(|terms| graph.extract(&inputs, terms).at(&[x, y]));
            let [below, centre, above] = [-1e-6, 0.0, 1e-6].map(|step| plain(x + 2.0 * step, y - 3.0 * step));
            for k in 0..outputs.len() {
                let slope = (above[k] - below[k]) / 2e-6;
                assert!((values[k] - centre[k]).abs() < 1e-14, "formula {k}");
                assert!((pushed[k] - slope).abs() < 1e-8 && (pulled[k] - slope).abs() < 1e-8, "formula {k}");
            }
        }
    }
}
