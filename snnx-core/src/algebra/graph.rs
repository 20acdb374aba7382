//! Formulas under construction. Equal ones are stored once.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::{Add, Div, Mul, Neg, Sub};

use super::{Formulas, Node, Operation};

/// How often a value changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pace {
    Constant,
    /// From neuron to neuron, and with each update.
    Parameter,
    /// During a trial.
    Varying,
}

#[derive(Default)]
pub struct Graph {
    nodes: RefCell<Vec<(Node, Pace)>>,
    places: RefCell<HashMap<Node, usize>>,
}

#[derive(Clone, Copy)]
pub struct Term<'g> {
    pub graph: &'g Graph,
    pub(crate) place: usize,
}

impl Graph {
    pub(super) fn insert(&self, node: Node, pace: Pace) -> Term<'_> {
        let add = || {
            self.nodes.borrow_mut().push((node, pace));
            self.size() - 1
        };
        self.term(*self.places.borrow_mut().entry(node).or_insert_with(add))
    }

    pub(super) fn size(&self) -> usize {
        self.nodes.borrow().len()
    }

    pub(super) fn term(&self, place: usize) -> Term<'_> {
        Term { graph: self, place }
    }

    pub fn constant(&self, value: f64) -> Term<'_> {
        // Adding zero turns -0 into 0.
        self.insert(Node::constant(value + 0.0), Pace::Constant)
    }

    pub fn input(&self, pace: Pace) -> Term<'_> {
        self.insert(Node::Input(self.size()), pace)
    }

    /// New inputs that vary.
    pub fn inputs(&self, count: usize) -> Vec<Term<'_>> {
        (0..count).map(|_| self.input(Pace::Varying)).collect()
    }

    /// `outputs` as a function of `inputs`, which may be any terms that stand between them and the graph's inputs.
    pub fn extract(&self, inputs: &[Term], outputs: &[Term]) -> Formulas {
        let hide = |&(node, _): &(Node, Pace)| if let Node::Input(_) = node { Node::Input(usize::MAX) } else { node };
        let mut nodes: Vec<Node> = self.nodes.borrow().iter().map(hide).collect();
        for (index, input) in inputs.iter().enumerate() {
            nodes[input.place] = Node::Input(index);
        }
        Formulas::new(inputs.len(), &nodes, outputs.iter().map(|output| output.place))
    }

    /// `terms`, with each of the inputs `from` replaced by its partner in `to`.
    pub fn substitute<'g>(&'g self, terms: &[Term], from: &[Term], to: &[Term<'g>]) -> Vec<Term<'g>> {
        let all = (0..self.size()).map(|place| self.term(place));
        let inputs: Vec<_> = all.filter(|term| matches!(term.node(), Node::Input(_))).collect();
        let replace = |input: &Term<'g>| from.iter().position(|old| old == input).map_or(*input, |k| to[k]);
        self.extract(&inputs, terms).call(self, &inputs.iter().map(replace).collect::<Vec<_>>())
    }

    /// The largest parts of `outputs` that depend on parameters alone, and so need computing only once.
    pub fn coefficients(&self, outputs: &[Term]) -> Vec<Term<'_>> {
        let mut is_needed = vec![false; self.size()];
        outputs.iter().for_each(|output| is_needed[output.place] = true);
        let mut found = Vec::new();
        for term in (0..self.size()).rev().map(|place| self.term(place)) {
            match (is_needed[term.place], term.pace()) {
                (true, Pace::Parameter) => found.push(term),
                (true, Pace::Varying) => term.node().operands().iter().for_each(|&place| is_needed[place] = true),
                _ => {}
            }
        }
        found
    }
}

impl<'g> Term<'g> {
    pub fn node(self) -> Node {
        self.graph.nodes.borrow()[self.place].0
    }

    pub fn pace(self) -> Pace {
        self.graph.nodes.borrow()[self.place].1
    }

    /// Its value, if it is a constant.
    pub fn value(self) -> Option<f64> {
        if let Node::Constant(bits) = self.node() { Some(f64::from_bits(bits)) } else { None }
    }

    /// The operation that gives it, and its operands.
    pub fn parts(self) -> Option<(Operation, [Self; 3])> {
        let Node::Apply(operation, places) = self.node() else { return None };
        Some((operation, places.map(|place| self.graph.term(place))))
    }

    /// Whether it depends on any of the `inputs`.
    pub fn uses(self, inputs: &[Self]) -> bool {
        self.graph.dependents(inputs, self.graph.size())[self.place]
    }

    pub fn unary(self, operation: Operation) -> Self {
        self.graph.apply(operation, [self; 3])
    }

    fn binary(self, operation: Operation, other: impl Operand<'g>) -> Self {
        self.graph.apply(operation, [self, other.on(self.graph), self])
    }

    pub fn min(self, other: impl Operand<'g>) -> Self {
        self.binary(Operation::Min, other)
    }

    pub fn max(self, other: impl Operand<'g>) -> Self {
        self.binary(Operation::Max, other)
    }

    /// `if self >= 0 { then } else { otherwise }`
    pub fn select(self, then: impl Operand<'g>, otherwise: impl Operand<'g>) -> Self {
        self.graph.apply(Operation::Select, [self, then.on(self.graph), otherwise.on(self.graph)])
    }

    /// The same value, which derivatives treat as a constant.
    pub fn frozen(self) -> Self {
        self.unary(Operation::Freeze)
    }

    pub fn recip(self) -> Self {
        self.graph.constant(1.0) / self
    }
}

/// For vectors that are not empty.
pub fn dot<'g>(left: &[Term<'g>], right: &[Term<'g>]) -> Term<'g> {
    left.iter().zip(right).fold(left[0].graph.constant(0.0), |sum, (&left, &right)| sum + left * right)
}

/// A term, or a number that becomes one.
pub trait Operand<'g> {
    fn on(self, graph: &'g Graph) -> Term<'g>;
}

impl<'g> Operand<'g> for Term<'g> {
    fn on(self, _: &'g Graph) -> Self {
        self
    }
}

impl<'g> Operand<'g> for f64 {
    fn on(self, graph: &'g Graph) -> Term<'g> {
        graph.constant(self)
    }
}

impl PartialEq for Term<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.place == other.place
    }
}

macro_rules! operators {
    ($($trait:ident::$method:ident: $operation:ident),*) => {$(
        impl<'g, Other: Operand<'g>> $trait<Other> for Term<'g> {
            type Output = Self;
            fn $method(self, other: Other) -> Self {
                self.binary(Operation::$operation, other)
            }
        }
    )*};
}

operators!(Add::add: Add, Sub::sub: Subtract, Mul::mul: Multiply, Div::div: Divide);

impl Neg for Term<'_> {
    type Output = Self;
    fn neg(self) -> Self {
        self.unary(Operation::Negate)
    }
}
