//! `snnx new`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Subcommand;

use crate::experiment::UNIT_MODELS;
use crate::plugins::Plugins;
use crate::refusal::Refusal;
use crate::whole::write_whole;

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
    /// An experiment file with comments, which runs as it is
    Experiment {
        /// The file to make, with or without `.toml`
        name: PathBuf,
    },
    /// A Rust crate with a neuron model, and an experiment that trains it
    Plugin {
        /// The folder to make. Its last part names the crate and the model
        name: PathBuf,
    },
}

pub fn execute(subject: &Subject) -> Result<String> {
    match subject {
        Subject::Experiment { name } => experiment(name),
        Subject::Plugin { name } => plugin(name),
    }
}

pub fn check_is_new(path: &Path) -> Result<()> {
    match path.symlink_metadata() {
        Ok(_) => Err(Refusal::new(format!("{} exists already", path.display())).help("choose another name").into()),
        Err(_) => Ok(()),
    }
}

fn experiment(name: &Path) -> Result<String> {
    let path =
        if name.extension().is_some_and(|own| own == "toml") { name.into() } else { name.with_added_extension("toml") };
    let title = path.file_stem().ok_or_else(|| Refusal::new(format!("`{}` cannot name a file", name.display())))?;
    check_is_new(&path)?;
    let title = toml::Value::from(title.to_string_lossy().as_ref()).to_string();
    write_whole(&path, include_str!("../../templates/experiment.toml").replacen("\"{{name}}\"", &title, 1).as_bytes())?;
    Ok(format!("Run it with:\n    snnx run {}\n", crate::slurm::quote(&path)?))
}

fn plugin(folder: &Path) -> Result<String> {
    let name = folder.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    if !is_word || name.len() > MAX_NAME {
        let rule = format!("use up to {MAX_NAME} ASCII letters, digits, `_` and `-`, with a letter first");
        return Err(Refusal::new(format!("`{}` cannot name a crate", folder.display())).help(rule).into());
    } else if Plugins::built_in().catalogue.find(name).is_some() || UNIT_MODELS.iter().any(|(unit, _)| *unit == name) {
        return Err(Refusal::new(format!("`{name}` is a built-in model")).help("choose another name").into());
    }
    check_is_new(folder)?;
    // With a suffix, the library's name is no keyword, and not that of a crate which Rust needs itself.
    let library = format!("{}_plugin", name.replace('-', "_").to_lowercase());
    let fill = |text: &str| {
        text.replace("{{name}}", name)
            .replace("{{library}}", &library)
            .replace("{{version}}", env!("CARGO_PKG_VERSION"))
    };
    let sdk = snnx_sdk::sources::FILES.iter().map(|&(path, text)| (Path::new("snnx-sdk").join(path), text.into()));
    for (path, text) in PLUGIN.into_iter().map(|(path, text)| (path.into(), fill(text))).chain(sdk) {
        write_whole(&folder.join(path), text.as_bytes()).context("the crate is not complete")?;
    }
    Ok(format!(
        "The equations are in {}. In {}, run:\n    cargo build --release\n    snnx check experiment.toml --gradients\n    snnx run experiment.toml\n",
        folder.join("src/lib.rs").display(),
        folder.display()
    ))
}
