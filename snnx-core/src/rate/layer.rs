//! The states of one population's units.

use fearless_simd::{Level, dispatch};
use ndarray::{Array2, Array3, Axis, s};

use super::float::Float;
use super::script::{Cue, Script};
use super::{Activation, Averaging, Units};
use crate::data::Role;

/// A population during a batch. Its arrays are [slot, row, padded unit]; a slot is a tick, or one of a few states.
pub struct Layer<F> {
    pub units: Option<Units>,
    /// A row each: the biases, and `dt / tau`.
    pub bias: Vec<F>,
    pub rate: Vec<F>,
    /// The bias and the drive from `is_fixed` layers.
    pub base: Array2<F>,
    /// What is averaged, what that moves towards, and the activations.
    pub averaged: Array3<F>,
    pub pull: Array3<F>,
    pub activations: Array3<F>,
    /// Whether every row is clamped to values that stay as they are.
    pub is_fixed: bool,
}

/// What becomes of targets while the units run.
#[derive(Clone, Copy, PartialEq)]
pub enum Targets {
    Ignored,
    Clamped,
    Nudging(f64),
}

pub fn row<F>(array: &Array3<F>, slot: usize, row: usize) -> &[F] {
    let (_, rows, width) = array.dim();
    &array.as_slice().expect("it is in standard layout")[(slot * rows + row) * width..][..width]
}

/// All rows of one slot.
pub fn flat<F>(array: &mut Array3<F>, slot: usize) -> &mut [F] {
    array.index_axis_mut(Axis(0), slot).into_slice().expect("it is in standard layout")
}

impl Targets {
    pub fn clamps(self, cue: &Cue) -> bool {
        cue.role == Role::Clamp || (cue.role == Role::Target && self == Self::Clamped)
    }
}

impl<F: Float> Layer<F> {
    /// Moves the units from one slot to another, given their drive, which becomes their pull.
    pub fn advance(&mut self, level: Level, units: Units, [from, to]: [usize; 2], pull: &mut [F]) {
        if units.averaging == Averaging::Activation {
            F::activate(level, units.activation, pull);
        }
        let (before, after) = self.averaged.multi_slice_mut((s![from, .., ..], s![to, .., ..]));
        let [before, after] = [before, after].map(|slot| slot.into_slice().expect("a slot is contiguous"));
        let width = self.rate.len();
        dispatch!(level, _ => for ((after, before), pull) in after.chunks_mut(width).zip(before.chunks(width)).zip(pull.chunks(width)) {
            for (((after, &before), &pull), &rate) in after.iter_mut().zip(before).zip(pull).zip(&self.rate) {
                *after = before + rate * (pull - before);
            }
        });
        let activations = flat(&mut self.activations, to);
        activations.copy_from_slice(after);
        if units.averaging == Averaging::Net {
            F::activate(level, units.activation, activations);
        }
    }

    pub fn clamp(&mut self, script: &Script<F>, population: usize, (state, slot): (usize, usize), targets: Targets) {
        let width = self.bias.len();
        for cue in script.at(population, state).filter(|cue| targets.clamps(cue)) {
            let values = script.values(cue, state);
            flat(&mut self.activations, slot)[cue.row * width..][..values.len()].copy_from_slice(values);
            // What is averaged matters only where the clamp ends, or where it is scored. A fixed layer keeps state 0.
            let is_read = cue.scored.contains(&state) || (state == 0 && !cue.scored.is_empty());
            if let Some(units) =
                self.units.filter(|_| state + 1 == cue.states.end || (targets == Targets::Ignored && is_read))
            {
                let averaged = &mut flat(&mut self.averaged, slot)[cue.row * width..];
                averaged.iter_mut().zip(values).for_each(|(averaged, &value)| *averaged = units.averaged_for(value));
            }
        }
    }
}

impl Units {
    /// What a unit that was clamped to `value` goes on from. A net is that of a value within 1% of the range's ends.
    fn averaged_for<F: Float>(self, value: F) -> F {
        match (self.averaging, self.activation) {
            (Averaging::Activation, _) => value,
            (Averaging::Net, Activation::Tanh) => value.max(F::of(-0.98)).min(F::of(0.98)).atanh(),
            (Averaging::Net, Activation::Logistic) => {
                let within = value.max(F::of(0.01)).min(F::of(0.99));
                (within / (F::one() - within)).ln()
            }
        }
    }
}
