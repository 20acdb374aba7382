//! What the exact engine asks of a population's neurons.

use super::fans::{Fan, Fans, LANES};
use super::leap::Leaper;
use super::slicing::Slicing;
use crate::Result;
use crate::model::{Jump, MAX_NEURON, MAX_VARIABLES};
use crate::train::Tensor;

#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    pub time: f64,
    pub weight: f64,
}

/// A neuron part way through a trial.
#[derive(Clone, Copy, Debug)]
pub struct Walker {
    pub neuron: usize,
    pub state: [f64; MAX_VARIABLES],
    pub time: f64,
    /// When its refractory hold ends, if it is in one.
    pub release: Option<f64>,
    pub peak: Peak,
    /// How much of its [`Path`] leads here, and the summed weight of the arrivals since that part ended.
    pub trodden: (usize, f64),
}

/// The highest voltage so far, where the loss reads it.
#[derive(Clone, Copy, Debug)]
pub struct Peak {
    pub voltage: f64,
    pub time: f64,
    /// `V'` just before it: not zero if an inhibitory arrival made it.
    pub slope: f64,
    /// The summed weight of the arrivals at that very time.
    pub weight: f64,
}

/// A spike or the end of a hold: a point where a neuron's equations change.
#[derive(Clone, Copy, Debug)]
pub struct Knot {
    pub time: f64,
    pub is_spike: bool,
    pub grazes: bool,
    /// Whether it leaves the neuron free, but not below threshold.
    pub is_stuck: bool,
    /// Zero for neurons that keep a path instead.
    pub jump: Jump<f64, MAX_NEURON>,
}

/// A neuron's states through a trial, for those whose backward pass needs more than knots.
#[derive(Default)]
pub struct Path {
    pub legs: Vec<Leg>,
    /// For each leg, the state at its start and at its end.
    pub states: Vec<f64>,
}

/// A stretch of a [`Path`] that one power series covers.
#[derive(Clone, Copy)]
pub struct Leg {
    pub time: f64,
    pub length: f64,
    pub held: bool,
    /// The summed weight of the arrivals at its start.
    pub weight: f64,
    pub ends_in_knot: bool,
}

/// The loss's derivative by one variable of an output neuron, at one time.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    pub time: f64,
    pub variable: usize,
    pub error: f64,
    /// Whether the neuron is refractory before `time`.
    pub held: bool,
    /// For a voltage peak, what an arrival at its very time costs per unit of weight and delay.
    pub peak_cost: f64,
}

/// Some spikes on their way back through a projection, with what they add to.
pub struct Volley<'a> {
    pub times: &'a [f64],
    pub sources: &'a [u32],
    pub fans: &'a Fans,
    /// Within a cycle, the time of its one spike. Only the targets' knots after it have been crossed.
    pub now: Option<f64>,
    /// In the order of `fans`.
    pub gradients: &'a mut [Fan],
    /// By spike, `dL/dt`.
    pub errors: &'a mut [f64],
}

impl Volley<'_> {
    /// `at` gives an arrival's `dL/dw` and `dL/dt` from its target, its time and its weight.
    #[inline(always)]
    pub fn pull_each(self, mut at: impl FnMut(usize, f64, f64) -> [f64; 2]) {
        for block in 0..self.fans.blocks() {
            let (fans, gradients) = (self.fans.of(block), &mut self.gradients[self.fans.place(block, 0)..]);
            for ((time, &source), error) in self.times.iter().zip(self.sources).zip(&mut *self.errors) {
                let (fan, gradient) = (&fans[source as usize], &mut gradients[source as usize]);
                for (target, lane) in (block * LANES..self.fans.targets).zip(0..LANES) {
                    let [by_weight, by_time] = at(target, time + fan.delays[lane], fan.weights[lane]);
                    gradient.weights[lane] += by_weight;
                    gradient.delays[lane] += by_time;
                    *error += by_time;
                }
            }
        }
    }
}

/// The neurons of one population, going forward.
pub trait Cells: Send + Sync {
    fn load(&mut self, _parameters: &[Tensor]) -> Result<()> {
        Ok(())
    }

    /// About how fast their state changes, per ms.
    fn pace(&self) -> f64;

    /// Takes note of how their stage is sliced.
    fn slice(&mut self, _slicing: Slicing) {}

    fn leaper(&self) -> Option<&dyn Leaper> {
        None
    }

    fn start(&self, neuron: usize) -> Walker;

    /// Takes in `arrivals`, sorted and all before `until`, and stops at `until` or just after the first knot.
    /// Returns how many it took, and the knot. A `path` is first cut back to where the walker is.
    fn walk(
        &self,
        walker: &mut Walker,
        arrivals: &[Arrival],
        until: f64,
        path: Option<&mut Path>,
    ) -> (usize, Option<Knot>);

    fn adjoints(&self) -> Box<dyn Adjoints + '_>;
}

/// The same neurons going back through a trial, with their `paths`.
pub trait Adjoints {
    /// Starts at the end of a trial. There is a reading for each neuron, or for none.
    fn restart(&mut self, paths: &[Path], readings: &[Reading]);

    /// Adds `error` to a neuron's `dL/dV` at a `time` where it stopped on its way forward. Later times come first.
    fn add_reading(&mut self, _paths: &[Path], _neuron: usize, _time: f64, _error: f64) {
        unreachable!("only neurons that keep their paths have their traces read")
    }

    /// Takes a neuron back across its next knot. A spike has `dL/dt = error`, and adds `push` to `dL/dV`.
    fn cross(&mut self, paths: &[Path], neuron: usize, knot: &Knot, error: f64, push: f64);

    /// Readies them for so many arrivals at each.
    fn expect(&mut self, _arrivals: usize) {}

    fn pull(&mut self, paths: &[Path], volley: Volley);

    /// A neuron's adjoint at the start of each leg of its path, if it keeps one, once every knot has been crossed.
    fn along(&mut self, _paths: &[Path], _neuron: usize) -> &[f64] {
        &[]
    }

    /// Adds the gradients of the models' parameters, once every knot has been crossed.
    fn finish(&mut self, _paths: &[Path], _gradients: &mut [Tensor]) -> Result<()> {
        Ok(())
    }
}

impl Arrival {
    /// Times are not negative, so their bits sort as they do.
    pub fn order(&self) -> u64 {
        self.time.abs().to_bits()
    }
}

impl Walker {
    pub fn new(neuron: usize, start: &[f64]) -> Self {
        let state = std::array::from_fn(|k| start.get(k).copied().unwrap_or(0.0));
        let peak = Peak { voltage: state[crate::model::VOLTAGE], time: 0.0, slope: 0.0, weight: 0.0 };
        Self { neuron, state, time: 0.0, release: None, peak, trodden: (0, 0.0) }
    }
}

impl Peak {
    /// Just above it, so that a top which was just left is not found again.
    pub fn level_above(&self) -> f64 {
        self.voltage + 1e-12 * self.voltage.abs() + 1e-200
    }

    #[inline(always)]
    pub fn note(&mut self, arrival: &Arrival) {
        if arrival.time == self.time {
            self.weight += arrival.weight;
        }
    }
}
