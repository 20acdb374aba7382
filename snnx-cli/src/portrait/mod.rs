//! Looks at a trained network, for the figures of a single run.

mod answers;
mod rate;
mod spiking;

use std::collections::BTreeMap;

use anyhow::Result;
use snnx_core::data::{Batch, Sample};
use snnx_core::train::{Report, Tensor};

use crate::experiment::{Net, Plan};
use crate::results::portrait::{Change, Portrait};
use crate::results::{PREDICTIONS, RunFolder, Stored};

/// The most entries of a tensor that are kept, and the most that are named.
const ENTRIES: usize = 4096;
const NAMED: usize = 12;

/// Gives a finished run its portrait, unless it has one. The run stands without it, so a failure is only reported.
pub fn ensure(plan: &Plan, folder: &RunFolder) {
    if !folder.has_portrait()
        && let Err(cause) = make(plan, folder).and_then(|portrait| folder.save_portrait(portrait))
    {
        say!("warning: {} gets no figures of its own: {cause:#}", plan.name);
    }
}

fn make(plan: &Plan, folder: &RunFolder) -> Result<Portrait> {
    let (parameters, (split, samples)) = (folder.best_parameters(plan)?, plan.dataset.final_split());
    let (predictions, dataset) = (folder.table(PREDICTIONS)?, &plan.dataset);
    let class = |class: usize| dataset.class_names.get(class).cloned().unwrap_or_else(|| class.to_string());
    let mut portrait = Portrait {
        split: split.into(),
        classes: (0..dataset.classes).map(class).collect(),
        confusion: confusion(samples, &predictions),
        plane: run(&plan.net, &parameters, &plan.loaded.plane)?
            .outcomes
            .iter()
            .map(|outcome| outcome.prediction())
            .collect(),
        tensors: plan.learned().map(|(tensor, ..)| change(plan, tensor, &parameters[tensor])).collect(),
        ..Portrait::default()
    };
    match &plan.net {
        Net::Spiking(problem, _) => spiking::add(plan, problem, &parameters, samples, &mut portrait)?,
        Net::Rate(problem) => {
            portrait.questions = answers::questions(problem, samples, &predictions, folder)?;
            portrait.course =
                problem.scheme().is_none().then(|| rate::course(problem, &parameters, samples)).transpose()?;
        }
    }
    Ok(portrait)
}

fn run(net: &Net, parameters: &[Tensor], samples: &[Sample]) -> Result<Report> {
    let (mut rule, mut report) = (net.rule(), Report::default());
    rule.load(parameters)?;
    for indices in Vec::from_iter(0..samples.len()).chunks(if let Net::Spiking(problem, _) = net {
        problem.batch_size
    } else {
        64
    }) {
        report.append(rule.run(parameters, &Batch::plain(samples, indices), None)?);
    }
    Ok(report)
}

fn confusion(samples: &[Sample], predictions: &Stored) -> Vec<(usize, Option<usize>, usize)> {
    let mut counts = BTreeMap::new();
    for (sample, prediction) in samples.iter().zip(predictions.numbers("prediction")) {
        *counts.entry((sample.label, prediction.map(|class| class as usize))).or_insert(0) += 1;
    }
    counts.into_iter().map(|((label, prediction), count)| (label, prediction, count)).collect()
}

fn change(plan: &Plan, tensor: usize, after: &Tensor) -> Change {
    let (spec, mask) = (&plan.settings.tensors[tensor], plan.mask_of(tensor));
    let random = &mut snnx_core::random::stream(0, "portrait", &[]);
    let mut entries = rand::seq::index::sample(random, after.len(), after.len().min(ENTRIES)).into_vec();
    entries.sort_unstable();
    let entries = entries.into_iter().map(|entry| (entry / after.ncols(), entry % after.ncols()));
    let entries = Vec::from_iter(entries.filter(|&entry| mask.is_none_or(|mask| mask[entry])));
    let place =
        |&(row, column): &(usize, usize)| if spec.is_list { column.to_string() } else { format!("{row}→{column}") };
    let [before, after] =
        [&plan.first_parameters[tensor], after].map(|own| entries.iter().map(|&entry| own[entry] as f32).collect());
    let places = entries.iter().filter(|_| entries.len() <= NAMED).map(place).collect();
    Change { name: spec.name.clone(), unit: unit_of(&plan.net, &spec.name), places, before, after }
}

fn unit_of(net: &Net, tensor: &str) -> String {
    let parts = Vec::from_iter(tensor.split('.'));
    match (net, &parts[..]) {
        (_, [_, "delay"]) => "ms".into(),
        (Net::Rate(_), [_, _, "tau"]) => "intervals".into(),
        (Net::Spiking(problem, _), [population, part, name]) => {
            let owners = problem.network.populations.iter().filter(|own| own.name == *population);
            let mut parameters =
                owners.flat_map(|own| &if *part == "neuron" { &own.neuron } else { &own.synapse }.model.parameters);
            parameters.find(|own| own.name == *name).map(|own| own.unit.clone()).unwrap_or_default()
        }
        _ => String::new(),
    }
}

fn narrowed<'a>(values: impl IntoIterator<Item = &'a f64>) -> Vec<f32> {
    values.into_iter().map(|&value| (value as f32).clamp(f32::MIN, f32::MAX)).collect()
}
