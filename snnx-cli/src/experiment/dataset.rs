//! The `[dataset]` table.

use std::path::PathBuf;

use snnx_core::data::MAX_CHANNELS;

use super::bound::{Bound, read_integer};
use super::inline::read_split;
use super::network::MAX_WEIGHT;
use super::section::Section;
use super::select::MAX_FOLDS;
use crate::datasets::{Limits, Split};
use crate::refusal::{Checked, Place};

pub const MAX_CLASSES: usize = 1 << 16;
const MAX_ENCODER: u64 = 4096;
const MAX_BINS: u64 = 100_000;

pub struct DatasetSpec {
    pub source: DataSource,
    pub place: Place,
    /// Declared sizes, which may exceed what the samples use.
    pub channels: Option<usize>,
    pub classes: Option<usize>,
    /// The pools of a table that are targets, if they are named.
    pub targets: Option<Vec<String>>,
    /// Of the times in tables of spikes, in ms.
    pub time_unit: f64,
    pub encoding: Option<Encoding>,
    pub validation: Validation,
    pub validation_place: Place,
    pub has_test: bool,
    pub seed: u64,
}

pub enum DataSource {
    Sequence,
    YinYang,
    Xor,
    Encoder(usize),
    FamilyTrees,
    /// With one lobe or two.
    Trajectory(usize),
    Semantic,
    Peaks,
    BarsAndStripes(usize),
    Associations,
    /// The training, validation and test splits, here and for files.
    Inline(Box<[Split; 3]>),
    Files([Option<DataFile>; 3]),
}

pub struct DataFile {
    pub path: PathBuf,
    pub place: Place,
}

/// For the first two, a value of 0 becomes `from` and one of 1 becomes `to`.
#[derive(Clone, Copy)]
pub enum Encoding {
    Latency { from: f64, to: f64 },
    Values { from: f64, to: f64 },
    Bins { bins: usize, pool: usize, duration: Option<f64> },
}

pub enum Validation {
    /// The split that the source has, if any.
    Given,
    Off,
    Fraction(f64),
    /// Counted from 0.
    Fold {
        fold: usize,
        of: usize,
    },
    Speakers(Vec<u32>),
}

impl DatasetSpec {
    pub(super) fn read(section: &Section, is_rate: bool) -> Checked<Self> {
        let kinds: [(_, &[_]); 13] = [
            ("inline", &["train", "channels", "classes"]),
            ("files", &["train", "channels", "classes", "targets", "time_unit"]),
            ("sequence", &[]),
            ("yin-yang", &[]),
            ("xor", &[]),
            ("encoder", &["size"]),
            ("family-trees", &[]),
            ("figure-eight", &[]),
            ("circle", &[]),
            ("semantic", &[]),
            ("peaks", &[]),
            ("bars-and-stripes", &["size"]),
            ("associations", &[]),
        ];
        let kind = section.kind("dataset kind", &kinds, &["test", "validation", "encoding", "seed"], None)?;
        // The plan notes the sizes that result, declared or not, as what decides the numbers.
        let size = |key, most: usize| {
            Ok(section
                .peek_integer(key, 1..=most as u64)?
                .inspect(|&size| section.show(key, size as i64))
                .map(|size| size as usize))
        };
        let (channels, classes) = (size("channels", MAX_CHANNELS)?, size("classes", MAX_CLASSES)?);
        let (validation, is_own) = (read_validation(section, kind)?, matches!(kind, "inline" | "files"));
        let given = |key: &str| key != "validation" || matches!(validation, Validation::Given);
        if is_own && section.get("train").is_none() {
            return Err(section.missing("train"));
        }
        let source = match kind {
            "inline" => {
                let limits = Limits::of(channels, classes);
                let split = |key| if given(key) { read_split(section, key, limits) } else { Ok(Split::default()) };
                DataSource::Inline(Box::new([split("train")?, split("validation")?, split("test")?]))
            }
            "files" => {
                let file = |key| {
                    let path = if given(key) { section.path(key)? } else { None };
                    Ok(path.map(|path| DataFile { path, place: section.place_of(key).clone() }))
                };
                DataSource::Files([file("train")?, file("validation")?, file("test")?])
            }
            "sequence" => DataSource::Sequence,
            "yin-yang" => DataSource::YinYang,
            "xor" => DataSource::Xor,
            "encoder" => DataSource::Encoder(section.integer_or("size", 2..=MAX_ENCODER, 4)? as usize),
            "family-trees" => DataSource::FamilyTrees,
            "figure-eight" => DataSource::Trajectory(2),
            "circle" => DataSource::Trajectory(1),
            "peaks" => DataSource::Peaks,
            "bars-and-stripes" => DataSource::BarsAndStripes(section.integer_or("size", 2..=12, 3)? as usize),
            "associations" => DataSource::Associations,
            _ => DataSource::Semantic,
        };
        let has_test = section.written("test").is_none_or(|test| !test.is_unset());
        if let Some(test) = section.get("test").filter(|_| !is_own) {
            return Err(test
                .place
                .refuse(format!("the set `{kind}` has its own test split"))
                .help("`test = false` leaves it out"));
        } else if !has_test && !is_own {
            section.record("test", false, false);
        }
        let default_encoding = (kind == "yin-yang").then_some(if is_rate { "values" } else { "latency" });
        let units = [("ms", 1.0), ("s", 1e3), ("us", 1e-3)];
        Ok(Self {
            time_unit: if kind == "files" {
                section.choice("time_unit", "unit of time", &units, Some("ms"))?
            } else {
                1.0
            },
            encoding: read_encoding(section, default_encoding)?,
            targets: section.texts("targets")?.map(|names| names.into_iter().map(|(name, _)| name.into()).collect()),
            seed: section.integer_or("seed", 0..=i64::MAX as u64, 0)?,
            validation_place: section.place_of("validation").clone(),
            place: section.place_of("encoding").clone(),
            source,
            channels,
            classes,
            validation,
            has_test,
        })
    }
}

fn read_encoding(section: &Section, default: Option<&str>) -> Checked<Option<Encoding>> {
    if default.is_none() && section.get("encoding").is_none() {
        return Ok(None);
    }
    let (table, kinds): (_, [(_, &[_]); 3]) = (
        section.table("encoding")?,
        [("latency", &["from", "to"]), ("values", &["from", "to"]), ("bins", &["bins", "pool", "duration"])],
    );
    let (time, value) = (Bound::NotNegative, Bound::Between(-MAX_WEIGHT, MAX_WEIGHT));
    Ok(Some(match table.kind("encoding", &kinds, &[], default)? {
        "latency" => {
            Encoding::Latency { from: table.number_or("from", time, 1.5)?, to: table.number_or("to", time, 20.0)? }
        }
        "values" => {
            Encoding::Values { from: table.number_or("from", value, -1.0)?, to: table.number_or("to", value, 1.0)? }
        }
        _ => Encoding::Bins {
            bins: table.required_integer("bins", 1..=MAX_BINS)? as usize,
            pool: table.integer_or("pool", 1..=MAX_CHANNELS as u64, 1)? as usize,
            duration: table.number("duration", Bound::Positive)?,
        },
    }))
}

fn read_validation(section: &Section, kind: &str) -> Checked<Validation> {
    const FORMS: &str =
        "write `validation = { fraction = 0.1 }`, `{ speakers = [2] }`, `{ fold = 1, of = 5 }` or `false`";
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
    table.allow(&["fraction", "speakers", "fold", "of"])?;
    match (table.number("fraction", Bound::BelowOne)?, table.list("speakers")?, table.integer("of", 2..=MAX_FOLDS)?) {
        (None, None, Some(of)) => {
            Ok(Validation::Fold { fold: table.required_integer("fold", 1..=of)? as usize - 1, of: of as usize })
        }
        _ if table.get("fold").is_some() => Err(node.place.refuse("`fold` goes with `of` alone").help(FORMS)),
        (Some(0.0), None, None) => Ok(Validation::Off),
        (Some(fraction), None, None) => Ok(Validation::Fraction(fraction)),
        (None, Some(speakers), None) => {
            let speaker = |node| Ok(read_integer(node, "a speaker", 0..=u32::MAX.into())? as u32);
            let speakers: Vec<u32> = speakers.iter().map(speaker).collect::<Checked<_>>()?;
            table.record("speakers", speakers.clone(), false);
            Ok(Validation::Speakers(speakers))
        }
        _ => Err(node.place.refuse("`validation` needs either `fraction` or `speakers`").help(FORMS)),
    }
}
