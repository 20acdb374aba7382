//! Backpropagation through the steps of one trial, with a surrogate for the threshold's derivative.
//!
//! ```text
//! dL/ds_i[n] = Σ_j w_ij g_j[n + d_ij]  +  the loss's own term  +  the activity target's
//! ```
//!
//! EventProp needs that only at spikes; here it is needed wherever the surrogate is not zero. From later stages it
//! comes for all steps at once, with vectors along time. Within a cycle it is gathered step by step.
//! With `g` known, weights and delays get their gradients as under EventProp.

use fearless_simd::dispatch;

use super::cells::Backward;
use super::forward::Trial;
use super::general::{Rewinding, Unwound};
use super::lockstep::{self, Member};
use super::sensitivity::to_sheet;
use super::{Engine, Scratch};
use crate::Result;
use crate::spiking::{Measure, Source, Stage};

/// The steps that [`SynapseBlock::echo`](super::blocks::SynapseBlock::echo) takes at once.
pub const ECHO_STEPS: usize = 64;

/// Fills `unwound`, which is by population.
pub fn unwind(
    engine: &Engine,
    trial: &Trial,
    pushes: &[Vec<f32>],
    unwound: &mut [Unwound],
    scratch: &mut Scratch,
) -> Result<()> {
    let mut errors = std::mem::take(&mut scratch.errors);
    for stage in engine.problem.stages.iter().rev() {
        // No adjoint is born after a stage's last step near threshold, unless the loss reads its voltage.
        let is_read = |population| engine.problem.measure_of(population).is_some_and(Measure::reads_voltage);
        let end = |&population: &usize| {
            if is_read(population) { engine.clock.steps } else { trial.histories[population].log.last_near }
        };
        let steps = stage.populations.iter().map(end).max().unwrap_or(0);
        let members = lockstep::tape(engine, stage, trial, steps, scratch)?;
        errors.resize_with(errors.len().max(members.len()), Vec::new);
        for (member, errors) in members.iter().zip(&mut errors) {
            from_later_stages(engine, member, steps as usize, unwound, errors, scratch);
            from_loss(engine, trial, member, &pushes[member.population], errors);
        }
        unwind_stage(engine, (stage, &members), trial, steps, &mut errors, unwound, scratch)?;
    }
    scratch.errors = errors;
    Ok(())
}

/// Makes `errors` a sheet whose row `n` is for the spikes that step `n` finds, which are stamped `n + 1`.
fn from_later_stages(
    engine: &Engine,
    member: &Member,
    steps: usize,
    unwound: &[Unwound],
    errors: &mut Vec<f32>,
    scratch: &mut Scratch,
) {
    let (problem, Scratch { sensitivity, echoes, .. }) = (&engine.problem, scratch);
    let length = steps.next_multiple_of(ECHO_STEPS);
    echoes.clear();
    echoes.resize(member.row * length, 0.0);
    for (index, projection) in
        problem.network.outgoing(Source::Population(member.population)).filter(|(index, _)| !problem.is_inner(*index))
    {
        let target = &unwound[projection.to];
        sensitivity.resize(engine.spans[projection.to] + ECHO_STEPS, false);
        for (block, synapses) in engine.blocks[index].iter().enumerate() {
            target.fill(engine.general(projection.to), engine.level, block, sensitivity);
            synapses.echo(engine.level, sensitivity, steps.min(target.steps), echoes, length);
        }
    }
    errors.resize(member.row * length, 0.0);
    to_sheet(engine.level, echoes, length, errors, member.row);
    errors.truncate(member.row * steps);
}

fn from_loss(engine: &Engine, trial: &Trial, member: &Member, pushes: &[f32], errors: &mut [f32]) {
    let (measure, dt) = (engine.problem.measure_of(member.population), engine.clock.dt as f32);
    let mut constant = pushes.to_vec();
    if measure == Some(Measure::Count) {
        constant.iter_mut().zip(trial.measure_errors()).for_each(|(sum, error)| *sum += error);
    }
    dispatch!(engine.level, _ => for row in errors.chunks_mut(member.row) {
        row.iter_mut().zip(&constant).for_each(|(error, constant)| *error += constant);
    });
    // The first spike's time is `Σ_n dt Π_{m ≤ n} (1 - s[m])`. One more spike moves it there; one fewer, to the next.
    let neurons = trial.histories[member.population].spikes.by_neuron().zip(trial.measure_errors());
    for (neuron, (spikes, error)) in neurons.enumerate().filter(|_| measure == Some(Measure::FirstSpike)) {
        let [first, second] = [0, 1].map(|k| spikes.get(k).copied().unwrap_or(engine.clock.steps));
        for (stamp, row) in (1..=first).zip(errors.chunks_mut(member.row)) {
            row[neuron] -= error * dt * (if stamp == first { second } else { first } - stamp) as f32;
        }
    }
}

fn unwind_stage(
    engine: &Engine,
    (stage, members): (&Stage, &[Member]),
    trial: &Trial,
    steps: u32,
    errors: &mut [Vec<f32>],
    unwound: &mut [Unwound],
    scratch: &mut Scratch,
) -> Result<()> {
    let lockstep::Scratch { sheets, tapes, .. } = &mut scratch.lockstep;
    let mut own: Vec<_> =
        stage.populations.iter().map(|&population| std::mem::take(&mut unwound[population])).collect();
    let mut cells = Vec::new();
    for ((member, tape), unwound) in members.iter().zip(&*tapes).zip(&mut own) {
        let feedback = trial.feedback(engine, member.population, &[]);
        cells.push(Rewinding::new(
            engine.general(member.population),
            engine.level,
            steps,
            tape,
            &feedback,
            &engine.problem,
            unwound,
        ));
    }
    let (mut near, mut sums) = (Vec::new(), Vec::new());
    for step in (0..steps).rev() {
        // Every member first, since a spike with no delay acts in the next step and not in this one.
        for ((member, cells), errors) in
            members.iter().zip(&cells).zip(&mut *errors).filter(|_| !stage.inner.is_empty())
        {
            cells.list_near(step, &mut near);
            for &(rows, target, row) in &member.outgoing {
                rows.gather(engine.level, &near, &sheets[target][(step as usize + 1) * row..], &mut sums);
                near.iter()
                    .zip(&sums)
                    .for_each(|(&neuron, sum)| errors[step as usize * member.row + neuron] += sum.total());
            }
        }
        for (index, (member, cells)) in members.iter().zip(&mut cells).enumerate() {
            let (log, row) =
                (&trial.histories[member.population].log, step as usize * member.row..(step as usize + 1) * member.row);
            if engine.problem.measure_of(member.population) == Some(Measure::Max) {
                let [first, end] = [step, step + 1].map(|step| log.events.partition_point(|peak| peak.step <= step));
                cells.cross(first..end, &trial.feedback(engine, member.population, &[]));
            }
            cells.step_back_with(step, &errors[index][row.clone()], &mut sheets[index][row]);
        }
    }
    for (member, mut cells) in members.iter().zip(cells) {
        let feedback = trial.feedback(engine, member.population, &[]);
        cells.cross(0..feedback.history.log.events.partition_point(|peak| peak.step == 0), &feedback);
        cells.finish()?;
    }
    stage.populations.iter().zip(own).for_each(|(&population, own)| unwound[population] = own);
    Ok(())
}
