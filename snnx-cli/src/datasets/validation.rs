//! The validation split, where it is taken from the training data.

use std::collections::BTreeSet;

use snnx_core::data::Dataset;

use crate::experiment::{DatasetSpec, Validation};
use crate::refusal::Checked;

pub fn hold_out(spec: &DatasetSpec, dataset: &mut Dataset) -> Checked<()> {
    match &spec.validation {
        Validation::Given => return Ok(()),
        Validation::Off => {
            dataset.validation.clear();
            return Ok(());
        }
        Validation::Fraction(fraction) => dataset.hold_out_fraction(*fraction, spec.seed),
        Validation::Fold { fold, of } => dataset.hold_out_ranks(spec.seed, |rank| rank % of == *fold),
        Validation::Speakers(speakers) => {
            let present: BTreeSet<_> = dataset.train.iter().filter_map(|sample| sample.speaker).collect();
            if let Some(absent) = speakers.iter().find(|speaker| !present.contains(speaker)) {
                let refusal = spec.validation_place.refuse(format!("no training sample is from speaker {absent}"));
                return Err(refusal.help(format!("the training split has the speakers {:?}", Vec::from_iter(present))));
            }
            dataset.hold_out(|_, sample| sample.speaker.is_some_and(|speaker| speakers.contains(&speaker)));
        }
    }
    if dataset.train.is_empty() || dataset.validation.is_empty() {
        let cause = format!(
            "this leaves {} samples to train on and {} to validate on",
            dataset.train.len(),
            dataset.validation.len()
        );
        return Err(spec.validation_place.refuse(cause).help("each split needs at least one"));
    }
    Ok(())
}
