//! Rewrites that drop zeros and ones, and move work from each step of a trial to the parameters.

use super::Operation::{Add, Divide, Freeze, Multiply, Negate, Select, Subtract};
use super::{Graph, Node, Operation, Pace, Term};

impl Graph {
    pub fn apply<'g>(&'g self, operation: Operation, operands: [Term<'g>; 3]) -> Term<'g> {
        if let [Some(a), Some(b), Some(c)] = operands.map(Term::value) {
            return self.constant(operation.at([a, b, c]));
        }
        simplified(operation, operands).unwrap_or_else(|| {
            let pace = operands.into_iter().map(Term::pace).fold(Pace::Constant, Pace::max);
            self.insert(Node::Apply(operation, operands.map(|operand| operand.place)), pace)
        })
    }
}

fn simplified<'g>(operation: Operation, [a, b, c]: [Term<'g>; 3]) -> Option<Term<'g>> {
    let is = |term: Term, value: f64| term.value() == Some(value);
    let operands_of = |wanted, term: Term<'g>| term.parts().filter(|parts| parts.0 == wanted).map(|parts| parts.1);
    let negated = |term| operands_of(Negate, term).map(|operands| operands[0]);
    let is_slow = |term: Term| term.pace() < Pace::Varying;
    Some(match operation {
        // The slower operand goes last, where the other rules look for it.
        Add | Multiply if (a.pace(), a.place) < (b.pace(), b.place) => a.graph.apply(operation, [b, a, b]),
        Add | Subtract if is(b, 0.0) => a,
        Add if let Some(b) = negated(b) => a - b,
        Add if let Some(a) = negated(a) => b - a,
        Subtract if is(a, 0.0) => -b,
        Subtract if a == b => a.graph.constant(0.0),
        Subtract if let Some(b) = negated(b) => a + b,
        Multiply if is(b, 0.0) => b,
        Multiply if is(b, 1.0) => a,
        Multiply if is(b, -1.0) => -a,
        Multiply if let (Some(a), true) = (negated(a), is_slow(b) && !is_slow(a)) => a * -b,
        Multiply if let (Some(a), true) = (negated(a), !is_slow(b)) => -(a * b),
        Multiply if let (Some(b), true) = (negated(b), !is_slow(b)) => -(a * b),
        Multiply
            if let Some([a, factor, _]) = operands_of(Multiply, a)
                && !is_slow(a)
                && is_slow(factor)
                && is_slow(b) =>
        {
            a * (factor * b)
        }
        Divide if is(a, 0.0) => a,
        Divide if b.pace() < a.pace() => a * b.recip(),
        Negate => negated(a)?,
        Select if b == c => b,
        Select => [c, b][usize::from(a.value()? >= 0.0)],
        Freeze if operands_of(Freeze, a).is_some() => a,
        _ => return None,
    })
}
