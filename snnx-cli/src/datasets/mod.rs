//! From a `[dataset]` table to samples.

mod encoding;
mod events;
mod files;
mod heidelberg;
mod pat;
mod sheet;
mod tables;

use std::collections::BTreeSet;
use std::sync::Arc;

use rayon::prelude::*;
use snnx_core::data::{
    Bins, Dataset, MAX_CHANNELS, Pool, Sample, Spikes, distributions, semantic, sequence, set_odds, tasks, yin_yang,
};

pub use self::sheet::read_named_rows;
use crate::experiment::{DataSource, DatasetSpec, MAX_CLASSES, Sources, Validation};
use crate::refusal::Checked;

/// What the network and the simulation ask of the data.
#[derive(Debug)]
pub struct Needs {
    pub is_rate: bool,
    /// The size of a rate network's `output`, if it is declared.
    pub outputs: Option<usize>,
    pub duration: f64,
    pub dt: Option<f64>,
    /// Whether patterns need their odds, and then the width of the bins if their targets are continuous.
    pub odds: Option<Option<f64>>,
}

pub struct Loaded {
    pub dataset: Arc<Dataset>,
    /// A hash of each file that it came from.
    pub contents: Vec<blake3::Hash>,
    pub bins: Option<Bins>,
    /// For a spiking network, the share of the spikes that come after the trial.
    pub cut_off: f64,
    pub notes: Vec<String>,
    /// For Yin-Yang, a sample at each point of its map.
    pub plane: Arc<[Sample]>,
}

/// The samples of one file or list.
#[derive(Clone, Default)]
pub struct Split {
    pub samples: Vec<Sample>,
    /// Those that its patterns' events refer to.
    pub pools: Vec<Pool>,
    pub is_labelled: bool,
    /// By label, where the labels are words.
    class_names: Vec<String>,
    /// Those of a table's columns of values, in order.
    heads: Vec<String>,
    hash: Option<blake3::Hash>,
    /// The intervals and the ticks in each that it was written for.
    timing: Option<[f64; 2]>,
}

/// What a split's channels and labels must stay below.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub channels: usize,
    pub classes: usize,
}

impl Limits {
    pub fn of(channels: Option<usize>, classes: Option<usize>) -> Self {
        Self { channels: channels.unwrap_or(MAX_CHANNELS), classes: classes.unwrap_or(MAX_CLASSES) }
    }
}

impl Split {
    /// The place of a pool, which is added if it is new.
    pub fn pool(&mut self, name: &str, size: usize) -> Result<usize, String> {
        let place = self.pools.iter().position(|pool| pool.name == name).unwrap_or(self.pools.len());
        match self.pools.get(place) {
            _ if size == 0 => return Err(format!("there are no values for `{name}`")),
            Some(pool) if pool.size != size => {
                return Err(format!("`{name}` has {size} values here, but {} before", pool.size));
            }
            Some(_) => {}
            None => self.pools.push(Pool { name: name.into(), size }),
        }
        Ok(place)
    }
}

pub fn load(spec: DatasetSpec, needs: &Needs, sources: &Sources) -> Checked<Loaded> {
    let (mut contents, mut notes) = (Vec::new(), Vec::new());
    let dt = needs.dt.unwrap_or(needs.duration);
    let mut dataset = match &spec.source {
        DataSource::Sequence => sequence::dataset(),
        DataSource::YinYang => yin_yang::dataset(),
        DataSource::Xor => tasks::xor(),
        DataSource::Encoder(size) => tasks::encoder(*size),
        DataSource::FamilyTrees => tasks::family_trees(),
        DataSource::Trajectory(lobes) => tasks::trajectory(*lobes, dt, (needs.duration / dt).round() as usize),
        DataSource::Semantic => semantic::dataset(spec.seed),
        DataSource::Peaks => distributions::peaks(),
        DataSource::BarsAndStripes(side) => distributions::bars_and_stripes(*side),
        DataSource::Associations => distributions::associations(spec.seed),
        DataSource::Inline(splits) => join(&spec, (**splits).clone())?,
        DataSource::Files(files) => {
            let read = |file: &Option<_>, heads: &[String]| {
                file.as_ref().map_or(Ok(Split::default()), |file| files::read(file, heads, &spec, needs, sources))
            };
            let train = read(&files[0], &[])?;
            let (validation, test) = (read(&files[1], &train.heads)?, read(&files[2], &train.heads)?);
            let splits = [train, validation, test];
            contents.extend(splits.iter().filter_map(|split| split.hash));
            if let Some([intervals, ticks]) = splits[0].timing.filter(|&timing| timing != [needs.duration, 1.0 / dt]) {
                notes.push(format!(
                    "the training patterns were written for `duration = {intervals}` and `dt = {}`",
                    1.0 / ticks
                ));
            }
            join(&spec, splits)?
        }
    };
    dataset.test.truncate(if spec.has_test { usize::MAX } else { 0 });
    hold_out(&spec, &mut dataset)?;
    let tested = dataset.test.len();
    dataset.test.extend(matches!(spec.source, DataSource::YinYang).then(yin_yang::plane).into_iter().flatten());
    let bins = encoding::apply(spec.encoding, needs.is_rate, &mut dataset, &mut notes)
        .map_err(|(cause, help)| spec.place.refuse(cause).help(help))?;
    let plane = dataset.test.split_off(tested).into();
    if let Some(bin) = needs.odds {
        [&mut dataset.train, &mut dataset.validation, &mut dataset.test]
            .into_iter()
            .for_each(|split| set_odds(split, bin));
    }
    let cut_off = if needs.is_rate { 0.0 } else { share_after(&dataset, needs.duration) };
    Ok(Loaded { dataset: dataset.into(), contents, bins, cut_off, notes, plane })
}

/// Makes one dataset of the user's splits.
fn join(spec: &DatasetSpec, mut splits: [Split; 3]) -> Checked<Dataset> {
    let mut all = Split { pools: splits[0].pools.clone(), is_labelled: splits[0].is_labelled, ..Split::default() };
    let class_names = splits[0].class_names.clone();
    if !all.is_labelled && all.pools.is_empty() {
        return Err(spec.place.refuse("`dataset.train` has no labels").help(events::COLUMNS));
    }
    for (split, name) in
        splits.iter_mut().zip(["train", "validation", "test"]).filter(|(split, _)| !split.samples.is_empty())
    {
        let refuse =
            |cause: String| spec.place.refuse(format!("`dataset.{name}` does not fit `dataset.train`: {cause}"));
        if (split.is_labelled, split.pools.is_empty()) != (all.is_labelled, all.pools.is_empty()) {
            return Err(refuse("only one of them has labels, or spikes".into()));
        }
        if split.class_names != class_names {
            for sample in &mut split.samples {
                let name = split.class_names.get(sample.label).cloned().unwrap_or_else(|| sample.label.to_string());
                let label =
                    if class_names.is_empty() { name.parse().ok() } else { class_names.binary_search(&name).ok() };
                sample.label = label.ok_or_else(|| refuse(format!("no training sample has the label `{name}`")))?;
            }
        }
        let places = split
            .pools
            .iter()
            .map(|pool| all.pool(&pool.name, pool.size))
            .collect::<Result<Vec<_>, _>>()
            .map_err(refuse)?;
        let patterns =
            split.samples.iter_mut().filter_map(|sample| sample.pattern.as_mut()).filter(|_| split.pools != all.pools);
        patterns
            .flat_map(|pattern| &mut Arc::make_mut(pattern).events)
            .for_each(|event| event.pool = places[event.pool]);
    }
    let [train, validation, test] = splits.map(|split| split.samples);
    let samples = || train.par_iter().chain(&validation).chain(&test);
    let top_channel = || samples().filter_map(|sample| sample.channels.iter().copied().max()).max().unwrap_or(0);
    let channels =
        if all.pools.is_empty() { spec.channels.unwrap_or_else(|| usize::from(top_channel()) + 1) } else { 0 };
    let classes = spec.classes.unwrap_or_else(|| samples().map(|sample| sample.label).max().unwrap_or(0) + 1);
    Ok(Dataset {
        channels,
        classes: if all.is_labelled { classes } else { 0 },
        pools: all.pools,
        class_names,
        train,
        validation,
        test,
    })
}

fn hold_out(spec: &DatasetSpec, dataset: &mut Dataset) -> Checked<()> {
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

/// Sums up each sample's spike times with `sum`, and those results with `join`.
fn over_times<'a, T: Send + Default>(
    samples: impl ParallelIterator<Item = &'a Sample>,
    sum: impl Fn(&[f64]) -> T + Sync,
    join: impl Fn(T, T) -> T + Send + Sync,
) -> T {
    let of = |spikes: &mut Spikes, sample: &Sample| {
        spikes.clear();
        sample.append_to(spikes);
        sum(&spikes.times)
    };
    samples.map_init(Spikes::default, of).reduce(T::default, join)
}

/// The share of all spikes that come at `time` or later.
fn share_after(dataset: &Dataset, time: f64) -> f64 {
    let samples = dataset.train.par_iter().chain(&dataset.validation).chain(&dataset.test);
    let count = |times: &[f64]| (times.iter().filter(|&&spike| spike >= time).count(), times.len());
    let (late, all) = over_times(samples, count, |a, b| (a.0 + b.0, a.1 + b.1));
    late as f64 / all.max(1) as f64
}
