//! Neuron and synapse models for snnx, written as their equations.
//!
//! A model is generic over its number type, so snnx takes every derivative that it needs from
//! [dual numbers](Dual) and no author writes an adjoint. Times are in milliseconds.

mod description;
mod model;
mod real;

pub use description::{Description, Parameter, Variable};
pub use model::{Neuron, NeuronModel, Synapse, SynapseModel};
pub use real::{Dual, Real};
