//! A population's neuron joined with its synapse.

use std::sync::Arc;

use ndarray::ArrayView2;

use super::{Model, Parameter, Terms};
use crate::algebra::{Formulas, Graph, Pace, dot};
use crate::spiking::Population;
use crate::train::Tensor;
use crate::{Error, Result};

/// Of a neuron and its synapse together.
pub const MAX_VARIABLES: usize = 16;
/// The voltage's place in the state.
pub const VOLTAGE: usize = 0;

/// A model with a setting for each of its parameters.
#[derive(Clone, Debug)]
pub struct Configured {
    pub model: Arc<Model>,
    pub settings: Vec<Setting>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Setting {
    /// The same in all neurons, for good.
    Fixed(f64),
    /// The one row of a tensor.
    PerNeuron { tensor: usize, learned: bool },
}

impl Configured {
    /// `model` with its defaults, but for the `settings` that are named.
    pub fn new(model: &Arc<Model>, settings: &[(&str, Setting)]) -> Self {
        let setting = |parameter: &Parameter| {
            settings
                .iter()
                .find(|(name, _)| *name == parameter.name)
                .map_or(Setting::Fixed(parameter.default), |own| own.1)
        };
        Self { model: model.clone(), settings: model.parameters.iter().map(setting).collect() }
    }
}

/// The state holds the neuron's variables, then an integral if there is one, then the synapse's.
///
/// Its *parameters* are those with a value per neuron. The others are constants in its formulas.
#[derive(Clone, Debug)]
pub struct System {
    pub(super) neuron: Configured,
    pub(super) synapse: Configured,
    /// `(a, b)` adds the variable `y' = a y + b V`.
    /// A loss on the voltage's integral is then a loss on the final state, and needs no rules of its own.
    pub(super) integral: Option<(f64, f64)>,
    population: String,
    pub size: usize,
    pub refractory: f64,
    /// The variables before the synapse's, and all.
    pub own: usize,
    pub total: usize,
    /// By parameter.
    pub tensors: Vec<usize>,
    /// Places among the parameters.
    pub learned: Vec<usize>,
    /// Whether drift, threshold and reset are affine in the state.
    pub is_linear: bool,
    /// From the parameters to what [`Self::examine`] looks at.
    probe: Formulas,
}

impl System {
    pub fn new(population: &Population, integral: Option<(f64, f64)>) -> Result<Self> {
        let Population { name, size, neuron, synapse, refractory, .. } = population.clone();
        let per_neuron = neuron.settings.iter().chain(&synapse.settings).filter_map(|setting| match *setting {
            Setting::PerNeuron { tensor, learned } => Some((tensor, learned)),
            Setting::Fixed(_) => None,
        });
        let (tensors, learned): (Vec<_>, Vec<_>) = per_neuron.unzip();
        let learned = (0..learned.len()).filter(|&parameter| learned[parameter]).collect();
        let own = neuron.model.variables.len() + usize::from(integral.is_some());
        let (total, probe) = (own + synapse.model.variables.len(), Formulas::new(0, &[], 0..0));
        let mut system = Self {
            neuron,
            synapse,
            integral,
            population: name,
            size,
            refractory,
            own,
            total,
            tensors,
            learned,
            is_linear: false,
            probe,
        };
        if total > MAX_VARIABLES {
            return Err(system.error(format!("they need {total} variables, and the limit is {MAX_VARIABLES}")));
        }
        (system.is_linear, system.probe) = system.analyse();
        Ok(system)
    }

    fn analyse(&self) -> (bool, Formulas) {
        let graph = Graph::default();
        let (terms, x) = (Terms::new(self, &graph), graph.inputs(self.total));
        let (drift, threshold, start) = (terms.drift(&x), terms.threshold(&x), terms.start());
        let slopes = graph.jacobian(&[&drift[..], &[threshold], &terms.reset(&x)].concat(), &x);
        let is_linear = slopes.iter().flatten().all(|slope| slope.pace() < Pace::Varying);

        // A few of Newton's steps lead from the start to a point on the threshold.
        let normal = &slopes[self.total];
        let nearer: Vec<_> = x.iter().zip(normal).map(|(&x, &n)| x - n * (threshold / dot(normal, normal))).collect();
        let firing = (0..if is_linear { 1 } else { 6 }).fold(start.clone(), |at, _| graph.substitute(&nearer, &x, &at));
        let at_start = [&[threshold], &drift[..], &slopes[..self.total].concat()].concat();
        let looks = [
            vec![terms.threshold(&terms.reset(&firing))],
            graph.substitute(&at_start, &x, &start),
            start,
            terms.arrival(),
        ];
        (is_linear, graph.extract(&terms.parameters, &looks.concat()))
    }

    pub fn fires(&self) -> bool {
        self.neuron.model.fires()
    }

    /// Whether a refractory period stops a variable.
    pub fn is_held(&self, variable: usize) -> bool {
        self.neuron.model.held.get(variable) == Some(&true)
    }

    /// The place of the integral in the state, if there is one.
    pub fn integral(&self) -> usize {
        self.own - 1
    }

    /// The models' variables with their places. A synapse's that has the name of a neuron's is `synapse.NAME`.
    pub fn variables(&self) -> Vec<(String, usize)> {
        let own = &self.neuron.model.variables;
        let name = |name: &String| if own.contains(name) { format!("synapse.{name}") } else { name.clone() };
        own.iter().cloned().zip(0..).chain(self.synapse.model.variables.iter().map(name).zip(self.own..)).collect()
    }

    /// One neuron's parameters.
    pub fn parameters_of(&self, tensors: &[Tensor], neuron: usize) -> Vec<f64> {
        self.tensors.iter().map(|&tensor| tensors[tensor][(0, neuron)]).collect()
    }

    /// Refuses parameters with which a neuron cannot work. Returns the fastest rate of any mode at the start, per ms.
    pub fn examine(&self, tensors: &[Tensor]) -> Result<f64> {
        let mut fastest = 0.0;
        for neuron in 0..if self.tensors.is_empty() { 1 } else { self.size } {
            let looks = self.probe.at(&self.parameters_of(tensors, neuron));
            let faults = [
                (
                    !looks[1..].iter().all(|value| value.is_finite()),
                    "gets a NaN or an infinity from its equations or their slopes at the start",
                ),
                (looks[1] >= 0.0, "starts at or above its threshold"),
                (
                    looks[0] >= -1e-12 * looks[1].abs(),
                    "is not reset to below its threshold, and would never stop firing",
                ),
            ];
            if let Some((_, fault)) = faults.into_iter().find(|(applies, _)| *applies) {
                let advice =
                    if self.learned.is_empty() { "" } else { "; `bounds` can keep learned parameters from that" };
                return Err(self.error(format!("neuron {neuron} {fault}{advice}")));
            }
            let slopes = ArrayView2::from_shape((self.total, self.total), &looks[2 + self.total..]);
            fastest = spectral_radius(slopes.expect("the probe gives the whole Jacobian")).max(fastest);
        }
        Ok(fastest)
    }

    /// An error that names the population, its models and their plugins.
    pub fn error(&self, cause: String) -> Error {
        let models = format!("{} behind {}", self.neuron.model.label(), self.synapse.model.label());
        Error::Model { population: self.population.clone(), models, cause }
    }

    /// Whether a refractory period stops anything that the threshold depends on.
    pub fn hold_stops_firing(&self) -> bool {
        (0..self.neuron.model.variables.len())
            .any(|variable| self.is_held(variable) && self.neuron.model.signal.uses(variable))
    }

    /// The error for a neuron that would fire with no crossing, which has no gradient.
    pub fn stuck(&self, neuron: usize, time: f64) -> Error {
        self.error(format!(
            "at {time:.3} ms a reset or a refractory period leaves neuron {neuron} at or above its threshold"
        ))
    }

    /// The error for a neuron whose `what` is no longer finite.
    pub fn diverged(&self, what: &str, neuron: usize) -> Error {
        self.error(format!(
            "the {what} of neuron {neuron} became NaN or infinite; the equations leave their domain or overflow"
        ))
    }
}

/// `|A^16|^(1/16)`, which unlike a norm hardly depends on the units of the variables.
fn spectral_radius(matrix: ArrayView2<f64>) -> f64 {
    let (mut power, mut radius) = (matrix.to_owned(), 1.0);
    for squarings in 0..=4 {
        let size = power.iter().fold(f64::MIN_POSITIVE, |size, entry| entry.abs().max(size));
        radius *= size.powf(0.5f64.powi(squarings));
        power /= size;
        power = Tensor::from_shape_fn(power.dim(), |(row, column)| power.row(row).dot(&power.column(column)));
    }
    radius
}
