//! Between values and spikes.

use std::sync::Arc;

use rayon::prelude::*;
use snnx_core::data::{Bins, Dataset, MAX_CHANNELS, Pool, Role, Sample};

use super::{over_times, share_after};
use crate::experiment::Encoding;

const MAX_FEATURES: usize = 1 << 20;
const LATENCY: &str = "for a spiking network, write `encoding = { kind = \"latency\" }`";
const BINS: &str = "for a rate network, write `encoding = { kind = \"bins\", bins = 10, pool = 10 }`";

/// Gives `dataset` the form that the network takes, or returns the bins that will. A fault is a cause and its remedy.
pub fn apply(
    encoding: Option<Encoding>,
    is_rate: bool,
    dataset: &mut Dataset,
    notes: &mut Vec<String>,
) -> Result<Option<Bins>, (String, &'static str)> {
    let fault = |cause: &str, help| Err((cause.into(), help));
    match (encoding, dataset.pools.is_empty(), is_rate) {
        (None, true, false) | (None, false, true) => {}
        (Some(Encoding::Bins { bins, pool, duration }), true, true) => {
            if bins * dataset.channels.div_ceil(pool) > MAX_FEATURES {
                return fault(
                    &format!("these bins make more than {MAX_FEATURES} inputs"),
                    "use fewer `bins`, or a larger `pool`",
                );
            }
            let last =
                || over_times(dataset.train.par_iter(), |times| times.iter().copied().fold(0.0, f64::max), f64::max);
            let duration = duration.unwrap_or_else(|| last() * (1.0 + 1e-9) + 1e-9);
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
        (Some(Encoding::Latency { from, to }), false, false) => {
            let size = dataset.pools[0].size;
            let values = |sample: &Sample| match &sample.pattern.as_ref()?.events[..] {
                [event] if event.role == Role::Clamp && event.values.len() == size => Some(event.values.clone()),
                _ => None,
            };
            let fits =
                |sample| values(sample).is_some_and(|values| values.iter().all(|value| (0.0..=1.0).contains(value)));
            if dataset.classes == 0 || dataset.pools.len() > 1 || size > MAX_CHANNELS || !dataset.samples().all(fits) {
                return fault(
                    "latencies need a label and one list of values from 0 to 1 for each sample",
                    "scale the values, or use rate units",
                );
            }
            for sample in all(dataset) {
                let times = values(sample).into_iter().flatten().map(|value| from + value * (to - from));
                *sample = Sample { speaker: sample.speaker, ..Sample::new(sample.label, times.zip(0..=u16::MAX)) };
            }
            (dataset.channels, dataset.pools) = (size, Vec::new());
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

fn all(dataset: &mut Dataset) -> impl Iterator<Item = &mut Sample> {
    dataset.train.iter_mut().chain(&mut dataset.validation).chain(&mut dataset.test)
}
