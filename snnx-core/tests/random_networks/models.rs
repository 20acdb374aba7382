//! Models that use all that a model can.

use std::sync::LazyLock;

use snnx_core::model::{Catalogue, Configured, Setting};
use snnx_sdk::{Neuron, Plugin, Synapse};

pub static MODELS: LazyLock<Catalogue> =
    LazyLock::new(|| Catalogue::built_in(&[snnx_models::ENTRY, snnx_sdk::entry!(describe)]));

pub fn configured(name: &str, values: &[(&str, f64)]) -> Configured {
    let settings: Vec<_> = values.iter().map(|&(name, value)| (name, Setting::Fixed(value))).collect();
    Configured::new(MODELS.find(name).unwrap(), &settings)
}

fn describe(plugin: &mut Plugin) {
    plugin.neuron("adaptive", "", adaptive);
    plugin.neuron("curved", "", curved);
    plugin.neuron("squashing", "", squashing);
    plugin.synapse("scaled-alpha", "", scaled_alpha);
    plugin.synapse("saturating", "", saturating);
}

/// Linear: a bias, a start value, an adaptation that feeds back and moves the threshold, and a partial reset.
fn adaptive(neuron: &mut Neuron) {
    let [start, share, kept] = [("start", 0.2), ("share", 0.5), ("kept", 0.2)]
        .map(|(name, default)| neuron.parameter(name, "", default, 0.0..=1.0));
    let (v, a) = (neuron.variable("V", start), neuron.variable("a", 0.0));
    neuron.drift(v, (neuron.current() + 0.3 - v - a) / neuron.time_constant("tau", 9.0));
    neuron.drift(a, (0.4 * v - a) / 25.0);
    neuron.fire_when(v, 1.0 + share * a);
    neuron.reset(v, kept * v - 0.1);
    neuron.reset(a, a + 0.15);
    neuron.hold(v);
}

/// Drift, threshold and reset are all nonlinear, and the drift has a kink.
fn curved(neuron: &mut Neuron) {
    let (sharpness, knee) =
        (neuron.parameter("sharpness", "", 0.3, 0.1..=1.0), neuron.parameter("knee", "", 0.4, 0.0..=1.0));
    let (v, a) = (neuron.variable("V", 0.0), neuron.variable("a", knee * knee));
    let upswing = sharpness * ((v - 0.9) / sharpness).exp();
    neuron.drift(v, (neuron.current() - v + upswing - 0.5 * a) / neuron.time_constant("tau", 7.0));
    neuron.drift(a, ((v - knee).max(0.0) - a) / 15.0);
    neuron.fire_when(v, 1.0 + knee * (a * a).tanh());
    neuron.reset(v, -knee * a * v);
    neuron.reset(a, (a * a + sharpness).sqrt());
    neuron.hold(v);
}

/// Nonlinear, and never fires.
fn squashing(neuron: &mut Neuron) {
    let v = neuron.variable("V", neuron.parameter("start", "", 0.1, 0.0..=1.0));
    neuron.drift(v, (neuron.current() - v - 0.2 * v.powi(3)) / neuron.time_constant("tau", 8.0));
}

/// A current that rises before it falls, by a jump that is a parameter.
fn scaled_alpha(synapse: &mut Synapse) {
    let (current, x) = (synapse.variable("I", 0.0), synapse.variable("x", 0.0));
    let tau = synapse.time_constant("tau", 3.0);
    synapse.drift(current, (x - current) / tau);
    synapse.drift(x, -x / tau);
    synapse.arrival(x, synapse.parameter("jump", "", 1.5, 0.0..=9.0));
    synapse.current(current);
}

/// A conductance whose drift and current are not linear in it.
fn saturating(synapse: &mut Synapse) {
    let (tau, reversal) = (synapse.time_constant("tau", 5.0), synapse.parameter("reversal", "", 4.0, 2.0..=9.0));
    let g = synapse.variable("g", 0.0);
    synapse.drift(g, -(g + 0.3 * g.sin()) / tau);
    synapse.arrival(g, 1.5 / tau);
    synapse.current(3.0 * (g / 3.0).tanh() * (reversal - synapse.voltage()));
}
