//! The adjoint of linear and alike neurons. Arrivals do not change it, so at any time it follows from the next anchor,
//! and no path is kept. Where arrivals are many, it is also tabled at the ends of the slices that have no anchor.

use std::array::from_fn;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f64x8};

use super::cells::{Adjoints, Fan, Knot, Path, Reading};
use super::inbox::LANES;
use super::leap::Leap;
use super::linear::{LinearCells, resized};
use crate::model::{Jump, VOLTAGE, dot};

/// The adjoint just before `time`, which gives it for any earlier time back to the next anchor.
#[derive(Clone, Copy)]
struct Anchor<const N: usize> {
    time: f64,
    adjoint: [f64; N],
    /// Whether the neuron is refractory before `time`.
    held: bool,
    /// What the end of that hold adds to the error of the spike that began it.
    release_error: f64,
    peak_cost: f64,
}

/// A block's adjoints at the ends of slices.
#[derive(Clone, Default)]
struct Table<const N: usize> {
    /// By slice and lane. NaN where the anchors must be asked.
    ends: Vec<[[f64; N]; LANES]>,
    /// The first slice that has been filled.
    first: usize,
}

pub struct Anchors<'a, const M: usize, const N: usize> {
    cells: &'a LinearCells<M, N>,
    /// Latest first.
    by_neuron: Vec<Vec<Anchor<N>>>,
    /// By block.
    tables: Vec<Table<N>>,
    /// If this trial's adjoints are tabled.
    leap: Option<(&'a Leap<N>, Level)>,
}

impl<'a, const M: usize, const N: usize> Anchors<'a, M, N> {
    pub fn new(cells: &'a LinearCells<M, N>) -> Self {
        Self { cells, by_neuron: vec![Vec::new(); cells.size], tables: Vec::new(), leap: None }
    }

    #[inline(always)]
    fn adjoint_at(&self, anchor: &Anchor<N>, time: f64) -> [f64; N] {
        self.cells.flows[usize::from(anchor.held)].rewind(anchor.adjoint, anchor.time - time)
    }

    /// `dL/dw` of an arrival, and its `dL/dt` per unit of weight.
    #[inline(always)]
    fn at_arrival(&self, neuron: usize, time: f64) -> [f64; 2] {
        let (cells, anchors) = (self.cells, &self.by_neuron[neuron]);
        let later = anchors.partition_point(|anchor| anchor.time > time);
        // A peak that an arrival makes moves with it.
        let cost = anchors.get(later).filter(|peak| peak.time == time).map_or(0.0, |peak| peak.peak_cost);
        let Some(anchor) = anchors[..later].last() else { return [0.0, cost] };
        let adjoint = self.adjoint_at(anchor, time);
        [dot(&adjoint, &cells.arrival), cost - dot(&adjoint, &cells.arrival_rates[usize::from(anchor.held)])]
    }

    /// A neuron's entry for a slice that ends at `end`, and the time of its last anchor up to there.
    #[inline(never)]
    fn entry(&self, neuron: usize, end: f64) -> ([f64; N], f64) {
        let anchors = self.by_neuron.get(neuron).map_or(&[][..], Vec::as_slice);
        let later = anchors.partition_point(|anchor| anchor.time > end);
        let adjoint = anchors[..later]
            .last()
            .map_or([0.0; N], |own| if own.held { [f64::NAN; N] } else { self.adjoint_at(own, end) });
        (adjoint, anchors.get(later).map_or(-1.0, |anchor| anchor.time))
    }

    /// Fills a block's table back to the slice `first`.
    #[inline(always)]
    fn fill(&mut self, leap: &Leap<N>, block: usize, first: usize) {
        let (mut table, slicing) = (std::mem::take(&mut self.tables[block]), leap.slicing);
        // Each lane is looked up once, and then carried back for as long as it meets no anchor.
        let mut lanes = [([0.0; N], f64::INFINITY); LANES];
        for slice in (first..table.first).rev() {
            let (start, end) = (slicing.start(slice), slicing.start(slice + 1));
            for (lane, (own, entry)) in lanes.iter_mut().zip(&mut table.ends[slice]).enumerate() {
                *own = if own.1 >= end {
                    self.entry(block * LANES + lane, end)
                } else {
                    (leap.across.pull_back(&own.0), own.1)
                };
                *entry = if own.1 >= start { [f64::NAN; N] } else { own.0 };
            }
        }
        table.first = first;
        self.tables[block] = table;
    }

    #[inline(always)]
    fn pull_tabled<S: Simd>(&mut self, simd: S, leap: &Leap<N>, fan: Fan) {
        let (slicing, volley) = (leap.slicing, fan.volley);
        let first = ((fan.settled / slicing.length + 1.0).max(0.0) as usize).min(slicing.count);
        for (block, weights, delays) in volley.blocks(simd) {
            if first < self.tables[block].first {
                self.fill(leap, block, first);
            }
            let (table, zero) = (&self.tables[block], f64x8::splat(simd, 0.0));
            let (mut by_weight, mut by_delay) = (zero, zero);
            for (&time, error) in volley.times.iter().zip(&mut *fan.errors) {
                let (slices, left) = slicing.locate(delays + time);
                let (response, mut gain, mut cost) = (leap.response.after(left), zero, zero);
                for k in 0..N {
                    let end =
                        |lane: usize| if slices[lane] < first { f64::NAN } else { table.ends[slices[lane]][lane][k] };
                    let (adjoint, mut rate) = (f64x8::simd_from(simd, from_fn::<_, LANES, _>(end)), zero);
                    (0..N).for_each(|column| rate = response[column].mul_add(leap.drift.matrix[k][column], rate));
                    (gain, cost) = (adjoint.mul_add(response[k], gain), cost - adjoint * rate);
                }
                let mut unknown = !gain.simd_eq(gain).to_bitmask() & ((1 << LANES) - 1);
                while unknown != 0 {
                    let lane = unknown.trailing_zeros() as usize;
                    [gain[lane], cost[lane]] = self.at_arrival(block * LANES + lane, delays[lane] + time);
                    unknown &= unknown - 1;
                }
                let moved = cost * weights;
                (by_weight, by_delay) = (by_weight + gain, by_delay + moved);
                *error += <[f64; LANES]>::from(moved).iter().sum::<f64>();
            }
            for (gradients, sums) in [(&mut *fan.weight_gradients, by_weight), (&mut *fan.delay_gradients, by_delay)] {
                gradients[block * LANES - volley.first..]
                    .iter_mut()
                    .zip(<[f64; LANES]>::from(sums))
                    .for_each(|(sum, more)| *sum += more);
            }
        }
    }
}

impl<const M: usize, const N: usize> Adjoints for Anchors<'_, M, N> {
    fn restart(&mut self, _: &[Path], readings: &[Reading]) {
        self.by_neuron.iter_mut().for_each(Vec::clear);
        for (anchors, &Reading { time, variable, error, held, peak_cost }) in self.by_neuron.iter_mut().zip(readings) {
            let adjoint = from_fn(|k| if k == variable { error } else { 0.0 });
            anchors.push(Anchor { time, adjoint, held, release_error: 0.0, peak_cost });
        }
        self.leap = None;
    }

    fn expect(&mut self, level: Level, arrivals: usize) -> bool {
        self.leap = self.cells.leap.as_ref().filter(|leap| leap.slicing.pays_for(arrivals)).map(|leap| (leap, level));
        let Some((Leap { slicing, .. }, _)) = self.leap else { return false };
        let empty = || Table { ends: vec![[[0.0; N]; LANES]; slicing.count + 1], first: 0 };
        self.tables.resize_with(self.cells.size.div_ceil(LANES), empty);
        self.tables.iter_mut().for_each(|table| table.first = slicing.count);
        true
    }

    fn cross(&mut self, _: &[Path], neuron: usize, knot: &Knot, error: f64, push: f64) {
        let later = self.by_neuron[neuron].last();
        let mut adjoint = later.map_or([0.0; N], |later| self.adjoint_at(later, knot.time));
        let jump = Jump { shift: resized(&knot.jump.shift), timing: resized(&knot.jump.timing) };
        let own: [f64; M] = resized(&adjoint);
        let mut release_error = 0.0;
        if knot.is_spike {
            let error = error + later.map_or(0.0, |later| later.release_error);
            adjoint[..M].copy_from_slice(&self.cells.rule.before_spike(&jump, &own, error));
            adjoint[VOLTAGE] += push;
        } else {
            release_error = jump.cost(&own);
        }
        self.by_neuron[neuron].push(Anchor {
            time: knot.time,
            adjoint,
            held: !knot.is_spike,
            release_error,
            peak_cost: 0.0,
        });
    }

    fn pull(&mut self, _: &[Path], fan: Fan) {
        match self.leap {
            Some((leap, level)) => dispatch!(level, simd => self.pull_tabled(simd, leap, fan)),
            None => fan.pull_each(|neuron, time, weight| {
                let [gain, cost] = self.at_arrival(neuron, time);
                [gain, weight * cost]
            }),
        }
    }
}
