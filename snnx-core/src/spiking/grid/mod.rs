//! The grid clock: float32, neurons stepped in vectors, synapses driven by events only.
//!
//! Threads share the forward pass by sample, and the backward pass by block of targets. Each
//! gradient then has one owner, who adds the samples in order, whatever the number of threads.

mod backward;
mod blocks;
mod bptt;
mod cells;
mod clock;
mod dense;
mod forward;
mod general;
mod groups;
mod linear;
mod lockstep;
mod log;
mod peaks;
mod rows;
mod sensitivity;
mod sparse;
mod table;
#[cfg(test)]
pub(crate) mod twins;

use std::cell::RefCell;

use fearless_simd::Level;
use ndarray::Array3;
use rayon::prelude::*;

use self::blocks::SynapseBlock;
use self::cells::{Cells, GROUP, Recent};
pub use self::clock::{Clock, MAX_STEPS, Step, Stepped};
use self::forward::Trial;
use self::general::GeneralCells;
use self::linear::LinearCells;
use self::rows::{Quanta, SynapseRows};
use self::sensitivity::Sensitivity;
pub use self::table::SpikeTable;
use super::{Network, Problem, Source, SpikeBudget, Stage};
use crate::Result;
use crate::data::{Batch, Spikes};
use crate::denormals::FlushDenormals;
use crate::model::for_shape;
use crate::train::{Raster, Report, Rule, Tensor};

/// The neurons in a block.
const LANES: usize = 8;
type Lanes = [f32; LANES];
/// Events number their block in 16 bits.
pub const MAX_NEURONS: usize = LANES << 16;

/// In floats, for a whole batch.
pub const MAX_KEPT_DRIVES: usize = 1 << 26;

const BUDGET: SpikeBudget = SpikeBudget { per_batch: 1 << 26, per_trial: usize::MAX };

enum Neurons {
    Linear(Box<dyn Cells>),
    General(Box<GeneralCells>),
}

/// What all trials share.
struct Engine {
    problem: Problem,
    clock: Clock,
    level: Level,
    /// By population.
    neurons: Vec<Neurons>,
    /// By projection and block of targets.
    blocks: Vec<Vec<SynapseBlock>>,
    /// By projection, for those inside a cycle.
    rows: Vec<Option<SynapseRows>>,
    /// By population, the fixed-point scale of its drive from within its cycle.
    quanta: Vec<Quanta>,
    /// By population, the steps that a timeline needs to hold every arrival and a vector of steps more.
    spans: Vec<usize>,
}

impl Engine {
    fn block_count(&self, population: usize) -> usize {
        self.problem.network.populations[population].size.div_ceil(LANES)
    }

    /// That of any synapse from the input, in steps.
    fn longest_input_delay(&self) -> usize {
        let blocks = self.problem.network.outgoing(Source::Input).flat_map(|(index, _)| &self.blocks[index]);
        blocks.map(SynapseBlock::longest).max().unwrap_or(0)
    }

    /// How many trials of a batch keep their drives. It changes no result.
    fn trials_with_drives(&self) -> usize {
        let general = self.problem.systems.iter().zip(&self.problem.cells).filter(|(_, cell)| cell.is_none());
        let per_step: usize = general.map(|(system, _)| rows::row_length(system.size)).sum();
        MAX_KEPT_DRIVES.checked_div(per_step * self.clock.steps as usize).unwrap_or(0)
    }

    fn general(&self, population: usize) -> &GeneralCells {
        let Neurons::General(cells) = &self.neurons[population] else { unreachable!("it has no cell") };
        cells
    }

    fn has_general(&self, stage: &Stage) -> bool {
        stage.populations.iter().any(|&population| self.problem.cells[population].is_none())
    }
}

/// One thread's working memory. No result depends on what it held before.
#[derive(Default)]
struct Scratch {
    spikes: Spikes,
    rounded: Vec<u32>,
    drives: [Vec<Lanes>; GROUP],
    recent: Recent,
    logs: Vec<log::Log>,
    sensitivity: Sensitivity,
    lockstep: lockstep::Scratch,
    /// For BPTT, `dL/ds` by source and step, and as a sheet for each member of a stage.
    echoes: Vec<f32>,
    errors: Vec<Vec<f32>>,
}

/// Runs a task, which must not start others, with this thread's memory and the engine's floating-point mode.
fn in_task<T>(task: impl FnOnce(&mut Scratch) -> T) -> T {
    thread_local!(static SCRATCH: RefCell<Scratch> = RefCell::default());
    let _flush = FlushDenormals::new();
    SCRATCH.with_borrow_mut(task)
}

pub struct GridRule {
    engine: Engine,
    /// Those of the last batch.
    trials: Vec<Trial>,
    backward: backward::Backward,
}

impl GridRule {
    pub fn new(problem: Problem, dt: f64) -> Self {
        Self::at_level(problem, dt, Level::new())
    }

    fn at_level(problem: Problem, dt: f64, level: Level) -> Self {
        let (clock, network) = (Clock::new(problem.duration, dt), &problem.network);
        let neurons = (problem.cells.iter().zip(&problem.systems).enumerate())
            .map(|(index, (cell, system))| match cell {
                Some(cell) => Neurons::Linear(for_shape!(cell.shape, LinearCells::new(&problem, index, cell, &clock))),
                None => Neurons::General(Box::new(GeneralCells::new(
                    system,
                    &clock,
                    problem.slope_floor,
                    problem.surrogate,
                ))),
            })
            .collect();
        let blocks = (network.projections.iter())
            .map(|projection| {
                let count = network.populations[projection.to].size.div_ceil(LANES);
                (0..count).map(|block| SynapseBlock::new(projection.wiring.mask.as_ref(), block)).collect()
            })
            .collect();
        let rows =
            (0..network.projections.len()).map(|index| problem.is_inner(index).then(SynapseRows::default)).collect();
        let engine = Engine { quanta: Vec::new(), spans: Vec::new(), problem, clock, level, neurons, blocks, rows };
        Self { backward: backward::Backward::new(&engine), engine, trials: Vec::new() }
    }
}

impl Rule for GridRule {
    fn load(&mut self, parameters: &[Tensor]) -> Result<()> {
        let Engine { problem, clock, level, neurons, blocks, rows, quanta, spans } = &mut self.engine;
        let inner_weights = |population| {
            let inner = problem.network.incoming(population).filter(|&(index, _)| rows[index].is_some());
            Quanta::new(*level, inner.map(|(index, _)| &parameters[Network::weight_tensor(index)]))
        };
        *quanta = (0..problem.cells.len()).map(inner_weights).collect();
        *spans = vec![0; problem.cells.len()];
        for (index, projection) in problem.network.projections.iter().enumerate() {
            let (weights, delays) =
                (&parameters[Network::weight_tensor(index)], &parameters[Network::delay_tensor(index)]);
            blocks[index]
                .par_iter_mut()
                .enumerate()
                .for_each(|(k, block)| block.load(*level, weights, delays, k, clock));
            if let Some(rows) = &mut rows[index] {
                rows.load(*level, [weights, delays], projection.wiring.mask.as_ref(), &quanta[projection.to], clock);
            }
            spans[projection.to] =
                blocks[index].iter().map(SynapseBlock::longest).fold(spans[projection.to], usize::max);
        }
        spans.iter_mut().for_each(|longest| *longest += clock.steps as usize + 2 + LANES);
        neurons.iter_mut().try_for_each(|neurons| match neurons {
            Neurons::General(cells) => cells.load(parameters),
            Neurons::Linear(_) => Ok(()),
        })
    }

    fn run(&mut self, parameters: &[Tensor], batch: &Batch, gradients: Option<&mut [Tensor]>) -> Result<Report> {
        let engine = &self.engine;
        self.trials.resize_with(batch.size(), Trial::default);
        let kept = if gradients.is_some() { engine.trials_with_drives() } else { 0 };
        for (position, trial) in self.trials.iter_mut().enumerate() {
            trial.drives.resize_with(if position < kept { engine.neurons.len() } else { 0 }, Vec::new);
        }
        let outcomes = (self.trials.par_iter_mut().with_max_len(1).enumerate())
            .map(|(position, trial)| in_task(|scratch| trial.run(engine, batch, position, scratch)))
            .collect::<Result<_>>()?;
        let mut activity = engine.problem.no_activity();
        for trial in &self.trials {
            for (activity, history) in activity.iter_mut().zip(&trial.histories) {
                activity.add_trial(history.spikes.by_neuron().map(<[u32]>::len), history.log.grazing);
            }
        }
        let report = Report { outcomes, activity };
        if let Some(gradients) = gradients {
            self.backward.run(engine, &mut self.trials, &report)?;
            self.backward.drain(engine, parameters, gradients)?;
        }
        Ok(report)
    }

    fn rasters(&mut self, _: &Batch) -> Result<Vec<Vec<Raster>>> {
        let times = |steps: &[u32]| steps.iter().map(|&step| f64::from(step) * self.engine.clock.dt).collect();
        let raster = |history: &log::History| history.spikes.by_neuron().map(times).collect();
        Ok(self.trials.iter().map(|trial| trial.histories.iter().map(raster).collect()).collect())
    }

    fn states(&mut self, _: &[Tensor], position: usize, population: usize, times: &[f64]) -> Result<Array3<f64>> {
        let (engine, trial, mut states) = (&self.engine, &self.trials[position], Vec::new());
        let stage = engine.problem.stages.iter().find(|stage| stage.populations.contains(&population));
        let (stage, system) = (stage.expect("each population has a stage"), &engine.problem.systems[population]);
        let steps = Vec::from_iter(times.iter().map(|&time| engine.clock.nearest(time)));
        let (mut logs, keeping) = (
            vec![log::Log::default(); stage.populations.len()],
            lockstep::Keeping::States(population, &steps, &mut states),
        );
        in_task(|scratch| lockstep::forward(engine, stage, trial, &mut logs, scratch, keeping))?;
        Ok(Array3::from_shape_vec((times.len(), system.size, system.total), states).expect("the times are in order"))
    }
}
