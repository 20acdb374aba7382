//! What the grid engine asks of a population's neurons, a block of 8 at a time.

use fearless_simd::Level;

use super::log::{History, Log};
use super::{LANES, Lanes};
use crate::model::MAX_STATE;

/// A block part way through the forward pass.
#[derive(Clone, Copy, Debug)]
pub struct BlockState {
    /// A bit for each lane that holds a neuron.
    pub live: u8,
    /// The step at which each lane's last hold ends.
    pub release: Lanes,
    pub state: [Lanes; MAX_STATE],
}

/// A block part way through the backward pass.
#[derive(Clone, Copy, Debug)]
pub struct BlockAdjoint {
    /// 1 in lanes that are refractory.
    pub held: Lanes,
    pub adjoint: [Lanes; MAX_STATE],
    /// What the end of each lane's hold adds to the error of the spike that began it.
    pub release_errors: Lanes,
    /// One past the slot of each lane's next spike, going back.
    pub slots: [u32; LANES],
    /// The events of the log that are still to come, going back.
    pub events: (usize, usize),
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

pub trait Cells: Send + Sync {
    fn start(&self, block: usize) -> BlockState;

    /// Runs a block through the whole trial, and replaces `drive[n]` with the voltage after step `n`.
    fn run(&self, level: Level, block: &mut BlockState, drive: &mut [Lanes], log: &mut Log);

    /// Takes all blocks through one step. Adds each event's block and its place in that block's log to `order`.
    fn step(
        &self,
        level: Level,
        step: u32,
        blocks: &mut [BlockState],
        drive: &[Lanes],
        logs: &mut [Log],
        order: &mut Vec<(u32, u32)>,
    );

    /// A block's adjoint at the end of the trial.
    fn end(&self, block: usize, feedback: &Feedback) -> BlockAdjoint;

    /// Runs a block back through the whole trial, and fills `sensitivity`.
    fn rewind(&self, level: Level, block: usize, feedback: &Feedback, sensitivity: &mut [Lanes]);

    /// Takes all blocks back through one step `n`, and writes `g[n + 1] - g[n]` to `differences`.
    fn step_back(&self, level: Level, blocks: &mut [BlockAdjoint], differences: &mut [Lanes]);

    /// Takes a block back across its next event.
    fn cross(&self, level: Level, block: usize, adjoint: &mut BlockAdjoint, feedback: &Feedback);
}
