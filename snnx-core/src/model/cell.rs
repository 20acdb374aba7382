//! A neuron joined with its synapse, as one linear system.

use std::array::from_fn;

use snnx_sdk::{Dual, NeuronModel, SynapseModel};

use super::probe::read_affine;
use super::{Affine, Linear};

pub const MAX_NEURON: usize = 4;
pub const MAX_STATE: usize = 8;
/// The voltage's place in the state.
pub const VOLTAGE: usize = 0;

/// A model with a value for each of its parameters.
#[derive(Clone, Debug)]
pub struct Configured<Model> {
    pub model: Model,
    pub parameters: Vec<f64>,
}

/// The state holds the neuron's variables in `0..neuron` and the synapse's in `neuron..total`.
///
/// The synapse's never depend on the neuron's, and kernels skip that block of the matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub neuron: usize,
    pub total: usize,
}

/// The shapes that kernels are compiled for, as in `for_shape`. A model is padded to the first that fits.
const SHAPES: [(usize, usize); 4] = [(1, 2), (2, 3), (2, 4), (MAX_NEURON, MAX_STATE)];

/// Boxes `$kernel::<neuron, total>::new(..)` for a cell's shape.
macro_rules! for_shape {
    ($shape:expr, $kernel:ident::new($($argument:expr),*)) => {
        match ($shape.neuron, $shape.total) {
            (1, 2) => Box::new($kernel::<1, 2>::new($($argument),*)),
            (2, 3) => Box::new($kernel::<2, 3>::new($($argument),*)),
            (2, 4) => Box::new($kernel::<2, 4>::new($($argument),*)),
            _ => Box::new($kernel::<{ $crate::model::MAX_NEURON }, { $crate::model::MAX_STATE }>::new($($argument),*)),
        }
    };
}
pub(crate) use for_shape;

/// `x' = drift(x)`, and `x += weight * arrival` when a spike arrives.
#[derive(Clone, Debug)]
pub struct Cell {
    pub shape: Shape,
    pub start: [f64; MAX_STATE],
    pub drift: Affine<MAX_STATE>,
    pub arrival: [f64; MAX_STATE],
    pub firing: Option<Firing>,
}

/// A spike when `threshold` rises through zero; then `reset`, and a hold of `refractory` ms.
#[derive(Clone, Copy, Debug)]
pub struct Firing {
    pub threshold: Linear<MAX_NEURON>,
    pub reset: Affine<MAX_NEURON>,
    pub held: [bool; MAX_NEURON],
    pub refractory: f64,
}

impl Cell {
    /// Joins two models. `integral = (a, b)` adds the variable `y' = a y + b V`, at [`Self::integral`].
    /// A loss on the voltage's integral is then a loss on the final state, and needs no rules of its own.
    pub fn new(
        neuron: &Configured<NeuronModel>,
        synapse: &Configured<SynapseModel>,
        refractory: f64,
        integral: Option<(f64, f64)>,
    ) -> Result<Self, String> {
        let (neuron_variables, synapse_variables) =
            (neuron.model.description.variables, synapse.model.description.variables);
        let needed = neuron_variables.len() + usize::from(integral.is_some());
        let shape = (SHAPES.into_iter().map(|(neuron, total)| Shape { neuron, total }))
            .find(|shape| needed <= shape.neuron && synapse_variables.len() <= shape.total - shape.neuron)
            .ok_or(format!(
                "a neuron or a synapse may have at most {MAX_NEURON} variables, an integral readout included"
            ))?;
        let (own, other) = (0..neuron_variables.len(), shape.neuron..shape.neuron + synapse_variables.len());
        let duals = |values: &[f64]| values.iter().map(|&value| Dual::from(value)).collect::<Vec<_>>();
        let (neuron_parameters, synapse_parameters) = (duals(&neuron.parameters), duals(&synapse.parameters));

        let mut drift = read_affine(|state| {
            let mut rate = [Dual::default(); MAX_STATE];
            let current = (synapse.model.current)(&state[other.clone()], state[VOLTAGE], &synapse_parameters);
            (neuron.model.drift)(&state[own.clone()], current, &neuron_parameters, &mut rate[own.clone()]);
            (synapse.model.drift)(&state[other.clone()], &synapse_parameters, &mut rate[other.clone()]);
            rate
        })
        .ok_or("their drift is not linear in the state")?;
        if let Some((growth, input)) = integral {
            drift.matrix[shape.neuron - 1][shape.neuron - 1] = growth;
            drift.matrix[shape.neuron - 1][VOLTAGE] = input;
        }

        let mut arrival = [Dual::default(); MAX_STATE];
        (synapse.model.arrival)(&synapse_parameters, &mut arrival[other.clone()]);
        let mut start = [0.0; MAX_STATE];
        for (slot, variable) in own.zip(neuron_variables).chain(other.zip(synapse_variables)) {
            start[slot] = variable.start;
        }
        let firing = Firing::read(&neuron.model, &neuron_parameters, refractory)?;
        Ok(Self { shape, start, drift, arrival: arrival.map(|jump| jump.value), firing })
    }

    /// The place of the integral in the state, if the cell has one.
    pub fn integral(&self) -> usize {
        self.shape.neuron - 1
    }

    /// The drift while the neuron is refractory.
    pub fn held_drift(&self) -> Affine<MAX_STATE> {
        let mut drift = self.drift;
        for variable in (0..MAX_NEURON).filter(|&k| self.firing.is_some_and(|firing| firing.held[k])) {
            drift.matrix[variable] = [0.0; MAX_STATE];
            drift.offset[variable] = 0.0;
        }
        drift
    }
}

impl Firing {
    /// What a neuron without a threshold does, for kernels that test every neuron alike.
    pub const NEVER: Self = Self {
        threshold: Linear { weights: [0.0; MAX_NEURON], offset: -1.0 },
        reset: Affine::ZERO,
        held: [false; MAX_NEURON],
        refractory: 0.0,
    };

    fn read(model: &NeuronModel, parameters: &[Dual], refractory: f64) -> Result<Option<Self>, String> {
        let variables = model.description.variables;
        let size = variables.len();
        if (model.threshold)(&[Dual::default(); MAX_NEURON][..size], parameters).is_none() {
            return Ok(None);
        }
        let threshold =
            read_affine(|state| [(model.threshold)(&state[..size], parameters).unwrap_or_default(); MAX_NEURON])
                .ok_or("the threshold is not linear in the state")?;
        let reset = read_affine(|&(mut state)| {
            (model.reset)(&mut state[..size], parameters);
            state
        })
        .ok_or("the reset is not linear in the state")?;
        Ok(Some(Self {
            threshold: Linear { weights: threshold.matrix[0], offset: threshold.offset[0] },
            reset,
            held: from_fn(|k| variables.get(k).is_some_and(|variable| variable.held)),
            refractory,
        }))
    }
}
