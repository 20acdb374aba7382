//! Between values and spikes.

use std::sync::Arc;

use rand::RngExt;
use rand_distr::Exp1;
use rayon::prelude::*;
use snnx_core::data::{Bins, Dataset, MAX_CHANNELS, Pool, Role, Sample, Times};
use snnx_core::random::stream;

use super::timing::{last_time, share_after};
use super::{MAX_SPIKES, Needs};
use crate::experiment::{DatasetSpec, Encoding};

const MAX_FEATURES: usize = 1 << 20;
const LATENCY: &str = "for a spiking network, write `encoding = { kind = \"latency\" }`";
const BINS: &str = "for a rate network, write `encoding = { kind = \"bins\", bins = 10, pool = 10 }`";

/// Gives `dataset` the form that the network takes, or returns the bins that will. A fault is a cause and its remedy.
pub fn apply(
    spec: &DatasetSpec,
    needs: &Needs,
    dataset: &mut Dataset,
    notes: &mut Vec<String>,
) -> Result<Option<Bins>, (String, &'static str)> {
    let fault = |cause: &str, help| Err((cause.into(), help));
    match (spec.encoding, dataset.pools.is_empty(), needs.is_rate) {
        (None, true, false) | (None, false, true) => {}
        (Some(Encoding::Bins { bins, pool, duration }), true, true) => {
            if bins * dataset.channels.div_ceil(pool) > MAX_FEATURES {
                return fault(
                    &format!("these bins make more than {MAX_FEATURES} inputs"),
                    "use fewer `bins`, or a larger `pool`",
                );
            }
            let duration = duration.unwrap_or_else(|| last_time(&dataset.train) * (1.0 + 1e-9) + 1e-9);
            let late = share_after(dataset, duration);
            notes.extend((late > 0.0).then(|| {
                format!("{:.2}% of the spikes come after the bins' {duration:.0} ms, and are cut off", 100.0 * late)
            }));
            let bins = Bins::new(dataset, bins, pool, duration);
            dataset.pools = vec![Pool { name: "input".into(), size: bins.size() }];
            return Ok(Some(bins));
        }
        (Some(Encoding::Values { from, to }), false, true) => {
            let Some(input) = dataset.pools.iter().position(|pool| pool.name == "input") else {
                return fault("this encoding scales the values of `input`, and there are none", "remove it");
            };
            for pattern in all(dataset).filter_map(|sample| sample.pattern.as_mut()) {
                let events = Arc::make_mut(pattern).events.iter_mut().filter(|event| event.pool == input);
                events.flat_map(|event| &mut event.values).for_each(|value| *value = from + *value * (to - from));
            }
        }
        (Some(Encoding::Latency { from, to, scales }), false, false) => {
            to_spikes(dataset, scales, |_, value, times| times.push(from + value * (to - from)))?;
        }
        (Some(Encoding::Rate { from, to, scales }), false, false) => {
            let (duration, features) =
                (needs.duration.unwrap_or(1000.0), dataset.samples().count() * dataset.pools[0].size);
            if from.max(to) / 1000.0 * duration * features as f64 > MAX_SPIKES {
                return fault(&format!("these rates could make more than {MAX_SPIKES:e} spikes"), "lower `to`");
            }
            // A Poisson process.
            to_spikes(dataset, scales, |sample, value, times| {
                let (mut random, wait) = (stream(spec.seed, "rate", &sample), 1000.0 / (from + value * (to - from)));
                let next = |time: &f64| Some(time + wait * random.sample::<f64, _>(Exp1));
                times.extend(std::iter::successors(Some(0.0), next).skip(1).take_while(|&time| time < duration));
            })?;
        }
        (_, true, true) => return fault("these data are spikes, and rate units need values", BINS),
        (_, false, false) => return fault("these data are values, and spiking neurons need spikes", LATENCY),
        (_, true, false) => return fault("these data are spikes already", "remove `encoding`, or set it to `false`"),
        (_, false, true) => {
            return fault("these data are values already", "remove `encoding`, or give it `kind = \"values\"`");
        }
    }
    Ok(None)
}

/// `fire` adds the times for a value from 0 to 1, given the places of its split, sample and feature.
fn to_spikes(
    dataset: &mut Dataset,
    scales: bool,
    fire: impl Fn([usize; 3], f64, &mut Vec<f64>) + Sync,
) -> Result<(), (String, &'static str)> {
    let size = dataset.pools[0].size;
    let values = |sample: &Sample| match sample.events() {
        [event] if event.role == Role::Clamp && event.values.len() == size => Some(event.values.clone()),
        _ => None,
    };
    let has_answers = dataset.classes > 0 || dataset.targets.is_some();
    if !has_answers
        || dataset.pools.len() > 1
        || size > MAX_CHANNELS
        || dataset.samples().any(|sample| values(sample).is_none())
    {
        return Err((
            "spikes are made of a label and one list of values for each sample".into(),
            "add a column `label`, or use rate units",
        ));
    }
    let mut ranges = vec![if scales { [f64::MAX, f64::MIN] } else { [0.0, 1.0] }; size];
    if scales {
        for (feature, value) in dataset.train.iter().flat_map(|sample| values(sample).into_iter().flatten().enumerate())
        {
            ranges[feature] = [ranges[feature][0].min(value), ranges[feature][1].max(value)];
        }
    } else if let Some(value) =
        dataset.samples().filter_map(values).flatten().find(|value| !(0.0..=1.0).contains(value))
    {
        return Err((
            format!("spikes are made of values from 0 to 1, and one is {value}"),
            "add `scale = true` to the encoding",
        ));
    }
    for (split, samples) in dataset.splits_mut().into_iter().enumerate() {
        samples.par_iter_mut().enumerate().for_each(|(place, sample)| {
            let (mut times, mut channels) = (Vec::new(), Vec::new());
            for (feature, (value, [least, most])) in values(sample).into_iter().flatten().zip(&ranges).enumerate() {
                let share = if least < most { ((value - least) / (most - least)).clamp(0.0, 1.0) } else { 0.0 };
                fire([split, place, feature], share, &mut times);
                channels.resize(times.len(), feature as u16);
            }
            (sample.times, sample.channels, sample.pattern) =
                (Times::Milliseconds(times.into()), channels.into(), None);
        });
    }
    (dataset.channels, dataset.pools) = (size, Vec::new());
    Ok(())
}

/// Makes one channel of each `size` neighbours.
pub fn pool(dataset: &mut Dataset, size: usize) {
    let pooled = Vec::from_iter((0..dataset.channels).map(|channel| (channel / size) as u16));
    for samples in dataset.splits_mut() {
        samples
            .par_iter_mut()
            .for_each(|sample| sample.channels = sample.channels.iter().map(|&own| pooled[usize::from(own)]).collect());
    }
    dataset.channels = dataset.channels.div_ceil(size);
}

fn all(dataset: &mut Dataset) -> impl Iterator<Item = &mut Sample> {
    dataset.splits_mut().into_iter().flatten()
}
