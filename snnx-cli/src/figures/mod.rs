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
use crate::results::{Gathered, Row, Stage};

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
        figure.map(|Figure { name, caption, panels, columns, is_wide }| Figure {
            name: if self.variant.is_empty() { name } else { format!("{name}-{}", self.variant) },
            caption: format!("{caption} From the run {}.", self.row.record.name),
            panels,
            columns,
            is_wide,
        })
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
        evaluations::recall(&finals),
        distributions::distribution(examples),
        distributions::samples(examples),
        comparison::solved(&finals),
        comparison::variants(&finals),
        comparison::sweep("sweep", &finals),
        comparison::sweep("selection", &candidates),
        evaluations::damage(&finals),
        learning_curve::figure(&curves),
        decisions::map(examples),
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
            .chain(singles)
            .filter(|figure| !own.iter().any(|spec| Some(&spec.name) == figure.as_ref().map(|own| &own.name))),
    );
    figures.into_iter().flatten().collect()
}

fn widened(values: &[f32]) -> impl Iterator<Item = f64> + Clone + '_ {
    values.iter().map(|&value| f64::from(value))
}
