//! Everything beside `runs/`: tables, figures and the page. All of it is made from what is stored.

pub mod files;
mod latex;
mod page;
mod tables;

use std::path::Path;

use anyhow::Result;

use crate::commands::columns;
use crate::figures::{self, Example};
use crate::results::{Gathered, METRICS, Manifest, Row, RunFolder, Stage, group_by, tables as parquet};
use crate::whole::write_whole;

/// The most variants that have a network shown.
pub const EXAMPLES: usize = 8;

/// For each variant that is shown, its runs from the best setting down, never by the test split.
pub fn candidates_for_examples(rows: &[Row]) -> Vec<Vec<&Row>> {
    let variants = group_by(rows.iter().filter(|row| row.stage == Stage::Final), |row| &row.variant);
    variants.into_iter().take(EXAMPLES).map(|variant| Row::ranked_settings(variant).concat()).collect()
}

fn examples<'a>(rows: &'a [Row], out: &Path) -> Vec<Example<'a>> {
    let variants = candidates_for_examples(rows);
    let example = |row: &&'a Row| {
        let portrait =
            RunFolder::at(out, &row.record.name).portrait().inspect_err(|cause| say!("warning: {cause:#}")).ok()??;
        Some(Example { row, portrait, variant: row.variant.clone().filter(|_| variants.len() > 1).unwrap_or_default() })
    };
    variants.iter().filter_map(|rows| rows.iter().find_map(example)).collect()
}

/// Writes it all, and returns the summary as text.
pub fn write(out: &Path, manifest: &Manifest, runs: &Gathered) -> Result<String> {
    let (rows, tables) = (&runs.finished, tables::describe(&runs.finished));
    let any = |has: fn(&Row) -> bool| rows.iter().any(has);
    let files: [(_, _, &dyn Fn() -> Result<Vec<u8>>); 5] = [
        ("summary.parquet", any(|_| true), &|| parquet::summary(rows)),
        (METRICS, any(|_| true), &|| parquet::metrics(&Vec::from_iter(rows.iter().map(|row| &row.record)))),
        ("lesions.parquet", any(|row| !row.damage.is_empty()), &|| parquet::lesions(rows)),
        ("recall.parquet", any(|row| !row.recall.is_empty()), &|| parquet::recall(rows)),
        ("summary.tex", any(|_| true), &|| Ok(latex::tables(&tables).into_bytes())),
    ];
    for (name, applies, bytes) in files {
        match applies {
            true => write_whole(&out.join(name), &bytes()?)?,
            // That of an earlier command would pass for this one's.
            false => _ = std::fs::remove_file(out.join(name)),
        }
    }
    let examples = examples(rows, out);
    let figures = files::save(figures::all(runs, &examples, &manifest.figures), &out.join("figures"))?;
    write_whole(&out.join("report.html"), page::render(out, manifest, runs, &tables, &figures, &examples)?.as_bytes())?;
    let text = |table: &tables::Table| {
        format!(
            "{}{}",
            if table.is_titled { format!("{}\n", table.title) } else { String::new() },
            columns(&table.lines)
        )
    };
    Ok(Vec::from_iter(tables.iter().map(text)).join("\n"))
}
