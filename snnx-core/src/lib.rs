//! The numerics of snnx. Nothing here knows a file format or the name of a model.
//!
//! Times are in milliseconds.

mod algebra;
pub mod data;
mod denormals;
mod error;
pub mod model;
pub mod random;
pub mod rate;
pub mod spiking;
pub mod stochastic;
pub mod train;

pub use error::{Error, Result};
