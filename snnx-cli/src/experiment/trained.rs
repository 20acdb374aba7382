//! A run's folder as a network to use.

use std::path::Path;

use anyhow::Result;
use snnx_core::data::Sample;
use snnx_core::train::{HostLearner, Pass, Progress, Report, State, Tensor, Trainer};

use super::merge::apply_overrides;
use super::tree::{Node, Value};
use super::{Other, Plan, Study};
use crate::refusal::Refusal;
use crate::results::{EXPERIMENT, Record, RunFolder};

pub struct Trained {
    pub folder: RunFolder,
    pub record: Record,
    pub plan: Plan,
    /// Those of its best epoch.
    pub parameters: Vec<Tensor>,
}

impl Trained {
    /// With `other`, whose shape is filled in here, it does without its own data if it can.
    pub fn open(run: &Path, overrides: &[String], other: Option<Other>) -> Result<Self> {
        let (folder, refuse) = (RunFolder::named(run)?, |cause: anyhow::Error| Refusal::new(format!("{cause:#}")));
        let record = folder.record().map_err(refuse)?.ok_or_else(|| Refusal::new("the run has just been removed"))?;
        let only_for_training =
            ["train.start=false", "lesion=false", "recall=false", "augmentation.flip=false"].map(String::from);
        let mut study = Study::read(&folder.path.join(EXPERIMENT), &[&only_for_training, overrides].concat(), &[])?;
        study.sources.other = other.map(|other| Other { shape: record.shape.clone(), ..other });
        let plan = study.plan(&study.runs[0])?;
        let mut parameters = folder.best_parameters(&plan).map_err(refuse)?;
        let mut set = Node::parse("--set", String::new())?;
        apply_overrides(&mut set, overrides)?;
        let stored = Node::parse(EXPERIMENT, std::fs::read_to_string(folder.path.join(EXPERIMENT))?)?;
        for (tensor, spec) in plan.settings.tensors.iter().enumerate() {
            let is_replaced = |table: &&str| {
                let key = format!("{table}.{}", spec.name);
                // The first values are read even here, so a file of them that has moved has to be set.
                let names_file = |root: &Node| root.at(&format!("{key}.file")).is_some();
                let has_moved = stored
                    .at(&format!("{key}.file"))
                    .is_some_and(|file| matches!(&file.value, Value::Text(path) if !folder.path.join(path).exists()));
                set.at(&key).is_some() && !(has_moved && names_file(&set))
            };
            if ["projection", "population"].iter().any(is_replaced) {
                say!("note: `{}` has the values of `--set`, not the trained ones", spec.name);
                parameters[tensor] = plan.first_parameters[tensor].clone();
            }
        }
        if !record.finished {
            say!("note: this run is not finished; these are the parameters of epoch {}", record.progress.best_epoch);
        }
        if !plan.loaded.is_stand_in && record.contents.as_ref().is_some_and(|own| *own != plan.contents) {
            say!("warning: the data or the plugins are not those that this run was trained with");
        }
        Ok(Self { folder, record, plan, parameters })
    }

    /// Scores `samples` as the run's own end does.
    pub fn evaluate(&self, parameters: &[Tensor], samples: &[Sample]) -> Result<(Pass, Report)> {
        let (plan, state) = (&self.plan, State { parameters: parameters.into(), moments: Vec::new() });
        let learner = Box::new(HostLearner::new(plan.net.rule(), state));
        Ok(Trainer::new(&plan.settings, &plan.dataset, learner, Progress::default()).evaluate(samples)?)
    }
}
