//! Blocks of neurons of a linear model, stepped with the exact propagator.
//!
//! `M` is the number of the neuron's variables and `N` that of all. Functions that take vectors are
//! inlined into the code that `dispatch!` chooses for the processor.
#![allow(clippy::needless_range_loop)] // Indices mirror the equations, and closures would not be inlined.

use std::array::from_fn;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x8, mask32x8};

use super::cells::{BlockAdjoint, BlockState, Cells, Feedback};
use super::clock::{Clock, Step, Stepped};
use super::log::{Event, EventKind, Log};
use super::{LANES, Lanes};
use crate::model::{Crossing, MAX_STATE, SpikeRule, VOLTAGE};
use crate::spiking::Problem;

#[derive(Clone, Copy)]
struct Propagator<const M: usize, const N: usize> {
    matrix: [[f32; N]; N],
    offset: [f32; N],
    response: [f32; N],
}

impl<const M: usize, const N: usize> Propagator<M, N> {
    fn new(step: &Step) -> Self {
        Self {
            matrix: from_fn(|row| single(&step.map.matrix[row])),
            offset: single(&step.map.offset),
            response: single(&step.response),
        }
    }

    /// Each variable's own term comes last, so one step waits for just one operation of the step before.
    #[inline(always)]
    fn forward<S: Simd>(&self, x: &[f32x8<S>; N], drive: f32x8<S>) -> [f32x8<S>; N] {
        let mut next = *x;
        for row in 0..N {
            let mut sum = drive.mul_add(self.response[row], self.offset[row]);
            for column in (if row < M { 0 } else { M }..N).rev() {
                if column != row {
                    sum = x[column].mul_add(self.matrix[row][column], sum);
                }
            }
            next[row] = x[row].mul_add(self.matrix[row][row], sum);
        }
        next
    }

    #[inline(always)]
    fn backward<S: Simd>(&self, simd: S, p: &[f32x8<S>; N]) -> [f32x8<S>; N] {
        let mut earlier = *p;
        for column in 0..N {
            // Adding to -0 is no operation at all.
            let mut sum = f32x8::splat(simd, -0.0);
            for row in 0..if column < M { M } else { N } {
                if row != column {
                    sum = p[row].mul_add(self.matrix[row][column], sum);
                }
            }
            earlier[column] = p[column].mul_add(self.matrix[column][column], sum);
        }
        earlier
    }
}

#[derive(Clone, Copy)]
pub struct LinearCells<const M: usize, const N: usize> {
    size: usize,
    clock: Clock,
    start: [f32; MAX_STATE],
    free: Propagator<M, N>,
    held: Propagator<M, N>,
    hold: u32,
    /// The free drift, for the rates at the end of a hold.
    drift: Propagator<M, N>,
    arrival: [f32; N],
    rule: SpikeRule<f32, M>,
    /// For an integral readout, the measure per unit of the last neuron variable.
    integral_scale: f32,
}

fn single<const N: usize>(values: &[f64; MAX_STATE]) -> [f32; N] {
    from_fn(|k| values[k] as f32)
}

#[inline(always)]
fn load<S: Simd, const N: usize>(simd: S, stored: &[Lanes; MAX_STATE]) -> [f32x8<S>; N] {
    let mut vectors = [f32x8::splat(simd, 0.0); N];
    for k in 0..N {
        vectors[k] = f32x8::load_array_ref(simd, &stored[k]);
    }
    vectors
}

#[inline(always)]
fn store<S: Simd, const N: usize>(vectors: &[f32x8<S>; N], stored: &mut [Lanes; MAX_STATE]) {
    for k in 0..N {
        vectors[k].store_array(&mut stored[k]);
    }
}

/// Replaces the leading vectors of `values` with `chosen` in the lanes of `mask`.
#[inline(always)]
fn overlay<S: Simd, const K: usize>(values: &mut [f32x8<S>], mask: mask32x8<S>, chosen: [f32x8<S>; K]) {
    for k in 0..K {
        values[k] = mask.select(chosen[k], values[k]);
    }
}

#[inline(always)]
fn leading<T: Copy, const M: usize>(values: &[T]) -> [T; M] {
    *values.first_chunk().expect("the neuron's variables are part of the state")
}

impl<const M: usize, const N: usize> LinearCells<M, N> {
    pub fn new(problem: &Problem, population: usize, clock: &Clock) -> Self {
        let cell = &problem.cells[population];
        let stepped = Stepped::new(cell, clock);
        Self {
            size: problem.network.populations[population].size,
            clock: *clock,
            start: single(&cell.start),
            free: Propagator::new(&stepped.free),
            held: Propagator::new(&stepped.held),
            hold: stepped.hold,
            drift: Propagator::new(&Step { map: cell.drift, response: [0.0; MAX_STATE] }),
            arrival: single(&cell.arrival),
            rule: SpikeRule::new(cell, stepped.hold > 0, problem.slope_floor),
            integral_scale: problem.integral_scale().unwrap_or(0.0) as f32,
        }
    }

    /// Step number `step`. Returns whether there were events.
    #[inline(always)]
    #[allow(clippy::too_many_arguments)]
    fn advance<S: Simd>(
        &self,
        simd: S,
        step: u32,
        x: &mut [f32x8<S>; N],
        release: &mut Lanes,
        live: u8,
        drive: &Lanes,
        log: &mut Log,
    ) -> bool {
        let (before, drive) = (*x, f32x8::load_array_ref(simd, drive));
        *x = self.free.forward(&before, drive);
        let mut fired = self.rule.level(&leading(x)).simd_ge(0.0);
        let mut released = 0;
        if self.hold > 0 {
            let ends = f32x8::load_array_ref(simd, release);
            let held = ends.simd_gt(step as f32);
            overlay(x, held, self.held.forward(&before, drive));
            fired &= !held;
            released = ends.simd_eq((step + 1) as f32).to_bitmask() as u8;
        }
        let lanes = fired.to_bitmask() as u8;
        if lanes | released == 0 {
            return false;
        }
        if released != 0 {
            let rates = self.drift.forward(x, drive);
            record(log, EventKind::Release, step + 1, released & live, leading::<_, M>(x), leading(&rates), |_| false);
        }
        // The crossing lies on the secant: unlike the drift at a grid point, its slope is never negative.
        let (from, to) = (self.rule.level(&leading(&before)), self.rule.level(&leading(x)));
        let (share, mut state, mut rates) = (from / (from - to), leading::<_, M>(x), leading::<_, M>(x));
        for k in 0..M {
            let change = x[k] - before[k];
            (state[k], rates[k]) = (share.mul_add(change, before[k]), change * self.clock.steps_per_ms);
        }
        record(log, EventKind::Spike, step + 1, lanes & live, state, rates, |crossing| self.rule.grazes(crossing));
        let reset = self.rule.after_reset(&leading(x));
        overlay(x, fired, reset);
        if self.hold > 0 {
            let ends = f32x8::splat(simd, (step + 1 + self.hold) as f32);
            fired.select(ends, f32x8::load_array_ref(simd, release)).store_array(release);
        }
        true
    }

    /// One step back. Returns the sensitivity to arrivals there.
    #[inline(always)]
    fn retreat<S: Simd>(&self, simd: S, p: &mut [f32x8<S>; N], held: &Lanes) -> f32x8<S> {
        let later = *p;
        *p = self.free.backward(simd, &later);
        if self.hold > 0 {
            overlay(p, f32x8::load_array_ref(simd, held).simd_gt(0.0), self.held.backward(simd, &later));
        }
        self.sensitivity(p)
    }

    #[inline(always)]
    fn sensitivity<S: Simd>(&self, p: &[f32x8<S>; N]) -> f32x8<S> {
        let mut g = p[M] * self.arrival[M];
        for k in M + 1..N {
            g = p[k].mul_add(self.arrival[k], g);
        }
        g
    }

    /// Takes `p` back across the block's next event. All lanes are worked out, and one is kept.
    #[inline(always)]
    fn cross_event<S: Simd>(
        &self,
        simd: S,
        block: usize,
        p: &mut [f32x8<S>; N],
        rest: &mut BlockAdjoint,
        feedback: &Feedback,
    ) {
        rest.events.1 -= 1;
        let log = &feedback.history.log;
        let (event, values) = (log.events[rest.events.1], &log.values[rest.events.1 * 2 * M..][..2 * M]);
        let crossing = Crossing { state: leading(values), rate: leading(&values[M..]) };
        let lane = usize::from(event.lane) % LANES;
        let (neuron, mut own) = (block * LANES + lane, leading::<_, M>(p));
        match event.kind {
            EventKind::Spike => {
                rest.slots[lane] -= 1;
                let mut error = feedback.spike_errors[rest.slots[lane] as usize];
                if self.hold > 0 {
                    error += rest.release_errors[lane];
                    rest.held[lane] = 0.0;
                }
                own = self.rule.before_spike(&crossing, &own, f32x8::splat(simd, error));
                own[VOLTAGE] += feedback.pushes[neuron];
            }
            EventKind::Release => {
                rest.release_errors[lane] = self.rule.release_error(&crossing, &own)[lane];
                rest.held[lane] = 1.0;
            }
            EventKind::Peak => own[VOLTAGE] += values[0] * feedback.measure_errors[neuron],
        }
        overlay(p, mask32x8::from_bitmask(simd, 1 << lane), own);
    }
}

/// Logs an event for each of `lanes`.
#[inline(always)]
fn record<S: Simd, const M: usize>(
    log: &mut Log,
    kind: EventKind,
    step: u32,
    mut lanes: u8,
    state: [f32x8<S>; M],
    rates: [f32x8<S>; M],
    grazes: impl Fn(&Crossing<f32, M>) -> bool,
) {
    while lanes != 0 {
        let lane = lanes.trailing_zeros() as usize;
        lanes &= lanes - 1;
        let crossing = Crossing { state: from_fn(|k| state[k][lane]), rate: from_fn(|k| rates[k][lane]) };
        log.events.push(Event { step, lane: lane as u8, kind });
        log.values.extend_from_slice([crossing.state, crossing.rate].as_flattened());
        log.grazing += usize::from(grazes(&crossing));
    }
}

impl<const M: usize, const N: usize> Cells for LinearCells<M, N> {
    fn start(&self, block: usize) -> BlockState {
        let live = u8::MAX >> ((block + 1) * LANES).saturating_sub(self.size);
        BlockState { live, release: [0.0; LANES], state: self.start.map(|value| [value; LANES]) }
    }

    fn run(&self, level: Level, block: &mut BlockState, drive: &mut [Lanes], log: &mut Log) {
        dispatch!(level, simd => {
            // A copy, whose coefficients can stay in registers.
            let cells = *self;
            let mut x = load(simd, &block.state);
            for (step, slot) in (0..).zip(drive) {
                cells.advance(simd, step, &mut x, &mut block.release, block.live, slot, log);
                x[VOLTAGE].store_array(slot);
            }
            store(&x, &mut block.state);
        });
    }

    fn step(
        &self,
        level: Level,
        step: u32,
        blocks: &mut [BlockState],
        drive: &[Lanes],
        logs: &mut [Log],
        order: &mut Vec<(u32, u32)>,
    ) {
        dispatch!(level, simd => {
            let cells = *self;
            for (index, ((block, drive), log)) in (0..).zip(blocks.iter_mut().zip(drive).zip(logs)) {
                let (mut x, logged) = (load(simd, &block.state), log.events.len());
                if cells.advance(simd, step, &mut x, &mut block.release, block.live, drive, log) {
                    order.extend((logged..log.events.len()).map(|event| (index, event as u32)));
                }
                store(&x, &mut block.state);
            }
        });
    }

    fn end(&self, block: usize, feedback: &Feedback) -> BlockAdjoint {
        let (spikes, events) = (&feedback.history.spikes, feedback.history.block(block));
        let start = |neuron: usize| spikes.starts()[neuron.min(self.size)];
        let slots = from_fn(|lane| start(block * LANES + lane + 1));
        let held = from_fn(|lane| {
            let fired = slots[lane] > start(block * LANES + lane);
            f32::from(fired && spikes.steps()[slots[lane] as usize - 1] + self.hold > self.clock.steps)
        });
        let mut adjoint = [[0.0; LANES]; MAX_STATE];
        if let Some(errors) = feedback.measure_errors.as_chunks::<LANES>().0.get(block) {
            adjoint[M - 1] = errors.map(|error| error * self.integral_scale);
        }
        BlockAdjoint { held, adjoint, release_errors: [0.0; LANES], slots, events: (events.start, events.end) }
    }

    fn rewind(&self, level: Level, block: usize, feedback: &Feedback, sensitivity: &mut [Lanes]) {
        let mut rest = self.end(block, feedback);
        let next_event = |rest: &BlockAdjoint| {
            feedback.history.log.events[rest.events.0..rest.events.1].last().map(|e| e.step as usize)
        };
        // Without a loss on the final state, the adjoint is zero after the last event.
        let quiet = rest.adjoint[M - 1] == [0.0; LANES];
        let mut step = if quiet { next_event(&rest).unwrap_or(0) } else { self.clock.steps as usize };
        sensitivity[step..].fill([0.0; LANES]);
        dispatch!(level, simd => {
            let cells = *self;
            let mut p = load(simd, &rest.adjoint);
            loop {
                let event = next_event(&rest);
                let stop = event.unwrap_or(0);
                for slot in sensitivity[stop..step].iter_mut().rev() {
                    cells.retreat(simd, &mut p, &rest.held).store_array(slot);
                }
                if event.is_none() {
                    break;
                }
                step = stop;
                cells.cross_event(simd, block, &mut p, &mut rest, feedback);
            }
        });
    }

    fn step_back(&self, level: Level, blocks: &mut [BlockAdjoint], differences: &mut [Lanes]) {
        dispatch!(level, simd => {
            let cells = *self;
            for (block, difference) in blocks.iter_mut().zip(differences) {
                let mut p = load(simd, &block.adjoint);
                let later = cells.sensitivity(&p);
                (later - cells.retreat(simd, &mut p, &block.held)).store_array(difference);
                store(&p, &mut block.adjoint);
            }
        });
    }

    fn cross(&self, level: Level, block: usize, adjoint: &mut BlockAdjoint, feedback: &Feedback) {
        dispatch!(level, simd => {
            let mut p = load(simd, &adjoint.adjoint);
            self.cross_event(simd, block, &mut p, adjoint, feedback);
            store(&p, &mut adjoint.adjoint);
        });
    }
}
