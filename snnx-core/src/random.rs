//! Random streams named by the work that they serve, so that no result depends on threads or order.

use rand::{Rng, SeedableRng};
use rand_xoshiro::{SplitMix64, Xoshiro256PlusPlus};

pub type Stream = Xoshiro256PlusPlus;

/// The stream for a `purpose`, such as a tensor's name, and its `indices`, such as epoch and sample.
pub fn stream(seed: u64, purpose: &str, indices: &[usize]) -> Stream {
    let mix = |state: u64| SplitMix64::seed_from_u64(state).next_u64();
    let parts = purpose.bytes().map(u64::from).chain(indices.iter().map(|&index| index as u64));
    Stream::seed_from_u64(parts.fold(mix(seed), |state, part| mix(state ^ part)))
}
