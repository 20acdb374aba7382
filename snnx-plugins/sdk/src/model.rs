//! What an author declares.

use std::marker::PhantomData;
use std::ops::RangeInclusive;

use crate::Real;
use crate::abi::{Kind, Role};
use crate::host::{call, text};

/// The models of a library.
pub struct Plugin(pub(crate) ());

impl Plugin {
    /// `name` is what experiment files call it, and `summary` a line for `snnx models`.
    pub fn neuron(&mut self, name: &str, summary: &str, equations: impl FnOnce(&mut Neuron)) {
        equations(&mut Model::begin(Kind::Neuron, name, summary));
    }

    pub fn synapse(&mut self, name: &str, summary: &str, equations: impl FnOnce(&mut Synapse)) {
        equations(&mut Model::begin(Kind::Synapse, name, summary));
    }
}

/// A [`Neuron`] or a [`Synapse`], while its equations are written.
pub struct Model<K>(PhantomData<K>);

pub enum NeuronKind {}
pub enum SynapseKind {}

/// Its first variable is the voltage. Without [`fire_when`](Self::fire_when) it never fires.
pub type Neuron = Model<NeuronKind>;
/// All the synapses onto one neuron, summed.
pub type Synapse = Model<SynapseKind>;

fn define(role: Role, variable: Option<Real>, value: Option<Real>) {
    let [variable, value] = [variable, value].map(|term| term.map_or(0, |term| term.0));
    call!(define(role as u32, variable, value));
}

impl<K> Model<K> {
    fn begin(kind: Kind, name: &str, summary: &str) -> Self {
        call!(begin(kind as u32, text(name).as_ptr(), text(summary).as_ptr()));
        Self(PhantomData)
    }

    /// A number that experiments may set or learn within `range`. `unit` is for people, and may be empty.
    pub fn parameter(&self, name: &str, unit: &str, default: f64, range: RangeInclusive<f64>) -> Real {
        let (least, most) = range.into_inner();
        Real(call!(parameter(text(name).as_ptr(), text(unit).as_ptr(), default, least, most)))
    }

    /// A parameter from 0.001 to 1,000,000 ms.
    pub fn time_constant(&self, name: &str, default: f64) -> Real {
        self.parameter(name, "ms", default, 1e-3..=1e6)
    }

    /// A state variable. `start`, its value when a trial begins, may depend on parameters.
    pub fn variable(&self, name: &str, start: impl Into<Real>) -> Real {
        let variable = Real(call!(variable(text(name).as_ptr())));
        define(Role::Start, Some(variable), Some(start.into()));
        variable
    }

    /// `variable' = rate`, per ms. Every variable needs one.
    pub fn drift(&self, variable: Real, rate: impl Into<Real>) {
        define(Role::Drift, Some(variable), Some(rate.into()));
    }

    /// Has snnx refuse the model unless it is linear in its state and its input.
    /// Linear models take the fastest path with or without this.
    pub fn claim_linear(&self) {
        define(Role::Linear, None, None);
    }
}

impl Neuron {
    /// The current from the synapse. Only a drift may use it.
    pub fn current(&self) -> Real {
        Real(call!(input()))
    }

    /// A spike when `value` rises to `threshold`. The resets must take it below again.
    pub fn fire_when(&self, value: Real, threshold: impl Into<Real>) {
        define(Role::Threshold, None, Some(value - threshold.into()));
    }

    /// At a spike, `variable = value`. All resets read the state from before the spike.
    pub fn reset(&self, variable: Real, value: impl Into<Real>) {
        define(Role::Reset, Some(variable), Some(value.into()));
    }

    /// The variable stands still while the neuron is refractory.
    pub fn hold(&self, variable: Real) {
        define(Role::Hold, Some(variable), None);
    }
}

impl Synapse {
    /// The neuron's voltage. Only the current may use it.
    pub fn voltage(&self) -> Real {
        Real(call!(input()))
    }

    /// When a spike arrives, `variable += weight * jump`. `jump` may depend on parameters.
    pub fn arrival(&self, variable: Real, jump: impl Into<Real>) {
        define(Role::Arrival, Some(variable), Some(jump.into()));
    }

    /// The current into the neuron.
    pub fn current(&self, current: Real) {
        define(Role::Current, None, Some(current));
    }
}
