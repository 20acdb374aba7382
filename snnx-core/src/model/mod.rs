//! From a plugin's equations to the formulas and matrices that the engines run.

mod affine;
mod catalogue;
mod cell;
mod definition;
mod reading;
mod spike_rule;
mod system;
mod terms;
mod transcript;

pub use affine::{Affine, Linear, dot};
pub use catalogue::Catalogue;
pub(crate) use cell::for_shape;
pub use cell::{Cell, Firing, MAX_NEURON, MAX_STATE, Shape};
pub use definition::{Model, Parameter};
pub use snnx_sdk::abi::Kind;
pub use spike_rule::{Jump, SpikeRule};
pub use system::{Configured, MAX_VARIABLES, Setting, System, VOLTAGE};
pub(crate) use terms::{Crossing, Terms};
pub use transcript::Transcript;
