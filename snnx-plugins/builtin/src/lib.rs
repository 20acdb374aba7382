//! The neuron and synapse models built into snnx.

mod exponential;
mod li;
mod lif;

pub use exponential::Exponential;
pub use li::Li;
pub use lif::Lif;
use snnx_sdk::{NeuronModel, SynapseModel};

pub const NEURONS: &[NeuronModel] = &[NeuronModel::of::<Lif>(), NeuronModel::of::<Li>()];
pub const SYNAPSES: &[SynapseModel] = &[SynapseModel::of::<Exponential>()];
