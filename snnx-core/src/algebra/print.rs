//! Formulas as text.

use super::{Formulas, Node, Operation};

/// A formula that uses its parts twice can be exponentially long.
const MAX_LENGTH: usize = 400;

/// How tightly the outermost operation binds.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Binding {
    Sum,
    Product,
    Atom,
}

impl Formulas {
    /// Each output, with `names` for the inputs.
    pub fn print(&self, names: &[&str]) -> Vec<String> {
        let mut texts: Vec<(String, Binding)> = Vec::new();
        for node in self.nodes() {
            let within = |place: usize, least: Binding| match &texts[place] {
                (text, binding) if *binding < least => format!("({text})"),
                (text, _) => text.clone(),
            };
            let (text, binding) = match *node {
                Node::Input(index) => (names[index].into(), Binding::Atom),
                Node::Constant(bits) => (f64::from_bits(bits).to_string(), Binding::Atom),
                Node::Apply(operation, [a, b, _]) => {
                    let infix = |sign, own, right| (format!("{} {sign} {}", within(a, own), within(b, right)), own);
                    match operation {
                        Operation::Add => infix('+', Binding::Sum, Binding::Sum),
                        Operation::Subtract => infix('-', Binding::Sum, Binding::Product),
                        Operation::Multiply => infix('*', Binding::Product, Binding::Product),
                        Operation::Divide => infix('/', Binding::Product, Binding::Atom),
                        Operation::Negate => (format!("-{}", within(a, Binding::Product)), Binding::Product),
                        _ => {
                            let operands: Vec<_> = node.operands().iter().map(|&place| &texts[place].0[..]).collect();
                            (
                                format!("{}({})", format!("{operation:?}").to_lowercase(), operands.join(", ")),
                                Binding::Atom,
                            )
                        }
                    }
                }
            };
            texts.push(if text.len() > MAX_LENGTH { ("...".into(), Binding::Atom) } else { (text, binding) });
        }
        self.outputs().iter().map(|&place| texts[place].0.clone()).collect()
    }
}
