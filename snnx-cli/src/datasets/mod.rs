//! From a `[dataset]` table to samples.

mod heidelberg;

use std::fs::File;

use anyhow::Context;
use rayon::prelude::*;
use snnx_core::data::{Dataset, MAX_CHANNELS, Sample, Spikes, sequence, yin_yang};

use crate::experiment::{DataFile, DataSource, DatasetSpec, MAX_CLASSES, Validation};
use crate::refusal::Checked;

/// The samples, and a hash of each file that they came from.
pub fn load(spec: DatasetSpec) -> Checked<(Dataset, Vec<blake3::Hash>)> {
    let mut contents = Vec::new();
    let own = |[train, validation, test]: [Vec<Sample>; 3]| {
        let all = || train.par_iter().chain(&validation).chain(&test);
        let top_channel = || all().filter_map(|sample| sample.channels.iter().copied().max()).max().unwrap_or(0);
        let channels = spec.channels.unwrap_or_else(|| usize::from(top_channel()) + 1);
        let classes = spec.classes.unwrap_or_else(|| all().map(|sample| sample.label).max().unwrap_or(0) + 1);
        Dataset { channels, classes, train, validation, test }
    };
    let mut dataset = match spec.source {
        DataSource::Sequence => sequence::dataset(),
        DataSource::YinYang { from, to } => yin_yang::dataset(from, to),
        DataSource::Inline(splits) => own(splits),
        DataSource::Files(files) => {
            let limits = Limits {
                channels: spec.channels.unwrap_or(MAX_CHANNELS),
                classes: spec.classes.unwrap_or(MAX_CLASSES),
            };
            let mut splits: [Vec<Sample>; 3] = Default::default();
            for (split, file) in splits.iter_mut().zip(&files) {
                let Some(file) = file else { continue };
                let (samples, hash) = read_file(file, limits)?;
                *split = samples;
                contents.push(hash);
            }
            own(splits)
        }
    };

    match &spec.validation {
        Validation::Given => {}
        Validation::Off => dataset.validation.clear(),
        Validation::Fraction(fraction) => dataset.hold_out_fraction(*fraction, spec.seed),
        Validation::Speakers(speakers) => {
            let present: std::collections::BTreeSet<_> =
                dataset.train.iter().filter_map(|sample| sample.speaker).collect();
            if let Some(absent) = speakers.iter().find(|speaker| !present.contains(speaker)) {
                let refusal = spec.validation_place.refuse(format!("no training sample is from speaker {absent}"));
                return Err(refusal.help(format!("the training split has the speakers {:?}", Vec::from_iter(present))));
            }
            dataset.hold_out(|_, sample| sample.speaker.is_some_and(|speaker| speakers.contains(&speaker)));
        }
    }
    let holds_out = matches!(spec.validation, Validation::Fraction(_) | Validation::Speakers(_));
    if holds_out && (dataset.train.is_empty() || dataset.validation.is_empty()) {
        let cause = format!(
            "this leaves {} samples to train on and {} to validate on",
            dataset.train.len(),
            dataset.validation.len()
        );
        return Err(spec.validation_place.refuse(cause).help("each split needs at least one"));
    }
    Ok((dataset, contents))
}

/// What a file's channels and labels must stay below.
#[derive(Clone, Copy)]
struct Limits {
    channels: usize,
    classes: usize,
}

fn read_file(file: &DataFile, limits: Limits) -> Checked<(Vec<Sample>, blake3::Hash)> {
    let path = &file.path;
    let refuse = |cause: &dyn std::fmt::Display| file.place.refuse(format!("{}: {cause:#}", path.display()));
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let plain_name = name.strip_suffix(".gz");
    if ![".h5", ".hdf5"].iter().any(|extension| plain_name.unwrap_or(&name).ends_with(extension)) {
        return Err(
            refuse(&"unknown format").help("snnx reads HDF5 files named `.h5` or `.hdf5`, with or without `.gz`")
        );
    }
    let opened = File::open(path)
        .map_err(|cause| refuse(&cause).help("a relative path starts at the experiment file's folder"))?;
    let read = || -> anyhow::Result<_> {
        let mut unpacked = None;
        if plain_name.is_some() {
            let copy = unpacked
                .insert(tempfile::NamedTempFile::new().context("cannot unpack it into the temporary folder (TMPDIR)")?);
            std::io::copy(&mut flate2::read::MultiGzDecoder::new(opened), copy)?;
        }
        let plain = unpacked.as_ref().map_or(path.as_path(), |copy| copy.path());
        let hash = || std::io::Result::Ok(blake3::Hasher::new().update_reader(File::open(plain)?)?.finalize());
        let (samples, hash) = rayon::join(|| heidelberg::read(plain, limits), hash);
        Ok((samples?, hash?))
    };
    read().map_err(|cause| refuse(&cause))
}

/// The share of all spikes that come at `time` or later.
pub fn share_after(dataset: &Dataset, time: f64) -> f64 {
    let samples = dataset.train.par_iter().chain(&dataset.validation).chain(&dataset.test);
    let count = |spikes: &mut Spikes, sample: &Sample| {
        spikes.clear();
        sample.append_to(spikes);
        (spikes.times.iter().filter(|&&spike| spike >= time).count(), spikes.times.len())
    };
    let (late, all) = samples.map_init(Spikes::default, count).reduce(|| (0, 0), |a, b| (a.0 + b.0, a.1 + b.1));
    late as f64 / all.max(1) as f64
}
