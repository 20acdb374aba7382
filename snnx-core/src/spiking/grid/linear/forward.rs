//! Linear neurons, forward.
//!
//! Spikes are too irregular for a branch predictor. So a step has no branch: it notes its values and
//! marks the lanes in which something happened. The marks become events afterwards.

use std::array::from_fn;

use fearless_simd::f32x8;
use fearless_simd::prelude::*;

use super::vectors::{leading, load, overlay, store};
use super::{LinearCells, Stepper};
use crate::model::{Jump, VOLTAGE};
use crate::spiking::bits::list_bits;
use crate::spiking::grid::cells::{BlockState, GROUP, Recent};
use crate::spiking::grid::log::{Event, EventKind, Log};
use crate::spiking::grid::{LANES, Lanes};

/// The steps that are taken before their marks are turned into events.
const TILE: usize = 32;

/// Of one step of a block, its neuron variables before and after; in a held lane, their free rates after.
type Values<const M: usize> = [[Lanes; M]; 2];

/// Room for `count` steps of blocks: for their values, their marks, and the marks of those that are releases.
#[inline(always)]
fn room<const M: usize>(recent: &mut Recent, count: usize) -> (&mut [Values<M>], &mut [u8], &mut [u8]) {
    let padded = count.next_multiple_of(8);
    recent.values.resize(count * 2 * M, [0.0; LANES]);
    recent.marks.resize(2 * padded, 0);
    let (marks, releases) = recent.marks.split_at_mut(padded);
    marks[padded - 8..].fill(0);
    (&mut recent.values.as_chunks_mut().0.as_chunks_mut().0[..count], &mut marks[..count], &mut releases[..count])
}

impl<const M: usize, const N: usize> LinearCells<M, N> {
    #[inline(always)]
    pub(super) fn run_group<S: Simd, const HOLD: bool>(
        &self,
        simd: S,
        first: usize,
        blocks: &mut [BlockState; GROUP],
        mut drives: [&mut [Lanes]; GROUP],
        recent: &mut Recent,
        log: &mut Log,
    ) {
        let steps = self.clock.steps as usize;
        for start in (0..steps).step_by(TILE) {
            let length = TILE.min(steps - start);
            let tiles = drives.each_mut().map(|drive| &mut drive[start..][..length]);
            let (values, marks, releases) = room(recent, length * GROUP);
            // Copies, which can stay in registers.
            let stepper = self.stepper;
            let mut states = [(load(simd, &blocks[0].state), f32x8::splat(simd, 0.0)); GROUP];
            for k in 0..GROUP {
                states[k] = (load(simd, &blocks[k].state), f32x8::load_array_ref(simd, &blocks[k].release));
            }
            let notes = values.as_chunks_mut::<GROUP>().0.iter_mut().zip(marks.as_chunks_mut::<GROUP>().0);
            for (offset, (values, marks)) in (0..length).zip(notes) {
                for k in 0..GROUP {
                    let ((x, release), end) = (&mut states[k], (start + offset + 1) as f32);
                    let released;
                    (marks[k], released) =
                        stepper.advance::<S, HOLD>(simd, end, x, release, &tiles[k][offset], &mut values[k]);
                    if HOLD {
                        releases[offset * GROUP + k] = released;
                    }
                    x[VOLTAGE].store_array(&mut tiles[k][offset]);
                }
            }
            for k in 0..GROUP {
                store(&states[k].0, &mut blocks[k].state);
                states[k].1.store_array(&mut blocks[k].release);
            }
            self.log_marked::<HOLD>(recent, log, |index| ((start + index / GROUP + 1) as u32, first + index % GROUP));
        }
    }

    #[inline(always)]
    pub(super) fn step_blocks<S: Simd, const HOLD: bool>(
        &self,
        simd: S,
        step: u32,
        blocks: &mut [BlockState],
        drive: &[Lanes],
        recent: &mut Recent,
        log: &mut Log,
    ) {
        let (values, marks, releases) = room(recent, blocks.len());
        let (stepper, end) = (self.stepper, (step + 1) as f32);
        for (index, (block, drive)) in blocks.iter_mut().zip(drive).enumerate() {
            let (mut x, mut release) = (load(simd, &block.state), f32x8::load_array_ref(simd, &block.release));
            let released;
            (marks[index], released) =
                stepper.advance::<S, HOLD>(simd, end, &mut x, &mut release, drive, &mut values[index]);
            store(&x, &mut block.state);
            if HOLD {
                release.store_array(&mut block.release);
                releases[index] = released;
            }
        }
        self.log_marked::<HOLD>(recent, log, |index| (step + 1, index));
    }

    /// Turns the marks into events. `locate` gives the step and the block of a mark's place.
    #[inline(always)]
    fn log_marked<const HOLD: bool>(&self, recent: &mut Recent, log: &mut Log, locate: impl Fn(usize) -> (u32, usize)) {
        let values: &[Values<M>] = recent.values.as_chunks().0.as_chunks().0;
        let (marks, releases) = recent.marks.split_at(recent.marks.len() / 2);
        for &bit in list_bits::<4>(marks.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)), &mut recent.marked)
        {
            let (index, lane) = (bit / LANES, bit % LANES);
            let (step, block) = locate(index);
            if block * LANES + lane >= self.size {
                continue;
            }
            let [before, after] = [0, 1].map(|part| from_fn(|k| values[index][part][k][lane]));
            let (kind, (jump, grazes)) = if HOLD && releases[index] >> lane & 1 == 1 {
                (EventKind::Release, (self.stepper.rule.at_release(&after), false))
            } else {
                (EventKind::Spike, self.spike_between(&before, &after))
            };
            log.grazing += usize::from(grazes);
            log.push(Event { step, block: block as u16, lane: lane as u8, kind }, &jump);
        }
    }

    /// The crossing lies on the secant: unlike the drift at a grid point, its slope is never negative.
    #[inline(always)]
    fn spike_between(&self, before: &[f32; M], after: &[f32; M]) -> (Jump<f32, M>, bool) {
        let (from, to) = (self.stepper.rule.level(before), self.stepper.rule.level(after));
        // A reset that keeps the overshoot may have left it above threshold.
        let share = if from < 0.0 { from / (from - to) } else { 0.0 };
        let state = from_fn(|k| before[k] + share * (after[k] - before[k]));
        self.stepper.rule.at_spike(&state, &from_fn(|k| (after[k] - before[k]) * self.clock.steps_per_ms))
    }
}

impl<const M: usize, const N: usize> Stepper<M, N> {
    /// The step that leads to step number `end`. Returns the lanes with an event, and those whose hold ends.
    #[inline(always)]
    fn advance<S: Simd, const HOLD: bool>(
        &self,
        simd: S,
        end: f32,
        x: &mut [f32x8<S>; N],
        release: &mut f32x8<S>,
        drive: &Lanes,
        values: &mut Values<M>,
    ) -> (u8, u8) {
        let (before, drive) = (*x, f32x8::load_array_ref(simd, drive));
        *x = self.free.forward(&before, drive);
        let mut fired = self.rule.is_above(&leading(x), |level, bar| level.simd_ge(bar));
        let (mut noted, mut released) = (*x, 0);
        if HOLD {
            let held = release.simd_ge(end);
            overlay(x, held, self.held.forward(&before, drive));
            overlay(&mut noted, held, self.drift.forward(x, drive));
            fired &= !held;
            released = release.simd_eq(end).to_bitmask() as u8;
            *release = fired.select(f32x8::splat(simd, end + self.hold as f32), *release);
        }
        for k in 0..M {
            before[k].store_array(&mut values[0][k]);
            noted[k].store_array(&mut values[1][k]);
        }
        let reset = self.rule.after_reset(&leading(x));
        overlay(x, fired, reset);
        (fired.to_bitmask() as u8 | released, released)
    }
}
