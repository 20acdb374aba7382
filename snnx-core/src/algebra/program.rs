//! Formulas as instructions on a few registers, for a [`Machine`](super::Machine).

use super::{Formulas, Node, Operation};

#[derive(Clone, Copy, Debug)]
pub(super) enum Code {
    Plain(Operation),
    /// `a b + c`
    MultiplyAdd,
    /// `a b - c`
    MultiplySubtract,
    /// `c - a b`
    SubtractProduct,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Instruction {
    pub code: Code,
    pub result: u32,
    pub operands: [u32; 3],
}

/// The first registers hold the inputs, the next the constants. No instruction changes either.
#[derive(Clone, Debug)]
pub struct Program {
    pub(super) inputs: Vec<bool>,
    pub(super) constants: Vec<f32>,
    pub(super) registers: usize,
    pub(super) instructions: Vec<Instruction>,
    /// Their registers.
    pub(super) outputs: Vec<usize>,
}

impl Program {
    pub fn new(formulas: &Formulas) -> Self {
        let (nodes, source) = (formulas.nodes(), sources(formulas.nodes()));
        let outputs: Vec<usize> = formulas.outputs().iter().map(|&place| source[place]).collect();
        let (steps, mut uses) = fused(nodes, &source, &outputs);

        let (mut register, mut constants) = (vec![0; nodes.len()], Vec::new());
        for (place, node) in nodes.iter().enumerate() {
            match *node {
                Node::Input(index) => register[place] = index,
                Node::Constant(bits) => {
                    register[place] = formulas.inputs() + constants.len();
                    constants.push(f64::from_bits(bits) as f32);
                }
                Node::Apply(..) => {}
            }
        }
        let lasting = formulas.inputs() + constants.len();
        let (mut registers, mut free, mut instructions) = (lasting, Vec::new(), Vec::new());
        for (place, (code, operands)) in steps.into_iter().enumerate().filter_map(|(k, step)| Some((k, step?))) {
            for &operand in &operands {
                uses[operand] -= 1;
                free.extend(Some(register[operand]).filter(|&own| uses[operand] == 0 && own >= lasting));
            }
            register[place] = free.pop().unwrap_or(registers);
            registers = registers.max(register[place] + 1);
            let operands = std::array::from_fn(|k| register[operands[k.min(operands.len() - 1)]] as u32);
            instructions.push(Instruction { code, result: register[place] as u32, operands });
        }
        let inputs = (0..formulas.inputs()).map(|input| formulas.uses(input)).collect();
        Self { inputs, constants, registers, instructions, outputs: outputs.iter().map(|&k| register[k]).collect() }
    }

    /// Whether an input needs to be set.
    pub fn uses(&self, input: usize) -> bool {
        self.inputs[input]
    }
}

/// For each node, the one that computes its value: itself, unless it only freezes another.
fn sources(nodes: &[Node]) -> Vec<usize> {
    let mut source = Vec::new();
    for (place, node) in nodes.iter().enumerate() {
        source.push(if let Node::Apply(Operation::Freeze, [frozen, ..]) = *node { source[frozen] } else { place });
    }
    source
}

type Step = (Code, Vec<usize>);

/// The step that computes each node, with products that are used once joined to their sums, and each node's uses.
fn fused(nodes: &[Node], source: &[usize], outputs: &[usize]) -> (Vec<Option<Step>>, Vec<usize>) {
    let step = |node: &Node| match *node {
        Node::Apply(operation, _) if operation != Operation::Freeze => {
            Some((Code::Plain(operation), node.operands().iter().map(|&operand| source[operand]).collect()))
        }
        _ => None,
    };
    let mut steps: Vec<Option<Step>> = nodes.iter().map(step).collect();
    let mut uses = vec![0; nodes.len()];
    steps.iter().flatten().flat_map(|step| &step.1).chain(outputs).for_each(|&place| uses[place] += 1);
    for place in 0..steps.len() {
        let (codes, terms) = match &steps[place] {
            Some((Code::Plain(Operation::Add), terms)) => ([Code::MultiplyAdd; 2], [terms[0], terms[1]]),
            Some((Code::Plain(Operation::Subtract), terms)) => {
                ([Code::MultiplySubtract, Code::SubtractProduct], [terms[0], terms[1]])
            }
            _ => continue,
        };
        let is_product = |&side: &usize| {
            uses[terms[side]] == 1 && matches!(steps[terms[side]], Some((Code::Plain(Operation::Multiply), _)))
        };
        if let Some(side) = (0..2).find(is_product) {
            let (_, factors) = steps[terms[side]].take().expect("it is a product");
            steps[place] = Some((codes[side], vec![factors[0], factors[1], terms[1 - side]]));
        }
    }
    (steps, uses)
}
