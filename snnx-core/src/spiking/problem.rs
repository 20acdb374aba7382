//! Everything about a spiking task that the engines share.

use super::{Loss, Network, Source, Stage};
use crate::model::Cell;
use crate::train::Activity;
use crate::{Error, Result};

/// The spikes that one population may fire in a batch, which bounds the memory of a runaway network.
const MAX_SPIKES_PER_BATCH: usize = 1 << 26;
/// The mean number that its neurons may fire in a trial, which bounds the time.
const MAX_SPIKES_PER_NEURON: usize = 100_000;

#[derive(Clone, Debug)]
pub struct Problem {
    pub network: Network,
    pub loss: Loss,
    pub duration: f64,
    /// The least slope of the threshold function at a spike, per ms.
    pub slope_floor: f64,
    /// The most samples that a batch has.
    pub batch_size: usize,
    /// One for each population.
    pub cells: Vec<Cell>,
    pub stages: Vec<Stage>,
}

impl Problem {
    pub fn new(network: Network, loss: Loss, duration: f64, slope_floor: f64, batch_size: usize) -> Result<Self> {
        // With y' = (k y + V) / T, the weighted mean of V is exp(-k) y(T).
        let integral = loss.measure().decay().map(|decay| (decay / duration, 1.0 / duration));
        let cells = (network.populations.iter().enumerate())
            .map(|(index, population)| {
                let integral = integral.filter(|_| index == network.output);
                Cell::new(&population.neuron, &population.synapse, population.refractory, integral)
                    .map_err(|cause| Error::Model { population: population.name.clone(), cause })
            })
            .collect::<Result<_>>()?;
        Ok(Self { stages: network.stages(), network, loss, duration, slope_floor, batch_size, cells })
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

    /// A projection's source, if that is a population of an earlier stage.
    pub fn returns_errors_to(&self, projection: usize) -> Option<usize> {
        match self.network.projections[projection].from {
            Source::Population(source) if !self.is_inner(projection) => Some(source),
            _ => None,
        }
    }

    /// For an integral readout, the measure per unit of the output cell's final integral.
    pub fn integral_scale(&self) -> Option<f64> {
        self.loss.measure().decay().map(|decay| (-decay).exp())
    }

    /// The most spikes that a population may fire in one trial.
    pub fn spike_limit(&self, population: usize) -> usize {
        (MAX_SPIKES_PER_BATCH / self.batch_size).min(MAX_SPIKES_PER_NEURON * self.network.populations[population].size)
    }

    pub fn check_spikes(&self, population: usize, spikes: usize) -> Result<()> {
        let limit = self.spike_limit(population);
        if spikes > limit {
            return Err(Error::TooManySpikes { population: self.network.populations[population].name.clone(), limit });
        }
        Ok(())
    }

    /// Empty tallies, one for each population.
    pub fn no_activity(&self) -> Vec<Activity> {
        self.network.populations.iter().map(|population| Activity::new(population.size)).collect()
    }

    /// What each neuron's activity target adds to `dL/dV` at each of its spikes, in a batch of `samples`.
    pub fn activity_push(&self, population: usize, activity: &Activity, samples: usize) -> Vec<f64> {
        let samples = samples as f64;
        let push = |&spikes: &u64| match self.network.populations[population].activity {
            Some(goal) => goal.strength * (spikes as f64 / samples - goal.target) / samples,
            None => 0.0,
        };
        activity.spikes.iter().map(push).collect()
    }
}
