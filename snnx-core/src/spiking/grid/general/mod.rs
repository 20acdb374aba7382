//! Neurons of any model, each with parameters of its own, on the grid.
//!
//! They are stepped by programs made from their equations. Their adjoint needs the state at every step, so the
//! backward pass steps them again, onto a *tape* that only its thread keeps.

mod backward;
mod forward;
mod programs;
mod scheme;

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

pub use self::backward::{Rewinding, Unwound};
pub use self::forward::Stepping;
use self::programs::Programs;
use super::Clock;
use super::clock::FINE;
use crate::Result;
use crate::algebra::{Machine, VECTOR};
use crate::model::System;
use crate::spiking::{Surrogate, bits};
use crate::train::Tensor;

/// The most of its fastest time constant that a part of a step may span, for a linear and for another system.
const LONGEST_PARTS: [f64; 2] = [0.25, 1.0];
const MAX_HALVINGS: [u32; 2] = [30, 5];

pub struct GeneralCells {
    system: System,
    clock: Clock,
    slope_floor: f64,
    surrogate: Option<Surrogate>,
    programs: Programs,
    halvings: u32,
    /// The neurons in a *tile*, which a machine takes at once. A *row* has a number for each of them.
    lanes: usize,
    /// By tile, the rows of the first state and of the coefficients.
    loaded: Vec<f32>,
    /// Whether the change of `g` is stored beside it, as for a fine [`Stepped`](super::Stepped).
    pub is_fine: bool,
}

impl GeneralCells {
    pub fn new(system: &System, clock: &Clock, slope_floor: f64, surrogate: Option<Surrogate>) -> Self {
        let programs = Programs::new(system, clock, slope_floor, surrogate, 0);
        Self {
            system: system.clone(),
            clock: *clock,
            slope_floor,
            surrogate,
            programs,
            halvings: 0,
            lanes: Machine::lanes_for(system.size),
            loaded: Vec::new(),
            is_fine: false,
        }
    }

    pub fn load(&mut self, tensors: &[Tensor]) -> Result<()> {
        let (system, kind) = (&self.system, usize::from(!self.system.is_linear));
        let rate = system.examine(tensors)?;
        let halvings = (rate * self.clock.dt / LONGEST_PARTS[kind]).log2().ceil().max(0.0) as u32;
        if halvings > MAX_HALVINGS[kind] {
            return Err(system.error(format!(
                "a time constant of about {:.1e} ms is too short for steps of {} ms; raise it, or lower `simulation.dt`",
                1.0 / rate,
                self.clock.dt
            )));
        }
        if std::mem::replace(&mut self.halvings, halvings) != halvings {
            self.programs = Programs::new(system, &self.clock, self.slope_floor, self.surrogate, halvings);
        }
        self.is_fine = rate * self.clock.dt < FINE || self.programs.is_bent;

        let (prologue, lanes, mut scratch) = (&self.programs.prologue, self.lanes, Vec::new());
        let per_tile = prologue.outputs().len() * lanes;
        self.loaded.resize(self.tiles() * per_tile, 0.0);
        for (first, rows) in (0..).step_by(lanes).zip(self.loaded.chunks_mut(per_tile)) {
            for lane in 0..lanes.min(system.size - first) {
                let values = prologue.evaluate(&system.parameters_of(tensors, first + lane), &mut scratch);
                // Spare lanes repeat the first, so that they compute nothing slow or strange.
                let own = lane..if lane == 0 { lanes } else { lane + 1 };
                rows.chunks_mut(lanes).zip(values).for_each(|(row, value)| row[own.clone()].fill(value as f32));
            }
        }
        Ok(())
    }

    fn tiles(&self) -> usize {
        self.system.size.div_ceil(self.lanes)
    }

    /// A neuron's tile, and its lane there.
    #[inline(always)]
    fn locate(&self, neuron: usize) -> (usize, usize) {
        (neuron >> self.lanes.trailing_zeros(), neuron & (self.lanes - 1))
    }

    /// The place of a neuron's entry in the row of a variable, among rows like those of the state.
    #[inline(always)]
    fn place(&self, neuron: usize, variable: usize) -> usize {
        let (tile, lane) = self.locate(neuron);
        tile * self.kept() + variable * self.lanes + lane
    }

    /// A tile's first state and its coefficients.
    #[inline(always)]
    fn loaded(&self, tile: usize) -> (&[f32], &[f32]) {
        let length = self.programs.prologue.outputs().len() * self.lanes;
        self.loaded[tile * length..][..length].split_at(self.system.total * self.lanes)
    }

    /// The numbers in a tile's state with its wait.
    #[inline(always)]
    fn kept(&self) -> usize {
        self.programs.inputs.drive * self.lanes
    }

    /// The numbers that a step of a tile leaves on the tape: what it started from, and its level.
    #[inline(always)]
    fn taped(&self) -> [usize; 2] {
        [
            (self.kept() + self.lanes) * usize::from(self.programs.tapes_state),
            self.lanes * usize::from(self.programs.tapes_level),
        ]
    }

    /// A bit for each neuron of a tile whose level lies between two others.
    #[inline(always)]
    fn between<S: Simd>(&self, simd: S, tile: usize, levels: &[f32], [least, most]: [f32; 2]) -> u128 {
        let mut bits = 0;
        for (vector, levels) in levels.as_chunks().0.iter().enumerate() {
            let levels = f32x16::load_array_ref(simd, levels);
            bits |= u128::from((levels.simd_ge(least) & levels.simd_le(most)).to_bitmask()) << (vector * VECTOR);
        }
        bits & u128::MAX >> 128usize.saturating_sub(self.system.size - tile * self.lanes)
    }

    /// Turns `sums`, as in [`Unwound`], into the gradients of the learned parameters.
    pub fn differentiate(&self, tensors: &[Tensor], sums: &[f64], gradients: &mut [Tensor]) -> Result<()> {
        let (system, mut scratch) = (&self.system, Vec::new());
        for (neuron, sums) in sums.chunks(sums.len() / system.size).enumerate().filter(|_| !system.learned.is_empty()) {
            let inputs = [&system.parameters_of(tensors, neuron), sums].concat();
            for (&parameter, gradient) in
                system.learned.iter().zip(self.programs.epilogue.evaluate(&inputs, &mut scratch))
            {
                if !gradient.is_finite() {
                    return Err(system.diverged("gradient", neuron));
                }
                gradients[system.tensors[parameter]][(0, neuron)] = gradient;
            }
        }
        Ok(())
    }
}

/// The places of the bits that are set.
#[inline(always)]
fn set_bits(word: u128) -> impl Iterator<Item = usize> {
    let half = |first: usize| bits::set_bits((word >> first) as u64).map(move |place| first + place);
    half(0).chain(half(64))
}

/// Copies as much as both have.
#[inline(always)]
fn copy_lanes(to: &mut [f32], from: &[f32]) {
    let length = to.len().min(from.len());
    to[..length].copy_from_slice(&from[..length]);
}
