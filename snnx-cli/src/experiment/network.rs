//! The `[population]` and `[projection]` tables together.

use snnx_core::model::Catalogue;
use snnx_core::spiking::Source;
use snnx_core::train::Optimizer;

use super::optimizers::Optimizers;
use super::populations::PopulationSpec;
use super::projections::ProjectionSpec;
use super::section::Section;
use super::values::Values;
use crate::refusal::{Checked, Refusal};

/// Far beyond any use, and far enough below the limit of single precision for any sum of weights.
pub const MAX_WEIGHT: f64 = 1e9;

pub struct NetworkSpec {
    pub populations: Vec<PopulationSpec>,
    pub projections: Vec<ProjectionSpec>,
    pub output: usize,
}

/// Where a tensor starts, and how it is trained.
pub struct TensorSource {
    /// Its name within its projection or population.
    pub kind: String,
    pub values: Values,
    pub optimizer: Option<Optimizer>,
    pub range: (f64, f64),
}

impl NetworkSpec {
    pub fn read(top: &Section, duration: f64, models: &Catalogue) -> Checked<Self> {
        let tables = top.required_table("population")?.named_tables()?;
        let Some(output) = tables.iter().position(|(name, _)| name == "output") else {
            return Err(top
                .place_of("population")
                .refuse("no population is named `output`")
                .help("the loss reads `[population.output]`"));
        };
        if let Some((_, table)) = tables.iter().find(|(name, _)| name == "input") {
            return Err(refuse_input(table));
        }
        let mut sources = vec![("input", Source::Input)];
        sources.extend(tables.iter().enumerate().map(|(index, (name, _))| (name.as_str(), Source::Population(index))));
        let optimizers = Optimizers::read(top)?;
        let projections: Vec<_> = (top.required_table("projection")?.named_tables()?.iter())
            .map(|(name, table)| ProjectionSpec::read(name, table, &sources, &optimizers, duration))
            .collect::<Checked<_>>()?;

        let (mut populations, mut tensors) = (Vec::new(), 2 * projections.len());
        for (name, table) in &tables {
            tensors +=
                populations.push_mut(PopulationSpec::read(name, table, models, &optimizers, tensors)?).tensors.len();
        }
        Ok(Self { populations, projections, output })
    }
}

/// For a table `[population.input]`.
pub fn refuse_input(table: &Section) -> Refusal {
    table.place.refuse("the population `input` comes from the dataset").help("remove this table, or rename it")
}

/// Whether the table's `learn` lists each of `known`. `default` is for a table without that key.
pub fn read_learn(table: &Section, owner: &str, known: &[&str], default: &[&str]) -> Checked<Vec<bool>> {
    let mut listed = default.to_vec();
    if let Some(items) = table.list("learn")? {
        listed = items.iter().map(|item| item.text().unwrap_or_default()).collect();
        if let Some((item, text)) = items.iter().zip(&listed).find(|(_, text)| !known.contains(text)) {
            return Err(item.place.refuse(format!("{owner} cannot learn this")).suggest(text, known));
        }
    }
    let names: Vec<_> = known.iter().copied().filter(|name| listed.contains(name)).collect();
    table.record("learn", names.clone(), names == default);
    Ok(known.iter().map(|name| listed.contains(name)).collect())
}
