//! What a model declares about itself.

/// A model's name, and the meaning of each entry of its state and parameter slices.
#[derive(Clone, Copy, Debug)]
pub struct Description {
    /// The name that experiment files use.
    pub name: &'static str,
    /// The state. A neuron's first variable is its voltage.
    pub variables: &'static [Variable],
    pub parameters: &'static [Parameter],
}

#[derive(Clone, Copy, Debug)]
pub struct Variable {
    pub name: &'static str,
    /// The value at the start of a trial.
    pub start: f64,
    /// Whether it keeps its value while the neuron is refractory.
    pub held: bool,
}

impl Variable {
    /// A variable that starts at zero.
    pub const fn new(name: &'static str) -> Self {
        Self { name, start: 0.0, held: false }
    }

    pub const fn held_while_refractory(self) -> Self {
        Self { held: true, ..self }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    pub name: &'static str,
    /// Empty for a pure number.
    pub unit: &'static str,
    pub default: f64,
    /// The least and the greatest value allowed.
    pub range: (f64, f64),
}

impl Parameter {
    pub const fn time_constant(name: &'static str, default: f64) -> Self {
        Self { name, unit: "ms", default, range: (1e-3, 1e6) }
    }

    pub const fn number(name: &'static str, default: f64, range: (f64, f64)) -> Self {
        Self { name, unit: "", default, range }
    }
}
