//! The adjoint of linear and alike neurons. Arrivals do not change it, so at any time it follows from the next anchor,
//! and no path is kept.

mod table;

use std::array::from_fn;

use fearless_simd::dispatch;

use self::table::Table;
use super::cells::{Adjoints, Knot, Path, Reading, Volley};
use super::leap::Leap;
use super::linear::{LinearCells, resized};
use super::slicing::Column;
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

pub struct Anchors<'a, const M: usize, const N: usize> {
    cells: &'a LinearCells<M, N>,
    /// Latest first.
    by_neuron: Vec<Vec<Anchor<N>>>,
    /// By block.
    tables: Vec<Table<N>>,
    columns: Vec<Column>,
    /// If this trial's adjoints are tabled.
    leap: Option<&'a Leap<N>>,
}

impl<'a, const M: usize, const N: usize> Anchors<'a, M, N> {
    pub fn new(cells: &'a LinearCells<M, N>) -> Self {
        Self { cells, by_neuron: vec![Vec::new(); cells.size], tables: Vec::new(), columns: Vec::new(), leap: None }
    }

    #[inline(always)]
    fn adjoint_at(&self, anchor: &Anchor<N>, time: f64) -> [f64; N] {
        self.cells.flows[usize::from(anchor.held)].rewind(anchor.adjoint, anchor.time - time)
    }

    /// `dL/dw` of an arrival, and its `dL/dt` per unit of weight.
    #[inline(always)]
    fn at_arrival(&self, neuron: usize, time: f64) -> [f64; 2] {
        let (cells, anchors) = (self.cells, &self.by_neuron[neuron]);
        // In a cycle, most arrivals come before every anchor so far.
        let is_first = anchors.last().is_some_and(|anchor| anchor.time > time);
        let later = if is_first { anchors.len() } else { anchors.partition_point(|anchor| anchor.time > time) };
        // A peak that an arrival makes moves with it.
        let cost = anchors.get(later).filter(|peak| peak.time == time).map_or(0.0, |peak| peak.peak_cost);
        let Some(anchor) = anchors[..later].last() else { return [0.0, cost] };
        let adjoint = self.adjoint_at(anchor, time);
        [dot(&adjoint, &cells.arrival), cost - dot(&adjoint, &cells.arrival_rates[usize::from(anchor.held)])]
    }
}

impl<const M: usize, const N: usize> Adjoints for Anchors<'_, M, N> {
    fn restart(&mut self, _: &[Path], readings: &[Reading]) {
        self.by_neuron.iter_mut().for_each(Vec::clear);
        for (anchors, &Reading { time, variable, error, held, peak_cost }) in self.by_neuron.iter_mut().zip(readings) {
            let adjoint = from_fn(|k| if k == variable { error } else { 0.0 });
            anchors.push(Anchor { time, adjoint, held, release_error: 0.0, peak_cost });
        }
    }

    fn expect(&mut self, arrivals: usize) {
        self.leap = self.cells.leap.as_ref().filter(|leap| leap.slicing.pays_for(arrivals));
        self.tables.iter_mut().for_each(Table::forget);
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

    fn pull(&mut self, _: &[Path], volley: Volley) {
        match self.leap {
            Some(leap) => dispatch!(self.cells.level, simd => self.pull_tabled(simd, leap, volley)),
            None => volley.pull_each(|neuron, time, weight| {
                let [gain, cost] = self.at_arrival(neuron, time);
                [gain, weight * cost]
            }),
        }
    }
}
