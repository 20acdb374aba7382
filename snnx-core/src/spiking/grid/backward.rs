//! The backward pass on the grid.
//!
//! ```text
//! dL/dw_ij = Σ g_j[t + d]        dL/dd_ij = w_ij Σ (g_j[t + d + 1] - g_j[t + d]) / dt
//! ```
//!
//! over the spikes `t` of source `i`. The second term, summed over `j`, is the error of that spike under EventProp.

use fearless_simd::dispatch;
use rayon::prelude::*;

use super::blocks::Sums;
use super::forward::Trial;
use super::general::Unwound;
use super::{Engine, LANES, Neurons, bptt, in_task, lockstep};
use crate::Result;
use crate::spiking::{Network, Source, Stage};
use crate::train::{Report, Tensor};

/// Each block keeps its own share of every source spike's error until they are added up.
/// Trials go in waves whose shares take at most about this many floats for each thread. Their size changes no result.
const WAVE_FLOATS: usize = 1 << 20;
/// Where a stage's sensitivities are stored whole, a wave has this many trials for each thread.
const STORED_TRIALS: usize = 4;

/// A projection that the backward pass has to follow.
struct Inlet {
    projection: usize,
    from: Source,
    /// The population that gets its spikes' errors this way: one from an earlier stage.
    returns_to: Option<usize>,
}

/// What one block of targets gathers from one [`Inlet`].
#[derive(Clone)]
struct Gathered {
    /// By source.
    sums: Vec<Sums>,
    /// For the present wave, by trial and slot.
    errors: Vec<f32>,
}

struct Target {
    population: usize,
    /// The sums of all [`Unwound`]s.
    by_model: Vec<f64>,
    inlets: Vec<Inlet>,
    /// By block and inlet.
    gathered: Vec<Vec<Gathered>>,
}

pub struct Backward {
    /// By population.
    targets: Vec<Target>,
    /// For the present wave, by trial and member of the stage.
    unwound: Vec<Unwound>,
}

impl Backward {
    pub fn new(engine: &Engine) -> Self {
        let network = &engine.problem.network;
        let target = |population| {
            let inlet = |(index, projection): (usize, &crate::spiking::Projection)| {
                let returns_to = engine.problem.returns_errors_to(index);
                (projection.learns || returns_to.is_some()).then_some(Inlet {
                    projection: index,
                    from: projection.from,
                    returns_to,
                })
            };
            let inlets: Vec<_> = network.incoming(population).filter_map(inlet).collect();
            let empty = |inlet: &Inlet| Gathered {
                sums: vec![Sums::default(); network.size_of(inlet.from)],
                errors: Vec::new(),
            };
            Target {
                population,
                by_model: Vec::new(),
                gathered: vec![inlets.iter().map(empty).collect(); engine.block_count(population)],
                inlets,
            }
        };
        Self { targets: (0..network.populations.len()).map(target).collect(), unwound: Vec::new() }
    }

    /// Adds the trials to the sums.
    pub fn run(&mut self, engine: &Engine, trials: &mut [Trial], report: &Report) -> Result<()> {
        let push = |(population, activity)| {
            engine
                .problem
                .activity_push(population, activity, trials.len())
                .into_iter()
                .map(|push| push as f32)
                .collect()
        };
        let pushes: Vec<Vec<f32>> = report.activity.iter().enumerate().map(push).collect();
        let stored = STORED_TRIALS * rayon::current_num_threads();
        if engine.problem.surrogate.is_some() {
            return trials.chunks_mut(stored).try_for_each(|wave| self.run_bptt(engine, wave, &pushes));
        }
        trials.par_iter_mut().for_each(|trial| trial.seed_errors(engine));
        for stage in engine.problem.stages.iter().rev() {
            let length = if engine.has_general(stage) { stored } else { trials.len() };
            trials.chunks_mut(length).try_for_each(|wave| self.run_stage(engine, stage, wave, &pushes))?;
        }
        Ok(())
    }

    fn run_bptt(&mut self, engine: &Engine, trials: &mut [Trial], pushes: &[Vec<f32>]) -> Result<()> {
        let populations = Vec::from_iter(0..self.targets.len());
        self.unwound.resize_with(self.unwound.len().max(populations.len() * trials.len()), Unwound::default);
        (trials.par_iter().zip(self.unwound.par_chunks_mut(populations.len())).with_max_len(1)).try_for_each(
            |(trial, unwound)| in_task(|scratch| bptt::unwind(engine, trial, pushes, unwound, scratch)),
        )?;
        self.gather(engine, &populations, trials, pushes);
        Ok(())
    }

    fn run_stage(&mut self, engine: &Engine, stage: &Stage, trials: &mut [Trial], pushes: &[Vec<f32>]) -> Result<()> {
        let members = stage.populations.len();
        self.unwound.resize_with(self.unwound.len().max(members * trials.len()), Unwound::default);
        if !stage.inner.is_empty() || engine.has_general(stage) {
            (trials.par_iter_mut().zip(self.unwound.par_chunks_mut(members)).with_max_len(1)).try_for_each(
                |(trial, unwound)| {
                    in_task(|scratch| lockstep::backward(engine, stage, trial, pushes, unwound, scratch))
                },
            )?;
        }
        self.gather(engine, &stage.populations, trials, pushes);
        Ok(())
    }

    /// Adds the trials to the sums of `populations`, which are those that `unwound` is for.
    fn gather(&mut self, engine: &Engine, populations: &[usize], trials: &mut [Trial], pushes: &[Vec<f32>]) {
        for (member, &population) in populations.iter().enumerate() {
            let target = &mut self.targets[population];
            let unwound: Vec<_> = self.unwound[member..].iter().step_by(populations.len()).take(trials.len()).collect();
            for Unwound { sums, .. } in unwound.iter().filter(|_| engine.problem.cells[population].is_none()) {
                target.by_model.resize(sums.len(), 0.0);
                target.by_model.iter_mut().zip(sums).for_each(|(total, sum)| *total += sum);
            }
            let returning = || target.inlets.iter().filter(|inlet| inlet.returns_to.is_some());
            let spikes =
                |trial: &Trial| returning().map(|inlet| trial.spikes_of(inlet.from).steps().len()).sum::<usize>();
            let floats = trials.iter().map(spikes).sum::<usize>() * target.gathered.len();
            let length = trials.len().div_ceil(floats / (WAVE_FLOATS * rayon::current_num_threads()) + 1);
            for (wave, unwound) in trials.chunks_mut(length).zip(unwound.chunks(length)) {
                target.gather(engine, wave, unwound, pushes);
                target.return_errors(engine, wave);
            }
        }
    }

    /// Turns the sums into gradients, and clears them.
    pub fn drain(&mut self, engine: &Engine, parameters: &[Tensor], gradients: &mut [Tensor]) -> Result<()> {
        const LAYOUT: &str = "tensors are in standard layout";
        let steps_per_ms = f64::from(engine.clock.steps_per_ms);
        for Target { population, by_model, inlets, gathered } in &mut self.targets {
            if let Neurons::General(cells) = &engine.neurons[*population] {
                cells.differentiate(parameters, &std::mem::take(by_model), gradients)?;
            }
            let overlap = f32::from(!is_fine(engine, *population));
            for (index, inlet) in inlets.iter().enumerate() {
                let tensors = [Network::weight_tensor(inlet.projection), Network::delay_tensor(inlet.projection)];
                let weights = &parameters[tensors[0]];
                let (targets, weights) = (weights.ncols(), weights.as_slice().expect(LAYOUT));
                let [by_weight, by_delay] =
                    (gradients.get_disjoint_mut(tensors).expect("a projection has two tensors"))
                        .map(|gradient| gradient.as_slice_mut().expect(LAYOUT).par_chunks_mut(targets));
                (by_weight, by_delay, weights.par_chunks(targets))
                    .into_par_iter()
                    .with_min_len(16)
                    .enumerate()
                    .for_each(|(source, (by_weight, by_delay, weights))| {
                        let blocks =
                            by_weight.chunks_mut(LANES).zip(by_delay.chunks_mut(LANES)).zip(weights.chunks(LANES));
                        for (((by_weight, by_delay), weights), block) in blocks.zip(&*gathered) {
                            for (lane, &[at, after]) in block[index].sums[source].0[..weights.len()].iter().enumerate()
                            {
                                by_weight[lane] = f64::from(at);
                                by_delay[lane] = weights[lane] * f64::from(after - overlap * at) * steps_per_ms;
                            }
                        }
                    });
            }
            gathered.par_iter_mut().flatten_iter().for_each(|gathered| gathered.sums.fill(Sums::default()));
        }
        Ok(())
    }
}

/// Whether a population's sums are of `g` and its change, not of `g` at two steps.
fn is_fine(engine: &Engine, population: usize) -> bool {
    match &engine.neurons[population] {
        Neurons::Linear(cells) => cells.is_fine(),
        Neurons::General(cells) => cells.is_fine,
    }
}

impl Target {
    fn gather(&mut self, engine: &Engine, wave: &[Trial], unwound: &[&Unwound], pushes: &[Vec<f32>]) {
        let (inlets, population) = (&self.inlets, self.population);
        if inlets.is_empty() {
            return;
        }
        // Several blocks in a row on one trial let the processor learn its spike counts, and keep it cached.
        let run = (self.gathered.len() / (4 * rayon::current_num_threads())).clamp(1, 8);
        self.gathered.par_chunks_mut(run).with_max_len(1).enumerate().for_each(|(task, blocks)| {
            in_task(|scratch| {
                let sensitivity = &mut scratch.sensitivity;
                sensitivity.resize(engine.spans[population], is_fine(engine, population));
                let mut slots = vec![0..0; inlets.len()];
                for (trial, unwound) in wave.iter().zip(unwound) {
                    let feedback = trial.feedback(engine, population, pushes);
                    for (slots, inlet) in slots.iter_mut().zip(inlets) {
                        *slots = slots.end..slots.end + trial.spikes_of(inlet.from).steps().len();
                    }
                    for (block, gathered) in (task * run..).zip(&mut *blocks) {
                        let synapses = |inlet: &Inlet| &engine.blocks[inlet.projection][block];
                        match &engine.neurons[population] {
                            Neurons::Linear(cells) => cells.rewind(engine.level, block, &feedback, sensitivity),
                            Neurons::General(cells) => unwound.fill(cells, engine.level, block, sensitivity),
                        }
                        if inlets.iter().any(|inlet| synapses(inlet).needs_transpose(sensitivity)) {
                            sensitivity.transpose(engine.level);
                        }
                        for ((inlet, Gathered { sums, errors }), slots) in inlets.iter().zip(gathered).zip(&slots) {
                            let errors = inlet.returns_to.map(|_| {
                                errors.resize(errors.len().max(slots.end), 0.0);
                                &mut errors[slots.clone()]
                            });
                            synapses(inlet).collect(
                                engine.level,
                                trial.spikes_of(inlet.from),
                                sensitivity,
                                sums,
                                errors,
                            );
                        }
                    }
                }
            });
        });
    }

    /// Adds up the blocks' shares of the source spikes' errors, in the order of the blocks.
    fn return_errors(&self, engine: &Engine, wave: &mut [Trial]) {
        for (index, inlet) in self.inlets.iter().enumerate() {
            let Some(source) = inlet.returns_to else { continue };
            let mut end = 0;
            let mut parts = Vec::new();
            for part in wave.iter_mut().flat_map(|trial| trial.spike_errors[source].chunks_mut(2048)) {
                let start = end;
                end += part.len();
                parts.push((start, part));
            }
            parts.into_par_iter().for_each(|(start, part)| {
                in_task(|_| {
                    let steps_per_ms = engine.clock.steps_per_ms;
                    dispatch!(engine.level, _ => for block in &self.gathered {
                        for (error, share) in part.iter_mut().zip(&block[index].errors[start..]) {
                            *error += share * steps_per_ms;
                        }
                    });
                });
            });
        }
    }
}
