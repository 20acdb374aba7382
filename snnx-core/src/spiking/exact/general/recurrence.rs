//! How each operation gives the next coefficient of its power series from the earlier ones.

use crate::algebra::{Operation, Pace, Term};

pub const ORDER: usize = 20;
pub type Coefficients = [f64; ORDER + 1];

/// How a node's coefficients follow from those of others, by place.
#[derive(Clone, Copy)]
pub enum Rule {
    Sum {
        left: usize,
        right: usize,
        sign: f64,
    },
    Scaled {
        of: usize,
        by: usize,
    },
    Negated(usize),
    Product(usize, usize),
    Quotient(usize, usize),
    /// `y' = slope * of'`, for any function of one argument.
    Chain {
        of: usize,
        slope: usize,
    },
    Branch {
        test: usize,
        then: usize,
        otherwise: usize,
    },
}

pub const INVERSES: Coefficients = {
    let (mut inverses, mut k) = ([0.0; ORDER + 1], 1);
    while k <= ORDER {
        inverses[k] = 1.0 / k as f64;
        k += 1;
    }
    inverses
};

/// The term beside its operands that a term's rule reads.
pub fn helper(term: Term) -> Option<Term> {
    let (operation, [a, b, _]) = term.parts().filter(|_| term.pace() == Pace::Varying)?;
    match operation {
        Operation::Min => Some(b - a),
        Operation::Max => Some(a - b),
        Operation::Negate => None,
        _ => (operation.arity() == 1).then(|| term.chain(0, term.graph.constant(1.0))),
    }
}

pub fn rule(term: Term, place: impl Fn(Term) -> usize) -> Option<Rule> {
    let (operation, operands) = term.parts().filter(|_| term.pace() == Pace::Varying)?;
    let ([a, b, c], helper) = (operands.map(&place), helper(term).map(&place));
    Some(match (operation, helper) {
        (Operation::Add, _) => Rule::Sum { left: a, right: b, sign: 1.0 },
        (Operation::Subtract, _) => Rule::Sum { left: a, right: b, sign: -1.0 },
        (Operation::Multiply, _) if operands[1].pace() < Pace::Varying => Rule::Scaled { of: a, by: b },
        (Operation::Multiply, _) => Rule::Product(a, b),
        (Operation::Divide, _) => Rule::Quotient(a, b),
        (Operation::Select, _) => Rule::Branch { test: a, then: b, otherwise: c },
        (Operation::Min | Operation::Max, Some(test)) => Rule::Branch { test, then: a, otherwise: b },
        (_, Some(slope)) => Rule::Chain { of: a, slope },
        (_, None) => Rule::Negated(a),
    })
}

impl Rule {
    /// Coefficient `k`, from 1 on, of the node at `own`.
    #[inline(always)]
    pub fn coefficient(self, c: &[Coefficients], own: usize, k: usize) -> f64 {
        // Two sums, so that each addition need not wait for the one before.
        let convolve = |left: &[f64], right: &[f64]| {
            left.iter()
                .zip(right.iter().rev())
                .fold([0.0; 2], |sums, (a, b)| [sums[1], sums[0] + a * b])
                .iter()
                .sum::<f64>()
        };
        match self {
            Self::Sum { left, right, sign } => c[left][k] + sign * c[right][k],
            Self::Scaled { of, by } => c[of][k] * c[by][0],
            Self::Negated(of) => -c[of][k],
            Self::Product(a, b) => convolve(&c[a][..=k], &c[b][..=k]),
            Self::Quotient(a, b) => (c[a][k] - convolve(&c[b][1..=k], &c[own][..k])) / c[b][0],
            Self::Chain { of, slope } => {
                (1..=k).map(|j| j as f64 * c[of][j] * c[slope][k - j]).sum::<f64>() * INVERSES[k]
            }
            Self::Branch { test, then, otherwise } => c[if c[test][0] >= 0.0 { then } else { otherwise }][k],
        }
    }
}
