//! The answers of a network whose inputs have several, beside the desired ones.

use anyhow::Result;
use snnx_core::data::{Role, Sample, set_odds};
use snnx_core::rate::Problem;

use super::narrowed;
use crate::results::portrait::{Answer, Question};
use crate::results::{RunFolder, SAMPLES, Stored, group_by, tables};

const QUESTIONS: usize = 4;
/// The most answers to a question, and the most values of its draws.
const ANSWERS: usize = 40;
const VALUES: usize = 32_000;

pub fn questions(
    problem: &Problem,
    samples: &[Sample],
    predictions: &Stored,
    folder: &RunFolder,
) -> Result<Vec<Question>> {
    let (scheme, names, mut samples) = (problem.scheme(), tables::scored_units(problem), samples.to_vec());
    if problem.is_labelled || samples.iter().any(|sample| targets(problem, sample).len() != names.len()) {
        return Ok(Vec::new());
    } else if scheme.is_none() {
        set_odds(&mut samples, None);
    }
    let is_continuous =
        problem.network.populations.iter().filter_map(|own| own.units?.kind).any(|kind| kind.is_continuous());
    let bin = scheme.filter(|_| is_continuous).map(|scheme| scheme.bin);
    let drawn = scheme.map(|_| folder.table(SAMPLES)).transpose()?;
    let (askers, draws) = drawn.map(|table| (table.numbers("sample"), table.rows(&names))).unwrap_or_default();
    let (obtained, means) = (predictions.numbers("obtained"), predictions.rows(&names));

    let question = |asked: Vec<usize>| {
        let own = Vec::from_iter(
            draws.iter().zip(&askers).filter(|(_, asker)| **asker == Some(asked[0] as f64)).map(|(draw, _)| draw),
        );
        let cell = |values: &[f32]| {
            Vec::from_iter(values.iter().map(|&own| bin.map_or(own, |bin| (own / bin as f32 + 1e-5).floor()).to_bits()))
        };
        let answer = |same: Vec<&usize>| {
            let (index, values) = (*same[0], targets(problem, &samples[*same[0]]));
            let drawn = own.iter().filter(|draw| cell(draw) == cell(&values)).count() as f64 / own.len().max(1) as f64;
            Answer {
                desired: samples[index].odds(index).desired,
                obtained: obtained.get(index).copied().flatten(),
                drawn,
                values,
            }
        };
        let pattern = samples[asked[0]].pattern.as_ref().expect("it has targets");
        let clamps = Vec::from_iter(pattern.events.iter().filter(|event| event.role != Role::Target));
        let input = || Vec::from_iter(clamps.iter().flat_map(|event| &event.values).map(f64::to_string)).join(" ");
        Question {
            name: if pattern.name.is_empty() || clamps.is_empty() { input() } else { pattern.name.clone() },
            has_clamps: !clamps.is_empty(),
            answers: group_by(asked.iter(), |&&index| cell(&targets(problem, &samples[index])))
                .into_iter()
                .take(ANSWERS)
                .map(answer)
                .collect(),
            draws: own.iter().take(VALUES / names.len()).map(|&draw| draw.clone()).collect(),
            mean: means[asked[0]].clone(),
            bin,
        }
    };
    let asked = group_by(0..samples.len(), |&index| samples[index].odds(index).question);
    let is_open = |asked: &Vec<usize>| samples[asked[0]].odds(asked[0]).desired < 1.0 - 1e-9;
    if scheme.is_none() && !asked.iter().any(is_open) {
        return Ok(Vec::new());
    }
    Ok(asked.into_iter().take(QUESTIONS).map(question).collect())
}

/// In the order of the scored units.
fn targets(problem: &Problem, sample: &Sample) -> Vec<f32> {
    let mut events =
        Vec::from_iter(sample.pattern.iter().flat_map(|own| &own.events).filter(|own| own.role == Role::Target));
    events.sort_by_key(|event| problem.pools[event.pool]);
    narrowed(events.into_iter().flat_map(|event| &event.values))
}
