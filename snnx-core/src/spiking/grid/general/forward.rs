//! Any neurons, forward.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};

use super::{GeneralCells, Tile, VECTORS, WIDTH, copy_lanes, feed};
use crate::algebra::{Machine, VECTOR};
use crate::model::VOLTAGE;
use crate::spiking::grid::LANES;
use crate::spiking::grid::cells::{Forward, Recent};
use crate::spiking::grid::log::{Event, EventKind, Log};

pub struct Stepping<'a> {
    cells: &'a GeneralCells,
    level: Level,
    machine: Machine<'a, VECTORS>,
    /// By step if it is kept, and by tile.
    tape: &'a mut [Tile],
    /// The tiles from one step to the next on the tape: 0 if only the present is kept.
    stride: usize,
}

impl<'a> Stepping<'a> {
    pub fn new(cells: &'a GeneralCells, level: Level, tape: &'a mut Vec<Tile>, keeps_tape: bool) -> Self {
        let row = cells.tiles() * cells.taped();
        let stride = if keeps_tape { row } else { 0 };
        let length = row + stride * cells.clock.steps as usize;
        tape.resize(length.max(tape.len()), Tile::splat(0.0));
        for (tile, taped) in tape[..row].chunks_mut(cells.taped()).enumerate() {
            taped.fill(Tile::splat(0.0));
            taped[..cells.system.total].copy_from_slice(cells.loaded(tile).0);
        }
        Self { cells, level, machine: Machine::new(&cells.programs.forward, level), tape: &mut tape[..length], stride }
    }

    #[inline(always)]
    fn step_tiles<S: Simd>(&mut self, simd: S, step: u32, drive: &mut [f32], log: &mut Log) {
        let Self { cells, machine, tape, stride, .. } = self;
        let (programs, kept) = (&cells.programs, cells.programs.inputs.drive);
        let least_rise = (cells.slope_floor * cells.clock.dt) as f32;
        for (tile, drive) in drive.chunks_mut(WIDTH).take(cells.tiles()).enumerate() {
            let now = step as usize * *stride + tile * cells.taped();
            copy_lanes(tape[now + kept].lanes_mut(), drive);
            feed(machine, &programs.forward, 0, &tape[now..=now + kept]);
            if step == 0 || cells.tiles() > 1 {
                feed(machine, &programs.forward, programs.inputs.coefficients, cells.loaded(tile).1);
            }
            machine.run();
            for (output, next) in tape[now + *stride..][..kept].iter_mut().enumerate() {
                *next = *machine.output(output);
            }
            copy_lanes(drive, machine.output(VOLTAGE).lanes());

            let mut fired = 0;
            for (vector, levels) in machine.output(kept).0.iter().enumerate() {
                fired |= f32x16::load_array_ref(simd, levels).simd_ge(0.0).to_bitmask() << (vector * VECTOR);
            }
            fired &= u64::MAX >> WIDTH.saturating_sub(cells.system.size - tile * WIDTH);
            while fired != 0 {
                let lane = fired.trailing_zeros() as usize;
                fired &= fired - 1;
                let (block, kind) = (((tile * WIDTH + lane) / LANES) as u16, EventKind::Spike);
                log.events.push(Event { step: step + 1, block, lane: (lane % LANES) as u8, kind });
                log.grazing += usize::from(machine.output(kept + 1).lanes()[lane] < least_rise);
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

    fn value(&self, step: u32, variable: usize, neuron: usize) -> f32 {
        self.tape[step as usize * self.stride + neuron / WIDTH * self.cells.taped() + variable].lanes()[neuron % WIDTH]
    }
}
