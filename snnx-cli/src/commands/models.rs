//! `snnx models`

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use snnx_core::model::{Kind, Model};

use super::columns;
use crate::experiment::{Experiment, number};
use crate::plugins::Plugins;
use crate::refusal::Refusal;

#[derive(Args)]
pub struct Arguments {
    /// An experiment whose plugins are listed too
    file: Option<PathBuf>,

    /// Override a setting of that experiment; repeatable
    #[arg(long, value_name = "KEY=VALUE", requires = "file")]
    set: Vec<String>,

    /// A library whose models are listed too; repeatable
    #[arg(long, value_name = "LIBRARY")]
    plugin: Vec<PathBuf>,
}

pub fn execute(arguments: &Arguments) -> Result<String> {
    let of_file = arguments.file.as_ref().map(|file| Experiment::read_plugins(file, &arguments.set));
    let mut plugins = of_file.transpose()?.unwrap_or_else(Plugins::built_in);
    arguments.plugin.iter().try_for_each(|path| plugins.load(path)).map_err(Refusal::new)?;
    Ok(plugins.catalogue.models().iter().map(|model| describe(model)).collect::<Vec<_>>().join("\n"))
}

fn describe(model: &Model) -> String {
    let kind = if model.kind == Kind::Neuron { "neuron" } else { "synapse" };
    let linearity = if model.nonlinear_equation().is_none() { "linear" } else { "nonlinear" };
    let origin = model.plugin.as_ref().map_or("built in".into(), |plugin| format!("from {plugin}"));
    let mut rows = vec![["parameter", "default", "unit", "range"].map(String::from).to_vec()];
    rows.extend(model.parameters.iter().map(|parameter| {
        let range = format!("{} to {}", number(parameter.range.0), number(parameter.range.1));
        vec![parameter.name.clone(), number(parameter.default), parameter.unit.clone(), range]
    }));
    let table = if model.parameters.is_empty() { String::new() } else { columns(&rows) };
    let lines = [model.summary.clone()].into_iter().chain(model.equations()).chain(table.lines().map(String::from));
    let body: String = lines.filter(|line| !line.is_empty()).map(|line| format!("    {line}\n")).collect();
    format!("{} ({kind}, {linearity}, {origin})\n{body}", model.name)
}
