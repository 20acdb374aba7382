//! One trial forward. Outside cycles each block of linear and alike neurons runs through the whole trial alone.

use super::cells::{Cells, Feedback, GROUP};
use super::lockstep::Keeping;
use super::log::History;
use super::{Engine, LANES, Lanes, Neurons, Scratch, SpikeTable, lockstep, peaks};
use crate::Result;
use crate::data::Batch;
use crate::model::{Cell, VOLTAGE};
use crate::spiking::{Measure, Source, Stage};
use crate::train::Outcome;

#[derive(Default)]
pub struct Trial {
    input: SpikeTable,
    /// By population.
    pub histories: Vec<History>,
    /// By population and slot, `dL/dt` of each spike as far as it is known.
    pub spike_errors: Vec<Vec<f32>>,
    /// What the loss reads off each output, padded to whole blocks; after scoring, its derivative by that.
    measures: Vec<f32>,
    /// Empty, or what [`Keeping::Drives`] keeps.
    pub drives: Vec<Vec<f32>>,
}

impl Trial {
    /// Runs the sample at `position`.
    pub fn run(&mut self, engine: &Engine, batch: &Batch, position: usize, scratch: &mut Scratch) -> Result<Outcome> {
        let (problem, network) = (&engine.problem, &engine.problem.network);
        // Buffers that were kept would each grow to the largest trial ever seen. Freed one trial
        // at a time, they are reused at once and not handed back to the system.
        *self = Self { drives: std::mem::take(&mut self.drives), ..Self::default() };
        self.drives.iter_mut().for_each(Vec::clear);
        batch.read(position, &mut scratch.spikes);
        self.input.fill_from_times(network.inputs, &scratch.spikes, &engine.clock, &mut scratch.rounded);
        self.input.count_if_dense(engine.longest_input_delay());
        // Logs grow in the thread's own buffers, and the trial keeps copies with no room to spare.
        let borrow = || History { log: scratch.logs.pop().unwrap_or_default(), ..History::default() };
        self.histories.resize_with(network.populations.len(), borrow);

        for stage in &problem.stages {
            let first = stage.populations[0];
            match (&engine.neurons[first], &problem.cells[first]) {
                (Neurons::Linear(cells), Some(cell)) if stage.inner.is_empty() => {
                    self.run_blocks(engine, first, &**cells, cell, scratch)?;
                }
                _ => self.run_together(engine, stage, scratch)?,
            }
            for &population in &stage.populations {
                let history = &mut self.histories[population];
                history.tabulate(network.populations[population].size);
                problem.check_spikes(super::BUDGET, population, history.spikes.steps().len())?;
            }
        }

        for History { log, .. } in &mut self.histories {
            let mut borrowed = std::mem::replace(log, log.clone());
            borrowed.clear();
            scratch.logs.push(borrowed);
        }

        let outputs = &self.histories[network.output].spikes;
        let time = |steps: &[u32]| f64::from(steps.first().copied().unwrap_or(engine.clock.steps)) * engine.clock.dt;
        let mut measures: Vec<f64> = match problem.loss.measure() {
            Measure::FirstSpike => outputs.by_neuron().map(time).collect(),
            Measure::Count => outputs.by_neuron().map(|steps| steps.len() as f64).collect(),
            _ => {
                let count = network.populations[network.output].size * problem.readings.rows.len().max(1);
                self.measures.iter().take(count).map(|&measure| measure.into()).collect()
            }
        };
        let outcome = problem.score(&mut measures, batch, position);
        self.measures = measures.iter().map(|&error| error as f32).collect();
        self.measures.resize(measures.len().next_multiple_of(LANES), 0.0);
        Ok(outcome)
    }

    /// `dL/dmeasure` by output; for a trace, by reading and output.
    pub fn measure_errors(&self) -> &[f32] {
        &self.measures
    }

    pub fn spikes_of(&self, source: Source) -> &SpikeTable {
        match source {
            Source::Input => &self.input,
            Source::Population(population) => &self.histories[population].spikes,
        }
    }

    /// Replaces `drive` with a block's arrivals from outside its own stage.
    pub fn deliver(&self, engine: &Engine, population: usize, block: usize, drive: &mut Vec<Lanes>) {
        drive.clear();
        drive.resize(engine.spans[population], [0.0; LANES]);
        for (index, projection) in engine.problem.network.incoming(population) {
            if let (None, Some(synapses)) = (&engine.rows[index], engine.blocks[index].get(block)) {
                synapses.deliver(engine.level, self.spikes_of(projection.from), drive);
            }
        }
    }

    fn run_together(&mut self, engine: &Engine, stage: &Stage, scratch: &mut Scratch) -> Result<()> {
        let mut logs: Vec<_> = stage.populations.iter().map(|&k| std::mem::take(&mut self.histories[k].log)).collect();
        let mut drives = std::mem::take(&mut self.drives);
        let keeping = if drives.is_empty() { Keeping::Nothing } else { Keeping::Drives(&mut drives) };
        let measures = lockstep::forward(engine, stage, self, &mut logs, scratch, keeping)?;
        self.drives = drives;
        self.measures.extend(measures);
        stage.populations.iter().zip(logs).for_each(|(&population, log)| self.histories[population].log = log);
        Ok(())
    }

    fn run_blocks(
        &mut self,
        engine: &Engine,
        population: usize,
        cells: &dyn Cells,
        cell: &Cell,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let (problem, system) = (&engine.problem, &engine.problem.systems[population]);
        let Scratch { drives, recent, .. } = scratch;
        for first in (0..engine.block_count(population)).step_by(GROUP) {
            // A last group that is not full runs spare blocks without input, and ignores them.
            let blocks = first..engine.block_count(population).min(first + GROUP);
            for (block, drive) in (first..).zip(&mut *drives) {
                self.deliver(engine, population, block, drive);
            }
            let log = &mut self.histories[population].log;
            let states = cells.run(engine.level, first, drives.each_mut().map(|drive| &mut drive[..]), recent, log);
            for ((block, end), voltages) in blocks.zip(&states).zip(&*drives) {
                let live = LANES.min(system.size - block * LANES);
                if let Some(lane) = (0..live).find(|&lane| end.state.iter().any(|values| !values[lane].is_finite())) {
                    return Err(system.diverged("state", block * LANES + lane));
                }
                match (problem.measure_of(population), problem.integral_scale()) {
                    (Some(_), Some(scale)) => {
                        self.measures.extend(end.state[cell.integral()].map(|sum| scale as f32 * sum))
                    }
                    (Some(Measure::Max), None) => {
                        let (start, voltages) =
                            ([cell.start[VOLTAGE] as f32; LANES], &voltages[..engine.clock.steps as usize]);
                        self.measures.extend(peaks::log_block(
                            start,
                            block,
                            live,
                            voltages,
                            2 * cell.shape.neuron,
                            true,
                            log,
                        ));
                    }
                    _ => {}
                }
            }
            // A hold makes two events of a spike, and this is only an early exit.
            problem.check_spikes(super::BUDGET, population, log.events.len() / 2)?;
        }
        Ok(())
    }

    /// Starts the backward pass: only a loss on first spikes gives a spike an error of its own.
    pub fn seed_errors(&mut self, engine: &Engine) {
        self.spike_errors = self.histories.iter().map(|history| vec![0.0; history.spikes.steps().len()]).collect();
        let output = engine.problem.network.output;
        if engine.problem.loss.measure() == Measure::FirstSpike {
            for (slots, &error) in self.histories[output].spikes.starts().windows(2).zip(&self.measures) {
                if slots[0] < slots[1] {
                    self.spike_errors[output][slots[0] as usize] = error;
                }
            }
        }
    }

    pub fn feedback<'a>(&'a self, engine: &Engine, population: usize, pushes: &'a [Vec<f32>]) -> Feedback<'a> {
        Feedback {
            history: &self.histories[population],
            spike_errors: self.spike_errors.get(population).map_or(&[], Vec::as_slice),
            measure_errors: if population == engine.problem.network.output { &self.measures } else { &[] },
            pushes: pushes.get(population).map_or(&[], Vec::as_slice),
        }
    }
}
