//! The exact clock: float64, spike times from root finding, no grid anywhere.

mod anchors;
mod backward;
mod cells;
mod fans;
mod flow;
mod forward;
mod general;
mod inbox;
mod inlet;
mod leap;
mod linear;
pub mod probe;
mod slices;
mod slicing;
mod watch;

use fearless_simd::Level;
use ndarray::Array3;
use rayon::prelude::*;

use self::cells::Cells;
use self::fans::Fans;
use self::forward::Trial;
use self::general::GeneralCells;
use self::linear::LinearCells;
use self::slicing::Slicing;
use super::{Network, Problem, SpikeBudget, Stage};
use crate::Result;
use crate::data::Batch;
use crate::model::for_shape;
use crate::train::{Raster, Report, Rule, Tensor};

/// Gradients are summed within at most this many runs of samples, then across them.
/// The runs depend on the batch alone, so the bits do not depend on the threads.
const MAX_CHUNKS: usize = 16;
const MIN_CHUNK: usize = 4;

const BUDGET: SpikeBudget = SpikeBudget { per_batch: 1 << 24, per_trial: 1 << 19 };

/// What all trials share.
struct Engine {
    problem: Problem,
    cells: Vec<Box<dyn Cells>>,
    /// By projection.
    fans: Vec<Fans>,
    /// By population, that of its stage.
    slicings: Vec<Slicing>,
    level: Level,
}

pub struct ExactEventProp {
    engine: Engine,
    /// Kept between batches for their memory, like `chunks`.
    trials: Vec<Trial>,
    chunks: Vec<backward::Chunk>,
}

impl ExactEventProp {
    pub fn new(problem: Problem) -> Self {
        let cells = (problem.cells.iter().enumerate())
            .map(|(index, cell)| -> Box<dyn Cells> {
                match cell {
                    Some(cell) => for_shape!(cell.shape, LinearCells::new(&problem, index, cell)),
                    None => Box::new(GeneralCells::new(&problem, index)),
                }
            })
            .collect();
        Self {
            engine: Engine {
                fans: vec![Fans::default(); problem.network.projections.len()],
                slicings: vec![Slicing::default(); problem.systems.len()],
                level: Level::new(),
                problem,
                cells,
            },
            trials: Vec::new(),
            chunks: Vec::new(),
        }
    }

    fn forward(&mut self, batch: &Batch) -> Result<Report> {
        let engine = &self.engine;
        self.trials.resize_with(batch.size(), Trial::default);
        let outcomes = (self.trials.par_iter_mut().enumerate())
            .map_init(Vec::new, |arrivals, (position, trial)| trial.run(engine, batch, position, arrivals))
            .collect::<Result<_>>()?;
        let mut activity = engine.problem.no_activity();
        for trial in &self.trials {
            for (activity, history) in activity.iter_mut().zip(&trial.histories) {
                activity.add_trial(history.neurons.iter().map(|neuron| neuron.spikes().count()), history.grazing);
            }
        }
        Ok(Report { outcomes, activity })
    }

    fn backward(
        &mut self,
        parameters: &[Tensor],
        batch: &Batch,
        report: &Report,
        gradients: &mut [Tensor],
    ) -> Result<()> {
        let (engine, samples) = (&self.engine, self.trials.len());
        let push = |(population, activity)| engine.problem.activity_push(population, activity, samples);
        let pushes: Vec<_> = report.activity.iter().enumerate().map(push).collect();
        let length = samples.div_ceil(MAX_CHUNKS).max(MIN_CHUNK);
        self.chunks.resize_with(samples.div_ceil(length), || backward::Chunk::new(engine, parameters));
        let pass = backward::Pass { engine, batch, pushes: &pushes };
        (self.chunks.par_iter_mut().zip(self.trials.par_chunks(length)).enumerate())
            .try_for_each(|(index, (chunk, trials))| chunk.differentiate(&pass, index * length, trials))?;
        let (synapses, models) = gradients.split_at_mut(2 * engine.fans.len());
        for (projection, (fans, gradients)) in engine.fans.iter().zip(synapses.as_chunks_mut().0).enumerate() {
            fans.sum(self.chunks.iter().map(|chunk| &chunk.synapses[projection][..]), gradients.each_mut());
        }
        for (tensor, gradient) in (synapses.len()..).zip(models) {
            gradient.fill(0.0);
            self.chunks.iter().for_each(|chunk| *gradient += &chunk.models[tensor]);
        }
        Ok(())
    }
}

impl Rule for ExactEventProp {
    fn load(&mut self, parameters: &[Tensor]) -> Result<()> {
        let Engine { problem, cells, fans, slicings, .. } = &mut self.engine;
        for (index, (fans, projection)) in fans.iter_mut().zip(&problem.network.projections).enumerate() {
            let [weights, delays] = [Network::weight_tensor(index), Network::delay_tensor(index)];
            fans.load(&parameters[weights], &parameters[delays], projection.wiring.mask.as_ref());
        }
        cells.iter_mut().try_for_each(|cells| cells.load(parameters))?;
        for Stage { populations, .. } in &problem.stages {
            let pace = populations.iter().map(|&own| cells[own].pace()).fold(0.0, f64::max);
            let slicing =
                Slicing::new(problem.duration, pace, populations.iter().map(|&own| problem.systems[own].size).sum());
            for &population in populations {
                slicings[population] = slicing;
                cells[population].slice(slicing);
            }
        }
        Ok(())
    }

    fn run(&mut self, parameters: &[Tensor], batch: &Batch, gradients: Option<&mut [Tensor]>) -> Result<Report> {
        let report = self.forward(batch)?;
        gradients.map_or(Ok(()), |gradients| self.backward(parameters, batch, &report, gradients))?;
        Ok(report)
    }

    fn rasters(&mut self, _: &Batch) -> Result<Vec<Vec<Raster>>> {
        let raster =
            |history: &forward::History| history.neurons.iter().map(|neuron| neuron.spikes().collect()).collect();
        Ok(self.trials.iter().map(|trial| trial.histories.iter().map(raster).collect()).collect())
    }

    fn states(
        &mut self,
        parameters: &[Tensor],
        position: usize,
        population: usize,
        times: &[f64],
    ) -> Result<Array3<f64>> {
        probe::replay(&self.engine.problem, parameters, &self.trials[position], population, times)
    }
}
