//! Models for snnx. Times are in milliseconds. `cargo doc --open -p snnx-sdk` lists what equations can use.

use snnx_sdk::{Neuron, Plugin};

snnx_sdk::export!(describe);

fn describe(plugin: &mut Plugin) {
    plugin.neuron("{{name}}", "A neuron of your own", equations);
}

/// `tau_mem V' = -V + I`; at `V = threshold`, a spike and `V = 0`.
fn equations(neuron: &mut Neuron) {
    let tau_mem = neuron.time_constant("tau_mem", 20.0);
    let threshold = neuron.parameter("threshold", "", 1.0, 0.01..=100.0);
    let v = neuron.variable("V", 0.0);

    neuron.drift(v, (neuron.current() - v) / tau_mem);
    neuron.fire_when(v, threshold);
    neuron.reset(v, 0.0);
    neuron.hold(v);
}
