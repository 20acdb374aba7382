//! A linear system whose neurons are all alike, as matrices for the fastest kernels.

use std::array::from_fn;

use super::{Affine, Linear, System, Terms};
use crate::algebra::{Graph, Term};

pub const MAX_NEURON: usize = 4;
pub const MAX_STATE: usize = 8;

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
    /// `None` unless the system is linear, has no parameters per neuron, and fits a shape.
    pub fn new(system: &System) -> Option<Self> {
        let (own, others) = (system.own, system.total - system.own);
        let shape = (SHAPES.into_iter().map(|(neuron, total)| Shape { neuron, total }))
            .find(|shape| own <= shape.neuron && others <= shape.total - shape.neuron)
            .filter(|_| system.is_linear && system.tensors.is_empty())?;
        // The system's variable for each of the cell's. The integral comes last among the neuron's.
        let mut variables: [Option<usize>; MAX_STATE] =
            from_fn(|k| if k < own { Some(k) } else { (own..system.total).nth(k.checked_sub(shape.neuron)?) });
        if system.integral.is_some() {
            variables.swap(system.integral(), shape.neuron - 1);
        }

        let graph = Graph::default();
        let (terms, x) = (Terms::new(system, &graph), graph.inputs(system.total));
        let number = |term: Term| term.value().expect("without parameters, what does not vary is constant");
        let vector = |terms: &[Term]| variables.map(|variable| variable.map_or(0.0, |k| number(terms[k])));
        let affine = |outputs: Vec<_>| {
            let slopes = graph.jacobian(&outputs, &x);
            Affine {
                matrix: variables.map(|variable| variable.map_or([0.0; MAX_STATE], |k| vector(&slopes[k]))),
                offset: vector(&graph.substitute(&outputs, &x, &terms.zeros(system.total))),
            }
        };
        let firing = system.fires().then(|| {
            let level = affine(vec![terms.threshold(&x); system.total]);
            Firing {
                threshold: Linear { weights: level.matrix[0], offset: level.offset[0] }.resized(),
                reset: affine(terms.reset(&x)).leading(),
                held: from_fn(|k| variables[k].is_some_and(|variable| system.is_held(variable))),
                refractory: system.refractory,
            }
        });
        let (start, arrival) = (vector(&terms.start()), vector(&terms.arrival()));
        Some(Self { shape, start, drift: affine(terms.drift(&x)), arrival, firing })
    }

    /// The place of the integral in the state, if the cell has one.
    pub fn integral(&self) -> usize {
        self.shape.neuron - 1
    }

    /// The place of one of its system's variables, other than an integral.
    pub fn place_of(&self, system: &System, variable: usize) -> usize {
        variable.checked_sub(system.own).map_or(variable, |within| self.shape.neuron + within)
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
}
