//! An arrival of weight `w` brings the charge `w tau` in each, so weights carry over between them.

use snnx_sdk::{Real, Synapse};

pub fn exponential(synapse: &mut Synapse) {
    synapse.current(decaying(synapse, "I", synapse.time_constant("tau", 5.0)));
}

pub fn alpha(synapse: &mut Synapse) {
    let tau = synapse.time_constant("tau", 5.0);
    cascade(synapse, tau, tau);
}

pub fn double_exponential(synapse: &mut Synapse) {
    cascade(synapse, synapse.time_constant("tau_rise", 1.0), synapse.time_constant("tau_decay", 5.0));
}

/// A variable that jumps by the weight and decays.
fn decaying(synapse: &Synapse, name: &str, tau: Real) -> Real {
    let variable = synapse.variable(name, 0.0);
    synapse.arrival(variable, 1.0);
    synapse.drift(variable, -variable / tau);
    synapse.claim_linear();
    variable
}

/// Two filters in a row, which unlike a difference of exponentials may have equal time constants.
fn cascade(synapse: &Synapse, tau_rise: Real, tau_decay: Real) {
    let current = synapse.variable("I", 0.0);
    synapse.drift(current, (decaying(synapse, "x", tau_decay) - current) / tau_rise);
    synapse.current(current);
}
