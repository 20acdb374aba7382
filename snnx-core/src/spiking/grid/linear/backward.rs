//! Linear neurons, backward.
//!
//! Between its events a neuron's adjoint only decays. So once its spikes' errors are known, it goes from event
//! to event in one move, and vectors run along time: a stretch of `g` is a sum of tabulated responses.

use std::array::from_fn;
use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, f32x16};

use super::vectors::{leading, load, overlay, store};
use super::{LinearCells, Stepper};
use crate::model::{Affine, Jump, MAX_STATE, VOLTAGE, dot};
use crate::spiking::grid::cells::{BlockAdjoint, Cursor, Feedback};
use crate::spiking::grid::log::{Event, EventKind};
use crate::spiking::grid::sensitivity::{LEAD, Sensitivity};
use crate::spiking::grid::{LANES, Lanes, Step};
use crate::spiking::prefetch::prefetch;

/// What becomes of an adjoint over up to `LEAD` steps without an event.
#[repr(align(64))]
pub struct Stretches<const N: usize> {
    /// For each variable of the adjoint, the `LEAD` steps of a sensitivity's row that it gives before it.
    responses: [[f32; 2 * LEAD]; N],
    /// `powers[k][column][row]` takes it `k` steps back.
    powers: [[[f32; N]; N]; LEAD + 1],
}

impl<const N: usize> Stretches<N> {
    pub fn new(step: &Step, arrival: &[f64; MAX_STATE], with_changes: bool) -> Self {
        let maps: Vec<_> =
            std::iter::successors(Some(Affine::identity()), |map| Some(step.map.after(map))).take(LEAD + 1).collect();
        let g = |row: usize, step: usize| dot(&maps[LEAD.saturating_sub(step)].matrix[row], arrival);
        let entry = |row, k: usize| match (with_changes, k % 2) {
            (false, _) => g(row, k),
            (true, 0) => g(row, k / 2),
            (true, _) => g(row, k / 2 + 1) - g(row, k / 2),
        };
        Self {
            responses: from_fn(|row| from_fn(|k| entry(row, k) as f32)),
            powers: from_fn(|k| from_fn(|column| from_fn(|row| maps[k].matrix[row][column] as f32))),
        }
    }

    /// Fills `g` with the `LEAD` steps before `p`, and takes `p` back by `steps` of them.
    #[inline(always)]
    fn rewind<S: Simd, const M: usize>(&self, simd: S, p: &mut [f32; N], steps: usize, g: &mut [f32]) {
        for part in (0..g.len()).step_by(16) {
            let mut sum = f32x16::splat(simd, -0.0);
            for row in 0..N {
                sum = f32x16::from_slice(simd, &self.responses[row][part..][..16]).mul_add(p[row], sum);
            }
            sum.store_slice(&mut g[part..][..16]);
        }
        let (later, power) = (*p, &self.powers[steps]);
        for column in 0..N {
            p[column] =
                (0..if column < M { M } else { N }).fold(-0.0, |sum, row| sum + later[row] * power[column][row]);
        }
    }
}

impl<const M: usize, const N: usize> LinearCells<M, N> {
    pub(super) fn final_adjoint(&self, block: usize, feedback: &Feedback) -> BlockAdjoint {
        let (spikes, hold) = (&feedback.history.spikes, self.stepper.hold);
        let cursors: [Cursor; LANES] = from_fn(|lane| {
            let [first, slot] = [0, 1].map(|next| spikes.starts()[self.size.min(block * LANES + lane + next)]);
            let held = hold > 0 && slot > first && spikes.steps()[slot as usize - 1] + hold > self.clock.steps;
            Cursor { slot, held, release_error: 0.0 }
        });
        let mut adjoint = [[0.0; LANES]; MAX_STATE];
        if let Some(errors) = feedback.measure_errors.as_chunks::<LANES>().0.get(block) {
            adjoint[M - 1] = errors.map(|error| error * self.integral_scale);
        }
        BlockAdjoint { adjoint, held: cursors.map(|cursor| cursor.held.into()), cursors }
    }

    /// `STRIDE` is the number of values that `sensitivity` has for each step.
    #[inline(always)]
    pub(super) fn rewind_block<S: Simd, const STRIDE: usize>(
        &self,
        simd: S,
        block: usize,
        feedback: &Feedback,
        sensitivity: &mut Sensitivity,
    ) {
        let (end, history, stepper) = (self.final_adjoint(block, feedback), feedback.history, self.stepper);
        let [first, last] =
            [block, block + 1].map(|block| history.events.starts()[self.size.min(block * LANES)] as usize);
        for (slot, &index) in (first..).zip(&history.events.items()[first..last]) {
            history.log.prefetch::<M>(index as usize);
            prefetch(feedback.spike_errors.as_ptr().wrapping_add(slot));
        }
        for lane in 0..LANES {
            let (neuron, row) = (block * LANES + lane, sensitivity.row_mut(lane));
            let events = if neuron < self.size { history.events.of(neuron) } else { &[] };
            let (mut p, mut cursor): ([f32; N], _) = (from_fn(|k| end.adjoint[k][lane]), end.cursors[lane]);
            // Without a loss on the final state, the adjoint is zero after the last event.
            let last = events.last().map_or(0, |&index| history.log.events[index as usize].step);
            let mut step = if p[M - 1] == 0.0 { last } else { self.clock.steps } as usize;
            row[STRIDE * (LEAD + step)..].fill(0.0);
            let mut events = events.iter().rev();
            loop {
                let event = events.next().map(|&index| history.log.get(index as usize));
                let stop = event.map_or(0, |event| event.0.step as usize);
                // What is written past the event is overwritten by the next stretch.
                loop {
                    let steps = LEAD.min(step - stop);
                    self.stretches[usize::from(cursor.held)].rewind::<S, M>(
                        simd,
                        &mut p,
                        steps,
                        &mut row[STRIDE * step..][..STRIDE * LEAD],
                    );
                    step -= steps;
                    if step == stop {
                        break;
                    }
                }
                let Some((event, jump)) = event else { break };
                let before = stepper.cross(event, &jump, leading(&p), &mut cursor, feedback);
                p[..M].copy_from_slice(&before);
            }
        }
    }

    #[inline(always)]
    pub(super) fn step_blocks_back<S: Simd, const HOLD: bool>(
        &self,
        simd: S,
        blocks: &mut [BlockAdjoint],
        differences: &mut [Lanes],
    ) {
        let stepper = self.stepper;
        for (block, difference) in blocks.iter_mut().zip(differences) {
            let later = load(simd, &block.adjoint);
            let mut p = stepper.free.backward(simd, &later);
            let mut change = [f32x8::splat(simd, -0.0); 2];
            for k in 0..N {
                change = [
                    later[k].mul_add(stepper.changes[0][k], change[0]),
                    later[k].mul_add(stepper.changes[1][k], change[1]),
                ];
            }
            if HOLD {
                let held = f32x8::load_array_ref(simd, &block.held).simd_gt(0.0);
                overlay(&mut p, held, stepper.held.backward(simd, &later));
                change[0] = held.select(change[1], change[0]);
            }
            change[0].store_array(difference);
            store(&p, &mut block.adjoint);
        }
    }

    #[inline(always)]
    pub(super) fn cross_events(&self, blocks: &mut [BlockAdjoint], events: Range<usize>, feedback: &Feedback) {
        for index in events.rev() {
            let (event, jump) = feedback.history.log.get(index);
            let (block, lane) = (&mut blocks[usize::from(event.block)], usize::from(event.lane) % LANES);
            let before = self.stepper.cross(
                event,
                &jump,
                from_fn(|k| block.adjoint[k][lane]),
                &mut block.cursors[lane],
                feedback,
            );
            for k in 0..M {
                block.adjoint[k][lane] = before[k];
            }
            block.held[lane] = block.cursors[lane].held.into();
        }
    }
}

impl<const M: usize, const N: usize> Stepper<M, N> {
    /// The adjoint of a neuron's own variables before an event, from that after it.
    #[inline(always)]
    fn cross(
        &self,
        event: Event,
        jump: &Jump<f32, M>,
        mut p: [f32; M],
        cursor: &mut Cursor,
        feedback: &Feedback,
    ) -> [f32; M] {
        match event.kind {
            EventKind::Spike => {
                cursor.slot -= 1;
                cursor.held = false;
                p = self.rule.before_spike(
                    jump,
                    &p,
                    feedback.spike_errors[cursor.slot as usize] + cursor.release_error,
                );
                p[VOLTAGE] += feedback.pushes[event.neuron()];
            }
            EventKind::Release => (cursor.held, cursor.release_error) = (true, jump.cost(&p)),
            EventKind::Peak => p[VOLTAGE] += jump.shift[0] * feedback.measure_errors[event.neuron()],
        }
        p
    }
}
