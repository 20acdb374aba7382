//! An experiment joined with its data: a run that is checked and ready to start.

use ndarray::Array2;
use snnx_core::data::Dataset;
use snnx_core::random::stream;
use snnx_core::spiking::{Measure, Network, Problem};
use snnx_core::train::{Revival, Settings, Tensor, TensorSpec};

use super::Experiment;
use super::checks::{check_size, check_structure, idle_settings};
use super::network::{NetworkSpec, TensorSource};
use super::populations::PopulationSpec;
use super::projections::Sparsity;
use super::values::Extent;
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
        let Experiment {
            title,
            dataset,
            duration,
            duration_place,
            dt,
            network: mut spec,
            training,
            contents: plugins,
            resolved,
        } = experiment;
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
        let mut problem = Problem::new(network, training.loss, duration, training.slope_floor, settings.batch_size)
            .map_err(|error| Refusal::new(error.to_string()))?;
        check_structure(&problem, &spec)?;
        check_size(&problem, &spec, dt)?;
        match (problem.loss.measure(), problem.systems[spec.output].fires()) {
            (Measure::FirstSpike, false) => {
                let refusal =
                    training.loss_place.refuse("this loss reads spike times, but the `output` neurons never fire");
                return Err(refusal.help("give them a spiking model, or choose a readout of the voltage"));
            }
            (Measure::Max, true) => {
                let refusal = training
                    .loss_place
                    .refuse("`max` cannot tell spiking outputs apart: all that fire peak at threshold");
                return Err(refusal.help("give `output` a model that does not fire, or choose another readout"));
            }
            _ => {}
        }
        let first_parameters = draw_tensors(&spec, &mut problem.network, &mut settings, &mut contents)?;
        for (own, system) in spec.populations.iter().zip(&problem.systems) {
            system.examine(&first_parameters).map_err(|error| own.place.refuse(error.to_string()))?;
        }
        contents.extend(plugins);
        settings.revivals = revivals(&problem.network, &spec, &settings.tensors);
        notes.extend(idle_settings(&problem.network, &settings, &dataset));
        let name = format!("seed{}-{}", settings.seed, resolved.identity(&contents));
        Ok(Self { title, name, dataset, problem, dt, settings, first_parameters, resolved: resolved.to_toml(), notes })
    }

    /// The learned tensors, each with its number, the name of its projection or population, and its name there.
    pub fn learned(&self) -> impl Iterator<Item = (usize, &str, &str)> {
        let learned = self.settings.tensors.iter().enumerate().filter(|(_, spec)| spec.optimizer.is_some());
        learned.filter_map(|(tensor, spec)| spec.name.split_once('.').map(|(owner, kind)| (tensor, owner, kind)))
    }

    /// Which of a tensor's entries exist, unless all do.
    pub fn mask_of(&self, tensor: usize) -> Option<&Array2<bool>> {
        let mask = self.problem.network.projections.get(tensor / 2)?.wiring.mask.as_ref();
        mask.filter(|mask| mask.dim() == self.first_parameters[tensor].dim())
    }

    /// The number of a tensor's entries that exist.
    pub fn size_of(&self, tensor: usize) -> usize {
        self.mask_of(tensor)
            .map_or(self.first_parameters[tensor].len(), |mask| mask.iter().filter(|&&exists| exists).count())
    }

    /// The number of values that are learned.
    pub fn parameter_count(&self) -> usize {
        self.learned().map(|(tensor, ..)| self.size_of(tensor)).sum()
    }
}

/// Draws the masks and the first parameters, lists the tensors in `settings`, and adds their files to `contents`.
fn draw_tensors(
    spec: &NetworkSpec,
    network: &mut Network,
    settings: &mut Settings,
    contents: &mut Vec<blake3::Hash>,
) -> Checked<Vec<Tensor>> {
    let (seed, mut tensors) = (settings.seed, Vec::new());
    let mut draw = |owner: &str, TensorSource { kind, values, optimizer, range }: &TensorSource, extent| {
        let (name, is_list) = (format!("{owner}.{kind}"), matches!(extent, Extent::Neurons(_)));
        let tensor = values.draw(extent, *range, stream(seed, &name, &[]));
        settings.tensors.push(TensorSpec { name, is_list, optimizer: *optimizer, range: *range });
        contents.extend(values.contents());
        tensor
    };
    for (index, own) in spec.projections.iter().enumerate() {
        let shape = network.shape_of(&own.projection);
        for (source, extent) in own.tensors.iter().zip(own.extents(shape)) {
            tensors.push(draw(&own.projection.name, source, extent)?);
        }
        let wiring = &mut network.projections[index].wiring;
        wiring.mask = own.draw_mask(shape, seed)?;
        wiring.cut(&mut tensors[Network::weight_tensor(index)]);
    }
    for PopulationSpec { population, tensors: sources, .. } in &spec.populations {
        for source in sources {
            tensors.push(draw(&population.name, source, Extent::Neurons(population.size))?);
        }
    }
    for own in &spec.projections {
        if let Some(Sparsity::Mask(mask)) = &own.sparsity {
            contents.extend(mask.contents());
        }
    }
    Ok(tensors)
}

fn revivals(network: &Network, spec: &NetworkSpec, tensors: &[TensorSpec]) -> Vec<Revival> {
    let revival = |(population, own): (usize, &PopulationSpec)| {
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
