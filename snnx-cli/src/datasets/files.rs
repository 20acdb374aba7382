//! Chooses a file's reader by its extension.

use std::fs::File;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::npy::Npy;
use super::sheet::Sheet;
use super::{Limits, Needs, Shape, Split, arrays, events, heidelberg, pat, tables, timing};
use crate::experiment::{DataFile, DatasetSpec, Sources};
use crate::refusal::Checked;
use crate::whole::Part;

const FORMATS: &str = "snnx reads `.h5` and `.hdf5` files, with or without `.gz`, a `.zip` of one, \
                       and `.csv`, `.tsv`, `.parquet`, `.npy` and `.pat`";
pub const HDF5: [&str; 2] = [".h5", ".hdf5"];

/// All that decides how a file is read.
#[derive(Clone, Debug)]
pub struct Wanted {
    pub limits: Limits,
    /// Unless it is empty, a table must have these columns, and is read in their order.
    pub heads: Vec<String>,
    /// The pools of a table that are targets, if they are named.
    pub targets: Option<Vec<String>>,
    /// Whether all of a table's values are inputs, even without labels.
    pub are_inputs: bool,
    /// Whether a table may do without the columns of its targets.
    pub may_lack_targets: bool,
    pub outputs: Option<usize>,
    pub time_unit: Option<f64>,
    pub bin: Option<f64>,
    /// The width of the training input's bins.
    pub known_bin: Option<f64>,
    pub duration: Option<f64>,
    pub is_rate: bool,
    /// That of the training data, or 0.
    pub last_time: f64,
}

impl Wanted {
    pub fn new(spec: &DatasetSpec, needs: &Needs, limits: Limits) -> Self {
        Self {
            limits,
            heads: Vec::new(),
            targets: spec.targets.clone(),
            are_inputs: false,
            may_lack_targets: false,
            outputs: needs.outputs,
            time_unit: spec.time_unit,
            bin: spec.bin,
            known_bin: None,
            duration: needs.duration,
            is_rate: needs.is_rate,
            last_time: 0.0,
        }
    }

    /// For a file that goes with training data of that shape.
    pub fn like(self, shape: &Shape, time_unit: Option<f64>) -> Self {
        let known = |size: usize, otherwise| if size > 0 { size } else { otherwise };
        Self {
            limits: Limits {
                channels: known(shape.channels, self.limits.channels),
                classes: known(shape.classes, self.limits.classes),
            },
            heads: shape.heads.clone(),
            are_inputs: shape.classes > 0 || shape.targets.is_some(),
            outputs: shape.targets.map(|own| own.0).or(self.outputs),
            time_unit: time_unit.or(self.time_unit),
            known_bin: shape.bin,
            last_time: shape.last_time,
            ..self
        }
    }
}

pub fn is(path: &Path, extensions: &[&str]) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    extensions.iter().any(|extension| name.ends_with(extension))
}

/// The training, validation and test splits.
pub fn read_all(files: &[Option<DataFile>; 3], wanted: Wanted, sources: &Sources) -> Checked<[Split; 3]> {
    let read =
        |file: &Option<_>, wanted| file.as_ref().map_or(Ok(Split::default()), |file| read(file, wanted, sources));
    let train = read(&files[0], &wanted)?;
    let wanted = wanted.clone().like(&train.shape(), None);
    Ok([train, read(&files[1], &wanted)?, read(&files[2], &wanted)?])
}

pub fn read(file: &DataFile, wanted: &Wanted, sources: &Sources) -> Checked<Split> {
    let within = |path: &Path, read: &mut dyn FnMut() -> Result<()>| {
        let refuse = |cause: &dyn std::fmt::Display| file.place.refuse(format!("{}: {cause:#}", path.display()));
        File::open(path)
            .map_err(|cause| refuse(&cause).help("a relative path starts at the experiment file's folder"))?;
        guarded(read).map_err(|cause| refuse(&cause))
    };
    // A large file is read once, whatever trial it is for.
    let is_timed = is(&file.path, &[".npy"]) || file.output.is_some();
    let outputs = wanted.outputs.filter(|_| is_timed || is(&file.path, &[".pat"]));
    let key = Wanted {
        duration: wanted.duration.filter(|_| is_timed),
        outputs,
        is_rate: wanted.is_rate && is_timed,
        ..wanted.clone()
    };
    let split = sources.files.get(format!("{:?} {key:?}", (&file.path, &file.labels, &file.output)), || {
        let (mut split, wanted) = (
            Split::default(),
            &Wanted {
                are_inputs: wanted.are_inputs || file.output.is_some() || file.labels.is_some(),
                ..wanted.clone()
            },
        );
        within(&file.path, &mut || read_one(&file.path, wanted).map(|own| split = own))?;
        if let Some(path) = &file.labels {
            within(path, &mut || arrays::add_labels(&Npy::read(path)?, &mut split, wanted.limits))?;
        }
        if let Some(path) = &file.output {
            within(path, &mut || match is(path, &[".npy"]) {
                true => arrays::add_targets(&Npy::read(path)?, &mut split, wanted),
                false => {
                    let own = Wanted { limits: Limits::of(wanted.outputs, None), last_time: 0.0, ..wanted.clone() };
                    let spikes = read_one(path, &own)?;
                    timing::check_unit(&spikes.samples, spikes.last_time, is_table(path), &own)?;
                    arrays::add_first_spikes(spikes, &mut split, wanted)
                }
            })?;
        }
        Ok(split)
    })?;
    within(&file.path, &mut || timing::check_unit(&split.samples, split.last_time, is_table(&file.path), wanted))?;
    Ok(Split::clone(&split))
}

fn is_table(path: &Path) -> bool {
    is(path, &[".csv", ".tsv", ".parquet"])
}

/// The libraries for HDF5 and Parquet panic on some damaged files.
fn guarded(read: impl FnOnce() -> Result<()>) -> Result<()> {
    static ALONE: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let quiet = ALONE.try_lock().ok().map(|alone| (alone, std::panic::take_hook()));
    quiet.iter().for_each(|_| std::panic::set_hook(Box::new(|_| ())));
    let outcome = catch_unwind(AssertUnwindSafe(read));
    quiet.into_iter().for_each(|(_alone, hook)| std::panic::set_hook(hook));
    outcome.unwrap_or_else(|_| Err(anyhow!("it is damaged")))
}

pub fn read_one(path: &Path, wanted: &Wanted) -> Result<Split> {
    let split = if is(path, &[".h5", ".hdf5", ".h5.gz", ".hdf5.gz", ".zip"]) {
        read_hdf5(path, wanted.limits)?
    } else if is(path, &[".npy"]) {
        arrays::read_input(&Npy::read(path)?, wanted)?
    } else if is_table(path) || is(path, &[".pat"]) {
        let bytes = std::fs::read(path)?;
        let text = || std::str::from_utf8(&bytes).context("save it as UTF-8");
        let of_sheet = |sheet: Sheet| match events::are_in(&sheet) {
            true => events::read(&sheet, wanted.time_unit.unwrap_or(1.0), wanted.limits),
            false => tables::patterns(&sheet, wanted),
        };
        let split = match is(path, &[".pat"]) {
            true => pat::read(
                text()?,
                Some(wanted.limits.channels).filter(|&own| own < Limits::of(None, None).channels),
                wanted.outputs,
            )?,
            false if is(path, &[".parquet"]) => of_sheet(Sheet::of_parquet(&bytes)?)?,
            false => of_sheet(Sheet::of_text(text()?)?)?,
        };
        Split { hashes: vec![blake3::hash(&bytes)], ..split }
    } else {
        bail!("unknown format; {FORMATS}")
    };
    ensure!(!split.samples.is_empty(), "it has no samples");
    Ok(Split { last_time: timing::last_time(&split.samples), ..split })
}

/// Copies the one HDF5 file of a ZIP archive.
pub fn unzip(archive: &File, mut plain: impl Write) -> Result<()> {
    let mut archive = zip::ZipArchive::new(archive).context("this is no ZIP archive, or it is cut short")?;
    let is_data = |name: &String| is(Path::new(name), &HDF5) && !name.starts_with("__MACOSX/");
    let names = Vec::from_iter(
        (0..archive.len())
            .filter_map(|index| Some(archive.by_index_raw(index).ok()?.name().ok()?.to_string()))
            .filter(is_data),
    );
    let [name] = &names[..] else { bail!("it holds {} HDF5 files, and must hold one", names.len()) };
    std::io::copy(&mut archive.by_name(name)?, &mut plain)?;
    Ok(())
}

fn read_hdf5(path: &Path, limits: Limits) -> Result<Split> {
    let mut unpacked = None;
    if !is(path, &HDF5) {
        let copy = Part::new(&std::env::temp_dir()).context("cannot unpack it into the temporary folder (TMPDIR)")?;
        let (packed, mut copy) = (File::open(path)?, unpacked.insert(copy).file());
        match is(path, &[".gz"]) {
            true => _ = std::io::copy(&mut flate2::read::MultiGzDecoder::new(packed), &mut copy)?,
            false => unzip(&packed, copy)?,
        }
    }
    let plain = unpacked.as_ref().map_or(path, Part::path);
    let hash = || std::io::Result::Ok(blake3::Hasher::new().update_reader(File::open(plain)?)?.finalize());
    let (split, hash) = rayon::join(|| heidelberg::read(plain, limits), hash);
    Ok(Split { hashes: vec![hash?], ..split? })
}
