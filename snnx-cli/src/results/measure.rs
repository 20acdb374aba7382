//! The figures of a run that can be plotted, by their names in the summary.

use snnx_core::train::Pass;

use super::{Record, Row};

pub const SPLITS: [&str; 3] = ["train", "validation", "test"];
/// With their labels.
const OF_RUN: [(&str, &str); 9] = [
    ("parameters", "Parameters"),
    ("epochs", "Epochs"),
    ("best_epoch", "Best epoch"),
    ("solved_epoch", "Epochs to solve"),
    ("seed", "Seed"),
    ("train_seconds", "Training time (s)"),
    ("epoch_seconds", "Time per epoch (s)"),
    ("peak_memory", "Peak memory (MiB)"),
    ("information_gain", "Information gain (nats)"),
];
const OF_SPLIT: [&str; 3] = ["accuracy", "error", "loss"];

/// One of those, or else the dotted key of a setting.
#[derive(Clone)]
pub struct Measure(pub String);

impl Measure {
    pub fn names() -> Vec<String> {
        let of_splits = SPLITS.iter().flat_map(|split| OF_SPLIT.map(|figure| format!("{split}_{figure}")));
        of_splits.chain(OF_RUN.map(|(name, _)| name.into())).collect()
    }

    /// The accuracy, or for regression the loss, on the last of the splits that all `rows` have.
    pub fn accuracy(rows: &[&Row]) -> Self {
        let split = (0..SPLITS.len()).rfind(|&split| rows.iter().all(|row| row.passes()[split].1.is_some()));
        let figure = if rows.iter().any(|row| row.record.is_regression) { "loss" } else { "accuracy" };
        Self(format!("{}_{figure}", SPLITS[split.unwrap_or(0)]))
    }

    /// Its split, and what it takes of a pass over that.
    pub fn split(&self) -> Option<(&str, &str)> {
        self.0.split_once('_').filter(|(split, figure)| SPLITS.contains(split) && OF_SPLIT.contains(figure))
    }

    pub fn is_share(&self) -> bool {
        self.split().is_some_and(|(_, figure)| figure != "loss")
    }

    pub fn label(&self) -> String {
        let unit = if self.is_share() { " (%)" } else { "" };
        match (self.split(), OF_RUN.iter().find(|(name, _)| *name == self.0)) {
            (Some((split, figure)), _) => format!(
                "{} {figure}{unit}",
                ["Training", "Validation", "Test"][SPLITS.iter().position(|own| *own == split).unwrap_or(0)]
            ),
            (_, Some((_, label))) => (*label).into(),
            _ => match Vec::from_iter(self.0.split('.'))[..] {
                ["population", name, "size"] => format!("Size of {name}"),
                ["projection", name, "max_delay"] => format!("Longest delay of {name} (ms)"),
                ["population", name, _, tau] if tau.starts_with("tau_") => format!("{tau} of {name} (ms)"),
                ["optimizer", kind, "rate"] => format!("Learning rate ({kind})"),
                ["train", "batch_size"] => "Batch size".into(),
                _ => self.0.clone(),
            },
        }
    }

    /// From the unit of the tables to that of the label.
    pub fn factor(&self) -> f64 {
        if self.is_share() {
            100.0
        } else if self.0 == "peak_memory" {
            1.0 / f64::from(1 << 20)
        } else {
            1.0
        }
    }

    pub fn of_pass(&self, record: &Record, pass: &Pass) -> Option<f64> {
        let figure = match self.split()?.1 {
            "accuracy" => record.accuracy(pass)?,
            "error" => 1.0 - record.accuracy(pass)?,
            _ => pass.loss,
        };
        Some(self.factor() * figure)
    }

    /// In the unit of its label.
    pub fn of(&self, row: &Row) -> Option<f64> {
        let record = &row.record;
        if let Some((split, _)) = self.split() {
            return self.of_pass(record, row.passes().into_iter().find(|own| own.0 == split)?.1?);
        }
        let figure = match &self.0[..] {
            "parameters" => record.parameters as f64,
            "epochs" => record.progress.epochs() as f64,
            "best_epoch" => record.progress.best_epoch as f64,
            "solved_epoch" => record.solved_epoch()? as f64,
            "seed" => record.seed as f64,
            "train_seconds" => record.train_seconds(),
            "epoch_seconds" => record.train_seconds() / record.progress.epochs() as f64,
            "peak_memory" => record.peak_memory? as f64,
            "information_gain" => record.information_gain?.total,
            key => row.number_of(key)?,
        };
        Some(self.factor() * figure).filter(|figure| figure.is_finite())
    }
}
