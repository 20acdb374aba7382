//! A deterministic rate network through one pattern.

use anyhow::Result;
use snnx_core::data::{Batch, Role, Sample};
use snnx_core::rate::{self, Method, Problem};
use snnx_core::train::{Raster, Tensor};

use super::narrowed;
use crate::results::portrait::Course;

/// The most units of a population, and the most ticks of settling.
const UNITS: usize = 24;
const TICKS: usize = 60;

pub fn course(problem: &Problem, parameters: &[Tensor], samples: &[Sample]) -> Result<Course> {
    let size_of = |pool: usize| problem.network.populations[problem.pools[pool]].size;
    let moving = |sample: &'_ Sample| {
        let mut events = sample.pattern.iter().flat_map(|pattern| &pattern.events);
        events.find(|event| event.role == Role::Target && size_of(event.pool) == 2 && event.values.len() > 2).cloned()
    };
    // The longest moving target, or else the first pattern.
    let index = (0..samples.len())
        .rev()
        .max_by_key(|&index| moving(&samples[index]).map(|event| event.values.len()))
        .unwrap_or(0);
    let indices = [index];
    let batch = Batch::plain(samples, &indices);
    let activations = |problem: Problem| -> Result<(Vec<Raster>, bool)> {
        let mut rule = rate::rule(problem);
        rule.load(parameters)?;
        let is_unsettled = rule.run(parameters, &batch, None)?.outcomes[0].is_unsettled;
        Ok((rule.rasters(&batch)?.remove(0), is_unsettled))
    };
    let (mut rasters, settles) = (
        activations(Problem { ticks: if problem.method.settles() { 0 } else { problem.ticks }, ..problem.clone() })?.0,
        problem.method.settles(),
    );
    // Settling keeps only its last state, so it is cut short at each tick in turn.
    for ticks in (1..=problem.ticks.min(TICKS)).filter(|_| settles) {
        let (last, is_unsettled) = activations(Problem { ticks, ..problem.clone() })?;
        rasters.iter_mut().flatten().zip(last.into_iter().flatten()).for_each(|(course, last)| course.extend(last));
        if !is_unsettled {
            break;
        }
    }
    let shown = Vec::from_iter(problem.network.populations.iter().enumerate().filter(|(_, own)| own.units.is_some()));
    let units = |index: usize| {
        // Those that end highest, and others from all the way down.
        let mut units = Vec::from_iter(&rasters[index]);
        if units.len() > UNITS {
            units.sort_by(|a, b| b[b.len() - 1].total_cmp(&a[a.len() - 1]));
        }
        units.iter().step_by(units.len().div_ceil(UNITS)).map(|course| narrowed(*course)).collect()
    };
    let errors =
        (problem.method == Method::Bptt).then(|| rate::error_sizes(problem, parameters, &batch)).transpose()?;
    let sizes = shown.iter().filter_map(|&(index, own)| Some((own.name.clone(), narrowed(&errors.as_ref()?[index]))));
    let path = moving(&samples[index]).and_then(|event| {
        let place = shown.iter().position(|(index, _)| *index == problem.pools[event.pool])?;
        Some((place, narrowed(&event.values).as_chunks().0.to_vec()))
    });
    Ok(Course {
        pattern: samples[index].pattern.as_ref().map(|pattern| pattern.name.clone()).unwrap_or_default(),
        populations: shown.iter().map(|&(index, own)| (own.name.clone(), units(index))).collect(),
        errors: sizes.filter(|(_, sizes)| !sizes.is_empty()).collect(),
        dt: problem.dt,
        settles,
        path,
    })
}
