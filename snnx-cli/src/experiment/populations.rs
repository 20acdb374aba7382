//! A `[population.NAME]` table.

use snnx_core::model::{Catalogue, Configured, Kind, Parameter, Setting};
use snnx_core::spiking::{ActivityTarget, Population};

use super::bound::Bound;
use super::network::{MAX_WEIGHT, TensorSource, read_learn};
use super::optimizers::{Optimizers, Trained};
use super::section::Section;
use super::values::Values;
use crate::refusal::{Checked, Place, Refusal};

const MAX_NEURONS: u64 = snnx_core::spiking::grid::MAX_NEURONS as u64;
const PARTS: [(&str, Kind); 2] = [("neuron", Kind::Neuron), ("synapse", Kind::Synapse)];

pub struct PopulationSpec {
    /// An output whose size was left out has size 0 until the classes are known.
    pub population: Population,
    pub place: Place,
    pub size_place: Place,
    /// The step and the silent share of its revival.
    pub revive: Option<(f64, Option<f64>)>,
    /// Its models' parameters that are learned, or differ between neurons.
    pub tensors: Vec<TensorSource>,
}

impl PopulationSpec {
    /// Its tensors are numbered from `first_tensor` on.
    pub fn read(
        name: &str,
        table: &Section,
        models: &Catalogue,
        optimizers: &Optimizers,
        first_tensor: usize,
    ) -> Checked<Self> {
        table.allow(&["size", "neuron", "synapse", "learn", "bounds", "optimizer", "activity", "revive"])?;
        let size = match name {
            "output" => table.peek_integer("size", 1..=MAX_NEURONS)?.unwrap_or(0),
            _ => table.required_integer("size", 1..=MAX_NEURONS)?,
        };
        let [neuron, synapse] =
            PARTS.map(|(part, kind)| choose_model(&table.required_table(part)?, part, kind, models));
        let mut configured = [neuron?, synapse?];
        let kinds: Vec<_> = (PARTS.iter().zip(&configured))
            .flat_map(|((part, _), own)| {
                own.model.parameters.iter().map(move |parameter| format!("{part}.{}", parameter.name))
            })
            .collect();
        let learned = read_learn(table, "this population", &kinds.iter().map(String::as_str).collect::<Vec<_>>(), &[])?;
        let (all_bounds, own_optimizers) = (table.table("bounds")?, table.table("optimizer")?);
        all_bounds.allow(&["neuron", "synapse"])?;
        own_optimizers.allow(&["model", "neuron", "synapse"])?;

        let (mut tensors, mut kinds) = (Vec::new(), kinds.into_iter().zip(learned));
        for ((part, _), Configured { model, settings }) in PARTS.into_iter().zip(&mut configured) {
            let (values, bounds, by_parameter) =
                (table.table(part)?, all_bounds.table(part)?, own_optimizers.table(part)?);
            let also: &[_] = if model.kind == Kind::Neuron { &["model", "refractory"] } else { &["model"] };
            let names: Vec<_> = model.parameters.iter().map(|parameter| &parameter.name[..]).collect();
            let about = |refusal: Refusal| refusal.note(format!("the model is {}", model.label()));
            values
                .allow(&[also, &names].concat())
                .and(bounds.allow(&names))
                .and(by_parameter.allow(&names))
                .map_err(about)?;
            for ((parameter, setting), (kind, learned)) in model.parameters.iter().zip(settings).zip(&mut kinds) {
                let range = read_bounds(&bounds, parameter).map_err(about)?;
                let values =
                    Values::read(&values, &parameter.name, Bound::Between(range.0, range.1), Some(parameter.default));
                let values = values.map_err(about)?;
                let optimizer =
                    optimizers.get(Trained::Model, &[(&own_optimizers, "model"), (&by_parameter, &parameter.name)])?;
                *setting = match values.constant() {
                    Some(value) if !learned => Setting::Fixed(value),
                    _ => {
                        tensors.push(TensorSource { kind, values, optimizer: learned.then_some(optimizer), range });
                        Setting::PerNeuron { tensor: first_tensor + tensors.len() - 1, learned }
                    }
                };
            }
        }
        let refractory = table.table("neuron")?.number_or("refractory", Bound::Between(0.0, f64::INFINITY), 0.0)?;

        let activity = table.optional_table("activity")?.map(|table| {
            table.allow(&["target", "strength"])?;
            let number = |key| table.required_number(key, Bound::NotNegative);
            Ok(ActivityTarget { target: number("target")?, strength: number("strength")? })
        });
        let activity = activity.transpose()?;
        let revive = table.optional_table("revive")?.map(|table| {
            table.allow(&["step", "silent"])?;
            Ok((
                table.required_number("step", Bound::Between(0.0, MAX_WEIGHT))?,
                table.number("silent", Bound::BelowOne)?,
            ))
        });
        let [neuron, synapse] = configured;
        Ok(Self {
            population: Population { name: name.into(), size: size as usize, neuron, synapse, refractory, activity },
            place: table.place.clone(),
            size_place: table.place_of("size").clone(),
            revive: revive.transpose()?,
            tensors,
        })
    }
}

fn choose_model(table: &Section, part: &str, kind: Kind, models: &Catalogue) -> Checked<Configured> {
    let of_kind = models.models().iter().filter(|model| model.kind == kind);
    let options: Vec<_> = of_kind.map(|model| (&model.name[..], model)).collect();
    Ok(Configured::new(table.choice("model", &format!("{part} model"), &options, None)?, &[]))
}

/// The range that a parameter's values must keep to: its declared one, unless `bounds` narrows it.
fn read_bounds(bounds: &Section, parameter: &Parameter) -> Checked<(f64, f64)> {
    let (name, place) = (bounds.name(&parameter.name), bounds.place_of(&parameter.name));
    let Some(ends) = bounds.list(&parameter.name)? else { return Ok(parameter.range) };
    let declared = Bound::Between(parameter.range.0, parameter.range.1);
    match ends.iter().map(|end| declared.read(end, &format!("each end of {name}"))).collect::<Checked<Vec<_>>>()?[..] {
        [least, most] if least < most => {
            bounds.record(&parameter.name, vec![least, most], false);
            Ok((least, most))
        }
        _ => Err(place.refuse(format!("{name} must be two numbers, the smaller one first"))),
    }
}
