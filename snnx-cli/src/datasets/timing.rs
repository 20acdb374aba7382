//! Whether the spikes' times suit the trial. Times in the wrong unit are refused, never rescaled.

use anyhow::{Result, ensure};
use rayon::prelude::*;
use snnx_core::data::{Dataset, Sample, Spikes};

use super::files::Wanted;

pub const UNITS: &str = "`duration` is in milliseconds; tables are too unless `dataset.time_unit` says otherwise, and HDF5 files hold seconds";
/// Units differ by 1,000, so times that are off by this much are in the wrong one.
const ASTRAY: f64 = 200.0;
/// Losing more than this share of the spikes can only be a mistake.
const MAX_CUT_OFF: f64 = 0.99;

/// Sums up each sample's spike times with `sum`, and those results with `join`.
fn over_times<T: Send + Default>(
    samples: &[Sample],
    sum: impl Fn(&[f64]) -> T + Sync,
    join: impl Fn(T, T) -> T + Send + Sync,
) -> T {
    let of = |spikes: &mut Spikes, sample: &Sample| {
        spikes.clear();
        sample.append_to(spikes);
        sum(&spikes.times)
    };
    samples.par_iter().map_init(Spikes::default, of).reduce(T::default, join)
}

pub fn last_time(samples: &[Sample]) -> f64 {
    // Times are not negative, so their bits sort as they do, and unlike floats they do so in vectors.
    f64::from_bits(over_times(
        samples,
        |times| times.iter().map(|time| time.abs().to_bits()).max().unwrap_or(0),
        u64::max,
    ))
}

/// The spikes that come at `time` or later, and all.
fn count_after(samples: &[Sample], time: f64) -> (usize, usize) {
    let count = |times: &[f64]| (times.iter().filter(|&&spike| spike >= time).count(), times.len());
    over_times(samples, count, |a, b| (a.0 + b.0, a.1 + b.1))
}

pub fn share_after(dataset: &Dataset, time: f64) -> f64 {
    let counts = [&dataset.train, &dataset.validation, &dataset.test].map(|split| count_after(split, time));
    counts.iter().map(|own| own.0).sum::<usize>() as f64 / counts.iter().map(|own| own.1).sum::<usize>().max(1) as f64
}

/// A note on the spikes that come after the trial, or as an error if they are nearly all.
pub fn cut_off(dataset: &Dataset, duration: f64) -> Result<Option<String>, String> {
    let share = share_after(dataset, duration);
    let loss = format!("{:.2}% of the input spikes come after the trial's {duration} ms", 100.0 * share);
    if share > MAX_CUT_OFF { Err(loss) } else { Ok((share > 0.0).then(|| format!("{loss}, and are cut off"))) }
}

/// For a file's samples, whose latest spike is at `last`. `is_table` if `dataset.time_unit` applies to it.
pub fn check_unit(samples: &[Sample], last: f64, is_table: bool, wanted: &Wanted) -> Result<()> {
    let (unit, known) = (format!("its times seem to be in another unit ({UNITS})"), wanted.last_time);
    let is_like = last == 0.0 || known == 0.0 || (1.0 / ASTRAY..ASTRAY).contains(&(last / known));
    ensure!(is_like, "its last spike is at {last} ms and that of the training data at {known} ms, so {unit}");
    let Some(duration) = wanted.duration.filter(|_| known == 0.0 && !wanted.is_rate) else { return Ok(()) };
    if last > ASTRAY * duration {
        let (late, all) = count_after(samples, duration);
        let percent = 100.0 * late as f64 / all as f64;
        ensure!(2 * late < all, "{percent:.2}% of its spikes come after the trial's {duration} ms, so {unit}");
    }
    ensure!(
        !is_table || wanted.time_unit == Some(1.0) || last == 0.0 || last * ASTRAY > duration,
        "its last spike is at {last} ms, in a trial of {duration} ms. If its times are seconds, set `dataset.time_unit = \"s\"`; \
         if they really are milliseconds, set it to \"ms\""
    );
    Ok(())
}
