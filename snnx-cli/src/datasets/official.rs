//! The published sets that are kept in files: SHD and SSC (Cramer and others 2020), and Braille (Müller-Cleve and others 2022).

use std::path::{Path, PathBuf};

use snnx_core::data::Dataset;

use super::{Limits, Loaded, Shape, download};
use crate::experiment::{DataFile, DatasetSpec, Presence, Validation};
use crate::refusal::Checked;

const MIRRORS: [&str; 2] = ["https://zenkelab.org/datasets", "https://compneuro.net/datasets"];
const CHANNELS: usize = 700;

pub struct Official {
    name: &'static str,
    classes: usize,
    /// For the training, validation and test split: the end of its file's name, its samples, and its archive's MD5.
    parts: [Option<(&'static str, usize, &'static str)>; 3],
}

pub const SHD: Official = Official {
    name: "shd",
    classes: 20,
    parts: [
        Some(("train", 8156, "f3252aeb598ac776c1b526422d90eecb")),
        None,
        Some(("test", 2264, "1503a5064faa34311c398fb0a1ed0a6f")),
    ],
};
pub const SSC: Official = Official {
    name: "ssc",
    classes: 35,
    parts: [
        Some(("train", 75466, "d102be95e7144fcc0553d1f45ba94170")),
        Some(("valid", 9981, "b4eee3516a4a90dd0c71a6ac23a8ae43")),
        Some(("test", 20382, "a35ff1e9cffdd02a20eb850c17c37748")),
    ],
};

pub struct Download {
    pub set: &'static Official,
    /// Where its files are already. Nothing is downloaded then.
    pub folder: Option<PathBuf>,
    /// By split, one that is named outright.
    pub files: [Option<DataFile>; 3],
    pub url: Option<String>,
    /// By split, in place of the published ones.
    pub checksums: [Option<String>; 3],
}

fn cache() -> PathBuf {
    let named = std::env::var_os("SNNX_CACHE").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    named.unwrap_or_else(|| dirs::cache_dir().unwrap_or_else(std::env::temp_dir).join("snnx"))
}

impl Download {
    fn find(&self, folder: &Path, file: &str) -> Option<PathBuf> {
        let folders = [folder.into(), folder.join(self.set.name.to_uppercase()), folder.join(self.set.name)];
        let paths =
            folders.iter().flat_map(|folder| ["", ".zip", ".gz"].map(|end| folder.join(format!("{file}{end}"))));
        paths.into_iter().find(|path| path.is_file())
    }

    fn fetch(&self, folder: &Path, file: &str, checksum: &str) -> anyhow::Result<PathBuf> {
        let named = self.url.clone().or_else(|| std::env::var("SNNX_DATA_URL").ok().filter(|url| !url.is_empty()));
        let bases = named.map_or(MIRRORS.map(String::from).into(), |url| vec![url]);
        let urls = Vec::from_iter(bases.iter().map(|base| format!("{}/{file}.zip", base.trim_end_matches('/'))));
        let _alone = crate::results::lock(folder, true)?;
        crate::whole::sweep(folder);
        // Another process may have fetched it while this one waited.
        self.find(folder, file)
            .map_or_else(|| download::fetch(&urls, checksum, &folder.join(file)).map(|()| folder.join(file)), Ok)
    }
}

fn stand_in(channels: usize, classes: usize, counts: [usize; 3], spec: &DatasetSpec, loaded: &mut Loaded) -> Dataset {
    let shape = Shape { channels, classes, ..Shape::default() };
    let [mut train, validation, test] = counts.map(|count| shape.stand_in(count).train);
    let held = if let Validation::Speakers(speakers) = &spec.validation { &speakers[..] } else { &[] };
    let speakers =
        held.iter().copied().chain([0, 1, 2, 3, 6, 7, 8, 9, 10, 11].into_iter().filter(|own| !held.contains(own)));
    train.iter_mut().zip(speakers.cycle()).for_each(|(sample, speaker)| sample.speaker = Some(speaker));
    loaded.is_stand_in = true;
    Dataset { train, validation, test, ..shape.stand_in(0) }
}

pub fn heidelberg(
    download: &Download,
    spec: &DatasetSpec,
    presence: Presence,
    loaded: &mut Loaded,
    read: impl Fn(&[Option<DataFile>; 3], Limits, &mut Loaded) -> Checked<Dataset>,
) -> Checked<Dataset> {
    let (Official { name, classes, parts }, folder) = (download.set, download.folder.clone().unwrap_or_else(cache));
    let is_wanted = [true, matches!(spec.validation, Validation::Given), spec.has_test];
    let counts = [0, 1, 2].map(|split| parts[split].filter(|_| is_wanted[split]).map_or(0, |part| part.1));
    let mut files = download.files.clone();
    for (split, (part, _, checksum)) in (0..3)
        .filter(|&split| is_wanted[split] && download.files[split].is_none())
        .filter_map(|split| Some((split, parts[split]?)))
    {
        let file = format!("{name}_{part}.h5");
        let absent = format!("there is no {file} in {}, plain or as `.zip` or `.gz`", folder.display());
        let path = match (download.find(&folder, &file), presence) {
            (Some(path), _) => path,
            (_, Presence::Optional) => {
                loaded.notes.push(format!("{absent}, so the sizes are the published ones"));
                return Ok(stand_in(CHANNELS, *classes, counts, spec, loaded));
            }
            _ if download.folder.is_some() => {
                return Err(spec.place.refuse(absent).help("without `path`, snnx downloads it"));
            }
            (_, Presence::Required) => {
                return Err(spec.place.refuse(absent).help(format!("`snnx data fetch {name}` downloads it")));
            }
            _ => download.fetch(&folder, &file, download.checksums[split].as_deref().unwrap_or(checksum)).map_err(
                |cause| {
                    let refusal =
                        spec.place.refuse(format!("cannot fetch {}: {cause:#}", folder.join(&file).display()));
                    refusal.help("try again, set `dataset.url` to a mirror, or put the file there by hand").blameless()
                },
            )?,
        };
        files[split] = Some(DataFile { path, labels: None, output: None, place: spec.place.clone() });
    }
    let dataset = read(&files, Limits { channels: CHANNELS, classes: *classes }, loaded)?;
    let found = [dataset.train.len(), dataset.validation.len(), dataset.test.len()];
    loaded.notes.extend(
        (found != counts)
            .then(|| format!("these files have {found:?} samples, and the published `{name}` has {counts:?}")),
    );
    Ok(Dataset { channels: CHANNELS, classes: *classes, ..dataset })
}

/// One table, of which each class gives 70% to training, 10% to validation and 20% to the test.
pub fn braille(
    path: Option<&Path>,
    spec: &DatasetSpec,
    presence: Presence,
    loaded: &mut Loaded,
    read: impl Fn(&[Option<DataFile>; 3], Limits, &mut Loaded) -> Checked<Dataset>,
) -> Checked<Dataset> {
    let path = path.map_or_else(|| cache().join("braille.parquet"), PathBuf::from);
    let absent = format!("there is no table of the Braille letters at {}", path.display());
    let mut dataset = if path.exists() {
        let file = DataFile { path, labels: None, output: None, place: spec.place.clone() };
        read(&[Some(file), None, None], Limits::of(None, None), loaded)?
    } else if presence == Presence::Optional {
        loaded.notes.push(format!("{absent}, so the sizes are the published ones"));
        stand_in(24, 27, [5400, 0, 0], spec, loaded)
    } else {
        return Err(spec.place.refuse(absent).help("they are published as pickles, which snnx does not open; the manual's page on data has the lines that convert them"));
    };
    dataset.stratify([if matches!(spec.validation, Validation::Given) { 0.1 } else { 0.0 }, 0.2], spec.seed);
    if dataset.train.is_empty() {
        return Err(spec.place.refuse("the table has too few samples to split"));
    }
    Ok(dataset)
}
