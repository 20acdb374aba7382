//! Loads a library and asks it for its equations.
//!
//! That happens in a second snnx process, so a library that is damaged or crashes gives a message like any other
//! fault, and none of its code runs beside the training.
#![allow(unsafe_code)]

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use libloading::Library;
use snnx_core::model::Transcript;
use snnx_sdk::abi::{ENTRY_SYMBOL, Entry};

/// The serialised [`Transcript`] of the library at an absolute path.
pub fn ask(library: &Path) -> Result<Vec<u8>> {
    let answer = tempfile::NamedTempFile::new().context("there is no temporary file to load it with")?;
    let mut command = Command::new(std::env::current_exe()?);
    // Whatever it prints must not mix with the results.
    command.arg("transcribe-plugin").args([library, answer.path()]).stdin(Stdio::null()).stdout(std::io::stderr());
    let status = command.status().context("snnx cannot start itself to load it")?;
    ensure!(status.success(), "it is damaged, or crashed while it was loaded ({status})");
    Ok(std::fs::read(answer.path())?)
}

/// The second process's work.
pub fn transcribe(library: &Path, answer: &Path) -> Result<()> {
    // SAFETY: the user named this library, and trusts it as a program. It is never unloaded.
    let transcript = match unsafe { Library::new(library) }.map(|library| &*Box::leak(Box::new(library))) {
        Err(cause) => Transcript::failure(format!(
            "it is no library that this system can load ({:#})",
            anyhow::Error::from(cause)
        )),
        // SAFETY: as above; by the ABI, a symbol of this name is an entry.
        Ok(library) => unsafe {
            match library.get::<*const Entry>(ENTRY_SYMBOL.as_bytes()) {
                Ok(entry) => Transcript::of_symbol(*entry),
                Err(_) => {
                    Transcript::failure(format!("it is a library, but no snnx plugin: it exports no `{ENTRY_SYMBOL}`"))
                }
            }
        },
    };
    Ok(std::fs::write(answer, serde_json::to_vec(&transcript)?)?)
}
