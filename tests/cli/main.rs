//! Runs the real binary on small files, as a user would.

mod bad_input;
mod experiments;
mod gpu;
mod hdf5;
mod libraries;
mod models;
mod plugins;
mod reference;
mod results;
mod sandbox;
mod settings;
mod stored;
mod training;
mod wiring;
