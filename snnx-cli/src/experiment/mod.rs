//! Experiment files. Reading one has no side effects; with its data it then becomes a checked [`Plan`].

mod checks;
mod dataset;
mod merge;
mod network;
mod plan;
mod resolved;
mod section;
mod training;
mod tree;
mod values;

use std::path::Path;

pub use dataset::{DataFile, DataSource, DatasetSpec, MAX_CLASSES, Validation};
pub use plan::Plan;
use snnx_core::spiking::grid::MAX_STEPS;

use self::network::NetworkSpec;
use self::resolved::Resolved;
use self::section::{Bound, Section};
use self::training::TrainingSpec;
use self::tree::Node;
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
    resolved: Resolved,
}

impl Experiment {
    /// Reads `file`, with each `KEY=VALUE` of `overrides` laid over it.
    pub fn read(file: &Path, overrides: &[String]) -> Checked<Self> {
        let text = std::fs::read_to_string(file)
            .map_err(|cause| Refusal::new(format!("cannot read {}: {cause}", file.display())))?;
        let mut root = Node::parse(&file.display().to_string(), text)?;
        merge::apply_overrides(&mut root, overrides)?;
        let resolved = Resolved::default();
        let top = Section::root(&root, file.parent().unwrap_or(Path::new("")), &resolved);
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
        if let Some(plugin) = top.list("plugins")?.and_then(<[Node]>::first) {
            return Err(plugin.place.refuse("this version of snnx loads no plugins").help("use the built-in models"));
        }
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

        let network = NetworkSpec::read(&top, duration)?;
        let training = TrainingSpec::read(&top, seed)?;
        Ok(Self { title, dataset, duration, duration_place, dt, network, training, resolved })
    }
}
