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
use crate::data::Batch;
use crate::train::{Rule, Tensor};
use crate::{Result, stochastic};

pub fn rule(problem: Problem) -> Box<dyn Rule> {
    match (problem.scheme().is_some(), problem.is_precise) {
        (false, false) => Box::new(engine::Engine::<f32>::new(problem)),
        (false, true) => Box::new(engine::Engine::<f64>::new(problem)),
        (true, false) => Box::new(stochastic::Engine::<f32>::new(problem)),
        (true, true) => Box::new(stochastic::Engine::<f64>::new(problem)),
    }
}

/// Under BPTT: by population and tick from 1, the length of the errors `δ` of a batch.
pub fn error_sizes(problem: &Problem, parameters: &[Tensor], batch: &Batch) -> Result<Vec<Vec<f64>>> {
    let mut engine = engine::Engine::<f64>::new(problem.clone());
    engine.load(parameters)?;
    engine.run(parameters, batch, Some(&mut parameters.to_vec()))?;
    let sizes = |(population, layer): (usize, &layer::Layer<f64>)| {
        let ticks = layer.pull.outer_iter().skip(1).filter(|_| engine.moves(population));
        ticks.map(|errors| errors.iter().map(|error| error * error).sum::<f64>().sqrt()).collect()
    };
    Ok(engine.layers.iter().enumerate().map(sizes).collect())
}
