//! `snnx models`

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use snnx_core::model::{Kind, Model};

use super::columns;
use crate::experiment::{Study, number};
use crate::plugins::Plugins;
use crate::refusal::Refusal;

const UNIT: &str = "    net' = (I + bias - net) / tau, and a = f(net)
    with averaging = \"activation\", a' = (f(I + bias) - a) / tau
    parameter  default  unit       range
    bias       0                   -1e9 to 1e9
    tau        1        intervals  dt to 1e6
";

const STOCHASTIC_UNITS: [&str; 2] = [
    "binary (stochastic unit, built in)
    P(s = 1) = 1 / (1 + exp(-(I + bias)))
    with one_hot = true, one unit of the population is on, by the softmax of I + bias
    parameter  default  range
    bias       0        -1e9 to 1e9
",
    "diffusion (stochastic unit, built in)
    da = (I + bias - ln((1 + a) / (1 - a)) / gain) dt + noise dW
    parameter  default  range
    bias       0        -1e9 to 1e9
    gain       1        0.1 to 100
    noise      0.3      0.01 to 10
",
];

#[derive(Args)]
pub struct Arguments {
    /// An experiment whose plugins are listed too
    file: Option<PathBuf>,

    /// Override a setting of that experiment; repeatable
    #[arg(long, value_name = "KEY=VALUE", requires = "file")]
    set: Vec<String>,

    /// Take the plugins of this variant
    #[arg(long, value_name = "NAME", requires = "file")]
    variant: Vec<String>,

    /// A library whose models are listed too; repeatable
    #[arg(long, value_name = "LIBRARY")]
    plugin: Vec<PathBuf>,
}

pub fn execute(arguments: &Arguments) -> Result<String> {
    let of_file = arguments.file.as_ref().map(|file| Study::read(file, &arguments.set, &arguments.variant)?.plugins());
    let mut plugins = of_file.transpose()?.map_or_else(Plugins::built_in, |plugins| Plugins::clone(&plugins));
    arguments.plugin.iter().try_for_each(|path| plugins.load(path)).map_err(Refusal::new)?;
    let units = [("logistic", "1 / (1 + exp(-x))"), ("tanh", "tanh(x)")]
        .map(|(name, function)| format!("{name} (rate unit, built in)\n    f(x) = {function}\n{UNIT}"));
    Ok(plugins
        .catalogue
        .models()
        .iter()
        .map(|model| describe(model))
        .chain(units)
        .chain(STOCHASTIC_UNITS.map(String::from))
        .collect::<Vec<_>>()
        .join("\n"))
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
