//! The `[population]` and `[projection]` tables.

use snnx_core::model::Configured;
use snnx_core::spiking::{ActivityTarget, Population, Projection, Source};
use snnx_core::train::Optimizer;
use snnx_sdk::Description;

use super::section::{Bound, Section};
use super::training::Optimizers;
use super::values::Values;
use crate::refusal::{Checked, Place};

const MAX_NEURONS: u64 = snnx_core::spiking::grid::MAX_NEURONS as u64;
/// Far beyond any use, and far enough below the limit of single precision for any sum of weights.
const MAX_WEIGHT: f64 = 1e9;
/// A projection's tensors, in the order in which the network numbers them.
pub const TENSOR_KINDS: [&str; 2] = ["weight", "delay"];

pub struct NetworkSpec {
    pub populations: Vec<PopulationSpec>,
    pub projections: Vec<ProjectionSpec>,
    pub output: usize,
}

pub struct PopulationSpec {
    /// An output whose size was left out has size 0 until the classes are known.
    pub population: Population,
    pub place: Place,
    pub size_place: Place,
    /// The step and the silent share of its revival.
    pub revive: Option<(f64, Option<f64>)>,
}

pub struct ProjectionSpec {
    pub projection: Projection,
    pub place: Place,
    pub tensors: [TensorSource; 2],
}

pub struct TensorSource {
    pub values: Values,
    pub optimizer: Option<Optimizer>,
    pub range: (f64, f64),
}

impl NetworkSpec {
    pub fn read(top: &Section, duration: f64) -> Checked<Self> {
        let tables = top.required_table("population")?.named_tables()?;
        let Some(output) = tables.iter().position(|(name, _)| name == "output") else {
            return Err(top
                .place_of("population")
                .refuse("no population is named `output`")
                .help("the loss reads `[population.output]`"));
        };
        let populations: Vec<_> =
            tables.iter().map(|(name, table)| read_population(name, table)).collect::<Checked<_>>()?;

        let mut sources = vec![("input", Source::Input)];
        sources.extend(tables.iter().enumerate().map(|(index, (name, _))| (name.as_str(), Source::Population(index))));
        let optimizers = Optimizers::read(top)?;
        let projections = (top.required_table("projection")?.named_tables()?.iter())
            .map(|(name, table)| read_projection(name, table, &sources, &optimizers, duration))
            .collect::<Checked<_>>()?;
        Ok(Self { populations, projections, output })
    }
}

fn read_population(name: &str, table: &Section) -> Checked<PopulationSpec> {
    if name == "input" {
        return Err(table
            .place
            .refuse("the population `input` comes from the dataset")
            .help("remove this table, or rename it"));
    }
    table.allow(&["size", "neuron", "synapse", "activity", "revive"])?;
    let size = match name {
        "output" => table.peek_integer("size", 1..=MAX_NEURONS)?.unwrap_or(0),
        _ => table.required_integer("size", 1..=MAX_NEURONS)?,
    };
    let neuron_table = table.required_table("neuron")?;
    let neuron =
        read_model(&neuron_table, "neuron model", snnx_models::NEURONS, |model| model.description, &["refractory"])?;
    let refractory = neuron_table.number_or("refractory", Bound::Between(0.0, f64::INFINITY), 0.0)?;
    let synapse = read_model(
        &table.required_table("synapse")?,
        "synapse model",
        snnx_models::SYNAPSES,
        |model| model.description,
        &[],
    )?;

    let activity = table.optional_table("activity")?.map(|table| {
        table.allow(&["target", "strength"])?;
        let number = |key| table.required_number(key, Bound::NotNegative);
        Ok(ActivityTarget { target: number("target")?, strength: number("strength")? })
    });
    let activity = activity.transpose()?;
    let revive = table.optional_table("revive")?.map(|table| {
        table.allow(&["step", "silent"])?;
        Ok((table.required_number("step", Bound::Between(0.0, MAX_WEIGHT))?, table.number("silent", Bound::BelowOne)?))
    });
    Ok(PopulationSpec {
        population: Population { name: name.into(), size: size as usize, neuron, synapse, refractory, activity },
        place: table.place.clone(),
        size_place: table.place_of("size").clone(),
        revive: revive.transpose()?,
    })
}

/// `also` are keys of the table that are not the model's.
fn read_model<Model: Copy>(
    table: &Section,
    what: &str,
    models: &[Model],
    describe: fn(&Model) -> Description,
    also: &[&str],
) -> Checked<Configured<Model>> {
    let options: Vec<_> = models.iter().map(|model| (describe(model).name, *model)).collect();
    let model = table.choice("model", what, &options, None)?;
    let declared = describe(&model).parameters;
    let names: Vec<_> = declared.iter().map(|parameter| parameter.name).collect();
    table.allow(&[&["model"], &names[..], also].concat())?;
    let parameters = declared.iter().map(|p| table.number_or(p.name, Bound::Between(p.range.0, p.range.1), p.default));
    Ok(Configured { model, parameters: parameters.collect::<Checked<_>>()? })
}

fn read_projection(
    name: &str,
    table: &Section,
    sources: &[(&str, Source)],
    optimizers: &Optimizers,
    duration: f64,
) -> Checked<ProjectionSpec> {
    table.allow(&["from", "to", "weight", "delay", "max_delay", "learn", "optimizer"])?;
    let from = table.choice("from", "population", sources, None)?;
    let Source::Population(to) = table.choice("to", "population", sources, None)? else {
        return Err(table.place_of("to").refuse("nothing can project to `input`, which comes from the dataset"));
    };
    let weights = Values::read(table, "weight", Bound::Between(-MAX_WEIGHT, MAX_WEIGHT), None)?;

    let max_delay = table.number_or("max_delay", Bound::NotNegative, duration)?;
    // A delay past the end of the trial does nothing, so only a shorter limit can contradict one.
    let bound = if max_delay < duration { Bound::Between(0.0, max_delay) } else { Bound::NotNegative };
    let delays = Values::read(table, "delay", bound, Some(0.0))?;

    let learned = read_learn(table)?;
    let [by_weight, by_delay] = optimizers.for_projection(table)?;
    let tensors = [
        TensorSource { values: weights, optimizer: learned[0].then_some(by_weight), range: (-MAX_WEIGHT, MAX_WEIGHT) },
        TensorSource { values: delays, optimizer: learned[1].then_some(by_delay), range: (0.0, max_delay) },
    ];
    let projection = Projection { name: name.into(), from, to, learns: learned.contains(&true) };
    Ok(ProjectionSpec { projection, place: table.place.clone(), tensors })
}

/// Whether each of [`TENSOR_KINDS`] is learned.
fn read_learn(table: &Section) -> Checked<[bool; 2]> {
    const DEFAULT: [bool; 2] = [true, false];
    let items = table.list("learn")?;
    let mut learned = if items.is_some() { [false; 2] } else { DEFAULT };
    for item in items.unwrap_or_default() {
        let text = item.text().unwrap_or_default();
        let kind = TENSOR_KINDS.iter().position(|&kind| kind == text);
        learned
            [kind.ok_or_else(|| item.place.refuse("a projection cannot learn this").suggest(text, &TENSOR_KINDS))?] =
            true;
    }
    let names: Vec<_> =
        TENSOR_KINDS.into_iter().zip(learned).filter_map(|(kind, learned)| learned.then_some(kind)).collect();
    table.record("learn", names, learned == DEFAULT);
    Ok(learned)
}
