//! The models that an experiment can name: the built-in ones, and those of the libraries that it lists.

mod library;

use std::path::{Path, PathBuf};

pub use library::transcribe;
use snnx_core::model::Catalogue;

use crate::experiment::UNIT_MODELS;

#[derive(Clone)]
pub struct Plugins {
    pub catalogue: Catalogue,
    /// Of each library's bytes, and of the equations that it gave.
    pub contents: Vec<blake3::Hash>,
}

/// Without an extension, `dir/name` is this system's library of that name.
pub fn library_path(path: &Path) -> PathBuf {
    match (path.extension(), path.file_name()) {
        (None, Some(name)) => path.with_file_name(libloading::library_filename(name)),
        _ => path.into(),
    }
}

impl Plugins {
    pub fn built_in() -> Self {
        Self { catalogue: Catalogue::built_in(&[snnx_models::ENTRY]), contents: Vec::new() }
    }

    /// Adds a library's models, or says why not.
    pub fn load(&mut self, path: &Path) -> Result<(), String> {
        let path = library_path(path);
        // Given a bare name, the system's loader would search folders that the user has not named.
        let path = std::path::absolute(&path).unwrap_or(path);
        let mut load = || {
            let bytes = std::fs::read(&path).map_err(|cause| format!("{cause}; has it been built?"))?;
            let said = library::ask(&path).map_err(|cause| format!("{cause:#}"))?;
            self.contents.extend([&bytes, &said].map(|bytes| blake3::hash(bytes)));
            let transcript = serde_json::from_slice(&said).map_err(|_| "it ended the program that loaded it")?;
            self.catalogue.add(&transcript, Some(&path.display().to_string()))?;
            let taken = UNIT_MODELS.iter().find(|(name, _)| self.catalogue.find(name).is_some());
            taken.map_or(Ok(()), |(name, _)| {
                Err(format!("its model `{name}` has the same name as a built-in rate unit"))
            })
        };
        load().map_err(|cause| format!("cannot use the plugin {}: {cause}", path.display()))
    }
}
