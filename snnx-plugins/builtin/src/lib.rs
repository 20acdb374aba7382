//! The neuron and synapse models built into snnx. They reach it as any plugin's do.

pub mod neurons;
pub mod synapses;

use snnx_sdk::Plugin;
use snnx_sdk::abi::Entry;

pub const ENTRY: Entry = snnx_sdk::entry!(describe);

fn describe(plugin: &mut Plugin) {
    plugin.neuron("lif", "Leaky integrate-and-fire", neurons::lif);
    plugin.neuron("li", "Leaky integrator, which never fires", neurons::li);
    plugin.neuron("alif", "Leaky integrate-and-fire whose threshold rises with each spike", neurons::alif);
    plugin.neuron("adlif", "Leaky integrate-and-fire with an adaptation current", neurons::adlif);
    plugin.synapse("exponential", "A current that jumps by the weight and decays", synapses::exponential);
    plugin.synapse("alpha", "A current that peaks `tau` after the arrival", synapses::alpha);
    plugin.synapse("double-exponential", "A current that rises and decays at two rates", synapses::double_exponential);
}
