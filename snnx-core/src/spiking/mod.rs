//! Spiking networks, trained by EventProp with learned delays (Mészáros, Knight and Nowotny 2025).

pub mod exact;
pub mod grid;
mod loss;
mod network;
mod problem;
mod wiring;

pub use loss::{Loss, Measure};
pub use network::{ActivityTarget, Network, Population, Projection, Source, Stage};
pub use problem::{Problem, SpikeBudget};
pub use wiring::{DelayKind, Wiring};

use crate::train::Rule;

/// EventProp on the grid of step `dt`, or on the exact clock where there is none.
pub fn eventprop(problem: Problem, dt: Option<f64>) -> Box<dyn Rule> {
    problem.network.clone().wire(match dt {
        Some(dt) => Box::new(grid::GridEventProp::new(problem, dt)),
        None => Box::new(exact::ExactEventProp::new(problem)),
    })
}
