//! Everything about a spiking task that the engines share.

use super::{Loss, Measure, Network, Readings, Source, Stage, Surrogate};
use crate::data::Batch;
use crate::model::{Cell, System};
use crate::train::{Activity, Outcome};
use crate::{Error, Result};

/// The mean number of spikes that a population's neurons may fire in a trial.
const MAX_SPIKES_PER_NEURON: usize = 100_000;

/// The spikes that an engine lets one population fire, which bound the memory and time of a runaway network.
#[derive(Clone, Copy)]
pub struct SpikeBudget {
    pub per_batch: usize,
    pub per_trial: usize,
}

#[derive(Clone, Debug)]
pub struct Problem {
    pub network: Network,
    pub loss: Loss,
    /// Empty unless the loss reads a trace.
    pub readings: Readings,
    pub duration: f64,
    /// The least slope of the threshold function at a spike, per ms.
    pub slope_floor: f64,
    /// The most samples that a batch has.
    pub batch_size: usize,
    /// One for each population.
    pub systems: Vec<System>,
    /// Likewise, where the kernels for linear and alike neurons apply.
    pub cells: Vec<Option<Cell>>,
    pub stages: Vec<Stage>,
    /// With one, the rule is BPTT.
    pub surrogate: Option<Surrogate>,
}

impl Problem {
    pub fn new(network: Network, loss: Loss, duration: f64, slope_floor: f64, batch_size: usize) -> Result<Self> {
        // With y' = (k y + V) / T, the weighted mean of V is exp(-k) y(T).
        let integral = loss.measure().decay().map(|decay| (decay / duration, 1.0 / duration));
        let systems: Vec<_> = (network.populations.iter().enumerate())
            .map(|(index, population)| System::new(population, integral.filter(|_| index == network.output)))
            .collect::<Result<_>>()?;
        let runs_on = |system: &&System| {
            system.fires() && system.refractory > 0.0 && system.refractory < duration && !system.hold_stops_firing()
        };
        if let Some(system) = systems.iter().find(runs_on) {
            return Err(system.error(
                "a `refractory` period needs a neuron that holds its voltage meanwhile; add `hold` to its equations"
                    .into(),
            ));
        }
        let problem = Self {
            stages: network.stages(),
            readings: Readings::default(),
            network,
            loss,
            duration,
            slope_floor,
            batch_size,
            systems,
            cells: Vec::new(),
            surrogate: None,
        };
        Ok(problem.with_surrogate(None))
    }

    /// The same task for BPTT, or without a surrogate for EventProp. The kernels for linear and alike neurons go back
    /// from event to event, which serves neither BPTT nor a loss at every step.
    pub fn with_surrogate(self, surrogate: Option<Surrogate>) -> Self {
        let has_kernels = |population| surrogate.is_none() && self.measure_of(population) != Some(Measure::Trace);
        let cell = |(population, system)| Cell::new(system).filter(|_| has_kernels(population));
        Self { surrogate, cells: self.systems.iter().enumerate().map(cell).collect(), ..self }
    }

    /// Scores the trial at `position`, and replaces each measure with the derivative of the batch's loss by it.
    pub fn score(&self, measures: &mut [f64], batch: &Batch, position: usize) -> Outcome {
        self.loss.differentiate(measures, batch.sample(position), &self.readings, 1.0 / batch.size() as f64)
    }

    /// What the loss reads off a population, if it is the output.
    pub fn measure_of(&self, population: usize) -> Option<Measure> {
        (population == self.network.output).then(|| self.loss.measure())
    }

    /// The place of the output's integral in the state that an engine keeps.
    pub fn integral(&self) -> usize {
        let output = self.network.output;
        self.cells[output].as_ref().map_or(self.systems[output].integral(), Cell::integral)
    }

    /// The same task with the true gradient: no slope floor and no activity targets.
    pub fn without_aids(mut self) -> Self {
        self.slope_floor = 0.0;
        self.network.populations.iter_mut().for_each(|population| population.activity = None);
        self
    }

    /// Whether a projection is part of a cycle.
    pub fn is_inner(&self, projection: usize) -> bool {
        self.stages.iter().any(|stage| stage.inner.contains(&projection))
    }

    /// A projection's source, if that is a population of an earlier stage whose spikes get their errors one by one.
    pub fn returns_errors_to(&self, projection: usize) -> Option<usize> {
        match self.network.projections[projection].from {
            Source::Population(source) if !self.is_inner(projection) && self.surrogate.is_none() => Some(source),
            _ => None,
        }
    }

    /// For an integral readout, the measure per unit of the output cell's final integral.
    pub fn integral_scale(&self) -> Option<f64> {
        self.loss.measure().decay().map(|decay| (-decay).exp())
    }

    /// Refuses a trial in which a population has fired too many `spikes`.
    pub fn check_spikes(&self, budget: SpikeBudget, population: usize, spikes: usize) -> Result<()> {
        let by_size = MAX_SPIKES_PER_NEURON * self.network.populations[population].size;
        let limit = (budget.per_batch / self.batch_size).min(budget.per_trial).min(by_size);
        if spikes > limit {
            return Err(Error::TooManySpikes { population: self.network.populations[population].name.clone(), limit });
        }
        Ok(())
    }

    /// Empty tallies, one for each population.
    pub fn no_activity(&self) -> Vec<Activity> {
        self.network.populations.iter().map(|population| Activity::new(population.size)).collect()
    }

    /// What each neuron's activity target adds in a batch of `samples`: under EventProp to `dL/dV` at each of its
    /// spikes, and under BPTT to `dL/ds` at every step.
    pub fn activity_push(&self, population: usize, activity: &Activity, samples: usize) -> Vec<f64> {
        let samples = samples as f64;
        let push = |&spikes: &u64| match self.network.populations[population].activity {
            Some(goal) => goal.strength * (spikes as f64 / samples - goal.target) / samples,
            None => 0.0,
        };
        activity.spikes.iter().map(push).collect()
    }
}
