//! What a run leaves on disk.

mod checkpoint;
mod folder;
mod manifest;
mod measure;
pub mod portrait;
mod record;
mod row;
mod spread;
mod stored;
pub mod tables;

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
pub use folder::{EXPERIMENT, METRICS, PREDICTIONS, RunFolder, SAMPLES, hash_of};
pub use manifest::{Gathered, Manifest};
pub use measure::{Measure, SPLITS};
pub use record::{Gain, Record};
pub use row::{Entry, Row, Stage, group_by};
pub use spread::Spread;
pub use stored::Stored;

/// Stored with every file. Raise it when a file's meaning changes, and go on reading the older versions.
const FORMAT_VERSION: u32 = 1;

fn check_format_version(found: u32) -> Result<()> {
    ensure!(
        found <= FORMAT_VERSION,
        "it has format version {found}, from a newer snnx; this one reads up to {FORMAT_VERSION}"
    );
    Ok(())
}

/// Writes a file that appears whole or not at all.
pub fn write_whole(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        let folder = path.parent().unwrap_or(Path::new("."));
        std::fs::create_dir_all(folder)?;
        // Made by `File`, so that it gets the usual permissions and not a temporary file's.
        let mut file = tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
        file.write_all(bytes)?;
        file.as_file().sync_data()?;
        file.persist(path).map_err(|error| error.error)
    };
    write().map(drop).with_context(|| format!("cannot write {}", path.display()))
}
