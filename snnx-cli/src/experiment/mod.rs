//! Experiment files. Reading one loads its plugins and has no other side effects; with its data it then becomes a checked [`Plan`].

mod bound;
mod checks;
mod dataset;
mod merge;
mod network;
mod npy;
mod optimizers;
mod plan;
mod populations;
mod projections;
mod resolved;
mod section;
mod training;
mod tree;
mod values;

use std::path::Path;

pub use bound::number;
pub use dataset::{DataFile, DataSource, DatasetSpec, MAX_CLASSES, Validation};
pub use plan::Plan;
pub use projections::DELAY_KINDS;
use snnx_core::spiking::grid::MAX_STEPS;

use self::bound::Bound;
use self::network::NetworkSpec;
use self::resolved::Resolved;
use self::section::Section;
use self::training::TrainingSpec;
use self::tree::Node;
use crate::plugins::Plugins;
use crate::refusal::{Checked, Place, Refusal};

const MAX_DURATION: f64 = 1e7;

pub struct Experiment {
    pub title: Option<String>,
    pub dataset: DatasetSpec,
    pub duration: f64,
    duration_place: Place,
    /// `None` for the exact clock.
    pub dt: Option<f64>,
    network: NetworkSpec,
    training: TrainingSpec,
    /// Of the plugins.
    contents: Vec<blake3::Hash>,
    resolved: Resolved,
}

impl Experiment {
    /// Reads `file`, with each `KEY=VALUE` of `overrides` laid over it.
    pub fn read(file: &Path, overrides: &[String]) -> Checked<Self> {
        let (root, resolved) = (parse(file, overrides)?, Resolved::default());
        let top = Section::root(&root, file, &resolved);
        top.allow(&[
            "title",
            "seed",
            "plugins",
            "dataset",
            "augmentation",
            "simulation",
            "population",
            "projection",
            "loss",
            "train",
            "optimizer",
        ])?;
        let title = top.label("title")?;
        let seed = top.integer_or("seed", 0..=i64::MAX as u64, 1)?;
        let Plugins { catalogue, contents } = load_plugins(&top)?;
        let dataset = DatasetSpec::read(&top.required_table("dataset")?)?;

        let simulation = top.required_table("simulation")?;
        simulation.allow(&["duration", "dt"])?;
        let duration = simulation.required_number("duration", Bound::Between(1e-3, MAX_DURATION))?;
        let dt = simulation.number("dt", Bound::Positive)?;
        if dt.is_some_and(|dt| dt > duration || duration / dt > f64::from(MAX_STEPS)) {
            let cause = format!("a trial must have from 1 to {MAX_STEPS} steps of `dt`");
            return Err(simulation
                .place_of("dt")
                .refuse(cause)
                .help("change `dt`, or leave it out for exact spike times"));
        }
        let duration_place = simulation.place_of("duration").clone();

        let network = NetworkSpec::read(&top, duration, &catalogue)?;
        let training = TrainingSpec::read(&top, seed)?;
        Ok(Self { title, dataset, duration, duration_place, dt, network, training, contents, resolved })
    }

    /// Reads nothing of `file` but its plugins.
    pub fn read_plugins(file: &Path, overrides: &[String]) -> Checked<Plugins> {
        load_plugins(&Section::root(&parse(file, overrides)?, file, &Resolved::default()))
    }
}

fn parse(file: &Path, overrides: &[String]) -> Checked<Node> {
    let text = std::fs::read_to_string(file)
        .map_err(|cause| Refusal::new(format!("cannot read {}: {cause}", file.display())))?;
    let mut root = Node::parse(&file.display().to_string(), text)?;
    merge::apply_overrides(&mut root, overrides)?;
    Ok(root)
}

fn load_plugins(top: &Section) -> Checked<Plugins> {
    let (mut plugins, mut paths) = (Plugins::built_in(), Vec::new());
    for item in top.list("plugins")?.unwrap_or_default() {
        let text = item.text().filter(|text| !text.is_empty());
        let path =
            top.locate(text.ok_or_else(|| item.place.refuse("a plugin must be a path in quotes"))?, &item.place)?;
        plugins.load(&path).map_err(|cause| item.place.refuse(cause))?;
        paths.push(path.to_string_lossy().into_owned());
    }
    top.show("plugins", paths);
    Ok(plugins)
}
