//! A nonlinear neuron: Izhikevich, "Simple model of spiking neurons", 2003. The defaults spike regularly.

use snnx_sdk::{Neuron, Plugin};

snnx_sdk::export!(describe);

fn describe(plugin: &mut Plugin) {
    plugin.neuron("izhikevich", "A quadratic voltage with a slow recovery", izhikevich);
}

fn izhikevich(neuron: &mut Neuron) {
    let a = neuron.parameter("a", "1/ms", 0.02, 0.0..=1.0);
    let b = neuron.parameter("b", "", 0.2, -1.0..=1.0);
    let c = neuron.parameter("c", "mV", -65.0, -100.0..=0.0);
    let d = neuron.parameter("d", "mV/ms", 8.0, 0.0..=100.0);
    let bias = neuron.parameter("bias", "mV/ms", 0.0, -100.0..=100.0);
    let v = neuron.variable("V", -70.0);
    let u = neuron.variable("u", -70.0 * b);

    neuron.drift(v, (0.04 * v + 5.0) * v + (140.0 + bias) - u + neuron.current());
    neuron.drift(u, a * (b * v - u));
    neuron.fire_when(v, 30.0);
    neuron.reset(v, c);
    neuron.reset(u, u + d);
    neuron.hold(v);
}
