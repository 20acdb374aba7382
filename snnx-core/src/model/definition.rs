//! A neuron or synapse model, as its plugin defined it.

use super::Kind;
use crate::algebra::{Formulas, Graph, Node, Operation, Pace};

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    /// Empty for a pure number.
    pub unit: String,
    pub default: f64,
    /// The least and the greatest value allowed.
    pub range: (f64, f64),
}

/// All its formulas take the variables, then the input, then the parameters.
/// A neuron's input is the synapse's current, and a synapse's is the neuron's voltage.
#[derive(Debug)]
pub struct Model {
    pub kind: Kind,
    pub name: String,
    pub summary: String,
    /// `None` if it is built in.
    pub plugin: Option<String>,
    pub variables: Vec<String>,
    pub parameters: Vec<Parameter>,
    /// By variable, whether a refractory period stops it.
    pub(super) held: Vec<bool>,
    pub(super) start: Formulas,
    pub(super) drift: Formulas,
    /// A neuron's state after a spike, or what an arrival of weight 1 adds to a synapse's.
    pub(super) event: Formulas,
    /// A neuron's threshold function if it has one, or a synapse's current.
    pub(super) signal: Formulas,
}

impl Model {
    /// Its name and where it is from, for messages.
    pub fn label(&self) -> String {
        match &self.plugin {
            Some(plugin) => format!("`{}` of the plugin {plugin}", self.name),
            None => format!("the built-in `{}`", self.name),
        }
    }

    pub fn fires(&self) -> bool {
        self.kind == Kind::Neuron && !self.signal.outputs().is_empty()
    }

    /// The first equation that is not affine in the state and the input, as text.
    pub fn nonlinear_equation(&self) -> Option<String> {
        let graph = Graph::default();
        let mut arguments = graph.inputs(self.variables.len() + 1);
        let state = arguments.clone();
        arguments.extend(self.parameters.iter().map(|_| graph.input(Pace::Parameter)));
        [&self.drift, &self.signal, &self.event].into_iter().find_map(|formulas| {
            let slopes = graph.jacobian(&formulas.call(&graph, &arguments), &state);
            let bent = slopes.iter().position(|row| row.iter().any(|slope| slope.pace() == Pace::Varying))?;
            Some(self.print(formulas).swap_remove(bent))
        })
    }

    fn print(&self, formulas: &Formulas) -> Vec<String> {
        let input = if self.kind == Kind::Neuron { "I" } else { "V" };
        let names = self.variables.iter().map(String::as_str).chain([input]);
        formulas.print(&names.chain(self.parameters.iter().map(|parameter| &parameter.name[..])).collect::<Vec<_>>())
    }

    /// Its equations, a line each.
    pub fn equations(&self) -> Vec<String> {
        let named = |formulas| self.variables.iter().zip(self.print(formulas));
        let mut lines: Vec<_> = (named(&self.drift).zip(self.print(&self.start)))
            .map(|((name, rate), start)| format!("{name}' = {rate}, from {start}"))
            .collect();
        if self.kind == Kind::Synapse {
            let jumps = named(&self.event).filter(|(_, jump)| jump != "0");
            lines.extend(jumps.map(|(name, jump)| format!("at an arrival, {name} grows by the weight times {jump}")));
            lines.push(format!("the current is {}", self.print(&self.signal)[0]));
        } else if let [threshold] = *self.signal.outputs() {
            let nodes = self.signal.nodes();
            lines.push(match nodes[threshold] {
                Node::Apply(Operation::Subtract, [value, level, _]) => {
                    let sides = self.print(&Formulas::new(self.signal.inputs(), nodes, [value, level].into_iter()));
                    format!("a spike when {} rises to {}", sides[0], sides[1])
                }
                _ => format!("a spike when {} rises to 0", self.print(&self.signal)[0]),
            });
            let resets = named(&self.event).filter(|(name, value)| *name != value);
            lines.extend(resets.map(|(name, value)| format!("after a spike, {name} = {value}")));
            let held = self.variables.iter().zip(&self.held).filter(|(_, held)| **held);
            lines.extend(held.map(|(name, _)| format!("while refractory, {name} stands still")));
        }
        lines
    }
}
