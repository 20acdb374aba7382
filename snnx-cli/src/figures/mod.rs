//! What the figures show. They are made from stored results alone.

mod comparison;
mod custom;
pub mod dataset;
mod decisions;
mod distributions;
mod evaluations;
mod learning_curve;
mod parameters;
mod rate;
mod series;
mod spiking;

use crate::experiment::FigureSpec;
use crate::plot::Figure;
use crate::results::portrait::Portrait;
use crate::results::{Gathered, Row, Stage, group_by};

/// A trained network that stands for its variant.
pub struct Example<'a> {
    pub row: &'a Row,
    pub portrait: Portrait,
    /// Empty if it is the only one.
    pub variant: String,
}

impl Example<'_> {
    /// A figure of this network alone.
    fn figure(&self, figure: Option<Figure>) -> Option<Figure> {
        let mut figure = figure?;
        if !self.variant.is_empty() {
            figure.name += &format!("-{}", self.variant);
        }
        figure.caption += &format!(" From the run {}.", self.row.record.name);
        Some(figure)
    }
}

/// All that apply: the user's own, those of the study, and those of single networks.
pub fn all(runs: &Gathered, examples: &[Example], own: &[FigureSpec]) -> Vec<Figure> {
    let (finals, candidates): (Vec<_>, Vec<_>) = runs.finished.iter().partition(|row| row.stage == Stage::Final);
    let is_final = |row: &&Row| row.stage == Stage::Final;
    let has_finals = runs.finished.iter().chain(&runs.begun).any(|row| is_final(&row));
    let curves = Vec::from_iter(runs.finished.iter().chain(&runs.begun).filter(|row| is_final(row) || !has_finals));

    let mut figures = Vec::from_iter(own.iter().map(|spec| custom::figure(spec, &finals, &candidates)));
    let built_in = [
        vec![
            evaluations::recall(&finals),
            distributions::distribution(examples),
            distributions::samples(examples),
            comparison::solved(&finals),
        ],
        by_regressand(&finals, comparison::variants),
        by_regressand(&finals, |rows| comparison::sweep("sweep", rows)),
        by_regressand(&candidates, |rows| comparison::sweep("selection", rows)),
        vec![evaluations::damage(&finals)],
        by_regressand(&curves, learning_curve::figure),
        vec![decisions::map(examples)],
    ];
    let singles = [
        decisions::confusion,
        spiking::raster,
        spiking::traces,
        spiking::rates,
        rate::trajectory,
        rate::activity,
        rate::errors,
        parameters::figure,
    ];
    let singles = singles
        .into_iter()
        .flat_map(|make| examples.iter().map(move |example| example.figure(make(&example.portrait))));
    // One of the user's takes the place of a built-in one of its name.
    figures.extend(
        built_in
            .into_iter()
            .flatten()
            .chain(singles)
            .filter(|figure| !own.iter().any(|spec| Some(&spec.name) == figure.as_ref().map(|own| &own.name))),
    );
    figures.into_iter().flatten().collect()
}

/// A figure for each kind of loss, since those cannot share an axis.
fn by_regressand(rows: &[&Row], make: impl Fn(&[&Row]) -> Option<Figure>) -> Vec<Option<Figure>> {
    let kinds = group_by(rows.iter().copied(), |row| row.regressand.clone());
    let figure = |own: &Vec<&Row>| {
        let mut figure = make(own)?;
        if let Some(kind) = own[0].regressand.as_ref().filter(|_| kinds.len() > 1) {
            figure.name += &format!("-{kind}");
            figure.caption += &format!(" Of the runs that fit {kind}.");
        }
        Some(figure)
    };
    kinds.iter().map(figure).collect()
}

fn widened(values: &[f32]) -> impl Iterator<Item = f64> + Clone + '_ {
    values.iter().map(|&value| f64::from(value))
}
