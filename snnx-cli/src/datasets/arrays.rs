//! Inputs, labels and targets from arrays whose first axis is the sample.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;
use snnx_core::data::{Event, Pattern, Role, Sample, Spikes, Targets};

use super::files::Wanted;
use super::npy::Npy;
use super::{Limits, MAX_SPIKES, Split};
use crate::experiment::number;

/// Counts of spikes by time and channel, or features.
pub fn read_input(file: &Npy, wanted: &Wanted) -> Result<Split> {
    let (array, mut split) = (file.view()?, Split { hashes: vec![file.hash()], ..Split::default() });
    ensure!(!array.shape.contains(&0), "it has no samples");
    if let [samples, features] = array.shape[..] {
        split.pool("input", features).map_err(anyhow::Error::msg)?;
        for sample in 0..samples {
            let values = Vec::from_iter(array.row(sample));
            ensure!(
                values.iter().all(|value| value.abs() <= 1e9),
                "sample {sample} has a value that is not within ±1e9"
            );
            split.samples.push(Pattern::new("", vec![Event::steady(0, Role::Clamp, values)]).labelled(0));
        }
        return Ok(split);
    }
    let [samples, bins, channels] = array.shape[..] else {
        bail!("its shape is {:?}, and must be [sample, time, channel], or [sample, feature]", array.shape)
    };
    ensure!(
        channels <= wanted.limits.channels,
        "it has {channels} channels, and at most {} are allowed",
        wanted.limits.channels
    );
    let step = wanted
        .bin
        .or(wanted.known_bin)
        .or(wanted.duration.filter(|_| !wanted.is_rate).map(|duration| duration / bins as f64))
        .unwrap_or(1.0);
    let count = |sample: usize| {
        let counts = array.row(sample);
        match counts.iter().enumerate().find(|(_, count)| !(count.fract() == 0.0 && **count >= 0.0)) {
            None => Ok(counts.sum()),
            Some((k, count)) => {
                bail!("entry [{sample}, {}, {}] is {count}, which is no count of spikes", k / channels, k % channels)
            }
        }
    };
    let total: f64 = (0..samples).into_par_iter().map(count).collect::<Vec<_>>().into_iter().sum::<Result<_>>()?;
    ensure!(total <= MAX_SPIKES, "it counts {total:e} spikes, and the limit is {MAX_SPIKES:e}");
    let sample = |sample: usize| {
        let counts = array.row(sample);
        let spikes = |(k, &count): (usize, &f64)| {
            std::iter::repeat_n(((k / channels) as f64 * step, (k % channels) as u16), count as usize)
        };
        Sample::new(0, counts.iter().enumerate().filter(|(_, count)| **count > 0.0).flat_map(spikes))
    };
    let note = wanted.bin.is_none().then(|| {
        format!("the {bins} time bins of the input are taken to be {} ms each; `dataset.bin` sets that", number(step))
    });
    Ok(Split { samples: (0..samples).into_par_iter().map(sample).collect(), channels, bin: Some(step), note, ..split })
}

fn check_samples(count: usize, split: &Split) -> Result<()> {
    ensure!(count == split.samples.len(), "it has {count} samples, but the input has {}", split.samples.len());
    Ok(())
}

pub fn add_labels(file: &Npy, split: &mut Split, limits: Limits) -> Result<()> {
    let array = file.view()?;
    let ([count] | [count, 1]) = array.shape[..] else { bail!("its shape is {:?}, and must be [sample]", array.shape) };
    check_samples(count, split)?;
    for (place, (sample, label)) in split.samples.iter_mut().zip(array.whole()).enumerate() {
        let fits = label.fract() == 0.0 && (0.0..limits.classes as f64).contains(&label);
        ensure!(fits, "sample {place}: the label {label} is no whole number from 0 to {}", limits.classes - 1);
        sample.label = label as usize;
    }
    (split.is_labelled, split.has_words, split.class_names) = (true, false, Vec::new());
    split.hashes.push(file.hash());
    Ok(())
}

/// Voltages by time and output, or a first spike's time by output. An output that should not fire has NaN or infinity.
pub fn add_targets(file: &Npy, split: &mut Split, wanted: &Wanted) -> Result<()> {
    let (array, duration) = (file.view()?, wanted.duration.unwrap_or(f64::INFINITY));
    let targets = match array.shape[..] {
        [_, outputs @ (1..)] => Targets { outputs, times: None },
        [_, rows @ (1..), outputs @ (1..)] => {
            let step = wanted.bin.or(wanted.duration.map(|duration| duration / rows as f64)).unwrap_or(1.0);
            Targets { outputs, times: Some((rows, step)) }
        }
        _ => bail!("its shape is {:?}, and must be [sample, time, neuron], or [sample, neuron]", array.shape),
    };
    check_samples(array.shape[0], split)?;
    for (place, sample) in split.samples.iter_mut().enumerate() {
        let target = |&value: &f64| match targets.times {
            Some(_) => (value.abs() <= 1e9).then_some(value as f32),
            None => (value >= 0.0 || value.is_nan()).then_some(value.min(duration) as f32),
        };
        let own = array.row(place).iter().map(target).collect::<Option<_>>();
        sample.targets =
            Some(own.with_context(|| {
                format!("sample {place} has a negative time, or a voltage that is not within ±1e9")
            })?);
    }
    split.targets = Some(targets);
    split.hashes.push(file.hash());
    Ok(())
}

/// Each output's first spike in `spikes`. Samples are matched by name, and one without a name has its place as one.
pub fn add_first_spikes(spikes: Split, split: &mut Split, wanted: &Wanted) -> Result<()> {
    ensure!(spikes.pools.is_empty(), "it holds no spikes; {}", super::events::COLUMNS);
    let top =
        || spikes.samples.iter().flat_map(|sample| sample.channels.iter()).max().map_or(1, |&top| usize::from(top) + 1);
    let (outputs, never) = (wanted.outputs.unwrap_or_else(top), wanted.duration.unwrap_or(f64::INFINITY) as f32);
    let name =
        |(place, sample): (usize, &Sample)| (sample.name.clone().unwrap_or_else(|| place.to_string().into()), place);
    let places: HashMap<_, _> = split.samples.iter().enumerate().map(name).collect();
    ensure!(places.len() == split.samples.len(), "two samples of the input have one name");
    let (mut firsts, mut own) = (vec![vec![never; outputs]; split.samples.len()], Spikes::default());
    for ((name, _), sample) in spikes.samples.iter().enumerate().map(name).zip(&spikes.samples) {
        let firsts = &mut firsts[*places.get(&name).with_context(|| format!("the input has no sample `{name}`"))?];
        own.clear();
        sample.append_to(&mut own);
        own.iter().for_each(|(time, output)| firsts[output as usize] = firsts[output as usize].min(time as f32));
    }
    split.samples.iter_mut().zip(firsts).for_each(|(sample, firsts)| sample.targets = Some(firsts.into()));
    split.targets = Some(Targets { outputs, times: None });
    split.hashes.extend(spikes.hashes);
    Ok(())
}
