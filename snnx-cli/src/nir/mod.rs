//! The Neuromorphic Intermediate Representation (Pedersen and others 2024).

mod delays;
mod file;
mod graph;

pub use delays::{Rounding, round};
pub use file::write;
pub use graph::{check, describe};
