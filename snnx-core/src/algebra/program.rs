//! Formulas as instructions on a few registers, for a [`Machine`](super::Machine).

use super::steps::{Code, Step, steps};
use super::{Formulas, Node, Operation};

#[derive(Clone, Copy, Debug)]
pub(super) struct Instruction {
    pub code: Code,
    /// For [`Code::Other`].
    pub function: Operation,
    /// Whether the first operand is in its register, and not the last instruction's result.
    pub loads: bool,
    /// Whether the result goes to its register, and not only to the next instruction.
    pub stores: bool,
    /// Whether the second and the third operand are the same in all lanes.
    pub are_constant: [bool; 2],
    pub result: u32,
    pub operands: [u32; 3],
}

/// The registers hold the inputs, the outputs, the constants, and then what is on its way.
#[derive(Clone, Debug)]
pub struct Program {
    pub(super) inputs: usize,
    /// Only this many of the first inputs matter.
    pub(super) needed_inputs: usize,
    pub(super) outputs: usize,
    pub(super) constants: Vec<f32>,
    pub(super) registers: usize,
    pub(super) instructions: Vec<Instruction>,
}

impl Program {
    pub fn new(formulas: &Formulas) -> Self {
        let (nodes, inputs) = (formulas.nodes(), formulas.inputs());
        let (mut steps, outputs) = steps(nodes, formulas.outputs());
        let (mut register, mut constants, mut needed_inputs) = (vec![0; nodes.len()], Vec::new(), 0);
        for (place, node) in nodes.iter().enumerate() {
            match *node {
                Node::Input(index) => (register[place], needed_inputs) = (index, needed_inputs.max(index + 1)),
                Node::Constant(bits) => {
                    register[place] = inputs + outputs.len() + constants.len();
                    constants.push(f64::from_bits(bits) as f32);
                }
                Node::Apply(..) => {}
            }
        }
        // An output is computed in its own register. One that is an input, a constant or another output is copied.
        for (own, &place) in (inputs..).zip(&outputs) {
            if matches!(nodes[place], Node::Apply(..)) && register[place] == 0 {
                register[place] = own;
            } else {
                steps.push(Step { place: register.len(), code: Code::Copy, operands: vec![place] });
                register.push(own);
            }
        }

        let mut uses = vec![0; register.len()];
        steps.iter().flat_map(|step| &step.operands).for_each(|&place| uses[place] += 1);
        let lasting = inputs + outputs.len() + constants.len();
        let (mut registers, mut free, mut instructions) = (lasting, Vec::new(), Vec::new());
        for (index, &Step { place, code, ref operands }) in steps.iter().enumerate() {
            for &operand in operands {
                uses[operand] -= 1;
                free.extend(Some(register[operand]).filter(|&own| uses[operand] == 0 && own >= lasting));
            }
            let is_passed_on = uses[place] == 1 && steps.get(index + 1).is_some_and(|next| next.operands[0] == place);
            let stores = register[place] != 0 || !is_passed_on;
            if stores && register[place] == 0 {
                register[place] = free.pop().unwrap_or(registers);
                registers = registers.max(register[place] + 1);
            }
            let operand = |k: usize| operands[k.min(operands.len() - 1)];
            instructions.push(Instruction {
                code,
                function: if let Some(&Node::Apply(function, _)) = nodes.get(place) {
                    function
                } else {
                    Operation::Freeze
                },
                loads: index == 0 || steps[index - 1].place != operands[0],
                stores,
                are_constant: [1, 2].map(|k| k < operands.len() && matches!(nodes[operand(k)], Node::Constant(_))),
                result: register[place] as u32,
                operands: [0, 1, 2].map(|k| register[operand(k)] as u32),
            });
        }
        Self { inputs, needed_inputs, outputs: outputs.len(), constants, registers, instructions }
    }
}
