//! Neuron and synapse models for snnx, written as their equations. Times are in milliseconds.
//!
//! ```
//! use snnx_sdk::{Neuron, Plugin};
//!
//! snnx_sdk::export!(describe);
//!
//! fn describe(plugin: &mut Plugin) {
//!     plugin.neuron("leaky", "Leaky integrate-and-fire", leaky);
//! }
//!
//! fn leaky(neuron: &mut Neuron) {
//!     let tau_mem = neuron.time_constant("tau_mem", 20.0);
//!     let v = neuron.variable("V", 0.0);
//!     neuron.drift(v, (neuron.current() - v) / tau_mem);
//!     neuron.fire_when(v, 1.0);
//!     neuron.reset(v, 0.0);
//!     neuron.hold(v);
//! }
//! ```
//!
//! These functions run once. Arithmetic on a [`Real`] computes nothing, but tells snnx a formula,
//! which it differentiates and compiles. So no author writes an adjoint.

pub mod abi;
mod host;
mod model;
mod real;
#[doc(hidden)]
pub mod sources;

#[doc(hidden)]
pub use host::serve;
pub use model::{Model, Neuron, Plugin, Synapse};
pub use real::Real;

/// Makes a `cdylib` a plugin. `$describe` is a `fn(&mut Plugin)` that lists its models.
#[macro_export]
macro_rules! export {
    ($describe:path) => {
        #[cfg(not(panic = "unwind"))]
        compile_error!("snnx can report a plugin's panic only if it is built with `panic = \"unwind\"`");

        #[allow(unsafe_code)]
        #[unsafe(no_mangle)]
        pub static SNNX_PLUGIN: $crate::abi::Entry = $crate::entry!($describe);
    };
}

/// The entry that [`export!`] exports, for models that are linked into a program.
#[macro_export]
macro_rules! entry {
    ($describe:path) => {{
        extern "C" fn snnx_describe(host: &$crate::abi::Host) {
            $crate::serve(host, $describe);
        }
        $crate::abi::Entry { version: $crate::abi::VERSION, describe: Some(snnx_describe) }
    }};
}
