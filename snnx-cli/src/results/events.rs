//! Writes tables with a spike in each row, a batch of samples at a time.

use std::path::Path;

use anyhow::Result;
use snnx_core::data::{Sample, Spikes};

use super::tables::{Names, Table};
use crate::whole::write_with;

pub struct Events<'a> {
    pub samples: &'a [Sample],
    /// `None` without labels, and empty where they are numbers.
    pub labels: Option<&'a [String]>,
}

/// A sample's place, and its spike unless it has none at all.
type Row = (usize, Option<(f64, u32)>);

impl Events<'_> {
    /// `batches` has the spikes of each sample in turn. The path's extension is `csv`, `tsv` or `parquet`.
    pub fn write(&self, path: &Path, batches: impl Iterator<Item = Result<Vec<Spikes>>>) -> Result<()> {
        let (names, mut places) = (Names::of(self.samples), 0..);
        let batches = batches.map(|batch| {
            let rows = |(spikes, place): (Spikes, usize)| {
                let silence = spikes.times.is_empty().then_some(None);
                spikes.times.into_iter().zip(spikes.channels).map(Some).chain(silence).map(move |spike| (place, spike))
            };
            Ok(batch?.into_iter().zip(&mut places).flat_map(rows).collect::<Vec<Row>>())
        });
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        write_with(path, |part| {
            if extension != "parquet" {
                let writer = csv::WriterBuilder::new()
                    .has_headers(false)
                    .delimiter(if extension == "tsv" { b'\t' } else { b',' })
                    .from_writer(part.file());
                return self.write_text(writer, &names, batches);
            }
            let mut writer = Table::writer(part.file()).batched(self.table(&names, &[]).frame()?.schema())?;
            for rows in batches {
                writer.write_batch(&self.table(&names, &rows?).frame()?)?;
            }
            Ok(writer.finish().map(drop)?)
        })
    }

    fn has_speakers(&self) -> bool {
        self.samples.iter().all(|sample| sample.speaker.is_some())
    }

    fn table(&self, names: &Names, rows: &[Row]) -> Table {
        let (mut table, samples) = (Table::default(), || rows.iter().map(|row| &self.samples[row.0]));
        names.add(&mut table, "sample", rows.iter().map(|row| row.0));
        table
            .column("time", rows.iter().map(|row| Some(row.1?.0)))
            .column("channel", rows.iter().map(|row| Some(row.1?.1 as i32)));
        match self.labels {
            Some([]) => _ = table.column("label", samples().map(|sample| sample.label as i32)),
            Some(words) => _ = table.column("label", samples().map(|sample| &words[sample.label][..])),
            None => {}
        }
        if self.has_speakers() {
            table.column("speaker", samples().map(|sample| i64::from(sample.speaker.unwrap_or(0))));
        }
        table
    }

    fn write_text(
        &self,
        mut writer: csv::Writer<&std::fs::File>,
        names: &Names,
        batches: impl Iterator<Item = Result<Vec<Row>>>,
    ) -> Result<()> {
        let has_speakers = self.has_speakers();
        let more = [self.labels.map(|_| "label"), has_speakers.then_some("speaker")];
        writer.write_record(["sample", "time", "channel"].into_iter().chain(more.into_iter().flatten()))?;
        for rows in batches {
            for rows in rows?.chunk_by(|a, b| a.0 == b.0) {
                let (sample, name) = (&self.samples[rows[0].0], names.text(rows[0].0));
                let label = self
                    .labels
                    .map(|words| words.get(sample.label).cloned().unwrap_or_else(|| sample.label.to_string()));
                let more = Vec::from_iter(
                    label.into_iter().chain(sample.speaker.filter(|_| has_speakers).map(|own| own.to_string())),
                );
                rows.iter().try_for_each(|(_, spike)| {
                    writer.serialize((&name, spike.map(|own| own.0), spike.map(|own| own.1), &more))
                })?;
            }
        }
        Ok(writer.flush()?)
    }
}
