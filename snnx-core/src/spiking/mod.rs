//! Spiking networks, trained by EventProp with learned delays (Mészáros, Knight and Nowotny 2025), or by BPTT.

mod bits;
pub mod exact;
pub mod grid;
mod loss;
mod network;
mod prefetch;
mod problem;
mod surrogate;
mod wiring;

pub use loss::{Loss, Measure, Readings};
pub use network::{ActivityTarget, Network, Population, Projection, Source, Stage};
pub use problem::{Problem, SpikeBudget};
pub use surrogate::{Surrogate, SurrogateShape};
pub use wiring::{DelayKind, Wiring};

use crate::train::Rule;

/// The problem's rule on the grid of step `dt`, or EventProp on the exact clock where there is none.
pub fn rule(problem: Problem, dt: Option<f64>) -> Box<dyn Rule> {
    problem.network.clone().wire(match dt {
        Some(dt) => Box::new(grid::GridRule::new(problem, dt)),
        None => Box::new(exact::ExactEventProp::new(problem)),
    })
}
