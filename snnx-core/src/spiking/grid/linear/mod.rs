//! Blocks of neurons of a linear model, stepped with the exact propagator.
//!
//! `M` is the number of the neuron's variables and `N` that of all; `HOLD` says whether there is a
//! refractory period. Functions that take vectors are inlined into the code that `dispatch!` chooses.
#![allow(clippy::needless_range_loop)] // Indices mirror the equations, and closures might not be inlined.

mod backward;
mod forward;
mod vectors;

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use self::backward::Stretches;
use self::vectors::{Propagator, single};
use super::cells::{Backward, BlockAdjoint, BlockState, Cells, Feedback, Forward, GROUP, Recent};
use super::log::Log;
use super::sensitivity::Sensitivity;
use super::{Clock, LANES, Lanes, Step, Stepped};
use crate::model::{Cell, MAX_STATE, SpikeRule};
use crate::spiking::Problem;

/// The coefficients of a single step.
#[derive(Clone, Copy)]
struct Stepper<const M: usize, const N: usize> {
    free: Propagator<M, N>,
    held: Propagator<M, N>,
    hold: u32,
    /// The free drift, for the rates at the end of a hold.
    drift: Propagator<M, N>,
    /// Free, then held: see [`Step::change`].
    changes: [[f32; N]; 2],
    rule: SpikeRule<f32, M>,
}

pub struct LinearCells<const M: usize, const N: usize> {
    size: usize,
    clock: Clock,
    start: BlockState,
    stepper: Stepper<M, N>,
    /// Free, then held.
    stretches: [Stretches<N>; 2],
    /// For an integral readout, the measure per unit of the last neuron variable.
    integral_scale: f32,
    is_fine: bool,
}

impl<const M: usize, const N: usize> LinearCells<M, N> {
    pub fn new(problem: &Problem, population: usize, cell: &Cell, clock: &Clock) -> Self {
        let Stepped { free, held, hold, is_fine } = Stepped::new(cell, clock);
        let stepper = Stepper {
            free: Propagator::new(&free),
            held: Propagator::new(&held),
            hold,
            drift: Propagator::new(&Step { map: cell.drift, response: [0.0; MAX_STATE] }),
            changes: [free, held].map(|step| single(&step.change(&cell.arrival))),
            rule: SpikeRule::new(cell, hold > 0, problem.slope_floor),
        };
        Self {
            size: problem.network.populations[population].size,
            clock: *clock,
            start: BlockState {
                state: single::<MAX_STATE>(&cell.start).map(|value| [value; LANES]),
                release: [0.0; LANES],
            },
            stepper,
            stretches: [free, held].map(|step| Stretches::new(&step, &cell.arrival, is_fine)),
            integral_scale: problem.integral_scale().unwrap_or(0.0) as f32,
            is_fine,
        }
    }
}

/// Calls the version of a kernel for this processor, with or without holds.
macro_rules! specialised {
    ($cells:ident.$kernel:ident($level:expr, $($argument:expr),*)) => {
        if $cells.stepper.hold > 0 {
            dispatch!($level, simd => $cells.$kernel::<_, true>(simd, $($argument),*))
        } else {
            dispatch!($level, simd => $cells.$kernel::<_, false>(simd, $($argument),*))
        }
    };
}

impl<const M: usize, const N: usize> Cells for LinearCells<M, N> {
    fn run(
        &self,
        level: Level,
        first: usize,
        drives: [&mut [Lanes]; GROUP],
        recent: &mut Recent,
        log: &mut Log,
    ) -> [BlockState; GROUP] {
        let mut blocks = [self.start; GROUP];
        specialised!(self.run_group(level, first, &mut blocks, drives, recent, log));
        blocks
    }

    fn rewind(&self, level: Level, block: usize, feedback: &Feedback, sensitivity: &mut Sensitivity) {
        if sensitivity.has_changes() {
            dispatch!(level, simd => self.rewind_block::<_, 2>(simd, block, feedback, sensitivity));
        } else {
            dispatch!(level, simd => self.rewind_block::<_, 1>(simd, block, feedback, sensitivity));
        }
    }

    fn is_fine(&self) -> bool {
        self.is_fine
    }

    fn stepping(&self, level: Level) -> Box<dyn Forward + '_> {
        Box::new(Blocks { cells: self, level, blocks: vec![self.start; self.size.div_ceil(LANES)] })
    }

    fn rewinding(&self, level: Level, feedback: &Feedback) -> Box<dyn Backward + '_> {
        let blocks = (0..self.size.div_ceil(LANES)).map(|block| self.final_adjoint(block, feedback)).collect();
        Box::new(Blocks { cells: self, level, blocks })
    }
}

/// All blocks, part way through a trial.
struct Blocks<'a, const M: usize, const N: usize, Block> {
    cells: &'a LinearCells<M, N>,
    level: Level,
    blocks: Vec<Block>,
}

impl<const M: usize, const N: usize> Forward for Blocks<'_, M, N, BlockState> {
    fn step(&mut self, step: u32, drive: &mut [f32], recent: &mut Recent, log: &mut Log) {
        let Self { cells, level, blocks } = self;
        specialised!(cells.step_blocks(*level, step, blocks, drive.as_chunks().0, recent, log));
    }

    fn variables(&self) -> usize {
        N
    }

    fn value(&self, variable: usize, neuron: usize) -> f32 {
        self.blocks[neuron / LANES].state[variable][neuron % LANES]
    }
}

impl<const M: usize, const N: usize> Backward for Blocks<'_, M, N, BlockAdjoint> {
    fn next_slot(&self, neuron: usize) -> usize {
        self.blocks[neuron / LANES].cursors[neuron % LANES].slot as usize - 1
    }

    fn cross(&mut self, events: Range<usize>, feedback: &Feedback) {
        dispatch!(self.level, _ => self.cells.cross_events(&mut self.blocks, events, feedback));
    }

    fn step_back(&mut self, _: u32, differences: &mut [f32]) {
        let Self { cells, level, blocks } = self;
        specialised!(cells.step_blocks_back(*level, blocks, differences.as_chunks_mut().0));
    }
}
