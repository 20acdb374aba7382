//! Neurons of any model, each with parameters of its own, on the grid.
//!
//! They are stepped by programs made from their equations. Their adjoint needs the state at every step, so the
//! backward pass runs the trial again, onto a *tape* that only its thread keeps.

mod backward;
mod forward;
mod programs;
mod scheme;

pub use self::backward::{Rewinding, Unwound};
pub use self::forward::Stepping;
use self::programs::Programs;
use super::Clock;
use super::clock::FINE;
use crate::Result;
use crate::algebra::{self, VECTOR};
use crate::model::System;
use crate::train::Tensor;

const VECTORS: usize = 4;
/// The neurons in a tile.
const WIDTH: usize = VECTORS * VECTOR;
pub type Tile = algebra::Tile<VECTORS>;

/// The most of its fastest time constant that a part of a step may span, for a linear and for another system.
const LONGEST_PARTS: [f64; 2] = [0.25, 1.0];
const MAX_HALVINGS: [u32; 2] = [30, 5];

pub struct GeneralCells {
    system: System,
    clock: Clock,
    slope_floor: f64,
    programs: Programs,
    halvings: u32,
    /// By tile, the first state and the coefficients.
    loaded: Vec<Tile>,
    /// Whether the change of `g` is stored beside it, as for a fine [`Stepped`](super::Stepped).
    pub is_fine: bool,
}

impl GeneralCells {
    pub fn new(system: &System, clock: &Clock, slope_floor: f64) -> Self {
        let programs = Programs::new(system, clock, slope_floor, 0);
        Self {
            system: system.clone(),
            clock: *clock,
            slope_floor,
            programs,
            halvings: 0,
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
            self.programs = Programs::new(system, &self.clock, self.slope_floor, halvings);
        }
        self.is_fine = rate * self.clock.dt < FINE || self.programs.is_bent;

        let (prologue, mut scratch) = (&self.programs.prologue, Vec::new());
        self.loaded.resize(self.tiles() * prologue.outputs().len(), Tile::splat(0.0));
        for (first, tiles) in (0..).step_by(WIDTH).zip(self.loaded.chunks_mut(prologue.outputs().len())) {
            for lane in 0..WIDTH.min(system.size - first) {
                let values = prologue.evaluate(&system.parameters_of(tensors, first + lane), &mut scratch);
                // Spare lanes repeat the first, so that they compute nothing slow or strange.
                let lanes = lane..if lane == 0 { WIDTH } else { lane + 1 };
                tiles
                    .iter_mut()
                    .zip(values)
                    .for_each(|(tile, value)| tile.lanes_mut()[lanes.clone()].fill(value as f32));
            }
        }
        Ok(())
    }

    fn tiles(&self) -> usize {
        self.system.size.div_ceil(WIDTH)
    }

    /// A tile's first state and its coefficients.
    fn loaded(&self, tile: usize) -> (&[Tile], &[Tile]) {
        let count = self.programs.prologue.outputs().len();
        self.loaded[tile * count..][..count].split_at(self.system.total)
    }

    /// The tiles that one step of one tile leaves on the tape: its state, wait and drive.
    fn taped(&self) -> usize {
        self.programs.inputs.drive + 1
    }

    /// Turns `sums`, as in [`Unwound`], into the gradients of the learned parameters.
    pub fn differentiate(&self, tensors: &[Tensor], sums: &[f64], gradients: &mut [Tensor]) {
        let (system, mut scratch) = (&self.system, Vec::new());
        for (neuron, sums) in sums.chunks(sums.len() / system.size).enumerate().filter(|_| !system.learned.is_empty()) {
            let inputs = [&system.parameters_of(tensors, neuron), sums].concat();
            for (&parameter, gradient) in
                system.learned.iter().zip(self.programs.epilogue.evaluate(&inputs, &mut scratch))
            {
                gradients[system.tensors[parameter]][(0, neuron)] = gradient;
            }
        }
    }
}

/// Copies as much as both have.
#[inline(always)]
fn copy_lanes(to: &mut [f32], from: &[f32]) {
    to.as_chunks_mut::<VECTOR>().0.iter_mut().zip(from.as_chunks().0).for_each(|(to, from)| *to = *from);
}

/// Sets the inputs from number `first` on, as far as the program uses them.
#[inline(always)]
fn feed(machine: &mut algebra::Machine<VECTORS>, program: &algebra::Program, first: usize, tiles: &[Tile]) {
    for (index, (input, tile)) in (first..).zip(machine.inputs()[first..].iter_mut().zip(tiles)) {
        if program.uses(index) {
            *input = *tile;
        }
    }
}
