//! `snnx new`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Subcommand;

use crate::experiment::UNIT_MODELS;
use crate::plugins::Plugins;
use crate::refusal::Refusal;

/// Cargo leaves a folder with a `Cargo.toml` out of a package, so the templates have other names.
const PLUGIN: [(&str, &str); 5] = [
    (".gitignore", "/results\n/target\n"),
    ("Cargo.toml", include_str!("../../templates/plugin/manifest.toml")),
    ("experiment.toml", include_str!("../../templates/plugin/experiment.toml")),
    ("snnx-sdk/Cargo.toml", include_str!("../../templates/plugin/sdk-manifest.toml")),
    ("src/lib.rs", include_str!("../../templates/plugin/lib.rs")),
];
const MAX_NAME: usize = 64;

#[derive(Subcommand)]
pub enum Subject {
    /// A Rust crate with a neuron model, and an experiment that trains it
    Plugin {
        /// The folder to make. Its last part names the crate and the model
        name: PathBuf,
    },
}

pub fn execute(Subject::Plugin { name: folder }: &Subject) -> Result<String> {
    let name = folder.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    if !is_word || name.len() > MAX_NAME {
        let rule = format!("use up to {MAX_NAME} ASCII letters, digits, `_` and `-`, with a letter first");
        return Err(Refusal::new(format!("`{}` cannot name a crate", folder.display())).help(rule).into());
    } else if Plugins::built_in().catalogue.find(name).is_some() || UNIT_MODELS.iter().any(|(unit, _)| *unit == name) {
        return Err(Refusal::new(format!("`{name}` is a built-in model")).help("choose another name").into());
    } else if folder.symlink_metadata().is_ok() {
        return Err(Refusal::new(format!("{} exists already", folder.display())).help("choose another name").into());
    }
    // With a suffix, the library's name is no keyword, and not that of a crate which Rust needs itself.
    let library = format!("{}_plugin", name.replace('-', "_").to_lowercase());
    let fill = |text: &str| {
        text.replace("{{name}}", name)
            .replace("{{library}}", &library)
            .replace("{{version}}", env!("CARGO_PKG_VERSION"))
    };
    let sdk = snnx_sdk::sources::FILES.iter().map(|&(path, text)| (Path::new("snnx-sdk").join(path), text.into()));
    for (path, text) in PLUGIN.into_iter().map(|(path, text)| (path.into(), fill(text))).chain(sdk) {
        crate::results::write_whole(&folder.join(path), text.as_bytes()).context("the crate is not complete")?;
    }
    Ok(format!(
        "The equations are in {}. In {}, run:\n    cargo build --release\n    snnx check experiment.toml --gradients\n    snnx run experiment.toml\n",
        folder.join("src/lib.rs").display(),
        folder.display()
    ))
}
