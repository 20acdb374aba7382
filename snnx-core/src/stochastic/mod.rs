//! Networks that learn distributions: Boltzmann machines, diffusion networks and deep belief nets.
//!
//! They are rate networks with noisy units and symmetric weights. At equilibrium a state has the probability
//!
//! ```text
//! p(s) ∝ exp(c (Σ_{i<j} w_ij s_i s_j + Σ_i b_i s_i)) Π_i m(s_i)
//! ```
//!
//! with the *coupling* `c` and the measure `m` of its [`Kind`] of units. What stands in the exponent is its *goodness*.

mod divergence;
mod draws;
mod engine;
mod enumeration;
mod layer;
mod likelihood;
mod machine;
pub mod memory;
mod phases;
mod sampling;
mod scoring;
mod stack;
mod trial;

pub use draws::Draws;
pub(crate) use engine::Engine;
pub use likelihood::Fit;
pub use sampling::ladder;
pub use trial::enumeration_work;

use crate::data::Sample;
use crate::rate::Problem;
use crate::train::Tensor;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// 0 or 1.
    Binary,
    /// Binary, with exactly one unit of the population on.
    OneHot,
    /// From -1 to 1, with `da = (net - 2 atanh(a) / gain) dt + noise dW` (Movellan and McClelland 1993).
    Diffusion { gain: f64, noise: f64 },
}

/// How a phase's averages are found.
#[derive(Clone, Debug, PartialEq)]
pub enum Sampler {
    Exact,
    /// From a random state, a sweep at each temperature, and then `sweeps` that are recorded.
    Anneal {
        temperatures: Vec<f64>,
        sweeps: usize,
    },
    /// A copy at each temperature, from 1 up. Neighbours may swap after each sweep, and the coldest is recorded.
    Temper {
        temperatures: Vec<f64>,
        sweeps: usize,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Learning {
    /// Contrastive Hebbian learning, from the sampler's averages.
    Hebbian,
    /// Contrastive divergence: the minus phase is `steps` of Gibbs sampling, from the data or from where it last was.
    Divergence { steps: usize, is_persistent: bool },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Scheme {
    pub learning: Learning,
    pub sampler: Sampler,
    /// The runs of the plus phase for each pattern, and of the minus phase for each question.
    pub chains: [usize; 2],
    /// By population, the tensor that keeps its part of the chains that go on from batch to batch.
    pub kept: Vec<Option<usize>>,
    /// The layers of a deep belief net from the data up, and the epochs that each machine is trained for.
    pub stack: Option<(Vec<usize>, usize)>,
    /// In the plus phase of training, the chances that a target of 0 and one of 1 are flipped.
    pub flips: [f64; 2],
    /// Whether all targets are states that their units can have.
    pub has_states: bool,
    /// Whether the loss is the information gain, in place of the problem's own.
    pub scores_gain: bool,
    /// Whether a pattern is right if it has a hidden code of its own.
    pub judges_codes: bool,
    /// The width of the bins that stand for a continuous target.
    pub bin: f64,
    pub seed: u64,
}

/// How well trained `parameters` fit a split, and `count` draws for each of its first `questions`.
pub fn assess(
    problem: &Problem,
    parameters: &[Tensor],
    samples: &[Sample],
    [questions, count]: [usize; 2],
) -> (Option<Fit>, Vec<Draws>) {
    // Double precision, unless that would take long.
    let is_small = parameters.iter().map(Tensor::len).sum::<usize>() < 20_000;
    let mut single = Engine::<f32>::loaded(problem, parameters);
    let fit = if is_small { Engine::<f64>::loaded(problem, parameters).fit(samples) } else { single.fit(samples) };
    (fit, single.draws(samples, questions, count))
}
