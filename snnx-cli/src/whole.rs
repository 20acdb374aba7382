//! Files that appear whole or not at all, and temporary ones that an interrupt does not leave behind.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

const PREFIX: &str = ".snnx-part-";

fn unfinished() -> MutexGuard<'static, BTreeSet<PathBuf>> {
    static PATHS: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    PATHS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A temporary file, which is removed when it is dropped.
pub struct Part(NamedTempFile);

impl Part {
    pub fn new(folder: &Path) -> std::io::Result<Self> {
        let mut unfinished = unfinished();
        // Made by `File`, so that it gets the usual permissions and not a temporary file's.
        let file = tempfile::Builder::new().prefix(PREFIX).make_in(folder, |path| File::create_new(path))?;
        unfinished.insert(file.path().into());
        Ok(Self(file))
    }

    pub fn file(&self) -> &File {
        self.0.as_file()
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }
}

impl Drop for Part {
    fn drop(&mut self) {
        unfinished().remove(self.path());
    }
}

/// Lets `fill` write a file beside `path`, and only then gives it that name.
pub fn write_with(path: &Path, fill: impl FnOnce(&Part) -> Result<()>) -> Result<()> {
    let write = || {
        let folder = path.parent().unwrap_or(Path::new("."));
        std::fs::create_dir_all(folder)?;
        let mut part = Part::new(folder)?;
        fill(&part)?;
        part.file().sync_data()?;
        let _still_running = unfinished();
        std::fs::rename(part.path(), path)?;
        part.0.disable_cleanup(true);
        anyhow::Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

pub fn write_whole(path: &Path, bytes: &[u8]) -> Result<()> {
    write_with(path, |part| Ok(part.file().write_all(bytes)?))
}

/// Removes what a killed process left in a folder that no other is writing to.
pub fn sweep(folder: &Path) {
    let files = std::fs::read_dir(folder).into_iter().flatten().flatten();
    files
        .filter(|file| file.file_name().to_string_lossy().starts_with(PREFIX))
        .for_each(|file| _ = std::fs::remove_file(file.path()));
}

pub fn exit_cleanly(status: i32) -> ! {
    let unfinished = unfinished();
    unfinished.iter().for_each(|path| _ = std::fs::remove_file(path));
    // Unlike `exit`, it runs no library's clean-up under the threads that are still at work.
    #[cfg(unix)]
    signal_hook::low_level::exit(status);
    #[cfg(not(unix))]
    std::process::exit(status)
}
