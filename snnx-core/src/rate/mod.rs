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
mod weights;

pub use loss::{Loss, LossKind};
pub use network::{Activation, Averaging, Form, Method, Network, Population, Problem, Projection, Units};

pub(crate) use self::float::{Float, PADDING};
pub(crate) use self::product::for_each_part;
pub(crate) use self::script::{Cue, Script};
pub(crate) use self::weights::{Link, OuterProducts, Weights};
use crate::stochastic;
use crate::train::Rule;

pub fn rule(problem: Problem) -> Box<dyn Rule> {
    match (problem.scheme().is_some(), problem.is_precise) {
        (false, false) => Box::new(engine::Engine::<f32>::new(problem)),
        (false, true) => Box::new(engine::Engine::<f64>::new(problem)),
        (true, false) => Box::new(stochastic::Engine::<f32>::new(problem)),
        (true, true) => Box::new(stochastic::Engine::<f64>::new(problem)),
    }
}
