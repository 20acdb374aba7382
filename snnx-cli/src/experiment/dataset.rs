//! The `[dataset]` table.

use std::path::PathBuf;

use snnx_core::data::{MAX_CHANNELS, Sample};
use toml::Value;

use super::bound::{Bound, read_integer};
use super::section::Section;
use super::tree::Node;
use crate::refusal::{Checked, Place};

pub const MAX_CLASSES: usize = 1 << 16;

pub struct DatasetSpec {
    pub source: DataSource,
    /// Declared sizes, which may exceed what the samples use.
    pub channels: Option<usize>,
    pub classes: Option<usize>,
    pub validation: Validation,
    pub validation_place: Place,
    pub seed: u64,
}

pub enum DataSource {
    Sequence,
    YinYang {
        from: f64,
        to: f64,
    },
    /// The training, validation and test splits, here and for files.
    Inline([Vec<Sample>; 3]),
    Files([Option<DataFile>; 3]),
}

pub struct DataFile {
    pub path: PathBuf,
    pub place: Place,
}

pub enum Validation {
    /// The split that the source has, if any.
    Given,
    Off,
    Fraction(f64),
    Speakers(Vec<u32>),
}

impl DatasetSpec {
    pub(super) fn read(section: &Section) -> Checked<Self> {
        const OWN_DATA: &[&str] = &["train", "test", "channels", "classes"];
        let kinds = [("inline", OWN_DATA), ("files", OWN_DATA), ("sequence", &[]), ("yin-yang", &["encoding"])];
        let kind = section.kind("dataset kind", &kinds, &["validation", "seed"], None)?;
        // The plan notes the sizes that result, declared or not, as what decides the numbers.
        let size = |key, most: usize| {
            Ok(section
                .peek_integer(key, 1..=most as u64)?
                .inspect(|&size| section.show(key, size as i64))
                .map(|size| size as usize))
        };
        let (channels, classes) = (size("channels", MAX_CHANNELS)?, size("classes", MAX_CLASSES)?);
        let validation = read_validation(section, kind)?;
        let given = |key: &str| key != "validation" || matches!(validation, Validation::Given);
        if matches!(kind, "inline" | "files") && section.get("train").is_none() {
            return Err(section.missing("train"));
        }
        let source = match kind {
            "inline" => {
                let (channels, classes) = (channels.unwrap_or(MAX_CHANNELS), classes.unwrap_or(MAX_CLASSES));
                let split =
                    |key| if given(key) { read_samples(section, key, channels, classes) } else { Ok(Vec::new()) };
                DataSource::Inline([split("train")?, split("validation")?, split("test")?])
            }
            "files" => {
                let file = |key| {
                    let path = if given(key) { section.path(key)? } else { None };
                    Ok(path.map(|path| DataFile { path, place: section.place_of(key).clone() }))
                };
                DataSource::Files([file("train")?, file("validation")?, file("test")?])
            }
            "sequence" => DataSource::Sequence,
            _ => {
                let encoding = section.table("encoding")?;
                encoding.kind("encoding", &[("latency", &["from", "to"])], &[], Some("latency"))?;
                let time = |key, default| encoding.number_or(key, Bound::NotNegative, default);
                DataSource::YinYang { from: time("from", 1.5)?, to: time("to", 20.0)? }
            }
        };
        let seed = section.integer_or("seed", 0..=i64::MAX as u64, 0)?;
        Ok(Self {
            source,
            channels,
            classes,
            validation,
            validation_place: section.place_of("validation").clone(),
            seed,
        })
    }
}

fn read_validation(section: &Section, kind: &str) -> Checked<Validation> {
    const FORMS: &str = "write `validation = { fraction = 0.1 }`, `{ speakers = [2] }` or `false`";
    let Some(node) = section.written("validation") else { return Ok(Validation::Given) };
    if node.is_unset() {
        section.record("validation", false, kind != "yin-yang");
        return Ok(Validation::Off);
    }
    if node.entries().is_none() {
        return match kind {
            "inline" | "files" => Ok(Validation::Given),
            _ => Err(node.place.refuse(format!("the set `{kind}` takes no validation data of your own")).help(FORMS)),
        };
    }
    let table = section.required_table("validation")?;
    table.allow(&["fraction", "speakers"])?;
    match (table.number("fraction", Bound::BelowOne)?, table.list("speakers")?) {
        (Some(0.0), None) => Ok(Validation::Off),
        (Some(fraction), None) => Ok(Validation::Fraction(fraction)),
        (None, Some(speakers)) => {
            let speaker = |node| Ok(read_integer(node, "a speaker", 0..=u32::MAX.into())? as u32);
            let speakers: Vec<u32> = speakers.iter().map(speaker).collect::<Checked<_>>()?;
            table.record("speakers", speakers.clone(), false);
            Ok(Validation::Speakers(speakers))
        }
        _ => Err(node.place.refuse("`validation` needs either `fraction` or `speakers`").help(FORMS)),
    }
}

fn read_samples(section: &Section, key: &str, channels: usize, classes: usize) -> Checked<Vec<Sample>> {
    const FORM: &str = "a sample is `{ label = 0, spikes = [[time, channel], ...] }`";
    let Some(nodes) = section.list(key)? else { return Ok(Vec::new()) };
    if nodes.is_empty() {
        return Err(section.place_of(key).refuse(format!("{} has no samples", section.name(key))).help(FORM));
    }
    let (mut samples, mut recorded) = (Vec::new(), Vec::new());
    for node in nodes {
        section.holding(node).allow(&["label", "spikes", "speaker"])?;
        let (Some(label), Some(spikes)) = (node.get("label"), node.get("spikes").and_then(Node::list)) else {
            return Err(node.place.refuse("this is no sample").help(FORM));
        };
        let label = read_integer(label, "a label", 0..=classes as u64 - 1)?;
        let speaker =
            node.get("speaker").map(|node| read_integer(node, "a speaker", 0..=u32::MAX.into())).transpose()?;
        let spike = |node: &Node| match node.list() {
            Some([time, channel]) => Ok((
                Bound::NotNegative.read(time, "a spike's time")?,
                read_integer(channel, "a channel", 0..=channels as u64 - 1)? as u16,
            )),
            _ => Err(node.place.refuse("a spike is `[time, channel]`")),
        };
        let spikes: Vec<(f64, u16)> = spikes.iter().map(spike).collect::<Checked<_>>()?;

        let pairs = spikes.iter().map(|&(time, channel)| vec![Value::from(time), Value::from(i64::from(channel))]);
        let mut table = toml::Table::from_iter([
            ("label".into(), (label as i64).into()),
            ("spikes".into(), pairs.collect::<Vec<_>>().into()),
        ]);
        table.extend(speaker.map(|speaker| ("speaker".into(), (speaker as i64).into())));
        recorded.push(table);
        samples.push(Sample { speaker: speaker.map(|speaker| speaker as u32), ..Sample::new(label as usize, spikes) });
    }
    section.record(key, recorded, false);
    Ok(samples)
}
