//! Any neurons, forward.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::{GeneralCells, copy_lanes, set_bits};
use crate::algebra::Machine;
use crate::spiking::grid::LANES;
use crate::spiking::grid::cells::{Forward, Recent};
use crate::spiking::grid::log::{Event, EventKind, Log};

pub struct Stepping<'a> {
    cells: &'a GeneralCells,
    level: Level,
    machine: Machine<'a>,
    /// By tile, the present state and wait.
    states: Vec<f32>,
    /// By step and tile.
    tape: Option<&'a mut Vec<f32>>,
}

impl<'a> Stepping<'a> {
    pub fn new(cells: &'a GeneralCells, level: Level, mut tape: Option<&'a mut Vec<f32>>) -> Self {
        let mut states = vec![0.0; cells.tiles() * cells.kept()];
        states.chunks_mut(cells.kept()).enumerate().for_each(|(tile, state)| copy_lanes(state, cells.loaded(tile).0));
        tape.iter_mut().for_each(|tape| tape.clear());
        Self { cells, level, machine: Machine::new(&cells.programs.forward, level, cells.lanes), states, tape }
    }

    /// Takes a tile through a step, and returns its outputs.
    #[inline(always)]
    fn advance(&mut self, step: u32, tile: usize, drive: &[f32]) -> &[f32] {
        let Self { cells, machine, states, tape, .. } = self;
        let (state, inputs) = (&mut states[tile * cells.kept()..][..cells.kept()], &cells.programs.inputs);
        copy_lanes(machine.inputs(0), state);
        copy_lanes(machine.inputs(inputs.drive), drive);
        if let Some(tape) = tape {
            tape.extend_from_slice(&machine.inputs(0)[..cells.taped()[0]]);
        }
        if step == 0 || cells.tiles() > 1 {
            machine.feed(inputs.coefficients, cells.loaded(tile).1);
        }
        let outputs = machine.run();
        copy_lanes(state, outputs);
        if let Some(tape) = tape {
            tape.extend_from_slice(&outputs[state.len()..][..cells.taped()[1]]);
        }
        outputs
    }

    /// Takes all steps again for the sake of the tape, given the drive of each.
    pub fn replay<'d>(mut self, drives: impl Iterator<Item = &'d [f32]>) {
        for (step, drive) in (0..).zip(drives) {
            for (tile, drive) in drive.chunks(self.cells.lanes).take(self.cells.tiles()).enumerate() {
                self.advance(step, tile, drive);
            }
        }
    }

    #[inline(always)]
    fn step_tiles<S: Simd>(&mut self, simd: S, step: u32, drive: &mut [f32], log: &mut Log) {
        let (cells, lanes) = (self.cells, self.cells.lanes);
        let least_rise = (cells.slope_floor * cells.clock.dt) as f32;
        for (tile, drive) in drive.chunks_mut(lanes).take(cells.tiles()).enumerate() {
            let outputs = self.advance(step, tile, drive);
            if !cells.system.fires() {
                copy_lanes(drive, outputs);
                continue;
            }
            let (levels, rises) = outputs[cells.kept()..].split_at(lanes);
            if let Some(surrogate) = &cells.surrogate
                && cells.between(simd, tile, levels, [-surrogate.reach(), f32::INFINITY]) != 0
            {
                log.last_near = step + 1;
            }
            for lane in set_bits(cells.between(simd, tile, levels, [0.0, f32::INFINITY])) {
                let (block, kind) = (((tile * lanes + lane) / LANES) as u16, EventKind::Spike);
                log.events.push(Event { step: step + 1, block, lane: (lane % LANES) as u8, kind });
                log.grazing += usize::from(rises[lane] < least_rise);
            }
        }
    }
}

impl Forward for Stepping<'_> {
    fn step(&mut self, step: u32, drive: &mut [f32], _: &mut Recent, log: &mut Log) {
        dispatch!(self.level, simd => self.step_tiles(simd, step, drive, log));
    }

    fn variables(&self) -> usize {
        self.cells.system.total
    }

    fn value(&self, variable: usize, neuron: usize) -> f32 {
        self.states[self.cells.place(neuron, variable)]
    }
}
