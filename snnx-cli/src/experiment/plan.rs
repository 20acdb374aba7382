//! An experiment joined with its data: a run that is checked and ready to start.

use snnx_core::data::Dataset;
use snnx_core::random::stream;
use snnx_core::spiking::{Measure, Network, Problem, Source};
use snnx_core::train::{Revival, Settings, Tensor, TensorSpec};

use super::Experiment;
use super::network::{NetworkSpec, TENSOR_KINDS};
use crate::datasets;
use crate::refusal::{Checked, Refusal};

const MAX_SYNAPSES: usize = 1 << 27;
/// Steps times neurons, for a population in a cycle on the grid.
const MAX_CYCLE_CELLS: f64 = (1u64 << 30) as f64;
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
        if settings.patience.is_some() && dataset.validation.is_empty() {
            notes.push("`train.patience` has no effect without a validation split".into());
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

fn check_structure(problem: &Problem, spec: &NetworkSpec) -> Checked<()> {
    let network = &problem.network;
    for (index, own) in spec.populations.iter().enumerate() {
        let name = &own.population.name;
        if network.incoming(index).next().is_none() {
            return Err(own
                .place
                .refuse(format!("nothing projects to `{name}`"))
                .help(format!("add a projection with `to = \"{name}\"`")));
        }
        if problem.cells[index].firing.is_some() {
            continue;
        }
        let never = format!("the `{}` neurons of `{name}` never fire", own.population.neuron.model.description.name);
        if let Some((projection, _)) = network.outgoing(Source::Population(index)).next() {
            return Err(spec.projections[projection]
                .place
                .refuse(format!("{never}, so they can send nothing"))
                .help("give them a spiking model"));
        }
        if own.revive.is_some() || own.population.activity.is_some() || own.population.refractory > 0.0 {
            return Err(own
                .place
                .refuse(never)
                .help("remove `activity`, `revive` and `refractory`, or give them a spiking model"));
        }
    }
    Ok(())
}

fn check_size(problem: &Problem, spec: &NetworkSpec, dt: Option<f64>) -> Checked<()> {
    let mut synapses = 0;
    for (index, own) in spec.projections.iter().enumerate() {
        let (sources, targets) = problem.network.shape_of(&own.projection);
        synapses += sources * targets;
        if synapses > MAX_SYNAPSES {
            let cause =
                format!("with this projection the network has {synapses} synapses, and the limit is {MAX_SYNAPSES}");
            return Err(own.place.refuse(cause).help("make the populations smaller"));
        }
        if problem.is_inner(index) && dt.is_some_and(|dt| problem.duration / dt * targets as f64 > MAX_CYCLE_CELLS) {
            let cause = format!("in a recurrent population, steps times neurons may be at most {MAX_CYCLE_CELLS}");
            return Err(own.place.refuse(cause).help("raise `dt`, or leave it out for exact spike times"));
        }
    }
    Ok(())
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
