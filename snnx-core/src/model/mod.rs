//! From a model's equations to the matrices that the engines run.

mod affine;
mod cell;
mod probe;
mod spike_rule;

pub use affine::{Affine, Linear, dot};
pub(crate) use cell::for_shape;
pub use cell::{Cell, Configured, Firing, MAX_NEURON, MAX_STATE, Shape, VOLTAGE};
pub use spike_rule::{Jump, SpikeRule};
