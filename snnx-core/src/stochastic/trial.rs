//! Samples as the states that their phases start from.

use std::collections::HashMap;

use ndarray::Array2;

use super::machine::{Machine, Part, States, select_part};
use crate::data::{Batch, Odds, Role, Sample};
use crate::rate::{Float, Problem, Script};

/// The samples of a batch that clamp the same populations, and have targets for the same.
#[derive(Clone)]
pub struct Trials<F> {
    /// Their places in the batch.
    pub positions: Vec<usize>,
    pub odds: Vec<Odds>,
    /// What the populations do in the minus phase, and in the plus phase.
    pub parts: [Vec<Part>; 2],
    /// By population, its clamps or targets.
    pub values: Vec<Array2<F>>,
    /// The first sample with each question, and for each sample the place of its own among those.
    pub askers: Vec<usize>,
    pub asked: Vec<usize>,
}

impl<F: Float> Trials<F> {
    pub fn read(machine: &Machine<F>, problem: &Problem, script: &mut Script<F>, batch: &Batch) -> Vec<Self> {
        script.read(problem, batch);
        let is_input = |own: &crate::rate::Population| if own.units.is_some() { Part::Free } else { Part::Held };
        let unset = Vec::from_iter(problem.network.populations.iter().map(is_input));
        let mut groups: Vec<([Vec<Part>; 2], Vec<_>)> = Vec::new();
        for cues in script.cues.chunk_by(|a, b| a.row == b.row) {
            let mut parts = [unset.clone(), unset.clone()];
            for cue in cues {
                parts[usize::from(cue.role == Role::Target)..]
                    .iter_mut()
                    .for_each(|own| own[cue.population] = Part::Held);
            }
            match groups.iter_mut().find(|group| group.0 == parts) {
                Some(group) => group.1.push(cues),
                None => groups.push((parts, vec![cues])),
            }
        }
        let trials = |(parts, samples): ([Vec<Part>; 2], Vec<&[crate::rate::Cue]>)| {
            let rows = |part| if part == Part::Held { samples.len() } else { 0 };
            let empty =
                machine.layers.iter().zip(&parts[1]).map(|(own, &part)| Array2::zeros((rows(part), own.width())));
            let mut values = Vec::from_iter(empty);
            for (row, cue) in samples.iter().enumerate().flat_map(|(row, cues)| cues.iter().map(move |cue| (row, cue)))
            {
                let (own, given) = (values[cue.population].row_mut(row), script.values(cue, 0));
                own.into_slice().expect("a row is contiguous")[..given.len()].copy_from_slice(given);
            }
            let positions = Vec::from_iter(samples.iter().map(|cues| cues[0].row));
            let odds = positions.iter().map(|&position| batch.indices[position]);
            let odds = Vec::from_iter(odds.map(|index| batch.samples[index].odds(index)));
            let (mut places, mut askers) = (HashMap::new(), Vec::new());
            let place = |(row, odds): (usize, &Odds)| {
                *places.entry(odds.question).or_insert_with(|| {
                    askers.push(row);
                    askers.len() - 1
                })
            };
            let asked = odds.iter().enumerate().map(place).collect();
            Self { positions, odds, parts, values, askers, asked }
        };
        groups.into_iter().map(trials).collect()
    }

    pub fn rows(&self) -> usize {
        self.positions.len()
    }

    pub fn targets(&self) -> impl Iterator<Item = usize> + Clone + use<'_, F> {
        (0..self.values.len()).filter(|&population| self.parts[0][population] != self.parts[1][population])
    }

    pub fn has_clamps(&self) -> bool {
        self.parts[0].contains(&Part::Held)
    }

    pub fn sum_by_question(&self, figures: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; self.askers.len()];
        self.asked.iter().zip(figures).for_each(|(&question, figure)| sums[question] += figure);
        sums
    }

    /// A row for each question.
    pub fn minus(&self, machine: &Machine<F>) -> States<F> {
        let held = select_part(&self.values, &self.parts[0], Part::Held, &self.askers);
        machine.begin(self.parts[0].clone(), held, self.askers.len())
    }

    /// A row for each sample.
    pub fn plus(&self, machine: &Machine<F>) -> States<F> {
        machine.begin(self.parts[1].clone(), self.values.clone(), self.rows())
    }
}

/// The most operations, roughly, that enumerating a phase takes for one of `samples`.
pub fn enumeration_work(problem: &Problem, samples: &[Sample], stack: &[usize]) -> f64 {
    let (machine, mut script) = (Machine::<f32>::new(problem, stack), Script::new());
    if !stack.is_empty() {
        let parts = |pair: &[usize]| {
            Vec::from_iter((0..stack.len()).map(|own| if pair.contains(&own) { Part::Free } else { Part::Absent }))
        };
        let plans = Vec::from_iter(stack.windows(2).map(|pair| machine.enumeration(&parts(pair))));
        let middle = stack[1..stack.len() - 1]
            .iter()
            .zip(&plans)
            .map(|(&own, plan)| machine.layers[own].states() * plan.work_per_state / 2.0);
        return middle.chain(plans.iter().map(|plan| plan.work())).fold(0.0, f64::max);
    }
    let layout = |sample: &Sample| {
        Vec::from_iter(
            sample.pattern.iter().flat_map(|own| &own.events).map(|own| (own.pool, own.role == Role::Target)),
        )
    };
    let examples: HashMap<_, _> = samples.iter().enumerate().map(|(index, sample)| (layout(sample), index)).collect();
    let trials =
        Trials::read(&machine, problem, &mut script, &Batch::plain(samples, &Vec::from_iter(examples.into_values())));
    trials.iter().map(|trials| machine.enumeration(&trials.parts[0]).work()).fold(0.0, f64::max)
}
