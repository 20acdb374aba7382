//! From a `[dataset]` table to samples.

mod arrays;
mod download;
mod encoding;
mod events;
mod files;
#[cfg(test)]
mod fuzz;
pub mod heidelberg;
pub mod npy;
mod official;
mod pat;
mod sheet;
mod split;
mod tables;
mod timing;
mod validation;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use snnx_core::data::{
    Bins, Dataset, Role, Sample, Targets, distributions, semantic, sequence, set_odds, tasks, yin_yang,
};

use self::files::Wanted;
pub use self::official::{Download, SHD, SSC};
pub use self::sheet::read_named_rows;
pub use self::split::{Limits, Split};
pub use self::timing::last_time;
use crate::experiment::{DataFile, DataSource, DatasetSpec, Other, Sources};
use crate::refusal::Checked;

/// The most that counts or rates may stand for.
const MAX_SPIKES: f64 = 1e9;

/// What the network and the simulation ask of the data.
#[derive(Debug, Default)]
pub struct Needs {
    pub is_rate: bool,
    /// The size of `output`, if it is declared.
    pub outputs: Option<usize>,
    pub duration: Option<f64>,
    pub dt: Option<f64>,
    /// Whether patterns need their odds, and then the width of the bins if their targets are continuous.
    pub odds: Option<Option<f64>>,
}

/// What further data must be like to suit a trained network.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Shape {
    channels: usize,
    classes: usize,
    class_names: Vec<String>,
    /// Whether its labels were words, and not numbers that have names.
    pub has_words: bool,
    /// Those of a table's columns of values, in order.
    heads: Vec<String>,
    /// The size of its targets, and their times.
    targets: Option<(usize, Option<(usize, f64)>)>,
    /// The width of its time bins, if it was an array of counts.
    bin: Option<f64>,
    /// That of the latest spike in its training file.
    last_time: f64,
}

#[derive(Default)]
pub struct Loaded {
    pub dataset: Arc<Dataset>,
    pub shape: Shape,
    /// A hash of each file that it came from.
    pub contents: Vec<blake3::Hash>,
    pub bins: Option<Bins>,
    pub notes: Vec<String>,
    /// For Yin-Yang, a sample at each point of its map.
    pub plane: Arc<[Sample]>,
    /// Whether the split that is scored last has labels or targets.
    pub is_labelled: bool,
    /// Whether its samples are empty ones, in place of files that are not there.
    pub is_stand_in: bool,
}

/// The samples as their source has them, with the splits that `spec` asks for.
pub fn gather(spec: &DatasetSpec, needs: &Needs, sources: &Sources) -> Checked<Loaded> {
    let (mut loaded, duration) = (Loaded { is_labelled: true, ..Loaded::default() }, needs.duration.unwrap_or(1.0));
    let dt = needs.dt.unwrap_or(duration);
    let read = |files: &[Option<DataFile>; 3], limits, loaded: &mut Loaded| {
        let splits = files::read_all(files, Wanted::new(spec, needs, limits), sources)?;
        if let Some([intervals, ticks]) = splits[0].timing.filter(|&timing| timing != [duration, 1.0 / dt]) {
            loaded.notes.push(format!(
                "the training patterns were written for `duration = {intervals}` and `dt = {}`",
                1.0 / ticks
            ));
        }
        split::join(spec, splits, loaded)
    };
    let mut dataset = match &spec.source {
        DataSource::Sequence => sequence::dataset(),
        DataSource::YinYang => yin_yang::dataset(),
        DataSource::Xor => tasks::xor(),
        DataSource::Encoder(size) => tasks::encoder(*size),
        DataSource::FamilyTrees => tasks::family_trees(),
        DataSource::Trajectory(lobes) => tasks::trajectory(*lobes, dt, (duration / dt).round() as usize),
        DataSource::Semantic => semantic::dataset(spec.seed),
        DataSource::Peaks => distributions::peaks(),
        DataSource::BarsAndStripes(side) => distributions::bars_and_stripes(*side),
        DataSource::Associations => distributions::associations(spec.seed),
        DataSource::Inline(splits) => split::join(spec, (**splits).clone(), &mut loaded)?,
        DataSource::Files(files) => read(files, Limits::of(spec.channels, spec.classes), &mut loaded)?,
        DataSource::Official(download) => official::heidelberg(download, spec, sources.presence, &mut loaded, read)?,
        DataSource::Braille(path) => official::braille(path.as_deref(), spec, sources.presence, &mut loaded, read)?,
    };
    dataset.test.truncate(if spec.has_test { usize::MAX } else { 0 });
    validation::hold_out(spec, &mut dataset)?;
    loaded.shape = Shape {
        channels: dataset.channels,
        classes: dataset.classes,
        class_names: dataset.class_names.clone(),
        targets: dataset.targets.map(|own| (own.outputs, own.times)),
        ..loaded.shape
    };
    Ok(Loaded { dataset: dataset.into(), ..loaded })
}

/// The data in the form that the network takes.
pub fn load(spec: &DatasetSpec, needs: &Needs, sources: &Sources) -> Checked<Loaded> {
    let known = sources.other.as_ref().and_then(|other| other.shape.as_ref());
    let mut loaded = match known.filter(|shape| spec.encoding.is_none() && shape.channels > 0) {
        Some(shape) => {
            Loaded { dataset: shape.stand_in(1).into(), shape: shape.clone(), is_stand_in: true, ..Loaded::default() }
        }
        None => gather(spec, needs, sources)?,
    };
    let mut dataset = Arc::unwrap_or_clone(std::mem::take(&mut loaded.dataset));
    let mut spikes = None;
    if let Some(Other { file: Some(file), time_unit, .. }) = &sources.other {
        let (pools, refuse) =
            (dataset.pools.clone(), |cause: String| file.place.refuse(format!("{}: {cause}", file.path.display())));
        let mut wanted = Wanted::new(spec, needs, Limits::of(None, None)).like(&loaded.shape, *time_unit);
        wanted.may_lack_targets = true;
        let mut split = files::read(file, &wanted, sources)?;
        split.fit(&loaded.shape, &mut dataset.pools).map_err(refuse)?;
        if let Some(odd) = dataset.pools.get(pools.len()) {
            return Err(refuse(format!("it has values for `{}`, and the training data had none", odd.name)));
        }
        let has_target = split.samples.iter().flat_map(Sample::events).any(|event| event.role == Role::Target);
        loaded.is_labelled = split.is_labelled || split.targets.is_some() || has_target;
        (dataset.validation, dataset.test) = (Vec::new(), split.samples);
        // Spikes stand for values that are encoded already.
        if let Some(pool) = pools.first().filter(|_| split.pools.is_empty()) {
            let top = dataset.test.iter().flat_map(|sample| sample.channels.iter()).max();
            if needs.is_rate {
                return Err(refuse("it holds spikes, and this network takes values".into()));
            } else if let Some(top) = top.filter(|top| usize::from(**top) >= pool.size) {
                return Err(refuse(format!("it has the channel {top}, and the network has {}", pool.size)));
            }
            spikes = Some(std::mem::take(&mut dataset.test));
        }
    }
    let tested = dataset.test.len();
    dataset.test.extend(matches!(spec.source, DataSource::YinYang).then(yin_yang::plane).into_iter().flatten());
    if spec.pool > 1 && !dataset.pools.is_empty() {
        return Err(spec.place.refuse("`dataset.pool` joins channels of spikes, and these data are values"));
    } else if spec.pool > 1 {
        encoding::pool(&mut dataset, spec.pool);
    }
    loaded.bins = encoding::apply(spec, needs, &mut dataset, &mut loaded.notes)
        .map_err(|(cause, help)| spec.place.refuse(cause).help(help))?;
    loaded.plane = dataset.test.split_off(tested).into();
    dataset.test.extend(spikes.into_iter().flatten());
    if let Some(bin) = needs.odds {
        dataset.splits_mut().into_iter().for_each(|split| set_odds(split, bin));
    }
    if let Some(duration) = needs.duration.filter(|_| !needs.is_rate) {
        loaded
            .notes
            .extend(timing::cut_off(&dataset, duration).map_err(|cause| spec.place.refuse(cause).help(timing::UNITS))?);
    } else if dataset.targets.is_some() {
        return Err(spec
            .place
            .refuse("a file for `output` is for spiking networks")
            .help("give rate units their targets as columns of the table"));
    }
    Ok(Loaded { dataset: dataset.into(), ..loaded })
}

impl Shape {
    /// A dataset of this shape, with `count` empty samples to train on.
    fn stand_in(&self, count: usize) -> Dataset {
        Dataset {
            channels: self.channels,
            classes: self.classes,
            class_names: self.class_names.clone(),
            targets: self.targets.map(|(outputs, times)| Targets { outputs, times }),
            train: (0..count).map(|place| Sample::new(place % self.classes.max(1), [])).collect(),
            ..Dataset::default()
        }
    }
}
