//! One step of a formula.

use snnx_sdk::abi;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    Input(usize),
    /// The bits of an `f64`.
    Constant(u64),
    /// The operands are earlier nodes. An operation with fewer than three repeats its first.
    Apply(Operation, [usize; 3]),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    Add,
    Subtract,
    Multiply,
    Divide,
    Min,
    Max,
    Negate,
    Exp,
    Ln,
    Sqrt,
    Tanh,
    Sin,
    Cos,
    /// `if a >= 0 { b } else { c }`
    Select,
    /// `a`, which derivatives treat as a constant.
    Freeze,
}

impl Node {
    pub fn constant(value: f64) -> Self {
        Self::Constant(value.to_bits())
    }

    pub fn operands(&self) -> &[usize] {
        match self {
            Self::Apply(operation, operands) => &operands[..operation.arity()],
            _ => &[],
        }
    }
}

/// For each of `nodes`, whether it is at one of `outputs` or is needed for one.
pub(super) fn needed(nodes: &[Node], outputs: impl Iterator<Item = usize>) -> Vec<bool> {
    let mut is_needed = vec![false; nodes.len()];
    outputs.for_each(|place| is_needed[place] = true);
    for (place, node) in nodes.iter().enumerate().rev() {
        if is_needed[place] {
            node.operands().iter().for_each(|&operand| is_needed[operand] = true);
        }
    }
    is_needed
}

impl Operation {
    pub fn arity(self) -> usize {
        match self {
            Self::Select => 3,
            Self::Add | Self::Subtract | Self::Multiply | Self::Divide | Self::Min | Self::Max => 2,
            _ => 1,
        }
    }

    #[inline(always)]
    pub fn at(self, [a, b, c]: [f64; 3]) -> f64 {
        let choose = |first: bool, a, b| if first { a } else { b };
        match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
            // Unlike `f64::min`, these pass a NaN on.
            Self::Min => choose(a <= b || a.is_nan(), a, b),
            Self::Max => choose(a >= b || a.is_nan(), a, b),
            Self::Negate => -a,
            Self::Exp => a.exp(),
            Self::Ln => a.ln(),
            Self::Sqrt => a.sqrt(),
            Self::Tanh => a.tanh(),
            Self::Sin => a.sin(),
            Self::Cos => a.cos(),
            Self::Select => choose(a >= 0.0, b, c),
            Self::Freeze => a,
        }
    }
}

impl From<abi::Operation> for Operation {
    fn from(operation: abi::Operation) -> Self {
        macro_rules! alike {
            ($($name:ident)*) => { match operation { $(abi::Operation::$name => Self::$name),* } };
        }
        alike!(Add Subtract Multiply Divide Min Max Negate Exp Ln Sqrt Tanh Sin Cos)
    }
}
