//! A population's spikes or one of its variables, through the trials of a trained network.

use std::io::{Seek, SeekFrom, Write};
use std::path::Path;

use anyhow::Result;
use ndarray::{Array2, s};
use snnx_core::data::{Batch, Sample, Spikes};
use snnx_core::spiking::grid::MAX_STEPS;
use snnx_core::train::Raster;

use crate::experiment::{Net, Plan, Trained};
use crate::refusal::{Checked, Refusal};
use crate::results::events::Events;
use crate::whole::write_with;

/// The most numbers of one trial's states.
const MAX_STATES: f64 = (1 << 27) as f64;

pub struct Recording {
    name: String,
    population: usize,
    subject: Subject,
    times: Vec<f64>,
}

#[derive(Clone, Copy)]
enum Subject {
    Spikes,
    Variable(usize),
    Activation,
}

impl Recording {
    /// `every` is the time between states.
    pub fn new(name: &str, plan: &Plan, every: Option<f64>) -> Checked<Self> {
        let mut known = Vec::new();
        for (population, (own, fires)) in plan.net.populations().into_iter().enumerate() {
            let subjects = match &plan.net {
                Net::Rate(_) => vec![("activation".into(), Subject::Activation)],
                Net::Spiking(problem, _) => {
                    let variables = problem.systems[population]
                        .variables()
                        .into_iter()
                        .map(|(name, place)| (name, Subject::Variable(place)));
                    variables.chain(fires.then(|| ("spikes".into(), Subject::Spikes))).collect()
                }
            };
            known.extend(subjects.into_iter().map(|(what, subject)| (format!("{own}.{what}"), population, subject)));
        }
        let Some(&(_, population, subject)) = known.iter().find(|own| own.0 == name) else {
            return Err(Refusal::new(format!("`{name}` cannot be recorded"))
                .suggest(name, &Vec::from_iter(known.iter().map(|own| &own.0[..]))));
        };
        let mut times = Vec::new();
        if let (Net::Spiking(problem, dt), Subject::Variable(_)) = (&plan.net, subject) {
            let (step, system) = (every.or(*dt).unwrap_or(1.0), &problem.systems[population]);
            let count = (problem.duration / step).round().max(1.0);
            if count > f64::from(MAX_STEPS) || count * (system.size * system.total) as f64 > MAX_STATES {
                return Err(Refusal::new(format!("{count} states of `{name}` in each trial are too many"))
                    .help("raise `--every`"));
            }
            times.extend((0..count as usize).map(|row| row as f64 * step));
        }
        // A population may have any name, and its file stays in the folder.
        let name = name.replace(|own: char| !own.is_alphanumeric() && !"._-".contains(own), "-");
        Ok(Self { name, population, subject, times })
    }

    pub fn write(&self, Trained { plan, parameters, .. }: &Trained, samples: &[Sample], folder: &Path) -> Result<()> {
        let (mut rule, indices) = (plan.net.rule(), Vec::from_iter(0..samples.len()));
        rule.load(parameters)?;
        let batches = indices.chunks(plan.settings.batch_size).map(|indices| Batch::plain(samples, indices));
        if let Subject::Spikes = self.subject {
            let spikes = |batch: Batch| {
                rule.run(parameters, &batch, None)?;
                Ok(rule.rasters(&batch)?.iter().map(|rasters| in_order(&rasters[self.population])).collect())
            };
            let words = if plan.loaded.shape.has_words { &plan.dataset.class_names[..] } else { &[] };
            let labels = (plan.loaded.is_labelled && plan.dataset.classes > 0).then_some(words);
            return Events { samples, labels }
                .write(&folder.join(format!("{}.parquet", self.name)), batches.map(spikes));
        }
        write_with(&folder.join(format!("{}.npy", self.name)), |part| {
            let mut file = part.file();
            for batch in batches {
                rule.run(parameters, &batch, None)?;
                for (position, rasters) in rule.rasters(&batch)?.iter().enumerate() {
                    let (units, population) = (&rasters[self.population], self.population);
                    let trial = match self.subject {
                        Subject::Variable(place) => {
                            rule.states(parameters, position, population, &self.times)?.slice_move(s![.., .., place])
                        }
                        _ => Array2::from_shape_fn((units[0].len(), units.len()), |(tick, unit)| units[unit][tick]),
                    };
                    if batch.indices[position] == 0 {
                        ndarray_npy::write_zeroed_npy::<f64, _>(file, [samples.len(), trial.nrows(), trial.ncols()])?;
                        file.seek(SeekFrom::End(-((samples.len() * trial.len() * size_of::<f64>()) as i64)))?;
                    }
                    file.write_all(bytemuck::cast_slice(&Vec::from_iter(trial.iter().copied())))?;
                }
            }
            Ok(())
        })
    }
}

fn in_order(raster: &Raster) -> Spikes {
    let mut spikes = Vec::from_iter(
        raster.iter().zip(0u32..).flat_map(|(times, neuron)| times.iter().map(move |&time| (time, neuron))),
    );
    spikes.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (times, channels) = spikes.into_iter().unzip();
    Spikes { times, channels }
}
