//! Fetches a ZIP archive and keeps the HDF5 file in it, which appears only if all went well.

use std::io::{Read, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use indicatif::{HumanBytes, ProgressBar, ProgressFinish, ProgressStyle};
use md5::{Digest, Md5};

use crate::whole::{Part, write_with};

const PATIENCE: Duration = Duration::from_secs(30);

/// Tries each of `urls` in turn. `path`'s folder must exist.
pub fn fetch(urls: &[String], checksum: &str, path: &Path) -> Result<()> {
    let mut causes = Vec::new();
    for url in urls {
        let archive = Part::new(path.parent().unwrap_or(Path::new(".")))?;
        say!("downloading {url}");
        match receive(url, checksum, &archive) {
            Ok(()) => return write_with(path, |part| super::files::unzip(archive.file(), part.file())),
            Err(cause) => causes.push(format!("{url}: {cause:#}")),
        }
    }
    bail!("{}", causes.join("; "))
}

fn receive(url: &str, checksum: &str, archive: &Part) -> Result<()> {
    let config = ureq::Agent::config_builder().timeout_connect(Some(PATIENCE)).timeout_recv_response(Some(PATIENCE));
    let body = config.timeout_per_read(Some(PATIENCE)).build().new_agent().get(url).call()?.into_body();
    let promised = body.content_length();
    let style =
        ProgressStyle::with_template("{bar:20} {bytes} of {total_bytes}  {eta} left").expect("the template is valid");
    let bar = promised
        .map_or_else(ProgressBar::no_length, ProgressBar::new)
        .with_style(style)
        .with_finish(ProgressFinish::AndClear);
    let (mut reader, mut buffer, mut sum) = (bar.wrap_read(body.into_reader()), vec![0; 1 << 16], Md5::new());
    loop {
        let count = reader.read(&mut buffer).with_context(|| {
            let share = promised.map(|all| format!(" of {} ({}%)", HumanBytes(all), 100 * bar.position() / all.max(1)));
            format!("the download stopped after {}{}", HumanBytes(bar.position()), share.unwrap_or_default())
        })?;
        if count == 0 {
            break;
        }
        sum.update(&buffer[..count]);
        archive.file().write_all(&buffer[..count])?;
    }
    ensure!(bar.position() > 0, "the download is empty");
    let found = String::from_iter(sum.finalize().iter().map(|byte| format!("{byte:02x}")));
    ensure!(found.eq_ignore_ascii_case(checksum), "the download's MD5 checksum is {found}, and should be {checksum}");
    Ok(())
}
