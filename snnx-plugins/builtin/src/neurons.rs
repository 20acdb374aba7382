use std::ops::RangeInclusive;

use snnx_sdk::{Neuron, Real};

const ANY: RangeInclusive<f64> = -1e9..=1e9;

/// The voltage, with `tau_mem V' = -V + input + bias` for the input that `input` makes of it.
fn membrane(neuron: &Neuron, input: impl FnOnce(Real) -> Real) -> Real {
    let tau_mem = neuron.time_constant("tau_mem", 20.0);
    let bias = neuron.parameter("bias", "", 0.0, ANY);
    let v = neuron.variable("V", 0.0);
    neuron.drift(v, (input(v) + bias - v) / tau_mem);
    neuron.claim_linear();
    v
}

/// Resets and holds the voltage at a spike, and returns the parameter `threshold`.
fn firing(neuron: &Neuron, v: Real) -> Real {
    let threshold = neuron.parameter("threshold", "", 1.0, 1e-6..=1e9);
    neuron.reset(v, neuron.parameter("reset", "", 0.0, ANY));
    neuron.hold(v);
    threshold
}

pub fn li(neuron: &mut Neuron) {
    membrane(neuron, |_| neuron.current());
}

pub fn lif(neuron: &mut Neuron) {
    let v = membrane(neuron, |_| neuron.current());
    neuron.fire_when(v, firing(neuron, v));
}

/// After Bellec and others, 2018.
pub fn alif(neuron: &mut Neuron) {
    let v = membrane(neuron, |_| neuron.current());
    let threshold = firing(neuron, v);
    let rise = neuron.variable("A", 0.0);
    neuron.drift(rise, -rise / neuron.time_constant("tau_adapt", 200.0));
    neuron.reset(rise, rise + neuron.parameter("b", "", 0.1, 0.0..=1e9));
    neuron.fire_when(v, threshold + rise);
}

/// After Bittar and Garner, 2022. Below `a = -1` it would be unstable.
pub fn adlif(neuron: &mut Neuron) {
    let v = membrane(neuron, |v| {
        let w = neuron.variable("w", 0.0);
        let tau_adapt = neuron.time_constant("tau_adapt", 100.0);
        neuron.drift(w, (neuron.parameter("a", "", 0.2, -1.0..=1e3) * v - w) / tau_adapt);
        neuron.reset(w, w + neuron.parameter("b", "", 0.1, 0.0..=1e9));
        neuron.current() - w
    });
    neuron.fire_when(v, firing(neuron, v));
}
