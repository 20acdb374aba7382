//! Experiment files. Reading one loads its plugins and has no other side effects. A [`Study`] lists its runs, and
//! each of those, with its data, becomes a checked [`Plan`].

mod bound;
mod calibration;
mod checks;
mod choices;
mod dataset;
mod figures;
mod inline;
mod lesion;
pub mod memory;
mod merge;
mod network;
mod optimizers;
mod plan;
mod populations;
mod projections;
mod rate;
mod rate_plan;
mod recall;
mod resolved;
mod section;
mod select;
mod slurm;
mod sources;
mod spiking_plan;
mod start;
mod stochastic;
mod stochastic_plan;
mod study;
mod sweep;
mod trained;
mod training;
mod tree;
mod values;

use std::path::Path;
use std::sync::Arc;

pub use bound::number;
pub use dataset::{DataFile, DataSource, DatasetSpec, Encoding, MAX_CLASSES, TIME_UNITS, Validation};
pub use figures::{EPOCH, FigureSpec, Reference};
pub use lesion::{Lesion, Naming};
pub use plan::{Net, Plan};
pub use projections::DELAY_KINDS;
pub use rate::{UNIT_MODELS, unit_model};
pub use recall::{BASE_RATE, Recalled};
pub use select::winners;
pub use slurm::SlurmSpec;
use snnx_core::spiking::grid::MAX_STEPS;
use snnx_core::train::Settings;
pub use sources::{Other, Presence, Sources};
pub use study::{RunSpec, Study};
pub use trained::Trained;

use self::bound::Bound;
use self::network::NetworkSpec;
use self::plan::Clock;
use self::rate::RateSpec;
use self::recall::RecallSpec;
use self::resolved::Resolved;
use self::section::Section;
use self::training::{SpikingTraining, read_rule, read_settings};
use self::tree::Node;
use crate::plugins::Plugins;
use crate::refusal::Checked;

const MAX_DURATION: f64 = 1e7;
const DEFAULT_TICK: f64 = 0.25;

/// The settings of one run.
struct Experiment {
    title: Option<String>,
    dataset: DatasetSpec,
    clock: Clock,
    net: NetSpec,
    /// Without the tensors and revivals, which come from the network.
    settings: Settings,
    clip: Option<f64>,
    start: Option<start::Start>,
    lesion: Option<Lesion>,
    recall: Option<RecallSpec>,
    plugins: Arc<Plugins>,
    resolved: Resolved,
}

/// What a network's populations are made of.
#[derive(Clone, Copy, PartialEq)]
enum Family {
    Spiking,
    Rate,
    Stochastic,
}

enum NetSpec {
    Spiking(NetworkSpec, SpikingTraining),
    Rate(RateSpec),
}

impl Experiment {
    /// The order in which tables are read is part of a run's name.
    fn read(root: &Node, file: &Path, sources: &Sources) -> Checked<Self> {
        let resolved = Resolved::default();
        let top = Section::root(root, file, &resolved);
        let tables = [
            "dataset",
            "augmentation",
            "simulation",
            "population",
            "projection",
            "loss",
            "train",
            "optimizer",
            "lesion",
            "recall",
        ];
        top.allow(&[&["title", "seed", "plugins"], &tables[..], &study::STUDY_KEYS].concat())?;
        let title = top.label("title")?;
        let seed = top.integer_or("seed", 0..=i64::MAX as u64, 1)?;
        let (plugins, family) = (load_plugins(&top, sources)?, family_of(root));
        let is_rate = family != Family::Spiking;
        let dataset_table = top.required_table("dataset")?;
        let dataset = DatasetSpec::read(&dataset_table, is_rate)?;

        let is_stochastic = family == Family::Stochastic;
        let simulation = if is_stochastic { top.table("simulation") } else { top.required_table("simulation") }?;
        simulation.allow(&["duration", "dt"])?;
        let bound = Bound::Between(1e-3, MAX_DURATION);
        let duration = if is_stochastic {
            simulation.number_or("duration", bound, 1.0)
        } else {
            simulation.required_number("duration", bound)
        }?;
        let dt = if is_rate {
            Some(simulation.number_or("dt", Bound::Between(1e-6, 1e6), DEFAULT_TICK)?)
        } else {
            simulation.number("dt", Bound::Positive)?
        };
        if dt.is_some_and(|dt| dt > duration || duration / dt > f64::from(MAX_STEPS)) {
            let refusal =
                simulation.place_of("dt").refuse(format!("a trial must have from 1 to {MAX_STEPS} steps of `dt`"));
            return Err(refusal.help(if is_rate {
                "change `dt`"
            } else {
                "change `dt`, or leave it out for exact spike times"
            }));
        }
        let clock = Clock { duration, dt, data_place: dataset_table.place.clone() };

        let network = (!is_rate).then(|| NetworkSpec::read(&top, duration, &plugins.catalogue)).transpose()?;
        let augmentation = training::read_augmentation(&top.table("augmentation")?, family)?;
        let loss = (!is_rate).then(|| training::read_loss(&top.required_table("loss")?)).transpose()?;
        let train = top.required_table("train")?;
        let rule = read_rule(&train, family)?;
        let settings = read_settings(&train, seed, augmentation)?;
        let net = match network.zip(loss) {
            Some((network, loss)) => NetSpec::Spiking(network, SpikingTraining::read(&train, rule, loss, dt)?),
            None => NetSpec::Rate(RateSpec::read(&top, family, rule, dt.unwrap_or(DEFAULT_TICK))?),
        };
        let clip = train.number("clip", Bound::Positive)?;
        let start = start::Start::read(&train)?;
        let unnamed = Resolved::default();
        let evaluation = |key: &str| {
            root.get(key).into_iter().for_each(|table| top.show(key, table.to_toml()));
            top.noting_in(&unnamed).optional_table(key)
        };
        let lesion = evaluation("lesion")?.as_ref().map(Lesion::read).transpose()?;
        let recall = evaluation("recall")?.as_ref().map(RecallSpec::read).transpose()?;
        if let Some(Ok(Some(human))) = evaluation("recall")?.map(|table| table.path("human")) {
            resolved.show(&["recall".into()], "human", human.to_string_lossy().as_ref().into());
        }
        Ok(Self { title, dataset, clock, net, settings, clip, start, lesion, recall, plugins, resolved })
    }
}

/// That of the first population with rate units, if there is one.
fn family_of(root: &Node) -> Family {
    let mut populations = root.get("population").and_then(Node::entries).unwrap_or_default().iter();
    let family = |population: &Node| {
        let model = population.get("neuron")?.get("model")?.text()?;
        let place = UNIT_MODELS.iter().position(|(name, _)| *name == model)?;
        Some(if place < rate::DETERMINISTIC_MODELS { Family::Rate } else { Family::Stochastic })
    };
    populations.find_map(|entry| family(&entry.node)).unwrap_or(Family::Spiking)
}

impl Study {
    /// Reads each variant's settings, and none of the data.
    #[cfg(test)]
    pub fn read_settings(&self) {
        let firsts = self.runs.chunk_by(|a, b| a.variant == b.variant).filter_map(|runs| self.settings(&runs[0]).ok());
        firsts.for_each(|settings| _ = Experiment::read(&settings, self.file(), &self.sources));
    }

    /// That of its first run.
    pub fn title(&self) -> Checked<Option<String>> {
        Section::root(&self.settings(&self.runs[0])?, self.file(), &Resolved::default()).label("title")
    }

    /// Reads nothing of its first run but the `[dataset]` table, and what that needs of `[simulation]`.
    pub fn dataset(&self) -> Checked<(DatasetSpec, Option<f64>, Option<f64>)> {
        let (root, resolved) = (self.settings(&self.runs[0])?, Resolved::default());
        let top = Section::root(&root, self.file(), &resolved);
        let [duration, dt] = ["duration", "dt"].map(|key| top.table("simulation")?.number(key, Bound::Positive));
        Ok((DatasetSpec::read(&top.required_table("dataset")?, false)?, duration?, dt?))
    }

    /// Reads nothing of its first run but the plugins.
    pub fn plugins(&self) -> Checked<Arc<Plugins>> {
        load_plugins(&Section::root(&self.settings(&self.runs[0])?, self.file(), &Resolved::default()), &self.sources)
    }
}

fn load_plugins(top: &Section, sources: &Sources) -> Checked<Arc<Plugins>> {
    let items = top.list("plugins")?.unwrap_or_default();
    let locate = |item: &Node| {
        let text = item.text().filter(|text| !text.is_empty());
        top.locate(text.ok_or_else(|| item.place.refuse("a plugin must be a path in quotes"))?, &item.place)
    };
    let paths: Vec<_> = items.iter().map(locate).collect::<Checked<_>>()?;
    top.show("plugins", paths.iter().map(|path| path.to_string_lossy().into_owned()).collect::<Vec<_>>());
    sources.plugins.get(paths.clone(), || {
        let mut plugins = Plugins::built_in();
        items.iter().zip(&paths).try_for_each(|(item, path)| {
            plugins.load(sources.plugin_copies.get(path).unwrap_or(path)).map_err(|cause| item.place.refuse(cause))
        })?;
        Ok(plugins)
    })
}
