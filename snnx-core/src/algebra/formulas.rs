//! Finished formulas: a function from some inputs to some outputs.

use super::node::needed;
use super::{Graph, Node, Term};

#[derive(Clone, Debug)]
pub struct Formulas {
    inputs: usize,
    /// In an order of evaluation. The outputs need each of them.
    nodes: Vec<Node>,
    outputs: Vec<usize>,
}

impl Formulas {
    /// Keeps those of `nodes` that the nodes at `outputs` need.
    pub fn new(inputs: usize, nodes: &[Node], outputs: impl Iterator<Item = usize> + Clone) -> Self {
        let is_needed = needed(nodes, outputs.clone());
        let (mut kept, mut moved) = (Vec::new(), vec![0; nodes.len()]);
        for place in (0..nodes.len()).filter(|&place| is_needed[place]) {
            moved[place] = kept.len();
            kept.push(match nodes[place] {
                Node::Apply(operation, operands) => Node::Apply(operation, operands.map(|operand| moved[operand])),
                Node::Input(index) if index >= inputs => panic!("a formula needs an input that it was not given"),
                leaf => leaf,
            });
        }
        Self { inputs, nodes: kept, outputs: outputs.map(|place| moved[place]).collect() }
    }

    pub fn inputs(&self) -> usize {
        self.inputs
    }

    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// Places among the nodes.
    pub fn outputs(&self) -> &[usize] {
        &self.outputs
    }

    pub fn uses(&self, input: usize) -> bool {
        self.nodes.contains(&Node::Input(input))
    }

    pub fn at(&self, inputs: &[f64]) -> Vec<f64> {
        self.evaluate(inputs, &mut Vec::new()).collect()
    }

    /// Like [`Self::at`], with scratch space in place of allocation.
    #[inline]
    pub fn evaluate<'a>(&'a self, inputs: &[f64], values: &'a mut Vec<f64>) -> impl Iterator<Item = f64> + use<'a> {
        values.resize(self.nodes.len().max(values.len()), 0.0);
        for (place, node) in self.nodes.iter().enumerate() {
            values[place] = match *node {
                Node::Input(index) => inputs[index],
                Node::Constant(bits) => f64::from_bits(bits),
                Node::Apply(operation, operands) => operation.at(operands.map(|operand| values[operand])),
            };
        }
        self.outputs.iter().map(|&place| values[place])
    }

    /// The outputs as terms of `arguments`.
    pub fn call<'g>(&self, graph: &'g Graph, arguments: &[Term<'g>]) -> Vec<Term<'g>> {
        let mut terms: Vec<Term> = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            terms.push(match *node {
                Node::Input(index) => arguments[index],
                Node::Constant(bits) => graph.constant(f64::from_bits(bits)),
                Node::Apply(operation, operands) => graph.apply(operation, operands.map(|operand| terms[operand])),
            });
        }
        self.outputs.iter().map(|&place| terms[place]).collect()
    }
}
