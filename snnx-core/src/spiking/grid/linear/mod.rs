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
use super::cells::{BlockAdjoint, BlockState, Cells, Feedback, GROUP, Recent};
use super::log::Log;
use super::sensitivity::Sensitivity;
use super::{Clock, LANES, Lanes, Step, Stepped};
use crate::model::{MAX_STATE, SpikeRule};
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
    start: [f32; MAX_STATE],
    stepper: Stepper<M, N>,
    /// Free, then held.
    stretches: [Stretches<N>; 2],
    /// For an integral readout, the measure per unit of the last neuron variable.
    integral_scale: f32,
}

impl<const M: usize, const N: usize> LinearCells<M, N> {
    pub fn new(problem: &Problem, population: usize, clock: &Clock) -> Self {
        let cell = &problem.cells[population];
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
            start: single(&cell.start),
            stepper,
            stretches: [free, held].map(|step| Stretches::new(&step, &cell.arrival, is_fine)),
            integral_scale: problem.integral_scale().unwrap_or(0.0) as f32,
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
    fn start(&self) -> BlockState {
        BlockState { state: self.start.map(|value| [value; LANES]), release: [0.0; LANES] }
    }

    fn run(
        &self,
        level: Level,
        first: usize,
        drives: [&mut [Lanes]; GROUP],
        recent: &mut Recent,
        log: &mut Log,
    ) -> [BlockState; GROUP] {
        let mut blocks = [self.start(); GROUP];
        specialised!(self.run_group(level, first, &mut blocks, drives, recent, log));
        blocks
    }

    fn step(
        &self,
        level: Level,
        step: u32,
        blocks: &mut [BlockState],
        drive: &[Lanes],
        recent: &mut Recent,
        log: &mut Log,
    ) {
        specialised!(self.step_blocks(level, step, blocks, drive, recent, log));
    }

    fn end(&self, block: usize, feedback: &Feedback) -> BlockAdjoint {
        self.final_adjoint(block, feedback)
    }

    fn rewind(&self, level: Level, block: usize, feedback: &Feedback, sensitivity: &mut Sensitivity) {
        if sensitivity.has_changes() {
            dispatch!(level, simd => self.rewind_block::<_, 2>(simd, block, feedback, sensitivity));
        } else {
            dispatch!(level, simd => self.rewind_block::<_, 1>(simd, block, feedback, sensitivity));
        }
    }

    fn step_back(&self, level: Level, blocks: &mut [BlockAdjoint], differences: &mut [Lanes]) {
        specialised!(self.step_blocks_back(level, blocks, differences));
    }

    fn cross(&self, level: Level, blocks: &mut [BlockAdjoint], events: Range<usize>, feedback: &Feedback) {
        dispatch!(level, _ => self.cross_events(blocks, events, feedback));
    }
}
