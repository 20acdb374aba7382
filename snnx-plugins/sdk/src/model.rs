//! The traits that authors implement, and the tables of functions that snnx calls.

use crate::{Description, Dual, Real};

/// A neuron: `state' = drift`, a spike when `threshold` rises through zero, then `reset`.
pub trait Neuron {
    const DESCRIPTION: Description;

    /// Writes the time derivative of each variable to `rate`.
    fn drift<R: Real>(state: &[R], current: R, parameters: &[R], rate: &mut [R]);

    /// `None` for a neuron that never fires.
    fn threshold<R: Real>(_state: &[R], _parameters: &[R]) -> Option<R> {
        None
    }

    fn reset<R: Real>(_state: &mut [R], _parameters: &[R]) {}
}

/// The summed synapses of one neuron: `state' = drift`, and `state += weight * jump` on an arrival.
pub trait Synapse {
    const DESCRIPTION: Description;

    /// Writes the time derivative of each variable to `rate`.
    fn drift<R: Real>(state: &[R], parameters: &[R], rate: &mut [R]);

    /// Writes what an arrival of weight 1 adds to each variable. `jump` starts as zeros.
    fn arrival<R: Real>(parameters: &[R], jump: &mut [R]);

    /// The current into the neuron.
    fn current<R: Real>(state: &[R], voltage: R, parameters: &[R]) -> R;
}

/// A [`Neuron`] with its type erased.
#[derive(Clone, Copy, Debug)]
pub struct NeuronModel {
    pub description: Description,
    pub drift: fn(&[Dual], Dual, &[Dual], &mut [Dual]),
    pub threshold: fn(&[Dual], &[Dual]) -> Option<Dual>,
    pub reset: fn(&mut [Dual], &[Dual]),
}

impl NeuronModel {
    pub const fn of<N: Neuron>() -> Self {
        Self { description: N::DESCRIPTION, drift: N::drift, threshold: N::threshold, reset: N::reset }
    }
}

/// A [`Synapse`] with its type erased.
#[derive(Clone, Copy, Debug)]
pub struct SynapseModel {
    pub description: Description,
    pub drift: fn(&[Dual], &[Dual], &mut [Dual]),
    pub arrival: fn(&[Dual], &mut [Dual]),
    pub current: fn(&[Dual], Dual, &[Dual]) -> Dual,
}

impl SynapseModel {
    pub const fn of<S: Synapse>() -> Self {
        Self { description: S::DESCRIPTION, drift: S::drift, arrival: S::arrival, current: S::current }
    }
}
