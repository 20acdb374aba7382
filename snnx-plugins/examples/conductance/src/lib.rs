//! A synapse whose current depends on the voltage, which makes even `lif` nonlinear.

use snnx_sdk::{Plugin, Synapse};

snnx_sdk::export!(describe);

fn describe(plugin: &mut Plugin) {
    plugin.synapse("conductance", "A conductance that jumps by the weight and decays", conductance);
}

/// The conductance is in units of the leak. A negative weight lowers it, and so inhibits.
fn conductance(synapse: &mut Synapse) {
    let tau = synapse.time_constant("tau", 5.0);
    let reversal = synapse.parameter("reversal", "", 4.0, -1e3..=1e3);
    let g = synapse.variable("g", 0.0);

    synapse.arrival(g, 1.0);
    synapse.drift(g, -g / tau);
    synapse.current(g * (reversal - synapse.voltage()));
}
