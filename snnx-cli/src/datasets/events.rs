//! Tables with a spike in each row.

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;
use snnx_core::data::Sample;

use super::sheet::Sheet;
use super::{Limits, Split};

pub const COLUMNS: &str = "a table of spikes has the columns `sample`, `time`, `channel` and `label`";

pub fn are_in(sheet: &Sheet) -> bool {
    ["time", "channel"].iter().any(|head| sheet.has(head))
        && (sheet.has("sample") || (sheet.has("time") && sheet.has("channel")))
}

/// Samples come in the order of their names and spikes in that of their times, whatever the order of the rows.
/// A row with neither time nor channel stands for a sample without spikes. `unit` is that of the times, in ms.
pub fn read(sheet: &Sheet, unit: f64, limits: Limits) -> Result<Split> {
    let missing = |head: &str| format!("it has no column `{head}`; {COLUMNS}");
    let [times, channels] = ["time", "channel"]
        .map(|head| sheet.cells(sheet.numbers.iter().find(|own| own.head == head).with_context(|| missing(head))?));
    let (times, channels, names) = (times?, channels?, sheet.words("sample").with_context(|| missing("sample"))?);
    let (labels, speakers) = (sheet.numbered("label", limits.classes)?, sheet.numbered("speaker", u32::MAX as usize)?);
    let ranks = names.ranks();
    // Each sample's first row, and its spikes.
    let mut samples = vec![(None, Vec::new()); ranks.iter().max().map_or(0, |last| last + 1)];
    for (row, (&time, &channel)) in times.iter().zip(channels).enumerate() {
        let (first, spikes) = &mut samples[ranks[names.codes[row] as usize]];
        let first = *first.get_or_insert(row);
        ensure!(!names.of(row).is_empty(), "{}: the sample is missing", sheet.place(row));
        if let Some((head, _)) = [("label", &labels), ("speaker", &speakers)]
            .iter()
            .find(|(_, own)| own.as_ref().is_some_and(|own| own.of(row) != own.of(first)))
        {
            bail!(
                "{}: the sample `{}` has another {head} than in {}",
                sheet.place(row),
                names.of(row),
                sheet.place(first)
            );
        }
        if time.is_nan() && channel.is_nan() {
            continue;
        }
        ensure!(
            (0.0..f64::INFINITY).contains(&(time * unit)),
            "{}: the time is missing, negative or not finite",
            sheet.place(row)
        );
        let fits = channel.fract() == 0.0 && (0.0..limits.channels as f64).contains(&channel);
        ensure!(fits, "{}: a channel is a whole number from 0 to {}", sheet.place(row), limits.channels - 1);
        spikes.push((time * unit + 0.0, channel as u16));
    }
    let sample = |(first, mut spikes): (Option<usize>, Vec<(f64, u16)>)| {
        spikes.sort_unstable_by_key(|&(time, channel)| (time.to_bits(), channel));
        let [label, speaker] = [&labels, &speakers].map(|own| Some(own.as_ref()?.of(first?)));
        let name = first.map(|row| names.name_of(row).into());
        Sample { name, speaker: speaker.map(|speaker| speaker as u32), ..Sample::new(label.unwrap_or(0), spikes) }
    };
    let samples = samples.into_par_iter().map(sample).collect();
    Ok(Split {
        samples,
        is_labelled: labels.is_some(),
        has_words: labels.as_ref().is_some_and(|own| !own.names.is_empty()),
        class_names: labels.map(|own| own.names).unwrap_or_default(),
        ..Split::default()
    })
}
