//! The kernels of [`blocks`](super::blocks) for a block where few synapses exist. They go synapse by synapse.

use fearless_simd::{Level, dispatch};
use ndarray::Array2;

use super::blocks::Sums;
use super::sensitivity::{LEAD, Sensitivity};
use super::{LANES, Lanes, SpikeTable};

/// Above this share of a block's synapses, taking all eight of a source at once is faster.
const MAX_DENSITY: f64 = 0.35;

#[derive(Clone, Copy, Debug)]
struct Synapse {
    source: u32,
    lane: u32,
    delay: u32,
    weight: f32,
}

/// The synapses that exist, by source.
#[derive(Clone, Debug)]
pub struct SparseBlock(Vec<Synapse>);

impl SparseBlock {
    /// For block number `block`, if few enough of its synapses exist.
    pub fn new(mask: &Array2<bool>, block: usize) -> Option<Self> {
        let columns = mask.slice(ndarray::s![.., block * LANES..mask.ncols().min((block + 1) * LANES)]);
        let existing = columns.indexed_iter().filter(|(_, exists)| **exists);
        let synapse = |(source, lane)| Synapse { source: source as u32, lane: lane as u32, delay: 0, weight: 0.0 };
        let synapses: Vec<_> = existing.map(|(place, _)| synapse(place)).collect();
        (synapses.len() as f64 <= MAX_DENSITY * (mask.nrows() * LANES) as f64).then_some(Self(synapses))
    }

    /// `of` gives the weight and the delay for a source and a lane.
    pub fn load(&mut self, of: impl Fn(usize, usize) -> (f32, u32)) {
        self.0.iter_mut().for_each(|own| (own.weight, own.delay) = of(own.source as usize, own.lane as usize));
    }

    pub fn deliver(&self, spikes: &SpikeTable, drive: &mut [Lanes]) {
        for &Synapse { source, lane, delay, weight } in &self.0 {
            let drive = &mut drive[delay as usize..];
            for &step in &spikes.steps()[spikes.slots(source)] {
                drive[step as usize][lane as usize % LANES] += weight;
            }
        }
    }

    pub fn echo(&self, level: Level, g: &Sensitivity, steps: usize, echoes: &mut [f32], row: usize) {
        dispatch!(level, _ => for &Synapse { source, lane, delay, weight } in &self.0 {
            let g = &g.rows()[lane as usize * g.row_length() + LEAD + 1 + delay as usize..];
            echoes[source as usize * row..][..steps].iter_mut().zip(g).for_each(|(echo, g)| *echo += weight * g);
        });
    }

    pub fn collect<const ERRORS: bool>(
        &self,
        spikes: &SpikeTable,
        g: &Sensitivity,
        sums: &mut [Sums],
        errors: &mut [f32],
    ) {
        let (stride, overlap) = if g.has_changes() { (2, 0.0) } else { (1, 1.0) };
        errors.fill(0.0);
        for &Synapse { source, lane, delay, weight } in &self.0 {
            let (slots, mut sum) = (spikes.slots(source), [0.0; 2]);
            let g = &g.rows()[lane as usize * g.row_length() + stride * (LEAD + delay as usize)..];
            for (slot, &step) in slots.clone().zip(&spikes.steps()[slots]) {
                let &[at, after] = g[stride * step as usize..].first_chunk().expect("g reaches past each arrival");
                sum = [sum[0] + at, sum[1] + after];
                if ERRORS {
                    errors[slot] += weight * (after - overlap * at);
                }
            }
            let total = &mut sums[source as usize].0[lane as usize];
            *total = [total[0] + sum[0], total[1] + sum[1]];
        }
    }
}
