//! A projection's synapses by block of targets, so that those of one block lie together.

use std::array::from_fn;

use ndarray::Array2;

use crate::spiking::prefetch::prefetch;
use crate::train::Tensor;

/// The neurons in a block.
pub const LANES: usize = 8;
pub type Lanes = [f64; LANES];

/// The delay of a synapse that does not exist.
const NEVER: f64 = 1e300;

/// The synapses from one source onto a block, or the gradients by them.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Fan {
    pub weights: Lanes,
    pub delays: Lanes,
}

#[derive(Clone, Default)]
pub struct Fans {
    /// By block and source.
    all: Vec<Fan>,
    sources: usize,
    pub targets: usize,
    /// The shortest and the longest delay.
    pub delays: [f64; 2],
}

impl Fans {
    pub fn load(&mut self, weights: &Tensor, delays: &Tensor, mask: Option<&Array2<bool>>) {
        (self.sources, self.targets) = weights.dim();
        self.all.clear();
        self.all.resize(self.place(self.blocks(), 0), Fan { weights: [0.0; LANES], delays: [NEVER; LANES] });
        self.delays = [NEVER, 0.0];
        for (source, (weights, delays)) in weights.outer_iter().zip(delays.outer_iter()).enumerate() {
            for (target, (&weight, &delay)) in weights.iter().zip(delays).enumerate() {
                if mask.is_none_or(|mask| mask[(source, target)]) {
                    let place = self.place(target / LANES, source);
                    let fan = &mut self.all[place];
                    (fan.weights[target % LANES], fan.delays[target % LANES]) = (weight, delay);
                    self.delays = [self.delays[0].min(delay), self.delays[1].max(delay)];
                }
            }
        }
    }

    pub fn blocks(&self) -> usize {
        self.targets.div_ceil(LANES)
    }

    /// An odd number of fans from one block to the next spreads those of a source over the cache's sets.
    #[inline(always)]
    pub fn place(&self, block: usize, source: usize) -> usize {
        block * (self.sources | 1) + source
    }

    /// By source.
    #[inline(always)]
    pub fn of(&self, block: usize) -> &[Fan] {
        &self.all[self.place(block, 0)..][..self.sources]
    }

    /// Asks for a fan, if there is such a one.
    #[inline(always)]
    pub fn prefetch(&self, block: usize, source: usize) {
        if let Some(fan) = self.all.get(self.place(block, source)).filter(|_| source < self.sources) {
            prefetch(&fan.weights);
            prefetch(&fan.delays);
        }
    }

    /// Room for the gradients by these synapses.
    pub fn zeros(&self) -> Vec<Fan> {
        vec![Fan::default(); self.all.len()]
    }

    /// Writes the sum of some such gradients.
    pub fn sum<'a>(&self, parts: impl Iterator<Item = &'a [Fan]> + Clone, [by_weight, by_delay]: [&mut Tensor; 2]) {
        let add = |a: Lanes, b: Lanes| from_fn(|lane| a[lane] + b[lane]);
        for (source, block) in (0..self.sources).flat_map(|source| (0..self.blocks()).map(move |block| (source, block)))
        {
            let index = self.place(block, source);
            let total = parts.clone().fold(Fan::default(), |sum, part| Fan {
                weights: add(sum.weights, part[index].weights),
                delays: add(sum.delays, part[index].delays),
            });
            for (target, lane) in (block * LANES..self.targets).zip(0..LANES) {
                (by_weight[(source, target)], by_delay[(source, target)]) = (total.weights[lane], total.delays[lane]);
            }
        }
    }
}
