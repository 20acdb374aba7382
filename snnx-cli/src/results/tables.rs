//! The Parquet tables, as bytes.

use anyhow::Result;
use polars::prelude::{Column, DataFrame, KeyValueMetadata, NamedFrom, ParquetWriter, Series};
use snnx_core::data::Sample;
use snnx_core::rate::Problem;
use snnx_core::stochastic::{Draws, Fit};
use snnx_core::train::Outcome;

use super::{FORMAT_VERSION, Record, Row, Stage, group_by};
use crate::experiment::{Net, Plan};

#[derive(Default)]
pub(super) struct Table(Vec<Column>);

impl Table {
    pub fn column<T>(&mut self, name: &str, values: impl Iterator<Item = T>) -> &mut Self
    where
        Series: NamedFrom<Vec<T>, [T]>,
    {
        self.0.push(Series::new(name.into(), values.collect()).into());
        self
    }

    pub fn frame(self) -> Result<DataFrame> {
        Ok(DataFrame::new_infer_height(self.0)?)
    }

    pub fn writer<W: std::io::Write>(sink: W) -> ParquetWriter<W> {
        let version = KeyValueMetadata::from_static(vec![("snnx.format_version".into(), FORMAT_VERSION.to_string())]);
        ParquetWriter::new(sink).with_key_value_metadata(Some(version)).set_parallel(false)
    }

    fn encode(self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        Self::writer(&mut bytes).finish(&mut self.frame()?)?;
        Ok(bytes)
    }
}

/// What tables call some samples: their own names if they have some, or else their places.
pub(super) enum Names<'a> {
    Numbers(Vec<i64>),
    Words(Vec<&'a str>),
}

impl<'a> Names<'a> {
    pub fn of(samples: &'a [Sample]) -> Self {
        match samples.iter().map(|sample| sample.name.as_deref()).collect::<Option<Vec<_>>>() {
            None => Self::Numbers((0..samples.len() as i64).collect()),
            Some(words) => words
                .iter()
                .map(|word| word.parse::<i64>().ok().filter(|number| number.to_string() == *word))
                .collect::<Option<_>>()
                .map_or(Self::Words(words), Self::Numbers),
        }
    }

    pub fn add(&self, table: &mut Table, head: &str, places: impl Iterator<Item = usize>) {
        match self {
            Self::Numbers(numbers) => table.column(head, places.map(|place| numbers[place])),
            Self::Words(words) => table.column(head, places.map(|place| words[place])),
        };
    }

    pub fn text(&self, place: usize) -> String {
        match self {
            Self::Numbers(numbers) => numbers[place].to_string(),
            Self::Words(words) => words[place].into(),
        }
    }
}

/// Adds the columns that say which run each row is of.
fn identify(table: &mut Table, rows: &[&Row]) {
    table
        .column("run", rows.iter().map(|row| row.record.name.as_str()))
        .column("variant", rows.iter().map(|row| row.variant.as_deref()))
        .column("seed", rows.iter().map(|row| row.record.seed as i64));
    for key in Row::swept_keys(rows.iter().copied()) {
        // Among numbers, an unset key is null.
        let values = || rows.iter().map(|row| row.value_of(key).filter(|value| value.as_bool() != Some(false)));
        let kinds = values().flatten().map(|value| (value.is_integer(), value.is_integer() || value.is_float()));
        match kinds.reduce(|a, b| (a.0 && b.0, a.1 && b.1)) {
            Some((true, _)) => table.column(key, values().map(|value| value?.as_integer())),
            Some((_, true)) => table.column(key, rows.iter().map(|row| row.number_of(key))),
            _ => table.column(key, rows.iter().map(|row| row.text_of(key))),
        };
    }
}

/// A row for each run.
pub fn summary(rows: &[Row]) -> Result<Vec<u8>> {
    let (mut table, runs) = (Table::default(), || rows.iter().map(|row| &row.record));
    identify(&mut table, &Vec::from_iter(rows));
    if rows.iter().any(|row| row.stage != Stage::Final) {
        let fold =
            |row: &Row| if let Stage::Candidate { fold, .. } = row.stage { fold.map(|fold| fold as i64) } else { None };
        table.column("stage", rows.iter().map(|row| if row.stage == Stage::Final { "final" } else { "candidate" }));
        table.column("fold", rows.iter().map(fold));
    }
    table
        .column("parameters", runs().map(|run| run.parameters as i64))
        .column("epochs", runs().map(|run| run.progress.epochs() as i64))
        .column("best_epoch", runs().map(|run| run.progress.best_epoch as i64))
        .column("train_seconds", runs().map(Record::train_seconds));
    for (index, (split, _)) in rows.first().into_iter().flat_map(Row::passes).enumerate() {
        let passes = || rows.iter().map(|row| row.passes()[index].1);
        table.column(&format!("{split}_accuracy"), passes().zip(runs()).map(|(pass, run)| run.accuracy(pass?)));
        table.column(&format!("{split}_loss"), passes().map(|pass| pass.map(|pass| pass.loss)));
    }
    table.column("peak_memory", runs().map(|run| run.peak_memory.map(|bytes| bytes as i64)));
    if runs().any(|run| run.has_targets) {
        table.column("solved_epoch", runs().map(|run| run.solved_epoch().map(|epoch| epoch as i64)));
    }
    if runs().any(|run| run.information_gain.is_some()) {
        table.column("information_gain", runs().map(|run| run.information_gain.map(|gain| gain.total)));
        table.column("information_gain_exact", runs().map(|run| run.information_gain.map(|gain| gain.is_exact)));
    }
    table.encode()
}

/// A row for each run, epoch and split.
pub fn metrics(records: &[&Record]) -> Result<Vec<u8>> {
    let records: Vec<&Record> =
        group_by(records.iter().copied(), |record| &record.name).into_iter().map(|same| same[0]).collect();
    let rows: Vec<_> = records.iter().flat_map(|&record| record.passes().map(move |row| (record, row))).collect();
    let (mut table, passes) = (Table::default(), || rows.iter().map(|(_, row)| row.2));
    table
        .column("run", rows.iter().map(|(record, _)| record.name.as_str()))
        .column("epoch", rows.iter().map(|(_, row)| row.0 as i64))
        .column("split", rows.iter().map(|(_, row)| row.1))
        .column("loss", passes().map(|pass| pass.loss))
        .column("accuracy", rows.iter().map(|(record, row)| record.accuracy(row.2)))
        .column("samples", passes().map(|pass| pass.samples as i64))
        .column("seconds", passes().map(|pass| pass.seconds));
    for names in group_by(records.iter().flat_map(|record| record.spiking()).map(|(_, name)| name), |&name| name) {
        let name = names[0];
        let own = || {
            rows.iter().map(|(record, row)| record.spiking().find(|own| own.1 == name).map(|(index, _)| (row.2, index)))
        };
        table
            .column(&format!("spikes.{name}"), own().map(|own| own.map(|(pass, index)| pass.spikes[index])))
            .column(&format!("silent.{name}"), own().map(|own| own.map(|(pass, index)| pass.silent[index])))
            .column(&format!("grazing.{name}"), own().map(|own| own.map(|(pass, index)| pass.grazing[index] as i64)));
    }
    if records.iter().any(|record| record.settles) {
        table.column("unsettled", rows.iter().map(|(record, row)| record.settles.then_some(row.2.unsettled as i64)));
    }
    table.encode()
}

/// A row for each sample of one split.
pub fn predictions(
    plan: &Plan,
    split: &str,
    samples: &[Sample],
    outcomes: &[Outcome],
    fit: Option<&Fit>,
) -> Result<Vec<u8>> {
    let mut table = Table::default();
    Names::of(samples).add(&mut table, "sample", 0..samples.len());
    table.column("split", samples.iter().map(|_| split));
    let names: Vec<_> = match &plan.net {
        Net::Rate(problem) if !problem.is_labelled => {
            table.column(
                "name",
                samples.iter().map(|sample| sample.pattern.as_ref().map(|pattern| pattern.name.as_str())),
            );
            table.column("correct", outcomes.iter().map(|outcome| outcome.is_right));
            scored_units(problem)
        }
        _ if plan.dataset.targets.is_some() => {
            table.column(
                "loss",
                samples.iter().zip(outcomes).map(|(sample, own)| sample.targets.as_ref().map(|_| own.loss)),
            );
            (0..outcomes[0].scores.len()).map(|output| format!("time.{output}")).collect()
        }
        _ => {
            let labels = Vec::from_iter(samples.iter().map(|sample| plan.loaded.is_labelled.then_some(sample.label)));
            let columns = [("label", labels), ("prediction", outcomes.iter().map(Outcome::prediction).collect())];
            for (head, classes) in &columns {
                table.column(head, classes.iter().map(|class| class.map(|class| class as i64)));
            }
            for (head, classes) in columns.iter().filter(|_| plan.loaded.shape.has_words) {
                let name = |class: &Option<usize>| Some(&plan.dataset.class_names.get((*class)?)?[..]);
                table.column(&format!("{head}_name"), classes.iter().map(name));
            }
            (0..plan.dataset.classes).map(|class| format!("score.{class}")).collect()
        }
    };
    if let Some(fit) = fit {
        table.column("desired", samples.iter().enumerate().map(|(index, sample)| sample.odds(index).desired));
        table.column("obtained", fit.log_probabilities.iter().map(|log| log.exp()));
    }
    for (index, name) in names.iter().enumerate() {
        table.column(name, outcomes.iter().map(|outcome| outcome.scores[index]));
    }
    table.encode()
}

pub fn scored_units(problem: &Problem) -> Vec<String> {
    let scored = problem.scored.iter().map(|&population| &problem.network.populations[population]);
    scored.flat_map(|own| (0..own.size).map(move |unit| format!("{}.{unit}", own.name))).collect()
}

/// A row for each state that was drawn from a stochastic network.
pub fn samples(problem: &Problem, draws: &[Draws]) -> Result<Vec<u8>> {
    let (mut table, rows) =
        (Table::default(), || draws.iter().flat_map(|own| own.states.iter().map(move |state| (own, state))));
    table.column("sample", rows().map(|(own, _)| own.sample as i64));
    for (index, name) in scored_units(problem).iter().enumerate() {
        table.column(name, rows().map(|(_, state)| state[index] as f32));
    }
    table.encode()
}

/// A row for each run, group and kind of pair.
pub fn recall(rows: &[Row]) -> Result<Vec<u8>> {
    let own = || rows.iter().flat_map(|row| row.recall.iter().filter(|own| !own.is_human).map(move |own| (row, own)));
    let mut table = Table::default();
    identify(&mut table, &Vec::from_iter(own().map(|(row, _)| row)));
    table
        .column("group", own().map(|(_, own)| own.group.as_str()))
        .column("ease", own().map(|(_, own)| own.ease.as_str()))
        .column("recall", own().map(|(_, own)| own.probability))
        .column("standard_error", own().map(|(_, own)| own.error));
    table.encode()
}

/// A row for each run, level of damage and mask.
pub fn lesions(rows: &[Row]) -> Result<Vec<u8>> {
    let (mut table, masks) = (Table::default(), || rows.iter().flat_map(|row| &row.damage));
    let owners = Vec::from_iter(rows.iter().flat_map(|row| std::iter::repeat_n(row, row.damage.len())));
    identify(&mut table, &owners);
    table
        .column("lesion", masks().map(|mask| mask.kind.as_str()))
        .column("share", masks().map(|mask| mask.share))
        .column("mask", masks().map(|mask| mask.mask as i64))
        .column("split", masks().map(|mask| mask.split.as_str()))
        .column("loss", masks().map(|mask| mask.loss))
        .column(
            "accuracy",
            masks().zip(&owners).map(|(mask, row)| (!row.record.is_regression).then_some(mask.accuracy)),
        );
    for (index, (kind, _)) in
        masks().map(|mask| &mask.naming).find(|own| !own.is_empty()).into_iter().flatten().enumerate()
    {
        table.column(&format!("naming.{kind}"), masks().map(|mask| Some(mask.naming.get(index)?.1)));
    }
    table.encode()
}
