//! What a rate network and its task consist of.

use ndarray::Array2;

use super::Loss;
use crate::data::Bins;
use crate::stochastic::{Kind, Scheme};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activation {
    Logistic,
    Tanh,
}

/// What follows the drive `Σ w a + bias` with the time constant `tau`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Averaging {
    /// `tau net' = -net + drive`, and `a = f(net)`
    Net,
    /// `tau a' = -a + f(drive)` (Pearlmutter 1989)
    Activation,
}

#[derive(Clone, Copy, Debug)]
pub struct Units {
    pub activation: Activation,
    pub averaging: Averaging,
    /// Of stochastic units.
    pub kind: Option<Kind>,
    /// The tensor of the biases. The next has the time constants, or in the middle of a stack the second biases.
    pub bias: usize,
    pub learns_bias: bool,
    pub learns_tau: bool,
}

#[derive(Clone, Debug)]
pub struct Population {
    pub name: String,
    pub size: usize,
    /// `None` for one that only shows what the data clamp it to, and is otherwise 0.
    pub units: Option<Units>,
}

/// Its weights, [source, target], are the tensor with its own number.
#[derive(Clone, Debug)]
pub struct Projection {
    pub name: String,
    pub from: usize,
    pub to: usize,
    /// Whether the same weights also lead back.
    pub symmetric: bool,
    pub learns: bool,
    pub mask: Option<Array2<bool>>,
}

#[derive(Clone, Debug)]
pub struct Network {
    pub populations: Vec<Population>,
    pub projections: Vec<Projection>,
}

/// Which of the rules that compare a minus and a plus phase (O'Reilly 1996).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// `(a⁺ - a⁻) s⁻`, for a sender `s` and a receiver `a`
    Plain,
    /// `(a⁺ - a⁻) (s⁺ + s⁻) / 2`
    Midpoint,
    /// `(a⁺ - a⁻) s⁻ + (s⁺ - s⁻) a⁻`
    Symmetric,
    /// `a⁺ s⁺ - a⁻ s⁻`
    Hebbian,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Method {
    Bptt,
    AlmeidaPineda,
    /// With a `nudge`, the plus phase only adds that share of the error to the outputs' drive.
    Contrastive {
        form: Form,
        nudge: Option<f64>,
    },
    /// For a network whose two projections lead from the input to a hidden population and on to the output.
    Recirculation {
        regression: f64,
    },
    Stochastic(Box<Scheme>),
}

#[derive(Clone, Debug)]
pub struct Problem {
    pub network: Network,
    pub method: Method,
    pub loss: Loss,
    pub dt: f64,
    /// Of a trial, or the most of one phase of settling, or of one sweep of diffusion units.
    pub ticks: usize,
    /// Settling ends when nothing changes by more than this in an interval.
    pub settled: f64,
    /// The population of each of the dataset's pools.
    pub pools: Vec<usize>,
    /// The populations that have targets, in order.
    pub scored: Vec<usize>,
    /// Whether each sample's label gives the target of the one scored population.
    pub is_labelled: bool,
    /// How spikes become the values of the first pool.
    pub bins: Option<Bins>,
    /// Whether it runs in double precision, for checking.
    pub is_precise: bool,
}

impl Problem {
    pub fn scheme(&self) -> Option<&Scheme> {
        if let Method::Stochastic(scheme) = &self.method { Some(scheme) } else { None }
    }
}

impl Method {
    pub fn settles(&self) -> bool {
        matches!(self, Self::AlmeidaPineda | Self::Contrastive { .. })
    }
}

impl Activation {
    /// The activation of a unit that is off. That of one that is on is 1.
    pub fn off(self) -> f64 {
        if self == Self::Tanh { -1.0 } else { 0.0 }
    }
}

impl Projection {
    /// Whether it is symmetric within one population, so that `w[i][j] = w[j][i]`.
    pub fn is_mirrored(&self) -> bool {
        self.symmetric && self.from == self.to
    }
}

impl Network {
    pub fn shape_of(&self, projection: &Projection) -> (usize, usize) {
        (self.populations[projection.from].size, self.populations[projection.to].size)
    }
}
