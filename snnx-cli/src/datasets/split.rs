//! The samples of one file or list, and how several such make a dataset.

use std::collections::HashMap;
use std::sync::Arc;

use rayon::prelude::*;
use snnx_core::data::{Dataset, MAX_CHANNELS, Pool, Sample, Targets};

use super::{Loaded, Shape, events};
use crate::experiment::{DatasetSpec, MAX_CLASSES};
use crate::refusal::Checked;

#[derive(Clone, Default)]
pub struct Split {
    pub samples: Vec<Sample>,
    /// Those that its patterns' events refer to.
    pub pools: Vec<Pool>,
    pub is_labelled: bool,
    /// By label, if it has them.
    pub class_names: Vec<String>,
    /// Whether those names are the labels that it had.
    pub has_words: bool,
    /// Those of a table's columns of values, in order.
    pub heads: Vec<String>,
    pub targets: Option<Targets>,
    /// The channels that an array has room for.
    pub channels: usize,
    /// The width of an array's time bins.
    pub bin: Option<f64>,
    pub last_time: f64,
    /// Of its files.
    pub hashes: Vec<blake3::Hash>,
    /// The intervals and the ticks in each that it was written for.
    pub timing: Option<[f64; 2]>,
    pub note: Option<String>,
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

/// The place of a pool, which is added if it is new.
fn place_among(pools: &mut Vec<Pool>, name: &str, size: usize) -> Result<usize, String> {
    let place = pools.iter().position(|pool| pool.name == name).unwrap_or(pools.len());
    match pools.get(place) {
        _ if size == 0 => return Err(format!("there are no values for `{name}`")),
        Some(pool) if pool.size != size => {
            return Err(format!("`{name}` has {size} values here, but {} before", pool.size));
        }
        Some(_) => {}
        None => pools.push(Pool { name: name.into(), size }),
    }
    Ok(place)
}

impl Split {
    /// The place of a pool, which is added if it is new.
    pub fn pool(&mut self, name: &str, size: usize) -> Result<usize, String> {
        place_among(&mut self.pools, name, size)
    }

    pub fn shape(&self) -> Shape {
        Shape {
            class_names: self.class_names.clone(),
            has_words: self.has_words,
            heads: self.heads.clone(),
            targets: self.targets.map(|own| (own.outputs, own.times)),
            bin: self.bin,
            last_time: self.last_time,
            ..Shape::default()
        }
    }

    /// Numbers its labels and pools as the training split does.
    pub fn fit(&mut self, shape: &Shape, pools: &mut Vec<Pool>) -> Result<(), String> {
        if self.targets.is_some_and(|own| Some((own.outputs, own.times)) != shape.targets) {
            return Err("its targets have another shape than those of the training data".into());
        }
        let has_names = !self.class_names.is_empty() && !shape.class_names.is_empty();
        let goes_by_name = (has_names || self.has_words || shape.has_words) && shape.targets.is_none();
        if self.is_labelled && goes_by_name && self.class_names != shape.class_names {
            // A file may name more classes than the network has outputs.
            let classes = if shape.classes > 0 { shape.classes } else { usize::MAX };
            let labels: HashMap<_, _> = shape.class_names.iter().zip(0..classes).collect();
            for sample in &mut self.samples {
                let name = self.class_names.get(sample.label).cloned().unwrap_or_else(|| sample.label.to_string());
                sample.label =
                    *labels.get(&name).ok_or_else(|| format!("no training sample has the label `{name}`"))?;
            }
        }
        let places =
            self.pools.iter().map(|pool| place_among(pools, &pool.name, pool.size)).collect::<Result<Vec<_>, _>>()?;
        let patterns =
            self.samples.iter_mut().filter_map(|sample| sample.pattern.as_mut()).filter(|_| self.pools != *pools);
        patterns
            .flat_map(|pattern| &mut Arc::make_mut(pattern).events)
            .for_each(|event| event.pool = places[event.pool]);
        Ok(())
    }
}

/// Makes one dataset of the user's splits, and notes in `loaded` what else they tell.
pub fn join(spec: &DatasetSpec, mut splits: [Split; 3], loaded: &mut Loaded) -> Checked<Dataset> {
    let sort =
        |split: &Split| (split.is_labelled && split.targets.is_none(), split.pools.is_empty(), split.targets.is_some());
    let (first @ (is_labelled, are_spikes, _), targets, mut pools) =
        (sort(&splits[0]), splits[0].targets, splits[0].pools.clone());
    if spec.needs_labels && !is_labelled && are_spikes && targets.is_none() {
        let help = format!(
            "{}, and an array goes with its labels: `{{ input = \"x.npy\", labels = \"y.npy\" }}`",
            events::COLUMNS
        );
        return Err(spec.place.refuse("`dataset.train` has no labels").help(help));
    }
    loaded.shape = Shape { classes: spec.classes.unwrap_or(0), ..splits[0].shape() };
    loaded.notes.extend(splits[0].note.clone());
    for (split, name) in
        splits.iter_mut().zip(["train", "validation", "test"]).filter(|(split, _)| !split.samples.is_empty())
    {
        let refuse =
            |cause: String| spec.place.refuse(format!("`dataset.{name}` does not fit `dataset.train`: {cause}"));
        if sort(split) != first {
            return Err(refuse("only one of them has labels, targets or spikes".into()));
        }
        split.fit(&loaded.shape, &mut pools).map_err(refuse)?;
        loaded.contents.extend(&split.hashes);
    }
    let room = splits.iter().map(|split| split.channels).max().unwrap_or(0);
    let [train, validation, test] = splits.map(|split| split.samples);
    let samples = || train.par_iter().chain(&validation).chain(&test);
    let top_channel = || samples().filter_map(|sample| sample.channels.iter().copied().max()).max().unwrap_or(0);
    let channels = spec.channels.unwrap_or_else(|| room.max(usize::from(top_channel()) + 1));
    let classes = spec.classes.unwrap_or_else(|| samples().map(|sample| sample.label).max().unwrap_or(0) + 1);
    let mut dataset = Dataset {
        channels: if are_spikes { channels } else { 0 },
        classes: if is_labelled { classes } else { 0 },
        class_names: loaded.shape.class_names.clone(),
        pools,
        targets,
        train,
        validation,
        test,
    };
    dataset.splits_mut().into_iter().flatten().filter(|_| targets.is_some()).for_each(|sample| sample.label = 0);
    Ok(dataset)
}
