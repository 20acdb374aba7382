//! Chooses a file's reader by its extension.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::sheet::Sheet;
use super::{Limits, Needs, Split, events, heidelberg, pat, tables};
use crate::experiment::{DataFile, DatasetSpec, Sources};
use crate::refusal::Checked;

const FORMATS: &str =
    "snnx reads `.h5` and `.hdf5` files, with or without `.gz`, and `.csv`, `.tsv`, `.parquet` and `.pat`";

/// Unless `heads` is empty, a table must have those columns, and is read in their order.
pub fn read(file: &DataFile, heads: &[String], spec: &DatasetSpec, needs: &Needs, sources: &Sources) -> Checked<Split> {
    let (path, limits, targets) = (&file.path, Limits::of(spec.channels, spec.classes), spec.targets.as_deref());
    let refuse = |cause: &dyn std::fmt::Display| file.place.refuse(format!("{}: {cause:#}", path.display()));
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let is = |extensions: &[&str]| extensions.iter().any(|extension| name.ends_with(extension));
    let is_hdf5 = is(&[".h5", ".hdf5", ".h5.gz", ".hdf5.gz"]);
    if !is_hdf5 && !is(&[".csv", ".tsv", ".parquet", ".pat"]) {
        return Err(refuse(&"unknown format").help(FORMATS));
    }
    let read_patterns = || {
        let bytes = std::fs::read(path)?;
        let text = || std::str::from_utf8(&bytes).context("save it as UTF-8");
        let of_sheet = |sheet: Sheet| match events::are_in(&sheet) {
            true => events::read(&sheet, spec.time_unit, limits),
            false => tables::patterns(&sheet, heads, targets, limits),
        };
        let split = match is(&[".pat"]) {
            true => pat::read(text()?, spec.channels, needs.outputs)?,
            false if is(&[".parquet"]) => of_sheet(Sheet::of_parquet(&bytes)?)?,
            false => of_sheet(Sheet::of_text(text()?)?)?,
        };
        ensure!(!split.samples.is_empty(), "it has no samples");
        Ok(Split { hash: Some(blake3::hash(&bytes)), ..split })
    };
    let outputs = needs.outputs.filter(|_| !is_hdf5);
    let split = sources.files.get(
        format!("{path:?} {limits:?} {heads:?} {targets:?} {outputs:?} {}", spec.time_unit),
        || {
            let opened = File::open(path)
                .map_err(|cause| refuse(&cause).help("a relative path starts at the experiment file's folder"))?;
            if is_hdf5 { read_hdf5(path, is(&[".gz"]).then_some(opened), limits) } else { read_patterns() }
                .map_err(|cause| refuse(&cause))
        },
    )?;
    Ok(Split::clone(&split))
}

fn read_hdf5(path: &Path, packed: Option<File>, limits: Limits) -> Result<Split> {
    let mut unpacked = None;
    if let Some(packed) = packed {
        let copy = unpacked
            .insert(tempfile::NamedTempFile::new().context("cannot unpack it into the temporary folder (TMPDIR)")?);
        std::io::copy(&mut flate2::read::MultiGzDecoder::new(packed), copy)?;
    }
    let plain = unpacked.as_ref().map_or(path, |copy| copy.path());
    let hash = || std::io::Result::Ok(blake3::Hasher::new().update_reader(File::open(plain)?)?.finalize());
    let (samples, hash) = rayon::join(|| heidelberg::read(plain, limits), hash);
    Ok(Split { samples: samples?, hash: Some(hash?), is_labelled: true, ..Split::default() })
}
