//! The kernels that take most of the time. They know nothing of neuron models.
//!
//! ```text
//! deliver   drive_j[t + d_ij] += w_ij                       for each spike t of each source i
//! collect   sums_ij += (g_j[t + d_ij], g_j[t + d_ij + 1])   where g_j[t] = dL/d(drive_j[t])
//! echo      e_i[t] += Σ_j w_ij g_j[t + 1 + d_ij]                 for every step t, under BPTT
//! ```
//!
//! They take a block of 8 targets at a time, whose whole timelines stay in the first-level cache,
//! with the sources in the outer loop, their spikes in the inner one, and 8 addresses in registers.
#![allow(unsafe_code)]

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x4, f32x8, f32x16, f64x2};
use ndarray::Array2;

use super::bptt::ECHO_STEPS;
use super::sensitivity::{LEAD, Sensitivity};
use super::sparse::SparseBlock;
use super::{Clock, LANES, Lanes, SpikeTable};
use crate::train::Tensor;

const PAIRS: usize = LANES / 2;

/// The synapses from one source onto a block.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
pub struct Fan {
    pub weights: Lanes,
    pub delays: [u32; LANES],
}

/// For each synapse of a [`Fan`], the sums over its arrivals of `g` and of what follows it in a [`Sensitivity`].
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
pub struct Sums(pub [[f32; 2]; LANES]);

/// The synapses of one projection onto one block of targets.
#[derive(Clone, Debug, Default)]
pub struct SynapseBlock {
    /// By source.
    fans: Vec<Fan>,
    /// No delay in `fans` exceeds it.
    longest: u32,
    /// All delays are the same, so one vector operation serves a whole fan.
    uniform: bool,
    sparse: Option<SparseBlock>,
}

impl SynapseBlock {
    pub fn new(mask: Option<&Array2<bool>>, block: usize) -> Self {
        Self { sparse: mask.and_then(|mask| SparseBlock::new(mask, block)), ..Self::default() }
    }

    /// Takes the columns of block number `block`. Lanes past the last column get no weight.
    pub fn load(&mut self, level: Level, weights: &Tensor, delays: &Tensor, block: usize, clock: &Clock) {
        let (sources, targets) = weights.dim();
        let (first, live) = (block * LANES, LANES.min(targets - block * LANES));
        let [weights, delays] =
            [weights, delays].map(|tensor| tensor.as_slice().expect("tensors are in standard layout"));
        self.fans.resize(sources, Fan::default());
        let (mut shortest, mut longest) = ([u32::MAX; LANES], [0; LANES]);
        dispatch!(level, _ => {
            for (source, fan) in self.fans.iter_mut().enumerate() {
                let start = source * targets + first;
                let (weights, delays) = (padded(&weights[start..][..live], 0.0), padded(&delays[start..][..live], delays[start]));
                for lane in 0..LANES {
                    fan.weights[lane] = weights[lane] as f32;
                    fan.delays[lane] = clock.nearest(delays[lane]);
                    shortest[lane] = shortest[lane].min(fan.delays[lane]);
                    longest[lane] = longest[lane].max(fan.delays[lane]);
                }
            }
        });
        self.longest = longest.into_iter().max().unwrap_or(0);
        self.uniform = shortest == [self.longest; LANES];
        if let Some(sparse) = &mut self.sparse {
            sparse.load(|source, lane| (self.fans[source].weights[lane], self.fans[source].delays[lane]));
        }
    }

    /// The longest delay, in steps.
    pub fn longest(&self) -> usize {
        self.longest as usize
    }

    /// Whether [`Self::collect`] reads the transposed sensitivity.
    pub fn needs_transpose(&self, g: &Sensitivity) -> bool {
        self.uniform && !g.has_changes()
    }

    /// Adds the arrivals of `spikes` to `drive`, which must reach to the last of them.
    pub fn deliver(&self, level: Level, spikes: &SpikeTable, drive: &mut [Lanes]) {
        assert!((spikes.last() as usize + self.longest()) < drive.len());
        if let Some(sparse) = self.sparse.as_ref().filter(|_| !self.uniform) {
            return sparse.deliver(spikes, drive);
        } else if let Some(counts) = spikes.counts().filter(|_| !self.uniform) {
            return counts.deliver(level, &self.fans, drive);
        }
        dispatch!(level, simd => if self.uniform {
            self.deliver_uniform(simd, spikes, drive)
        } else {
            self.deliver_scattered(spikes, drive)
        });
    }

    #[inline(always)]
    fn deliver_uniform<S: Simd>(&self, simd: S, spikes: &SpikeTable, drive: &mut [Lanes]) {
        let drive = &mut drive[self.longest()..];
        for (fan, steps) in self.fans.iter().zip(spikes.by_neuron()) {
            let weights = f32x8::load_array_ref(simd, &fan.weights);
            for &step in steps {
                let slot = &mut drive[step as usize];
                (f32x8::load_array_ref(simd, slot) + weights).store_array(slot);
            }
        }
    }

    #[inline(always)]
    fn deliver_scattered(&self, spikes: &SpikeTable, drive: &mut [Lanes]) {
        let origin = drive.as_mut_ptr().cast::<f32>();
        for (fan, steps) in self.fans.iter().zip(spikes.by_neuron()) {
            let weights = fan.weights;
            let mut targets = [origin; LANES];
            for (lane, target) in targets.iter_mut().enumerate() {
                *target = origin.wrapping_add(fan.delays[lane] as usize * LANES + lane);
            }
            for &step in steps {
                for lane in 0..LANES {
                    // SAFETY: step + delay <= last + longest < drive.len(), as `deliver` asserted.
                    // The store is volatile only so that it is not merged into a slower scatter instruction.
                    unsafe {
                        let slot = targets[lane].add(step as usize * LANES);
                        slot.write_volatile(slot.read() + weights[lane]);
                    }
                }
            }
        }
    }

    /// Adds to at least the first `steps` of each source's row of `echoes`. `g` must be without changes.
    pub fn echo(&self, level: Level, g: &Sensitivity, steps: usize, echoes: &mut [f32], row: usize) {
        const VECTORS: usize = ECHO_STEPS / 16;
        if let Some(sparse) = &self.sparse {
            return sparse.echo(level, g, steps, echoes, row);
        }
        let length = steps.next_multiple_of(ECHO_STEPS);
        dispatch!(level, simd => for (fan, echoes) in self.fans.iter().zip(echoes.chunks_mut(row.max(1))) {
            let mut targets = [&[][..]; LANES];
            for (lane, target) in targets.iter_mut().enumerate() {
                *target = g.rows()[lane * g.row_length() + LEAD + 1 + fan.delays[lane] as usize..][..length].as_chunks::<ECHO_STEPS>().0;
            }
            for (part, echoes) in echoes[..length].as_chunks_mut::<ECHO_STEPS>().0.iter_mut().enumerate() {
                let mut sums = [f32x16::splat(simd, 0.0); VECTORS];
                for (sum, echoes) in sums.iter_mut().zip(echoes.as_chunks().0) {
                    *sum = f32x16::load_array_ref(simd, echoes);
                }
                for (target, weight) in targets.iter().zip(fan.weights) {
                    for (sum, g) in sums.iter_mut().zip(target[part].as_chunks().0) {
                        *sum = f32x16::load_array_ref(simd, g).mul_add(weight, *sum);
                    }
                }
                for (sum, echoes) in sums.iter().zip(echoes.as_chunks_mut().0) {
                    sum.store_array(echoes);
                }
            }
        });
    }

    /// Adds to the `sums` of at least the synapses that exist.
    /// Where `errors` is given, sets each spike's `Σ_j w (g_j[t + d + 1] - g_j[t + d])`.
    pub fn collect(
        &self,
        level: Level,
        spikes: &SpikeTable,
        g: &Sensitivity,
        sums: &mut [Sums],
        errors: Option<&mut [f32]>,
    ) {
        assert!(spikes.last() as usize + self.longest() + 1 < g.steps());
        match errors {
            Some(errors) => self.collect_with::<true>(level, spikes, g, sums, errors),
            None => self.collect_with::<false>(level, spikes, g, sums, &mut []),
        }
    }

    fn collect_with<const ERRORS: bool>(
        &self,
        level: Level,
        spikes: &SpikeTable,
        g: &Sensitivity,
        sums: &mut [Sums],
        errors: &mut [f32],
    ) {
        if self.needs_transpose(g) {
            dispatch!(level, simd => self.collect_uniform::<_, ERRORS>(simd, spikes, g, sums, errors));
        } else if let Some(sparse) = &self.sparse {
            sparse.collect::<ERRORS>(spikes, g, sums, errors);
        } else if let Some(counts) = spikes.counts().filter(|_| !ERRORS && !g.has_changes()) {
            counts.collect(level, &self.fans, g, sums);
        } else if g.has_changes() {
            dispatch!(level, simd => self.collect_scattered::<_, ERRORS, 2>(simd, spikes, g, sums, errors));
        } else {
            dispatch!(level, simd => self.collect_scattered::<_, ERRORS, 1>(simd, spikes, g, sums, errors));
        }
    }

    #[inline(always)]
    fn collect_uniform<S: Simd, const ERRORS: bool>(
        &self,
        simd: S,
        spikes: &SpikeTable,
        g: &Sensitivity,
        sums: &mut [Sums],
        mut errors: &mut [f32],
    ) {
        let g = &g.by_step()[self.longest()..];
        for ((fan, steps), sums) in self.fans.iter().zip(spikes.by_neuron()).zip(sums) {
            let own = take::<ERRORS>(&mut errors, steps.len());
            let weights = f32x8::load_array_ref(simd, &fan.weights);
            let (mut at, mut after) = (f32x8::splat(simd, 0.0), f32x8::splat(simd, 0.0));
            for (spike, &step) in steps.iter().enumerate() {
                let next = f32x8::load_array_ref(simd, &g[step as usize + 1]);
                let now = f32x8::load_array_ref(simd, &g[step as usize]);
                (at, after) = (at + now, after + next);
                if ERRORS {
                    own[spike] = (weights * (next - now)).reduce_sum();
                }
            }
            let (low, high) = at.interleave(after);
            let halves = sums.0.as_flattened_mut().as_chunks_mut::<LANES>().0;
            (f32x8::load_array_ref(simd, &halves[0]) + low).store_array(&mut halves[0]);
            (f32x8::load_array_ref(simd, &halves[1]) + high).store_array(&mut halves[1]);
        }
    }

    /// `STRIDE` is the number of values that `g` has for each step.
    #[inline(always)]
    fn collect_scattered<S: Simd, const ERRORS: bool, const STRIDE: usize>(
        &self,
        simd: S,
        spikes: &SpikeTable,
        g: &Sensitivity,
        sums: &mut [Sums],
        mut errors: &mut [f32],
    ) {
        let (origin, row) = (g.rows()[STRIDE * LEAD..].as_ptr(), g.row_length());
        for ((fan, steps), sums) in self.fans.iter().zip(spikes.by_neuron()).zip(sums) {
            let own = take::<ERRORS>(&mut errors, steps.len());
            let mut targets = [origin; LANES];
            for (lane, target) in targets.iter_mut().enumerate() {
                *target = origin.wrapping_add(lane * row + STRIDE * fan.delays[lane] as usize);
            }
            // Each vector serves two targets: (g[t], g[t + 1]) of the one, then of the other.
            let totals = sums.0.as_flattened_mut().as_chunks_mut::<4>().0;
            let mut added = [f32x4::splat(simd, 0.0); PAIRS];
            let mut signed = added;
            for half in 0..2 {
                let weights = f32x4::from_slice(simd, &fan.weights[4 * half..][..4]);
                (signed[2 * half], signed[2 * half + 1]) =
                    (weights * if STRIDE == 1 { -1.0 } else { 0.0 }).interleave(weights);
            }
            // SAFETY: step + delay + 1 <= last + longest + 1 < g.steps(), as `collect` asserted.
            let mut visit = |step: u32| unsafe { visit(simd, &targets, STRIDE * step as usize, &mut added, &signed) };
            let (twos, odd) = steps.as_chunks::<2>();
            for (index, two) in twos.iter().enumerate() {
                let (first, second) = visit(two[0]).interleave(visit(two[1]));
                if ERRORS {
                    let both = first + second;
                    own.as_chunks_mut().0[index] =
                        *(both + both.slide::<2>(both)).as_array().first_chunk::<2>().expect("2 of 4");
                }
            }
            if let &[step] = odd {
                let error = visit(step).reduce_sum();
                if let Some(last) = own.last_mut() {
                    *last = error;
                }
            }
            for pair in 0..PAIRS {
                (f32x4::load_array_ref(simd, &totals[pair]) + added[pair]).store_array(&mut totals[pair]);
            }
        }
    }
}

/// Adds each target's `(g[t], g[t + 1])` for one spike to `added`, and returns the parts of their sum by `signed`.
///
/// # Safety
/// Two floats must be readable `place` floats after each of `targets`.
#[inline(always)]
unsafe fn visit<S: Simd>(
    simd: S,
    targets: &[*const f32; LANES],
    place: usize,
    added: &mut [f32x4<S>; PAIRS],
    signed: &[f32x4<S>; PAIRS],
) -> f32x4<S> {
    let mut error = f32x4::splat(simd, -0.0);
    for pair in 0..PAIRS {
        // SAFETY: the caller's promise. Any eight bytes are a valid f64.
        let both = unsafe {
            [
                targets[2 * pair].add(place).cast::<f64>().read_unaligned(),
                targets[2 * pair + 1].add(place).cast::<f64>().read_unaligned(),
            ]
        };
        let values: f32x4<S> = f64x2::load_array(simd, both).bitcast();
        added[pair] += values;
        error = values.mul_add(signed[pair], error);
    }
    error
}

/// Splits the first `count` entries off `errors`, if errors are wanted at all.
#[inline(always)]
fn take<'a, const ERRORS: bool>(errors: &mut &'a mut [f32], count: usize) -> &'a mut [f32] {
    if ERRORS { errors.split_off_mut(..count).expect("there is an error for each spike") } else { &mut [] }
}

#[inline(always)]
fn padded(values: &[f64], filler: f64) -> [f64; LANES] {
    values.try_into().unwrap_or_else(|_| std::array::from_fn(|lane| values.get(lane).copied().unwrap_or(filler)))
}
