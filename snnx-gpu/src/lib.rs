//! Grid EventProp on a GPU, through `wgpu`.
//!
//! Each stage of the network takes the same steps. `deliver` writes its drive to a *sheet* of
//! timelines, a cycle adds its own, and `fire` finds the spikes. Going back, a cycle adds its own
//! errors to the spikes, `rewind` fills the sheet with sensitivities, and `collect` and `errors` read
//! them. Every sum is either of integers or has one owner, so a device always gives the same bits.

mod device;
mod inputs;
mod kernels;
mod layout;
mod learner;
mod memory;
mod program;
mod rule;
mod source;
mod transfer;

pub use device::Gpu;
pub use layout::supported_cells;
pub use learner::GpuLearner;
pub use rule::learner;
