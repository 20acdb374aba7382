//! A `[population.NAME]` table.

use snnx_core::model::{Catalogue, Configured, Kind, Setting};
use snnx_core::spiking::{ActivityTarget, Population};

use super::bound::Bound;
use super::network::{MAX_WEIGHT, TensorSource, read_learn};
use super::optimizers::{Optimizers, Trained};
use super::section::Section;
use super::values::Values;
use crate::refusal::{Checked, Place, Refusal};

pub const MAX_NEURONS: u64 = snnx_core::spiking::grid::MAX_NEURONS as u64;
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

        let (mut tensors, mut learned) = (Vec::new(), learned.into_iter());
        for ((part, _), Configured { model, settings }) in PARTS.into_iter().zip(&mut configured) {
            let tables = ModelTables::new(table, part, &PARTS.map(|(part, _)| part))?;
            let also: &[_] = if model.kind == Kind::Neuron { &["model", "refractory"] } else { &["model"] };
            let names: Vec<_> = model.parameters.iter().map(|parameter| &parameter.name[..]).collect();
            let about = |refusal: Refusal| refusal.note(format!("the model is {}", model.label()));
            tables.allow(also, &names).map_err(about)?;
            for ((parameter, setting), learned) in model.parameters.iter().zip(settings).zip(&mut learned) {
                let source = tables
                    .read(&parameter.name, parameter.default, parameter.range, learned, (optimizers, Trained::Model))
                    .map_err(about)?;
                *setting = match source.values.constant() {
                    Some(value) if !learned => Setting::Fixed(value),
                    _ => {
                        tensors.push(source);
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

/// The tables of a population that speak of the parameters of one `part`, its neuron or its synapse.
pub struct ModelTables<'a> {
    part: &'a str,
    values: Section<'a>,
    bounds: Section<'a>,
    /// Those of the population, and of the part.
    optimizers: [Section<'a>; 2],
}

impl<'a> ModelTables<'a> {
    pub fn new(population: &Section<'a>, part: &'a str, parts: &[&str]) -> Checked<Self> {
        let (bounds, optimizers) = (population.table("bounds")?, population.table("optimizer")?);
        bounds.allow(parts)?;
        optimizers.allow(&[&["model"], parts].concat())?;
        let of_part = optimizers.table(part)?;
        Ok(Self {
            part,
            values: population.table(part)?,
            bounds: bounds.table(part)?,
            optimizers: [optimizers, of_part],
        })
    }

    /// `also` are keys beside the `parameters`.
    pub fn allow(&self, also: &[&str], parameters: &[&str]) -> Checked<()> {
        self.values
            .allow(&[also, parameters].concat())
            .and(self.bounds.allow(parameters))
            .and(self.optimizers[1].allow(parameters))
    }

    pub fn read(
        &self,
        name: &str,
        default: f64,
        declared: (f64, f64),
        learned: bool,
        (optimizers, trained): (&Optimizers, Trained),
    ) -> Checked<TensorSource> {
        let range = self.read_bounds(name, declared)?;
        let values = Values::read(&self.values, name, Bound::Between(range.0, range.1), Some(default))?;
        let optimizer = optimizers.get(trained, &[(&self.optimizers[0], "model"), (&self.optimizers[1], name)])?;
        Ok(TensorSource {
            kind: format!("{}.{name}", self.part),
            values,
            optimizer: learned.then_some(optimizer),
            range,
        })
    }

    /// The range that a parameter's values must keep to: the `declared` one, unless `bounds` narrows it.
    fn read_bounds(&self, parameter: &str, declared: (f64, f64)) -> Checked<(f64, f64)> {
        let (name, place) = (self.bounds.name(parameter), self.bounds.place_of(parameter));
        let Some(ends) = self.bounds.list(parameter)? else { return Ok(declared) };
        let end = |end| Bound::Between(declared.0, declared.1).read(end, &format!("each end of {name}"));
        match ends.iter().map(end).collect::<Checked<Vec<_>>>()?[..] {
            [least, most] if least < most => {
                self.bounds.record(parameter, vec![least, most], false);
                Ok((least, most))
            }
            _ => Err(place.refuse(format!("{name} must be two numbers, the smaller one first"))),
        }
    }
}
