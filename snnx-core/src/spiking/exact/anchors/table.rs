//! Where arrivals are many, a table by slice spares them the search for their anchor.
//!
//! A neuron's entry is a time and the adjoint just before it: its anchor in that slice, or else the slice's end. An
//! arrival after that time takes the next entry. The adjoint is NaN where the anchors must be asked.

use std::array::from_fn;

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, mask64x8};

use super::super::cells::Volley;
use super::super::fans::{LANES, Lanes};
use super::super::leap::Leap;
use super::super::slicing::{Column, Quads, ROUND, Round, quads_for, to_vectors};
use super::{Anchor, Anchors};
use crate::model::{Affine, MAX_STATE};
use crate::spiking::bits::set_bits;
use crate::spiking::prefetch::prefetch;

/// The latest entries of a block.
pub struct Table<const N: usize> {
    /// By slice, modulo `length`, which is a power of two or 0.
    entries: Vec<Quads>,
    length: usize,
    /// The first slice that has been filled.
    first: usize,
    /// The adjoints at that slice's start.
    carried: [Lanes; N],
    /// By lane, the number of anchors after it.
    passed: [usize; LANES],
}

impl<const N: usize> Table<N> {
    const EMPTY: Self =
        Self { entries: Vec::new(), length: 0, first: 0, carried: [[0.0; LANES]; N], passed: [0; LANES] };

    pub fn forget(&mut self) {
        self.length = 0;
    }
}

impl<const M: usize, const N: usize> Anchors<'_, M, N> {
    /// Fills a block's table back to the slice `first`, and keeps at least `length` slices from there on.
    #[inline(always)]
    fn fill<S: Simd>(&self, simd: S, leap: &Leap<N>, block: usize, table: &mut Table<N>, first: usize, length: usize) {
        let (slicing, parts) = (leap.slicing, quads_for(N));
        if table.length < length {
            table.length = length.next_power_of_two();
            table.entries.resize(table.entries.len().max(table.length * parts), Quads::default());
            *table = Table {
                entries: std::mem::take(&mut table.entries),
                length: table.length,
                first: slicing.count + 1,
                ..Table::EMPTY
            };
        }
        if first >= table.first {
            return;
        }
        let (by_lane, mut next) = (&self.by_neuron[block * LANES..], [0.0; LANES]);
        let time_of = |anchors: &[Anchor<N>], index: usize| anchors.get(index).map_or(0.0, |anchor| anchor.time);
        (next.iter_mut().zip(by_lane).zip(table.passed))
            .for_each(|((next, anchors), passed)| *next = time_of(anchors, passed));
        let back =
            Affine { matrix: from_fn(|row| from_fn(|column| leap.across.matrix[column][row])), offset: [0.0; N] };
        for slice in (first..table.first).rev() {
            let (start, entry) =
                (slicing.start(slice), &mut table.entries[(slice & (table.length - 1)) * parts..][..parts]);
            let end = f64x8::splat(simd, start + slicing.length);
            let mut adjoints = [end; N];
            for (adjoint, carried) in adjoints.iter_mut().zip(&table.carried) {
                *adjoint = f64x8::load_array_ref(simd, carried);
            }
            for (part, quads) in entry.iter_mut().enumerate() {
                quads.0 = from_fn(|lane| Quads::part(end.as_array(), table.carried.each_ref(), part, lane));
            }
            for (adjoint, carried) in back.at_each(&adjoints).iter().zip(&mut table.carried) {
                adjoint.store_array(carried);
            }
            for lane in set_bits(f64x8::load_array_ref(simd, &next).simd_gt(start).to_bitmask()) {
                let (anchors, passed) = (&by_lane[lane], &mut table.passed[lane]);
                let within = anchors[*passed..].iter().take_while(|anchor| anchor.time > start).count();
                *passed += within;
                let earliest = &anchors[*passed - 1];
                entry[0].0[lane][0] = std::mem::replace(&mut next[lane], time_of(anchors, *passed));
                for (k, carried) in self.adjoint_at(earliest, start).into_iter().enumerate() {
                    entry[(k + 1) / 4].0[lane][(k + 1) % 4] =
                        if within > 1 || earliest.held { f64::NAN } else { earliest.adjoint[k] };
                    table.carried[k][lane] = if earliest.held { f64::NAN } else { carried };
                }
            }
        }
        table.first = first;
    }

    #[inline(always)]
    pub(super) fn pull_tabled<S: Simd>(&mut self, simd: S, leap: &Leap<N>, volley: Volley) {
        let (slicing, fans, parts) = (leap.slicing, volley.fans, quads_for(N));
        let first = volley.now.map_or(0, |now| (now / slicing.length).ceil() as usize);
        let length =
            volley.now.map_or(usize::MAX, |_| (fans.delays[1] / slicing.length + 4.0) as usize).min(slicing.count + 1);
        let (settled, end, zero) = (slicing.start(first), slicing.start(slicing.count), f64x8::splat(simd, 0.0));
        let (mut tables, mut columns) = (std::mem::take(&mut self.tables), std::mem::take(&mut self.columns));
        tables.resize_with(fans.blocks(), || Table::EMPTY);
        columns.resize(2 * N + 2, Column::default());
        let [times, offsets, rest @ ..] = &mut columns[..2 * N + 2] else { unreachable!() };
        let (times, (adjoints, responses)) = (&mut times.0, rest.split_at_mut(N));
        let (free, mut slices) = (Affine { offset: [0.0; N], ..leap.drift }, [[0; LANES]; ROUND]);
        let mut round = Round::new(fans.blocks(), 0..volley.times.len());
        while let Some(pairs) = round.next() {
            for (k, &(block, spike)) in pairs.iter().enumerate() {
                let source = volley.sources[spike] as usize;
                let (fan, gradient) = (&fans.of(block)[source], &volley.gradients[fans.place(block, source)]);
                [&fan.weights, &gradient.weights, &gradient.delays].into_iter().for_each(|line| prefetch(line));
                let delays = f64x8::load_array_ref(simd, &fan.delays);
                (delays + volley.times[spike]).store_array(&mut times[k]);
                slicing.locate(volley.times[spike], delays, &mut slices[k]);
            }
            for (k, &(block, spike)) in pairs.iter().enumerate() {
                // Outside a cycle no block comes again, so all use one table, which stays in the cache.
                let table = &mut tables[if volley.now.is_some() { block } else { 0 }];
                if spike == 0 {
                    table.length = volley.now.map_or(0, |_| table.length);
                    self.fill(simd, leap, block, table, first, length);
                }
                let (entries, mask) = (&table.entries[..], table.length - 1);
                let mut found = [Quads::default(); quads_for(MAX_STATE)];
                for lane in 0..LANES {
                    let slice = slices[k][lane] as usize & mask;
                    let slice = (slice + usize::from(times[k][lane] >= entries[slice * parts].0[lane][0])) & mask;
                    (0..parts).for_each(|part| found[part].0[lane] = entries[slice * parts + part].0[lane]);
                }
                let (until, adjoint) = to_vectors::<S, N>(simd, &found);
                slicing.offset(until - f64x8::load_array_ref(simd, &times[k])).store_array(&mut offsets.0[k]);
                for (adjoint, column) in adjoint.iter().zip(&mut *adjoints) {
                    adjoint.store_array(&mut column.0[k]);
                }
            }
            leap.response.after_each(simd, &offsets.0[..pairs.len()], responses);
            for (k, &(block, spike)) in pairs.iter().enumerate() {
                let arrivals = f64x8::load_array_ref(simd, &times[k]);
                let (mut adjoint, mut states) = ([zero; N], [zero; N]);
                for own in 0..N {
                    adjoint[own] = f64x8::load_array_ref(simd, &adjoints[own].0[k]);
                    states[own] = f64x8::load_array_ref(simd, &responses[own].0[k]);
                }
                let (rates, mut gain, mut cost) = (free.at_each(&states), zero, zero);
                for k in 0..N {
                    (gain, cost) = (adjoint[k].mul_add(states[k], gain), cost - adjoint[k] * rates[k]);
                }
                let is_in_time = arrivals.simd_lt(end);
                (gain, cost) = (is_in_time.select(gain, zero), is_in_time.select(cost, zero));
                for lane in set_bits((gain.is_nan() | arrivals.simd_lt(settled)).to_bitmask()) {
                    let ([own_gain, own_cost], own) = (
                        self.at_arrival(block * LANES + lane, times[k][lane]),
                        mask64x8::from_bitmask(simd, 1 << lane),
                    );
                    gain = own.select(f64x8::splat(simd, own_gain), gain);
                    cost = own.select(f64x8::splat(simd, own_cost), cost);
                }
                let source = volley.sources[spike] as usize;
                let (moved, gradient) = (
                    cost * f64x8::load_array_ref(simd, &fans.of(block)[source].weights),
                    &mut volley.gradients[fans.place(block, source)],
                );
                (f64x8::load_array_ref(simd, &gradient.weights) + gain).store_array(&mut gradient.weights);
                (f64x8::load_array_ref(simd, &gradient.delays) + moved).store_array(&mut gradient.delays);
                volley.errors[spike] += moved.reduce_sum();
            }
        }
        if volley.now.is_none() {
            tables[0].forget();
        }
        (self.tables, self.columns) = (tables, columns);
    }
}
