//! The `[dataset]` table.

use std::path::PathBuf;

use snnx_core::data::MAX_CHANNELS;

use super::bound::{Bound, read_integer};
use super::inline::read_split;
use super::network::MAX_WEIGHT;
use super::section::Section;
use super::select::MAX_FOLDS;
use crate::datasets::{Download, Limits, SHD, SSC, Split};
use crate::refusal::{Checked, Place};

pub const MAX_CLASSES: usize = 1 << 16;
const MAX_ENCODER: u64 = 4096;
const MAX_BINS: u64 = 100_000;
/// In ms.
pub const TIME_UNITS: [(&str, f64); 3] = [("ms", 1.0), ("s", 1e3), ("us", 1e-3)];

pub struct DatasetSpec {
    pub source: DataSource,
    pub place: Place,
    /// Declared sizes, which may exceed what the samples use.
    pub channels: Option<usize>,
    pub classes: Option<usize>,
    /// The pools of a table that are targets, if they are named.
    pub targets: Option<Vec<String>>,
    /// Of the times in tables of spikes, in ms, if it is given.
    pub time_unit: Option<f64>,
    /// The step of an array's time axis, unless that spans the trial.
    pub bin: Option<f64>,
    /// So many neighbouring channels become one.
    pub pool: usize,
    pub encoding: Option<Encoding>,
    pub validation: Validation,
    pub validation_place: Place,
    pub has_test: bool,
    /// Off for data that are only looked at.
    pub needs_labels: bool,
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
    Files(Box<[Option<DataFile>; 3]>),
    Official(Box<Download>),
    /// The table, unless it is in the cache folder.
    Braille(Option<PathBuf>),
}

#[derive(Clone)]
pub struct DataFile {
    pub path: PathBuf,
    /// Those of an array's samples.
    pub labels: Option<PathBuf>,
    /// The targets of regression.
    pub output: Option<PathBuf>,
    pub place: Place,
}

/// For all but the last, a value of 0 becomes `from` and one of 1 becomes `to`.
#[derive(Clone, Copy)]
pub enum Encoding {
    /// With `scales`, each feature's least and greatest training values count as 0 and 1.
    Latency {
        from: f64,
        to: f64,
        scales: bool,
    },
    /// In Hz.
    Rate {
        from: f64,
        to: f64,
        scales: bool,
    },
    Values {
        from: f64,
        to: f64,
    },
    Bins {
        bins: usize,
        pool: usize,
        duration: Option<f64>,
    },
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
        let kinds: [(_, &[_]); 16] = [
            ("shd", &["train", "path", "url", "md5"]),
            ("ssc", &["train", "path", "url", "md5"]),
            ("braille", &["path", "time_unit"]),
            ("inline", &["train", "channels", "classes"]),
            ("files", &["train", "channels", "classes", "targets", "time_unit", "bin"]),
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
        let kind = section.kind("dataset kind", &kinds, &["test", "validation", "encoding", "pool", "seed"], None)?;
        // The plan notes the sizes that result, declared or not, as what decides the numbers.
        let size = |key, most: usize| {
            Ok(section
                .peek_integer(key, 1..=most as u64)?
                .inspect(|&size| section.show(key, size as i64))
                .map(|size| size as usize))
        };
        let (channels, classes) = (size("channels", MAX_CHANNELS)?, size("classes", MAX_CLASSES)?);
        let (validation, is_own) =
            (read_validation(section, kind)?, matches!(kind, "inline" | "files" | "shd" | "ssc"));
        let given = |key: &str| key != "validation" || matches!(validation, Validation::Given);
        if matches!(kind, "inline" | "files") && section.get("train").is_none() {
            return Err(section.missing("train"));
        }
        let file = |key| if given(key) { read_file(section, key) } else { Ok(None) };
        let files = || Ok([file("train")?, file("validation")?, file("test")?]);
        let source = match kind {
            "inline" => {
                let limits = Limits::of(channels, classes);
                let split = |key| if given(key) { read_split(section, key, limits) } else { Ok(Split::default()) };
                DataSource::Inline(Box::new([split("train")?, split("validation")?, split("test")?]))
            }
            "files" => DataSource::Files(Box::new(files()?)),
            "shd" | "ssc" => DataSource::Official(Box::new(read_download(section, kind, files()?)?)),
            "braille" => DataSource::Braille(section.unnamed_path("path")?),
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
        } else if !has_test && !matches!(kind, "inline" | "files") {
            section.record("test", false, false);
        }
        let default_encoding = (kind == "yin-yang").then_some(if is_rate { "values" } else { "latency" });
        // Unless it was written, the resolved file leaves it out too, and so gets the same checks.
        let time_unit =
            section.get("time_unit").map(|_| section.choice("time_unit", "unit of time", &TIME_UNITS, Some("ms")));
        Ok(Self {
            time_unit: time_unit.transpose()?,
            bin: section.number("bin", Bound::Between(1e-6, 1e7))?,
            pool: section.integer_or("pool", 1..=MAX_CHANNELS as u64, 1)? as usize,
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
            needs_labels: true,
        })
    }
}

/// A path, or a table with one for each of the input, the labels and the targets.
fn read_file(section: &Section, key: &str) -> Checked<Option<DataFile>> {
    let place = section.place_of(key).clone();
    if section.get(key).is_none_or(|node| node.entries().is_none()) {
        return Ok(section.path(key)?.map(|path| DataFile { path, labels: None, output: None, place }));
    }
    let table = section.required_table(key)?;
    table.allow(&["input", "labels", "output"])?;
    let path = table.path("input")?.ok_or_else(|| table.missing("input"))?;
    Ok(Some(DataFile { path, labels: table.path("labels")?, output: table.path("output")?, place }))
}

/// Where the files come from decides no number.
fn read_download(section: &Section, kind: &str, files: [Option<DataFile>; 3]) -> Checked<Download> {
    let (set, sums) = (if kind == "shd" { &SHD } else { &SSC }, section.table("md5")?);
    sums.allow(&["train", "validation", "test"])?;
    Ok(Download {
        set,
        files,
        folder: section.unnamed_path("path")?,
        url: section.label("url")?,
        checksums: [sums.label("train")?, sums.label("validation")?, sums.label("test")?],
    })
}

fn read_encoding(section: &Section, default: Option<&str>) -> Checked<Option<Encoding>> {
    if default.is_none() && section.get("encoding").is_none() {
        return Ok(None);
    }
    let (table, kinds): (_, [(_, &[_]); 4]) = (
        section.table("encoding")?,
        [
            ("latency", &["from", "to", "scale"]),
            ("rate", &["from", "to", "scale"]),
            ("values", &["from", "to"]),
            ("bins", &["bins", "pool", "duration"]),
        ],
    );
    let (time, value) = (Bound::NotNegative, Bound::Between(-MAX_WEIGHT, MAX_WEIGHT));
    Ok(Some(match table.kind("encoding", &kinds, &[], default)? {
        "latency" => Encoding::Latency {
            from: table.number_or("from", time, 1.5)?,
            to: table.number_or("to", time, 20.0)?,
            scales: table.flag("scale", false)?,
        },
        "rate" => {
            let hertz = Bound::Between(0.0, 1e6);
            Encoding::Rate {
                from: table.number_or("from", hertz, 0.0)?,
                to: table.number_or("to", hertz, 200.0)?,
                scales: table.flag("scale", false)?,
            }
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
    let Some(node) = section.written("validation") else {
        if kind != "shd" {
            return Ok(Validation::Given);
        }
        let table = section.table("validation")?;
        section.record("validation", toml::Table::new(), false);
        table.record("fraction", 0.1, false);
        return Ok(Validation::Fraction(0.1));
    };
    if node.is_unset() {
        section.record("validation", false, !["yin-yang", "ssc", "braille"].contains(&kind));
        return Ok(Validation::Off);
    }
    if node.entries().is_none() || node.get("input").is_some() {
        return match kind {
            "inline" | "files" | "shd" | "ssc" => Ok(Validation::Given),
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
