//! `report.html`. Its template escapes every value, and its figures are images, which run no script.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::files::Saved;
use super::tables::Table;
use crate::figures::Example;
use crate::results::{EXPERIMENT, Gathered, Manifest, Record, RunFolder};

/// The most unfinished runs that are listed, and the most bytes of a file of settings.
const OPEN: usize = 100;
const TEXT: usize = 100_000;

fn shortened(text: &str) -> String {
    if text.len() <= TEXT { text.into() } else { format!("{}\n…", &text[..text.floor_char_boundary(TEXT)]) }
}

pub fn render(
    out: &Path,
    manifest: &Manifest,
    runs: &Gathered,
    tables: &[Table],
    figures: &[Saved],
    examples: &[Example],
) -> Result<String> {
    let figure = |own: &Saved| {
        let [width, height] = own.size.map(|points| (points * 1.7).round());
        json!({ "name": own.stem, "caption": own.caption, "svg": BASE64_STANDARD.encode(&own.svg), "width": width as u32, "height": height as u32, "is_wide": width > 500.0 })
    };
    let resolved = |own: &Example| {
        let text = std::fs::read_to_string(RunFolder::at(out, &own.row.record.name).path.join(EXPERIMENT)).ok()?;
        Some(json!({ "name": own.row.record.name, "text": shortened(&text) }))
    };
    let distinct = |of: fn(&Record) -> Vec<String>| {
        BTreeSet::from_iter(runs.finished.iter().chain(&runs.begun).flat_map(|row| of(&row.record)))
    };
    let context = json!({
        "title": manifest.title,
        "finished": runs.finished.len(),
        "runs": manifest.entries.len(),
        "tables": tables,
        "open": runs.open.iter().take(OPEN).collect::<Vec<_>>(),
        "figures": Vec::from_iter(figures.iter().map(figure)),
        "source": shortened(&manifest.source),
        "overrides": manifest.overrides,
        "resolved": Vec::from_iter(examples.iter().filter_map(resolved)),
        "version": env!("CARGO_PKG_VERSION"),
        "trained_by": distinct(|record| vec![record.snnx_version.clone()]),
        "formats": distinct(|record| vec![record.format_version.to_string()]),
        "devices": distinct(|record| record.devices.clone()),
    });
    Ok(minijinja::Environment::new().render_named_str(
        "report.html",
        include_str!("../../templates/report.html"),
        minijinja::value::Serde(context),
    )?)
}
