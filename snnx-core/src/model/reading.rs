//! Turns what a plugin said into models, or says what is wrong with it.

use std::collections::HashMap;

use snnx_sdk::abi::{self, Kind, Role};

use super::transcript::Call;
use super::{MAX_VARIABLES, Model, Parameter, Transcript};
use crate::algebra::{Formulas, Node, Operation};

/// What an infinite end of a parameter's range stands for.
const FAR: f64 = 1e9;
const MAX_PARAMETERS: usize = 256;
const MAX_FORMULAS: usize = 2_000;
/// Keys that stand beside a model's parameters in an experiment file.
const RESERVED: [&str; 2] = ["model", "refractory"];

type Read<T> = Result<T, String>;

impl Transcript {
    /// `plugin` names the library, if there is one.
    pub(super) fn models(&self, plugin: Option<&str>) -> Read<Vec<Model>> {
        if let Some(Call::Fail(cause)) = self.0.iter().find(|call| matches!(call, Call::Fail(_))) {
            return Err(cause.clone());
        }
        let mut first = 1;
        let mut models = Vec::new();
        for calls in self.0.chunk_by(|_, next| !matches!(next, Call::Begin { .. })) {
            let Call::Begin { kind, name, summary } = &calls[0] else {
                return Err("it writes equations before it begins a model".into());
            };
            let model = Draft::read(*kind, calls, first).and_then(|draft| draft.finish(name, summary, plugin));
            models.push(model.map_err(|cause| format!("in its model `{}`, {cause}", name.escape_debug()))?);
            first += calls.len();
        }
        if models.is_empty() { Err("it defines no model".into()) } else { Ok(models) }
    }
}

struct Draft {
    kind: Kind,
    variables: Vec<String>,
    parameters: Vec<Parameter>,
    /// One for each call. The first, which begins the model, is a zero.
    nodes: Vec<Node>,
    /// Places among the nodes, by role and variable.
    definitions: HashMap<(Role, usize), usize>,
}

fn decode<T: Copy>(all: &[T], code: u32, what: &str) -> Read<T> {
    all.get(code as usize).copied().ok_or(format!("{code} is the number of no {what}"))
}

fn check_name(name: &str) -> Read<()> {
    let is_word = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
    is_word
        .then_some(())
        .ok_or(format!("the name `{}` is not made of letters, digits, `_` and `-`", name.escape_debug()))
}

fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

impl Draft {
    /// `first` is the number of the first of `calls`.
    fn read(kind: u32, calls: &[Call], first: usize) -> Read<Self> {
        let kind = decode(Kind::ALL, kind, "kind of model")?;
        let count = |is_wanted: fn(&Call) -> bool| calls.iter().filter(|call| is_wanted(call)).count();
        let input = count(|call| matches!(call, Call::Variable(_)));
        for (what, found, least, most) in [
            ("variables", input, 1, MAX_VARIABLES - 1),
            ("parameters", count(|call| matches!(call, Call::Parameter { .. })), 0, MAX_PARAMETERS),
            ("operations", count(|call| matches!(call, Call::Apply { .. })), 0, MAX_FORMULAS),
        ] {
            if !(least..=most).contains(&found) {
                return Err(format!("there are {found} {what}, and a model has from {least} to {most}"));
            }
        }
        let (variables, parameters, nodes, definitions) = Default::default();
        let mut draft = Self { kind, variables, parameters, nodes, definitions };
        for (now, call) in calls.iter().enumerate() {
            let is_formula = |&place: &usize| (1..now).contains(&place) && !matches!(calls[place], Call::Define { .. });
            let place = |number: u32| {
                (number as usize)
                    .checked_sub(first)
                    .filter(is_formula)
                    .ok_or("a formula is not one of its own".to_owned())
            };
            let node = match *call {
                Call::Variable(ref name) => {
                    draft.claim(name)?;
                    draft.variables.push(name.clone());
                    Node::Input(draft.variables.len() - 1)
                }
                Call::Input => Node::Input(input),
                Call::Parameter { ref name, ref unit, numbers } => {
                    draft.add_parameter(name, unit, numbers.map(f64::from_bits))?;
                    Node::Input(input + draft.parameters.len())
                }
                Call::Constant(bits) if f64::from_bits(bits).is_finite() => Node::Constant(bits),
                Call::Constant(bits) => return Err(format!("a constant is {}", f64::from_bits(bits))),
                Call::Apply { operation, operands } => {
                    let operation = Operation::from(decode(abi::Operation::ALL, operation, "operation")?);
                    let left = place(operands[0])?;
                    Node::Apply(operation, [left, place(operands[operation.arity() - 1])?, left])
                }
                Call::Define { role, variable, value } => {
                    draft.define(decode(Role::ALL, role, "role")?, place(variable), place(value))?;
                    Node::constant(0.0)
                }
                Call::Begin { .. } | Call::Fail(_) => Node::constant(0.0),
            };
            draft.nodes.push(node);
        }
        Ok(draft)
    }

    fn claim(&self, name: &str) -> Read<()> {
        let parameters = self.parameters.iter().map(|parameter| &parameter.name[..]);
        if self.variables.iter().map(String::as_str).chain(parameters).chain(RESERVED).any(|taken| taken == name) {
            return Err(format!("the name `{name}` is taken already"));
        }
        check_name(name)
    }

    fn add_parameter(&mut self, name: &str, unit: &str, [default, least, most]: [f64; 3]) -> Read<()> {
        self.claim(name)?;
        let range = [least, most].map(|end| if end.is_infinite() { FAR.copysign(end) } else { end });
        if !(range[0]..=range[1]).contains(&default) {
            return Err(format!("the default of `{name}` is {default}, outside its range from {least} to {most}"));
        }
        self.parameters.push(Parameter { name: name.into(), unit: printable(unit), default, range: range.into() });
        Ok(())
    }

    fn define(&mut self, role: Role, variable: Read<usize>, value: Read<usize>) -> Read<()> {
        let word = format!("{role:?}").to_lowercase();
        if let (Kind::Neuron, Role::Arrival | Role::Current)
        | (Kind::Synapse, Role::Reset | Role::Hold | Role::Threshold) = (self.kind, role)
        {
            return Err(format!("the {word} belongs to the other kind of model"));
        }
        let (variable, what) = match (role, variable.map(|place| self.nodes[place])) {
            (Role::Threshold | Role::Current | Role::Linear, _) => (0, format!("the {word}")),
            (_, Ok(Node::Input(k))) if k < self.variables.len() => {
                (k, format!("the {word} of `{}`", self.variables[k]))
            }
            _ => return Err(format!("a {word} is given for something that is no variable")),
        };
        let value = if matches!(role, Role::Hold | Role::Linear) { 0 } else { value? };
        match self.definitions.insert((role, variable), value) {
            Some(old) if old != value => Err(format!("{what} is given twice")),
            _ => Ok(()),
        }
    }

    fn finish(self, name: &str, summary: &str, plugin: Option<&str>) -> Read<Model> {
        check_name(name)?;
        let Self { kind, variables, parameters, nodes, definitions } = self;
        let input = variables.len();
        let has = |role| (0..input).any(|variable| definitions.contains_key(&(role, variable)));
        if let Some(still) = (0..input).find(|&variable| !definitions.contains_key(&(Role::Drift, variable))) {
            return Err(format!("`{}` has no drift", variables[still]));
        }
        let gather = |places: Vec<usize>| Formulas::new(input + 1 + parameters.len(), &nodes, places.into_iter());
        let by_variable = |role| {
            // Unless it is defined, a reset leaves its variable alone, and all else is zero.
            let own = |k| nodes.iter().position(|&node| role == Role::Reset && node == Node::Input(k)).unwrap_or(0);
            gather((0..input).map(|k| definitions.get(&(role, k)).copied().unwrap_or_else(|| own(k))).collect())
        };
        let is_neuron = kind == Kind::Neuron;
        let (event, signal) = if is_neuron { (Role::Reset, Role::Threshold) } else { (Role::Arrival, Role::Current) };
        let [start, drift, event] = [Role::Start, Role::Drift, event].map(by_variable);
        let signal = gather(definitions.get(&(signal, 0)).into_iter().copied().collect());

        let varies = |formulas: &Formulas| (0..=input).any(|index| formulas.uses(index));
        let faults = [
            (varies(&start), "a start depends on more than parameters"),
            (is_neuron && signal.uses(input), "the threshold depends on the current, which only a drift may use"),
            (is_neuron && event.uses(input), "a reset depends on the current, which only a drift may use"),
            (has(Role::Threshold) && !has(Role::Reset), "a spike resets nothing"),
            (
                (has(Role::Reset) || has(Role::Hold)) && !has(Role::Threshold),
                "there is a reset or a hold, but no threshold",
            ),
            (!is_neuron && !has(Role::Arrival), "an arrival changes nothing"),
            (!is_neuron && !has(Role::Current), "there is no current"),
            (!is_neuron && varies(&event), "an arrival depends on more than parameters"),
            (!is_neuron && drift.uses(input), "a drift depends on the voltage, which only the current may use"),
        ];
        if let Some((_, fault)) = faults.into_iter().find(|(applies, _)| *applies) {
            return Err(fault.into());
        }
        let held = (0..input).map(|variable| definitions.contains_key(&(Role::Hold, variable))).collect();
        let (name, summary, plugin) = (name.into(), printable(summary), plugin.map(String::from));
        let model = Model { kind, name, summary, plugin, variables, parameters, held, start, drift, event, signal };
        match model.nonlinear_equation() {
            Some(equation) if has(Role::Linear) => Err(format!("which claims to be linear, `{equation}` is not")),
            _ => Ok(model),
        }
    }
}
