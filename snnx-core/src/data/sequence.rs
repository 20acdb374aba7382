//! Sequence detection (Mészáros, Knight and Nowotny 2025): which of two inputs fired first?

use super::{Dataset, Sample};

/// In class `c` input `c` fires at 0 ms and the other at 10 ms. The two samples are also the test split.
pub fn dataset() -> Dataset {
    let samples = vec![Sample::new(0, [(0.0, 0), (10.0, 1)]), Sample::new(1, [(0.0, 1), (10.0, 0)])];
    Dataset { channels: 2, classes: 2, train: samples.clone(), test: samples, ..Dataset::default() }
}
