//! An experiment joined with its data: a run that is checked and ready to start.

use snnx_core::data::Dataset;
use snnx_core::random::stream;
use snnx_core::spiking::{Measure, Network, Problem};
use snnx_core::train::{Revival, Settings, Tensor, TensorSpec};

use super::Experiment;
use super::checks::{check_size, check_structure, idle_settings};
use super::network::{NetworkSpec, TENSOR_KINDS};
use crate::datasets;
use crate::refusal::{Checked, Refusal};

/// Losing more than this share of the spikes can only be a mistake.
const MAX_CUT_OFF: f64 = 0.99;

pub struct Plan {
    pub title: Option<String>,
    /// A label, then a hash of all that decides the run's numbers.
    pub name: String,
    pub dataset: Dataset,
    pub problem: Problem,
    pub dt: Option<f64>,
    pub settings: Settings,
    pub first_parameters: Vec<Tensor>,
    /// An experiment file with every setting written out.
    pub resolved: String,
    /// What the user should know before it runs.
    pub notes: Vec<String>,
}

impl Plan {
    pub fn new(experiment: Experiment) -> Checked<Self> {
        let Experiment { title, dataset, duration, duration_place, dt, network: mut spec, training, resolved } =
            experiment;
        let (dataset, mut contents) = datasets::load(dataset)?;
        let mut notes = Vec::new();
        let cut_off = datasets::share_after(&dataset, duration);
        let loss_of_spikes =
            format!("{:.2}% of the input spikes come after the trial's {duration} ms", 100.0 * cut_off);
        if cut_off > MAX_CUT_OFF {
            return Err(duration_place
                .refuse(loss_of_spikes)
                .help("`duration` is in milliseconds, and HDF5 files hold seconds"));
        } else if cut_off > 0.0 {
            notes.push(format!("{loss_of_spikes}, and are cut off"));
        }

        let output = &mut spec.populations[spec.output];
        if ![0, dataset.classes].contains(&output.population.size) {
            let cause = format!(
                "`output` has {} neurons, but the dataset has {} classes",
                output.population.size, dataset.classes
            );
            return Err(output.size_place.refuse(cause).help("leave `size` out, or set `dataset.classes`"));
        }
        output.population.size = dataset.classes;
        resolved.show(&["population".into(), "output".into()], "size", (dataset.classes as i64).into());
        for (key, size) in [("channels", dataset.channels), ("classes", dataset.classes)] {
            resolved.decide(&["dataset".into()], key, (size as i64).into());
        }

        let network = Network {
            inputs: dataset.channels,
            populations: spec.populations.iter().map(|spec| spec.population.clone()).collect(),
            projections: spec.projections.iter().map(|spec| spec.projection.clone()).collect(),
            output: spec.output,
        };
        let mut settings = training.settings;
        settings.batch_size = settings.batch_size.min(dataset.train.len());
        let problem = Problem::new(network, training.loss, duration, training.slope_floor, settings.batch_size)
            .map_err(|error| Refusal::new(error.to_string()))?;
        check_structure(&problem, &spec)?;
        check_size(&problem, &spec, dt)?;
        match (problem.loss.measure(), problem.cells[spec.output].firing) {
            (Measure::FirstSpike, None) => {
                let refusal =
                    training.loss_place.refuse("this loss reads spike times, but the `output` neurons never fire");
                return Err(refusal.help("give them a spiking model, or choose a readout of the voltage"));
            }
            (Measure::Max, Some(_)) => {
                let refusal = training
                    .loss_place
                    .refuse("`max` cannot tell spiking outputs apart: all that fire peak at threshold");
                return Err(refusal.help("give `output` a model that does not fire, or choose another readout"));
            }
            _ => {}
        }
        let mut first_parameters = Vec::new();
        for projection in &spec.projections {
            for (kind, tensor) in TENSOR_KINDS.iter().zip(&projection.tensors) {
                let (name, shape) = (
                    format!("{}.{kind}", projection.projection.name),
                    problem.network.shape_of(&projection.projection),
                );
                first_parameters.push(tensor.values.draw(shape, tensor.range, stream(settings.seed, &name, &[]))?);
                settings.tensors.push(TensorSpec { name, optimizer: tensor.optimizer, range: tensor.range });
                contents.extend(tensor.values.contents());
            }
        }
        settings.revivals = revivals(&problem.network, &spec, &settings.tensors);
        notes.extend(idle_settings(&problem.network, &settings, &dataset));
        let name = format!("seed{}-{}", settings.seed, resolved.identity(&contents));
        Ok(Self { title, name, dataset, problem, dt, settings, first_parameters, resolved: resolved.to_toml(), notes })
    }

    /// What a projection learns: the word for it, and its tensor.
    pub fn learned_kinds(&self, projection: usize) -> impl Iterator<Item = (&'static str, usize)> {
        let tensors = [Network::weight_tensor(projection), Network::delay_tensor(projection)];
        TENSOR_KINDS.into_iter().zip(tensors).filter(|&(_, tensor)| self.settings.tensors[tensor].optimizer.is_some())
    }

    /// The number of values that are learned.
    pub fn parameter_count(&self) -> usize {
        let learned =
            self.first_parameters.iter().zip(&self.settings.tensors).filter(|(_, spec)| spec.optimizer.is_some());
        learned.map(|(tensor, _)| tensor.len()).sum()
    }
}

fn revivals(network: &Network, spec: &NetworkSpec, tensors: &[TensorSpec]) -> Vec<Revival> {
    let revival = |(population, own): (usize, &super::network::PopulationSpec)| {
        let (step, silent_share) = own.revive?;
        let weights = network.incoming(population).map(|(index, _)| Network::weight_tensor(index));
        Some(Revival {
            population,
            tensors: weights.filter(|&k| tensors[k].optimizer.is_some()).collect(),
            step,
            silent_share,
        })
    };
    spec.populations.iter().enumerate().filter_map(revival).collect()
}
