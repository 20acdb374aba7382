//! An experiment joined with its data: a run that is checked and ready to start.

use std::sync::Arc;

use ndarray::Array2;
use snnx_core::data::Dataset;
use snnx_core::random::stream;
use snnx_core::train::{Rule, Settings, Tensor, TensorSpec};
use snnx_core::{rate, spiking};

use super::lesion::Lesion;
use super::network::TensorSource;
use super::rate::RateSpec;
use super::recall::RecallSpec;
use super::resolved::Resolved;
use super::values::Extent;
use super::{Experiment, NetSpec, Sources, memory, rate_plan, spiking_plan};
use crate::datasets::{self, Loaded};
use crate::refusal::{Checked, Place};

pub struct Plan {
    pub title: Option<String>,
    /// A label, then a hash of all that decides the run's numbers.
    pub name: String,
    pub dataset: Arc<Dataset>,
    pub loaded: Arc<Loaded>,
    /// A hash of its data and plugins.
    pub contents: String,
    pub net: Net,
    pub settings: Settings,
    /// The greatest length of a batch's gradient.
    pub clip: Option<f64>,
    pub first_parameters: Vec<Tensor>,
    pub lesion: Option<Lesion>,
    pub recall: Option<RecallSpec>,
    /// An experiment file with every setting written out.
    pub resolved: String,
    /// What the user should know before it runs.
    pub notes: Vec<String>,
}

#[derive(Clone)]
pub enum Net {
    /// With its `dt`, unless it is on the exact clock.
    Spiking(spiking::Problem, Option<f64>),
    Rate(rate::Problem),
}

/// The `[simulation]` table.
pub struct Clock {
    pub duration: f64,
    pub dt: Option<f64>,
    /// What to point at where the data do not fit.
    pub data_place: Place,
}

/// What each kind of network adds to while it is planned.
pub struct Draft {
    pub loaded: Arc<Loaded>,
    pub settings: Settings,
    pub resolved: Resolved,
    /// Of the files that decide the numbers.
    pub contents: Vec<blake3::Hash>,
    /// The bytes that it may take, if they are known.
    pub memory: Option<f64>,
    pub tensors: Vec<Tensor>,
    pub notes: Vec<String>,
}

impl Draft {
    /// Draws the next tensor.
    pub fn draw(&mut self, owner: &str, source: &TensorSource, extent: Extent) -> Checked<&mut Tensor> {
        let TensorSource { kind, values, optimizer, range } = source;
        let (name, is_list) = (format!("{owner}.{kind}"), matches!(extent, Extent::Neurons(_)));
        let tensor = values.draw(extent, *range, stream(self.settings.seed, &name, &[]))?;
        self.settings.tensors.push(TensorSpec { name, is_list, optimizer: *optimizer, range: *range, epochs: None });
        self.contents.extend(values.contents());
        Ok(self.tensors.push_mut(tensor))
    }
}

impl Plan {
    pub(super) fn new(experiment: Experiment, label: &str, sources: &Sources) -> Checked<Self> {
        let Experiment { title, dataset, clock, net, mut settings, clip, start, lesion, recall, plugins, resolved } =
            experiment;
        let outputs = match &net {
            NetSpec::Rate(spec) => spec.populations.iter().find(|own| own.name == "output").and_then(|own| own.size),
            NetSpec::Spiking(spec, _) => Some(spec.populations[spec.output].population.size).filter(|&size| size > 0),
        };
        let odds = match &net {
            NetSpec::Rate(RateSpec { stochastic: Some(own), populations, .. }) => {
                Some(populations[0].units.kind.filter(|kind| kind.is_continuous()).map(|_| own.bin))
            }
            _ => None,
        };
        let needs = datasets::Needs {
            odds,
            is_rate: matches!(net, NetSpec::Rate(_)),
            outputs,
            duration: Some(clock.duration),
            dt: clock.dt,
        };
        let loaded = sources
            .datasets
            .get(format!("{needs:?} {}", resolved.shown("dataset")), || datasets::load(&dataset, &needs, sources))?;
        for (key, size) in [("channels", loaded.dataset.channels), ("classes", loaded.dataset.classes)] {
            resolved.decide(&["dataset".into()], key, (size as i64).into());
        }
        let samples =
            if sources.other.is_some() { loaded.dataset.samples().count() } else { loaded.dataset.train.len() };
        settings.batch_size = settings.batch_size.min(samples);
        let (contents, notes) = (loaded.contents.clone(), loaded.notes.clone());
        let mut draft =
            Draft { contents, notes, loaded, settings, resolved, tensors: Vec::new(), memory: sources.memory };
        let net = match net {
            NetSpec::Spiking(spec, training) => {
                Net::Spiking(spiking_plan::plan(spec, &training, &clock, &mut draft)?, clock.dt)
            }
            NetSpec::Rate(spec) => Net::Rate(rate_plan::plan(&spec, &clock, &mut draft)?),
        };
        let Draft { loaded, settings, resolved, mut contents, tensors, mut notes, .. } = draft;
        if settings.patience.is_some() && loaded.dataset.validation.is_empty() {
            notes.push("`train.patience` has no effect without a validation split".into());
        }
        let augmentation = settings.augmentation;
        if augmentation.is_on() && loaded.dataset.channels == 0 {
            return Err(clock.data_place.refuse("`[augmentation]` works on spikes, and these data are values"));
        } else if (augmentation.blend.is_some() || augmentation.stretch[0] > 0.0) && loaded.dataset.targets.is_some() {
            return Err(clock.data_place.refuse("`blend` and `stretch.time` would part the inputs from their targets"));
        }
        recall.iter().try_for_each(|spec| spec.task(&net, &loaded.dataset).map(drop))?;
        let outside = loaded.contents.iter().chain(&plugins.contents).flat_map(blake3::Hash::as_bytes);
        let mut plan = Self {
            title,
            name: String::new(),
            contents: blake3::hash(&Vec::from_iter(outside.copied())).to_hex()[..12].into(),
            dataset: loaded.dataset.clone(),
            loaded,
            net,
            settings,
            clip,
            first_parameters: tensors,
            lesion,
            recall,
            resolved: resolved.to_toml(),
            notes,
        };
        memory::check(memory::of_network(&plan), &plan.dataset, sources.memory, &clock.data_place)?;
        contents.extend(&plugins.contents);
        contents.extend(start.map(|start| start.apply(&mut plan)).transpose()?);
        plan.name = format!("{label}seed{}-{}", plan.settings.seed, resolved.identity(&contents));
        Ok(plan)
    }

    /// The learned tensors, each with its number, the name of its projection or population, and its name there.
    pub fn learned(&self) -> impl Iterator<Item = (usize, &str, &str)> {
        let learned = self.settings.tensors.iter().enumerate().filter(|(_, spec)| spec.optimizer.is_some());
        learned.filter_map(|(tensor, spec)| spec.name.split_once('.').map(|(owner, kind)| (tensor, owner, kind)))
    }

    /// Which of a tensor's entries exist, unless all do.
    pub fn mask_of(&self, tensor: usize) -> Option<&Array2<bool>> {
        let mask = match &self.net {
            Net::Spiking(problem, _) => &problem.network.projections.get(tensor / 2)?.wiring.mask,
            Net::Rate(problem) => &problem.network.projections.get(tensor)?.mask,
        };
        mask.as_ref().filter(|mask| mask.dim() == self.first_parameters[tensor].dim())
    }

    /// The number of a tensor's entries that exist. Those that mirror others are not counted.
    pub fn size_of(&self, tensor: usize) -> usize {
        let (values, mask) = (&self.first_parameters[tensor], self.mask_of(tensor));
        let is_mirrored = matches!(&self.net, Net::Rate(problem) if problem.network.projections.get(tensor).is_some_and(rate::Projection::is_mirrored));
        let counts = |&(row, column): &(usize, usize)| {
            mask.is_none_or(|mask| mask[(row, column)]) && (row <= column || !is_mirrored)
        };
        ndarray::indices(values.dim()).into_iter().filter(counts).count()
    }

    /// The number of values that are learned.
    pub fn parameter_count(&self) -> usize {
        self.learned().map(|(tensor, ..)| self.size_of(tensor)).sum()
    }
}

impl Net {
    /// Its rule on the CPU.
    pub fn rule(&self) -> Box<dyn Rule> {
        match self.clone() {
            Self::Spiking(problem, dt) => spiking::rule(problem, dt),
            Self::Rate(problem) => rate::rule(problem),
        }
    }

    /// The same with nothing that bends the gradient, and a rate network in double precision.
    pub fn without_aids(&self) -> Self {
        match self.clone() {
            Self::Spiking(problem, dt) => Self::Spiking(problem.without_aids(), dt),
            Self::Rate(problem) => Self::Rate(rate::Problem {
                loss: rate::Loss { margin: 0.0, ..problem.loss },
                is_precise: true,
                ..problem
            }),
        }
    }

    pub fn stochastic(&self) -> Option<&rate::Problem> {
        if let Self::Rate(problem) = self { problem.scheme().map(|_| problem) } else { None }
    }

    /// Each population's name, and whether it fires.
    pub fn populations(&self) -> Vec<(&str, bool)> {
        match self {
            Self::Spiking(problem, _) => {
                problem.network.populations.iter().map(|own| (&own.name[..], own.neuron.model.fires())).collect()
            }
            Self::Rate(problem) => problem.network.populations.iter().map(|own| (&own.name[..], false)).collect(),
        }
    }
}
