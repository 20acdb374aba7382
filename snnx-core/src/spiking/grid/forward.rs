//! One trial forward. Outside cycles each block of neurons runs through the whole trial alone.

use super::cells::{BlockState, Feedback, GROUP};
use super::log::{Event, EventKind, History, Log};
use super::{Engine, LANES, Lanes, Scratch, SpikeTable, cycle};
use crate::Result;
use crate::data::Batch;
use crate::model::{Cell, VOLTAGE};
use crate::spiking::{Measure, Source};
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
}

impl Trial {
    /// Runs the sample at `position`.
    pub fn run(&mut self, engine: &Engine, batch: &Batch, position: usize, scratch: &mut Scratch) -> Result<Outcome> {
        let (problem, network) = (&engine.problem, &engine.problem.network);
        // Buffers that were kept would each grow to the largest trial ever seen. Freed one trial
        // at a time, they are reused at once and not handed back to the system.
        *self = Self::default();
        batch.read(position, &mut scratch.spikes);
        self.input.fill_from_times(network.inputs, &scratch.spikes, &engine.clock, &mut scratch.rounded);
        // Logs grow in the thread's own buffers, and the trial keeps copies with no room to spare.
        let borrow = || History { log: scratch.logs.pop().unwrap_or_default(), ..History::default() };
        self.histories.resize_with(network.populations.len(), borrow);

        for stage in &problem.stages {
            if stage.inner.is_empty() {
                self.run_population(engine, stage.populations[0], scratch)?;
            } else {
                cycle::forward(engine, stage, self, scratch)?;
            }
        }

        for History { log, .. } in &mut self.histories {
            let mut borrowed = std::mem::replace(log, log.clone());
            borrowed.clear();
            scratch.logs.push(borrowed);
        }

        let outputs = &self.histories[network.output].spikes;
        let mut measures: Vec<f64> = if problem.loss.measure() == Measure::FirstSpike {
            let time =
                |steps: &[u32]| f64::from(steps.first().copied().unwrap_or(engine.clock.steps)) * engine.clock.dt;
            outputs.by_neuron().map(time).collect()
        } else {
            self.measures.iter().take(network.populations[network.output].size).map(|&measure| measure.into()).collect()
        };
        let outcome = problem.loss.differentiate(&mut measures, batch.label(position), 1.0 / batch.size() as f64);
        self.measures = measures.iter().map(|&error| error as f32).collect();
        self.measures.resize(engine.block_count(network.output) * LANES, 0.0);
        Ok(outcome)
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

    fn run_population(&mut self, engine: &Engine, population: usize, scratch: &mut Scratch) -> Result<()> {
        let (problem, cells) = (&engine.problem, &engine.cells[population]);
        let Scratch { drives, recent, .. } = scratch;
        for first in (0..engine.block_count(population)).step_by(GROUP) {
            // A last group that is not full runs spare blocks without input, and ignores them.
            let blocks = first..engine.block_count(population).min(first + GROUP);
            for (block, drive) in (first..).zip(&mut *drives) {
                self.deliver(engine, population, block, drive);
            }
            let log = &mut self.histories[population].log;
            let states = cells.run(engine.level, first, drives.each_mut().map(|drive| &mut drive[..]), recent, log);
            if population == problem.network.output && problem.loss.measure() == Measure::Max {
                for (block, voltages) in blocks.clone().zip(&*drives) {
                    let live = LANES.min(problem.network.populations[population].size - block * LANES);
                    let voltages = &voltages[..engine.clock.steps as usize];
                    self.measures.extend(log_peaks(&problem.cells[population], block, live, voltages, log));
                }
            }
            self.read_integrals(engine, population, &states[..blocks.len()]);
            // A hold makes two events of a spike, and this is only an early exit.
            problem.check_spikes(super::BUDGET, population, self.histories[population].log.events.len() / 2)?;
        }
        self.finish_population(engine, population)
    }

    /// Takes the measures from the final states of the next blocks, if the loss reads them there.
    pub fn read_integrals(&mut self, engine: &Engine, population: usize, states: &[BlockState]) {
        let problem = &engine.problem;
        if let Some(scale) = problem.integral_scale().filter(|_| population == problem.network.output) {
            let integrals = states.iter().flat_map(|block| block.state[problem.cells[population].integral()]);
            self.measures.extend(integrals.map(|integral| scale as f32 * integral));
        }
    }

    pub fn finish_population(&mut self, engine: &Engine, population: usize) -> Result<()> {
        let history = &mut self.histories[population];
        history.tabulate(engine.problem.network.populations[population].size);
        engine.problem.check_spikes(super::BUDGET, population, history.spikes.steps().len())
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
            spike_errors: &self.spike_errors[population],
            measure_errors: if population == engine.problem.network.output { &self.measures } else { &[] },
            pushes: &pushes[population],
        }
    }
}

/// Finds each lane's highest voltage, given those after each step.
///
/// Its derivative is shared between that step and the next by the slopes on either side. Where an
/// inhibitory arrival made the peak, the arrival then gets its due for moving it.
fn log_peaks(cell: &Cell, block: usize, live: usize, voltages: &[Lanes], log: &mut Log) -> Lanes {
    let start = cell.start[VOLTAGE] as f32;
    let (mut peaks, mut steps) = ([start; LANES], [0; LANES]);
    for (step, voltages) in (1..).zip(voltages) {
        for lane in 0..LANES {
            steps[lane] = if voltages[lane] > peaks[lane] { step } else { steps[lane] };
            peaks[lane] = peaks[lane].max(voltages[lane]);
        }
    }
    for (lane, step) in steps.into_iter().enumerate().take(live) {
        let at = |step: u32| step.checked_sub(1).map_or(start, |after| voltages[after as usize][lane]);
        let later = (step > 0 && (step as usize) < voltages.len()).then(|| {
            let (rise, fall) = (at(step) - at(step - 1), at(step) - at(step + 1));
            rise / (rise + fall)
        });
        for (step, share) in (step..).zip([1.0 - later.unwrap_or(0.0)].into_iter().chain(later)) {
            log.events.push(Event { step, block: block as u16, lane: lane as u8, kind: EventKind::Peak });
            log.values.extend(std::iter::repeat_n(share, 2 * cell.shape.neuron));
        }
    }
    // `max` skips a NaN, which the last voltage still shows.
    std::array::from_fn(|lane| peaks[lane] + 0.0 * voltages[voltages.len() - 1][lane])
}
