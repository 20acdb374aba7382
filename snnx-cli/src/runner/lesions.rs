//! Scores a trained network with some of its weights or units removed.

use anyhow::Result;
use rand::RngExt;
use rayon::prelude::*;
use snnx_core::data::Batch;
use snnx_core::random::stream;
use snnx_core::spiking::{Network, Source};
use snnx_core::train::{Report, Tensor};

use super::naming::Namer;
use crate::experiment::{Lesion, Net, Plan};
use crate::refusal::{Checked, Place, Refusal};
use crate::results::Damage;

/// A projection's weights, with the populations at their ends. The input is none.
struct Bundle<'a> {
    name: &'a str,
    tensor: usize,
    from: Option<usize>,
    to: usize,
    /// Whether each weight stands on both sides of the diagonal.
    is_mirrored: bool,
}

fn bundles(net: &Net) -> Vec<Bundle<'_>> {
    match net {
        Net::Spiking(problem, _) => (problem.network.projections.iter().enumerate())
            .map(|(index, own)| {
                let from = if let Source::Population(from) = own.from { Some(from) } else { None };
                Bundle { name: &own.name, tensor: Network::weight_tensor(index), from, to: own.to, is_mirrored: false }
            })
            .collect(),
        Net::Rate(problem) => (problem.network.projections.iter().enumerate())
            .map(|(tensor, own)| Bundle {
                name: &own.name,
                tensor,
                from: Some(own.from),
                to: own.to,
                is_mirrored: own.is_mirrored(),
            })
            .collect(),
    }
}

/// Whether each of `names` is among those `chosen`, or else is so by `default`.
fn choose(
    chosen: Option<&Vec<(String, Place)>>,
    what: &str,
    names: &[&str],
    default: impl Fn(usize) -> bool,
) -> Checked<Vec<bool>> {
    if let Some((name, place)) = chosen.into_iter().flatten().find(|(name, _)| !names.contains(&&name[..])) {
        return Err(place.refuse(format!("unknown {what} `{name}`")).suggest(name, names));
    }
    Ok((0..names.len())
        .map(|k| chosen.map_or(default(k), |chosen| chosen.iter().any(|(name, _)| name == names[k])))
        .collect())
}

/// Which projections lose weights, and which populations lose units: by default those that the data do not touch.
fn sites(plan: &Plan, lesion: &Lesion) -> Checked<[Vec<bool>; 2]> {
    let is_hidden = |population| match &plan.net {
        Net::Spiking(problem, _) => population != problem.network.output,
        Net::Rate(problem) => !problem.pools.contains(&population),
    };
    let projections: Vec<_> = bundles(&plan.net).iter().map(|bundle| bundle.name).collect();
    let populations: Vec<_> = plan.net.populations().into_iter().map(|(name, _)| name).collect();
    Ok([
        choose(lesion.projections.as_ref(), "projection", &projections, |_| true)?,
        choose(lesion.populations.as_ref(), "population", &populations, is_hidden)?,
    ])
}

pub fn check_lesion(plan: &Plan) -> Checked<()> {
    let Some(lesion) = &plan.lesion else { return Ok(()) };
    let has_no_units = !sites(plan, lesion)?[1].contains(&true);
    if has_no_units && lesion.levels.iter().any(|(kind, _)| *kind == "units") {
        return Err(Refusal::new("`lesion.units` has no hidden population to remove units from")
            .help("name some in `lesion.populations`"));
    }
    lesion.naming.iter().try_for_each(|naming| Namer::new(naming, plan).map(drop))
}

/// Each mask starts from the intact `parameters`. A unit that is removed loses all its weights.
pub fn assess(plan: &Plan, parameters: &[Tensor]) -> Result<Vec<Damage>> {
    let Some(lesion) = &plan.lesion else { return Ok(Vec::new()) };
    let ([projections, populations], bundles) = (sites(plan, lesion)?, bundles(&plan.net));
    let (namer, (split, samples)) =
        (lesion.naming.as_ref().map(|naming| Namer::new(naming, plan)).transpose()?, plan.dataset.final_split());
    let damaged = |kind: &str, share: f64, mask: usize| {
        let mut parameters = parameters.to_vec();
        for (bundle, &is_chosen) in bundles.iter().zip(&projections) {
            let weights = &mut parameters[bundle.tensor];
            let lost = |population: Option<usize>, count: usize| -> Vec<bool> {
                let mut random = stream(plan.settings.seed, "lesion of units", &[mask, population.unwrap_or(0)]);
                (0..count)
                    .map(|_| {
                        kind == "units"
                            && population.is_some_and(|own| populations[own])
                            && random.random::<f64>() < share
                    })
                    .collect()
            };
            let (sources, targets) = (lost(bundle.from, weights.nrows()), lost(Some(bundle.to), weights.ncols()));
            let mut random = stream(plan.settings.seed, "lesion of weights", &[mask, bundle.tensor]);
            for ((source, target), weight) in weights.indexed_iter_mut() {
                if sources[source]
                    || targets[target]
                    || (kind == "weights" && is_chosen && random.random::<f64>() < share)
                {
                    *weight = 0.0;
                }
            }
            for (row, column) in
                ndarray::indices(weights.dim()).into_iter().filter(|(row, column)| bundle.is_mirrored && row > column)
            {
                weights[(row, column)] = weights[(column, row)];
            }
        }
        parameters
    };
    let order = Vec::from_iter(0..samples.len());
    let score = |&(kind, share, mask): &(&'static str, f64, usize)| {
        let (mut rule, parameters, mut report) = (plan.net.rule(), damaged(kind, share, mask), Report::default());
        rule.load(&parameters)?;
        // What a stochastic network answers depends on its batches.
        let least = if matches!(plan.net, Net::Rate(_)) && plan.net.stochastic().is_none() { 16 } else { 1 };
        for indices in order.chunks(plan.settings.batch_size.max(least)) {
            report.append(rule.run(&parameters, &Batch::plain(samples, indices), None)?);
        }
        let pass = report.summarise(samples.iter().map(|sample| sample.label), 0.0);
        let naming = namer.as_ref().map(|namer| namer.shares(samples, &report.outcomes)).unwrap_or_default();
        Ok(Damage {
            kind: kind.into(),
            share,
            mask: mask + 1,
            split: split.into(),
            loss: pass.loss,
            accuracy: pass.accuracy,
            naming,
        })
    };
    let masks = |&(kind, share): &(_, f64)| {
        (0..if share == 0.0 { 1 } else { lesion.masks }).map(move |mask| (kind, share, mask))
    };
    let trials: Vec<_> = lesion.levels.iter().flat_map(masks).collect();
    // A spiking rule shares each batch among the threads itself.
    if let Net::Rate(_) = plan.net {
        trials.par_iter().map(score).collect()
    } else {
        trials.iter().map(score).collect()
    }
}
