//! Runs the real binary on small files, as a user would.

mod bad_input;
mod bptt;
mod experiments;
mod gpu;
mod hdf5;
mod libraries;
mod models;
mod patterns;
mod plugins;
mod rate;
mod reference;
mod results;
mod sandbox;
mod settings;
mod stochastic;
mod stored;
mod studies;
mod training;
mod wiring;
