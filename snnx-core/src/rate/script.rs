//! What a batch's samples do to the populations, and when.

use std::ops::Range;

use super::float::Float;
use super::{Method, Problem};
use crate::data::{Batch, Role, Spikes};

/// One event of one sample.
pub struct Cue {
    pub row: usize,
    pub population: usize,
    pub role: Role,
    /// The states that it covers. A rule that settles has no use for them.
    pub states: Range<usize>,
    /// The states from the first to the last at which the same units have a target.
    pub scored: Range<usize>,
    /// Its values in the script: one row, or one for each state.
    values: Range<usize>,
    size: usize,
}

pub struct Script<F> {
    pub cues: Vec<Cue>,
    /// By row, the share of its loss in the batch's sum.
    pub shares: Vec<f64>,
    values: Vec<F>,
    spikes: Spikes,
}

impl Cue {
    pub fn is_steady(&self) -> bool {
        self.values.len() == self.size
    }
}

impl Problem {
    /// The states that an event covers: a clamp from the start of its window on, and a target up to its end.
    pub fn states(&self, role: Role, window: Option<[f64; 2]>) -> Range<usize> {
        let end = self.ticks as f64 * self.dt;
        let whole = if role == Role::Target {
            self.loss.window.unwrap_or([(end - 1.0).min(end - self.dt).max(0.0), end])
        } else {
            [0.0, end]
        };
        let [from, to] = window.unwrap_or(whole).map(|time| ((time / self.dt).round() as usize).min(self.ticks));
        if role == Role::Target { from + 1..to + 1 } else { from..to + usize::from(to == self.ticks) }
    }
}

impl<F: Float> Script<F> {
    pub fn new() -> Self {
        Self { cues: Vec::new(), shares: Vec::new(), values: Vec::new(), spikes: Spikes::default() }
    }

    pub fn read(&mut self, problem: &Problem, batch: &Batch) {
        let Self { cues, shares, values, spikes } = self;
        cues.clear();
        shares.clear();
        values.clear();
        for row in 0..batch.size() {
            let (sample, mut first) = (batch.sample(row), values.len());
            let earlier = cues.len();
            let mut close = |values: &Vec<F>, population: usize, role, window| {
                let states = if problem.method == Method::Bptt { problem.states(role, window) } else { 0..usize::MAX };
                let size = problem.network.populations[population].size;
                cues.push(Cue {
                    row,
                    population,
                    role,
                    states,
                    scored: 0..0,
                    values: std::mem::replace(&mut first, values.len())..values.len(),
                    size,
                });
            };
            if let Some(bins) = &problem.bins {
                batch.read(row, spikes);
                values.extend(bins.encode(spikes).into_iter().map(|value| F::of(value.into())));
                close(values, problem.pools[0], Role::Clamp, None);
            }
            for event in sample.pattern.iter().flat_map(|pattern| &pattern.events) {
                values.extend(event.values.iter().map(|&value| F::of(value)));
                close(values, problem.pools[event.pool], event.role, event.window);
            }
            if problem.is_labelled {
                let output = &problem.network.populations[problem.scored[0]];
                let off =
                    output.units.filter(|_| !problem.loss.is_softmax()).map_or(0.0, |units| units.activation.off());
                values.extend((0..output.size).map(|class| F::of(if class == sample.label { 1.0 } else { off })));
                close(values, problem.scored[0], Role::Target, None);
            }
            for index in earlier..cues.len() {
                let targets = cues[earlier..]
                    .iter()
                    .filter(|cue| cue.role == Role::Target && cue.population == cues[index].population);
                let hull = targets.map(|cue| cue.states.clone()).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
                cues[index].scored = hull.unwrap_or_default();
            }
            shares.push(sample.pattern.as_ref().map_or(1.0, |pattern| pattern.probability));
        }
    }

    /// A cue's values at one of its states. Its last row holds from there on.
    #[inline(always)]
    pub fn values(&self, cue: &Cue, state: usize) -> &[F] {
        let offset = (state - cue.states.start).saturating_mul(cue.size).min(cue.values.len() - cue.size);
        &self.values[cue.values.start + offset..][..cue.size]
    }

    /// The cues that cover a state of a population.
    #[inline(always)]
    pub fn at(&self, population: usize, state: usize) -> impl Iterator<Item = &Cue> {
        self.cues.iter().filter(move |cue| cue.population == population && cue.states.contains(&state))
    }
}
