//! Formulas as steps for a machine that keeps its last result at hand. Loads and stores are what limits it,
//! so products join their sums, and each step follows one whose result it uses where it can.

use std::collections::BTreeSet;

use super::{Node, Operation};

/// What a step makes of its operands `a`, `b` and `c`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Code {
    Add,
    Subtract,
    Multiply,
    Divide,
    Min,
    Max,
    Negate,
    Exp,
    Sqrt,
    Tanh,
    Select,
    Copy,
    /// `b - a`
    SubtractFrom,
    /// `b / a`
    DivideInto,
    /// `a b + c`
    MultiplyAdd,
    /// `a b - c`
    MultiplySubtract,
    /// `c - a b`
    MultiplySubtractFrom,
    /// `a + b c`
    AddProduct,
    /// `a - b c`
    SubtractProduct,
    /// Any other function, a lane at a time.
    Other,
}

#[derive(Clone, Debug)]
pub struct Step {
    /// The node that it computes.
    pub place: usize,
    pub code: Code,
    pub operands: Vec<usize>,
}

impl Step {
    /// The same step with `first` as its first operand, if it has such a form.
    fn led_by(&self, first: usize) -> Option<Self> {
        let position = self.operands.iter().position(|&operand| operand == first)?;
        let code = match (self.code, position) {
            (code, 0) | (code @ (Code::Add | Code::Multiply | Code::Min | Code::Max), _) => code,
            (code @ (Code::MultiplyAdd | Code::MultiplySubtract | Code::MultiplySubtractFrom), 1) => code,
            (Code::Subtract, _) => Code::SubtractFrom,
            (Code::Divide, _) => Code::DivideInto,
            (Code::MultiplyAdd, _) => Code::AddProduct,
            (Code::MultiplySubtractFrom, _) => Code::SubtractProduct,
            _ => return None,
        };
        let mut operands = self.operands.clone();
        operands.swap(0, position);
        Some(Self { place: self.place, code, operands })
    }
}

impl From<Operation> for Code {
    fn from(operation: Operation) -> Self {
        macro_rules! alike {
            ($($name:ident)*) => { match operation { $(Operation::$name => Self::$name,)* _ => Self::Other } };
        }
        alike!(Add Subtract Multiply Divide Min Max Negate Exp Sqrt Tanh Select)
    }
}

/// The steps that compute `outputs`, in order, and the nodes that hold those outputs.
pub fn steps(nodes: &[Node], outputs: &[usize]) -> (Vec<Step>, Vec<usize>) {
    // For each node, the one that has its value: itself, unless it only freezes another.
    let (mut source, mut steps) = (Vec::new(), vec![None; nodes.len()]);
    for (place, node) in nodes.iter().enumerate() {
        let operands: Vec<usize> = node.operands().iter().map(|&operand| source[operand]).collect();
        source.push(place);
        match *node {
            Node::Apply(Operation::Freeze, _) => source[place] = operands[0],
            Node::Apply(operation, _) => steps[place] = Some(Step { place, code: operation.into(), operands }),
            _ => {}
        }
    }
    let outputs: Vec<usize> = outputs.iter().map(|&place| source[place]).collect();
    fuse(&mut steps, &outputs);
    (ordered(&steps), outputs)
}

fn fuse(steps: &mut [Option<Step>], outputs: &[usize]) {
    let mut uses = vec![0; steps.len()];
    steps.iter().flatten().flat_map(|step| &step.operands).chain(outputs).for_each(|&place| uses[place] += 1);
    for place in 0..steps.len() {
        let (codes, terms) = match steps[place].clone() {
            Some(Step { code: Code::Add, operands, .. }) => ([Code::MultiplyAdd; 2], operands),
            Some(Step { code: Code::Subtract, operands, .. }) => {
                ([Code::MultiplySubtract, Code::MultiplySubtractFrom], operands)
            }
            _ => continue,
        };
        let fuses = |side: usize| {
            let product = steps[terms[side]].take_if(|step| step.code == Code::Multiply && uses[step.place] == 1)?;
            Some(Step { place, code: codes[side], operands: [&product.operands[..], &[terms[1 - side]]].concat() })
        };
        if let Some(fused) = (0..2).find_map(fuses) {
            steps[place] = Some(fused);
        }
    }
}

fn ordered(steps: &[Option<Step>]) -> Vec<Step> {
    let (mut users, mut waiting) = (vec![Vec::new(); steps.len()], vec![0; steps.len()]);
    for step in steps.iter().flatten() {
        for &operand in step.operands.iter().filter(|&&operand| steps[operand].is_some()) {
            users[operand].push(step);
            waiting[step.place] += 1;
        }
    }
    let mut ready: BTreeSet<_> =
        steps.iter().flatten().map(|step| step.place).filter(|&place| waiting[place] == 0).collect();
    let (mut order, mut follower) = (Vec::new(), None);
    while let Some(step) = follower.take().or_else(|| steps[*ready.first()?].clone()) {
        ready.remove(&step.place);
        for user in &users[step.place] {
            waiting[user.place] -= 1;
            if waiting[user.place] == 0 {
                ready.insert(user.place);
                follower = follower.or_else(|| user.led_by(step.place));
            }
        }
        order.push(step);
    }
    order
}
