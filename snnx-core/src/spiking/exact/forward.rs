//! One trial forward. Outside cycles each neuron with few arrivals is simulated alone, from their sorted list.

use super::cells::{Arrival, Cells, Knot, Path, Walker};
use super::fans::LANES;
use super::{Engine, slices};
use crate::Result;
use crate::data::{Batch, Spikes};
use crate::model::{System, VOLTAGE};
use crate::spiking::{Measure, Network, Source};
use crate::train::Outcome;

#[derive(Default)]
pub struct Trial {
    /// Whether running it fills the histories' paths.
    pub keeps_paths: bool,
    /// Times at which each path starts a leg, by arrivals without weight.
    pub marks: Vec<f64>,
    pub input: Spikes,
    /// By population.
    pub histories: Vec<History>,
    /// The derivative of the batch's loss by each output's measure.
    pub measure_errors: Vec<f64>,
}

#[derive(Default)]
pub struct History {
    pub neurons: Vec<Neuron>,
    /// By neuron, or empty.
    pub paths: Vec<Path>,
    /// All its spikes, with neurons for channels. Once its stage is done they are in the order of those, like the input.
    pub spikes: Spikes,
    pub grazing: usize,
}

pub struct Neuron {
    pub knots: Vec<Knot>,
    pub walker: Walker,
}

impl Neuron {
    pub fn spikes(&self) -> impl Iterator<Item = f64> {
        self.knots.iter().filter(|knot| knot.is_spike).map(|knot| knot.time)
    }
}

impl History {
    fn restart(&mut self, cells: &dyn Cells, size: usize, keeps_paths: bool) {
        self.neurons.resize_with(size, || Neuron { knots: Vec::new(), walker: cells.start(0) });
        for (index, neuron) in self.neurons.iter_mut().enumerate() {
            neuron.knots.clear();
            neuron.walker = cells.start(index);
        }
        self.paths.resize_with(if keeps_paths { size } else { 0 }, Path::default);
        self.spikes.clear();
        self.grazing = 0;
    }

    pub fn record(&mut self, system: &System, neuron: usize, knot: Knot) -> Result<()> {
        if knot.is_stuck {
            return Err(system.stuck(neuron, knot.time));
        }
        self.neurons[neuron].knots.push(knot);
        self.grazing += usize::from(knot.grazes);
        if knot.is_spike {
            self.spikes.times.push(knot.time);
            self.spikes.channels.push(neuron as u32);
        }
        Ok(())
    }
}

impl Trial {
    /// Runs the sample at `position`. `arrivals` is scratch space.
    pub fn run(
        &mut self,
        engine: &Engine,
        batch: &Batch,
        position: usize,
        arrivals: &mut Vec<Arrival>,
    ) -> Result<Outcome> {
        let problem = &engine.problem;
        batch.read(position, &mut self.input);
        self.input.sort_by_channel();
        self.histories.resize_with(engine.cells.len(), History::default);
        for (index, history) in self.histories.iter_mut().enumerate() {
            history.restart(&*engine.cells[index], problem.network.populations[index].size, self.keeps_paths);
        }
        for stage in &problem.stages {
            let first = stage.populations[0];
            let is_dense = || engine.slicings[first].pays_for(self.arrivals_at(&problem.network, first));
            if stage.inner.is_empty() && !(engine.cells[first].leaper().is_some() && is_dense()) {
                self.run_population(engine, first, arrivals)?;
            } else {
                slices::run(engine, stage, self)?;
            }
            for &population in &stage.populations {
                let is_lost = |neuron: &Neuron| !neuron.walker.state.iter().sum::<f64>().is_finite();
                if let Some(neuron) = self.histories[population].neurons.iter().position(is_lost) {
                    return Err(problem.systems[population].diverged("state", neuron));
                }
            }
        }

        let output = problem.network.output;
        let measure = |neuron: &Neuron| match (problem.integral_scale(), problem.loss.measure()) {
            (Some(scale), _) => scale * neuron.walker.state[problem.integral()],
            (None, Measure::Max) => neuron.walker.peak.voltage,
            (None, _) => neuron.spikes().next().unwrap_or(problem.duration),
        };
        if problem.loss.measure() != Measure::Trace {
            self.measure_errors.clear();
            self.measure_errors.extend(self.histories[output].neurons.iter().map(measure));
        }
        Ok(problem.score(&mut self.measure_errors, batch, position))
    }

    pub fn spikes_of(&self, source: Source) -> &Spikes {
        match source {
            Source::Input => &self.input,
            Source::Population(source) => &self.histories[source].spikes,
        }
    }

    /// Those that each neuron of a population gets from the spikes so far.
    pub fn arrivals_at(&self, network: &Network, population: usize) -> usize {
        network.incoming(population).map(|(_, projection)| self.spikes_of(projection.from).times.len()).sum()
    }

    /// Replaces `arrivals` with those that the spikes so far bring to a neuron during the trial, in order.
    pub fn merge_arrivals(&self, engine: &Engine, population: usize, neuron: usize, arrivals: &mut Vec<Arrival>) {
        arrivals.clear();
        arrivals.extend(self.marks.iter().map(|&time| Arrival { time, weight: 0.0 }));
        for (index, projection) in engine.problem.network.incoming(population) {
            let (fans, spikes) = (engine.fans[index].of(neuron / LANES), self.spikes_of(projection.from));
            let arrive = |(time, source): (f64, u32)| {
                let fan = &fans[source as usize];
                Arrival { time: time + fan.delays[neuron % LANES], weight: fan.weights[neuron % LANES] }
            };
            arrivals.extend(spikes.iter().map(arrive).filter(|arrival| arrival.time < engine.problem.duration));
        }
        arrivals.sort_unstable_by_key(Arrival::order);
    }

    fn run_population(&mut self, engine: &Engine, population: usize, arrivals: &mut Vec<Arrival>) -> Result<()> {
        let (problem, cells) = (&engine.problem, &engine.cells[population]);
        let size = problem.network.populations[population].size;
        let readings = problem.measure_of(population).map(|_| problem.readings.clone()).unwrap_or_default();
        self.measure_errors.resize(self.measure_errors.len().max(size * readings.rows.len()), 0.0);
        for neuron in 0..size {
            self.merge_arrivals(engine, population, neuron, arrivals);
            let history = &mut self.histories[population];
            let mut waiting = &arrivals[..];
            // Neurons whose traces are read do not fire.
            for (row, time) in readings.times().enumerate() {
                let (walker, earlier) =
                    (&mut history.neurons[neuron].walker, waiting.partition_point(|own| own.time < time));
                cells.walk(walker, &waiting[..earlier], time, history.paths.get_mut(neuron));
                (waiting, self.measure_errors[row * size + neuron]) = (&waiting[earlier..], walker.state[VOLTAGE]);
            }
            while let (taken, Some(knot)) = cells.walk(
                &mut history.neurons[neuron].walker,
                waiting,
                problem.duration,
                history.paths.get_mut(neuron),
            ) {
                waiting = &waiting[taken..];
                history.record(&problem.systems[population], neuron, knot)?;
                problem.check_spikes(super::BUDGET, population, history.spikes.times.len())?;
            }
        }
        Ok(())
    }
}
