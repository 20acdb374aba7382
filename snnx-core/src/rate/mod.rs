//! Networks of units with continuous activations, and the rules of the PDP tradition that train them.
//!
//! Time is in intervals. A batch is a matrix with a row for each sample.

mod bptt;
mod engine;
mod float;
mod layer;
mod loss;
mod network;
mod product;
mod recirculation;
mod results;
mod script;
mod settling;

pub use loss::{Loss, LossKind};
pub use network::{Activation, Averaging, Form, Method, Network, Population, Problem, Projection, Units};

use crate::train::Rule;

pub fn rule(problem: Problem) -> Box<dyn Rule> {
    if problem.is_precise {
        Box::new(engine::Engine::<f64>::new(problem))
    } else {
        Box::new(engine::Engine::<f32>::new(problem))
    }
}
