//! What the grid engine asks of a population's neurons.

use std::ops::Range;

use fearless_simd::Level;

use super::log::{History, Log};
use super::sensitivity::Sensitivity;
use super::{LANES, Lanes};
use crate::Result;
use crate::model::MAX_STATE;

/// Outside cycles this many blocks are stepped side by side, so that none waits for its own last result.
pub const GROUP: usize = 4;

/// A block part way through the forward pass.
#[derive(Clone, Copy, Debug)]
#[repr(align(32))]
pub struct BlockState {
    pub state: [Lanes; MAX_STATE],
    /// The step at which each lane's last hold ends.
    pub release: Lanes,
}

/// Scratch space for the steps that have been taken but not yet searched for events.
#[derive(Default)]
pub struct Recent {
    pub values: Vec<Lanes>,
    /// For each step of a block, a bit for each lane with an event.
    pub marks: Vec<u8>,
    pub marked: Vec<usize>,
}

/// A block part way through the backward pass.
#[derive(Clone, Copy, Debug)]
#[repr(align(32))]
pub struct BlockAdjoint {
    pub adjoint: [Lanes; MAX_STATE],
    /// 1 in lanes that are refractory.
    pub held: Lanes,
    pub cursors: [Cursor; LANES],
}

/// How far a neuron has come back through its events.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cursor {
    /// One past the slot of its next spike.
    pub slot: u32,
    pub held: bool,
    /// What the end of that hold adds to the error of the spike that began it.
    pub release_error: f32,
}

/// What flows back into one population in one trial.
#[derive(Clone, Copy)]
pub struct Feedback<'a> {
    pub history: &'a History,
    /// `dL/dt` by slot.
    pub spike_errors: &'a [f32],
    /// `dL/dmeasure` by neuron, padded to whole blocks; empty but for the output.
    pub measure_errors: &'a [f32],
    /// What each neuron's spikes add to `dL/dV`.
    pub pushes: &'a [f32],
}

/// Linear neurons that are all alike, a block of 8 at a time.
pub trait Cells: Send + Sync {
    /// Runs the blocks from number `first` on through the whole trial, and returns their final states.
    /// Replaces entry `n` of each one's drive with its voltage after step `n`.
    fn run(
        &self,
        level: Level,
        first: usize,
        drives: [&mut [Lanes]; GROUP],
        recent: &mut Recent,
        log: &mut Log,
    ) -> [BlockState; GROUP];

    /// Runs a block back through the whole trial, and fills `sensitivity`.
    fn rewind(&self, level: Level, block: usize, feedback: &Feedback, sensitivity: &mut Sensitivity);

    /// See [`Stepped::is_fine`](super::Stepped).
    fn is_fine(&self) -> bool;

    fn stepping(&self, level: Level) -> Box<dyn Forward + '_>;

    fn rewinding(&self, level: Level, feedback: &Feedback) -> Box<dyn Backward + '_>;
}

/// All neurons of a population, going through a trial a step at a time.
pub trait Forward {
    /// Takes step number `step`. Neurons that never fire, unless they are linear and alike, replace their drive with
    /// their voltage.
    fn step(&mut self, step: u32, drive: &mut [f32], recent: &mut Recent, log: &mut Log);

    fn variables(&self) -> usize;

    /// Part of the present state.
    fn value(&self, variable: usize, neuron: usize) -> f32;
}

/// The same, going back.
pub trait Backward {
    /// The slot of the spike that a neuron crosses next.
    fn next_slot(&self, neuron: usize) -> usize;

    /// Crosses the given `events` of the log, which are of one step.
    fn cross(&mut self, events: Range<usize>, feedback: &Feedback);

    /// Goes back through step `n`, and writes `g[n + 1] - g[n]` to `differences`.
    fn step_back(&mut self, n: u32, differences: &mut [f32]);

    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}
