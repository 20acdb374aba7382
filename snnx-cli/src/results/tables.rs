//! The Parquet tables, as bytes.

use anyhow::Result;
use polars::prelude::{Column, DataFrame, KeyValueMetadata, NamedFrom, ParquetWriter, Series};
use snnx_core::data::Sample;
use snnx_core::train::Outcome;

use super::{FORMAT_VERSION, Record};

#[derive(Default)]
struct Table(Vec<Column>);

impl Table {
    fn column<T>(&mut self, name: &str, values: impl Iterator<Item = T>) -> &mut Self
    where
        Series: NamedFrom<Vec<T>, [T]>,
    {
        self.0.push(Series::new(name.into(), values.collect()).into());
        self
    }

    fn encode(self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let version = KeyValueMetadata::from_static(vec![("snnx.format_version".into(), FORMAT_VERSION.to_string())]);
        let writer = ParquetWriter::new(&mut bytes).with_key_value_metadata(Some(version)).set_parallel(false);
        writer.finish(&mut DataFrame::new_infer_height(self.0)?)?;
        Ok(bytes)
    }
}

/// A row for each run.
pub fn summary(records: &[Record]) -> Result<Vec<u8>> {
    let (mut table, runs) = (Table::default(), || records.iter());
    table
        .column("run", runs().map(|run| run.name.as_str()))
        .column("variant", runs().map(|_| None::<&str>))
        .column("seed", runs().map(|run| run.seed as i64))
        .column("parameters", runs().map(|run| run.parameters as i64))
        .column("epochs", runs().map(|run| run.progress.epochs() as i64))
        .column("best_epoch", runs().map(|run| run.progress.best_epoch as i64))
        .column("train_seconds", runs().map(Record::train_seconds));
    for (index, (split, _)) in records.first().into_iter().flat_map(Record::best).enumerate() {
        let passes = || runs().map(|run| run.best()[index].1);
        table.column(&format!("{split}_accuracy"), passes().map(|pass| pass.map(|pass| pass.accuracy)));
        table.column(&format!("{split}_loss"), passes().map(|pass| pass.map(|pass| pass.loss)));
    }
    table.encode()
}

/// A row for each epoch and split.
pub fn metrics(record: &Record) -> Result<Vec<u8>> {
    let (mut table, passes) = (Table::default(), || record.passes().map(|row| row.2));
    table
        .column("run", passes().map(|_| record.name.as_str()))
        .column("epoch", record.passes().map(|row| row.0 as i64))
        .column("split", record.passes().map(|row| row.1))
        .column("loss", passes().map(|pass| pass.loss))
        .column("accuracy", passes().map(|pass| pass.accuracy))
        .column("samples", passes().map(|pass| pass.samples as i64))
        .column("seconds", passes().map(|pass| pass.seconds));
    for (index, name) in record.spiking() {
        table
            .column(&format!("spikes.{name}"), passes().map(|pass| pass.spikes[index]))
            .column(&format!("silent.{name}"), passes().map(|pass| pass.silent[index]))
            .column(&format!("grazing.{name}"), passes().map(|pass| pass.grazing[index] as i64));
    }
    table.encode()
}

/// A row for each sample of one split.
pub fn predictions(split: &str, samples: &[Sample], outcomes: &[Outcome]) -> Result<Vec<u8>> {
    let mut table = Table::default();
    table
        .column("sample", 0..samples.len() as i64)
        .column("split", samples.iter().map(|_| split))
        .column("label", samples.iter().map(|sample| sample.label as i64))
        .column("prediction", outcomes.iter().map(|outcome| outcome.prediction().map(|class| class as i64)));
    for class in 0..outcomes.first().map_or(0, |outcome| outcome.scores.len()) {
        table.column(&format!("score.{class}"), outcomes.iter().map(|outcome| outcome.scores[class]));
    }
    table.encode()
}
