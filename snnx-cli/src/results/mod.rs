//! What a run leaves on disk.

mod checkpoint;
pub mod events;
mod folder;
mod manifest;
mod measure;
pub mod portrait;
mod record;
mod row;
mod spread;
mod stored;
pub mod tables;

use anyhow::{Result, ensure};
pub use checkpoint::read_parameters;
pub use folder::{BEST, EXPERIMENT, METRICS, PREDICTIONS, RunFolder, SAMPLES, hash_of, lock};
pub use manifest::{Gathered, Manifest};
pub use measure::{Measure, SPLITS};
pub use record::{Gain, Record};
pub use row::{Damage, Entry, Row, Stage, group_by};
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
