//! Populations that feed each other, which must be stepped together.
//!
//! Going back, this finds only the errors that the cycle's spikes cause within it. With those known,
//! its blocks are as independent as any others, and their gradients take the fast path.

use super::cells::{BlockAdjoint, BlockState};
use super::forward::Trial;
use super::log::{EventKind, Log};
use super::rows::{SynapseRows, row_length};
use super::{Engine, LANES};
use crate::Result;
use crate::spiking::{Source, Stage};

/// By member of the stage.
#[derive(Default)]
pub struct Scratch {
    /// The drive going forward, `g[n + 1] - g[n]` going back.
    sheets: Vec<Vec<f32>>,
    /// By block.
    logs: Vec<Vec<Log>>,
}

/// A population of the stage.
struct Member<'a> {
    population: usize,
    row: usize,
    /// Its synapses onto the stage, each with the member that they reach and that member's `row`.
    outgoing: Vec<(&'a SynapseRows, usize, usize)>,
}

/// The stage's members, for whom `scratch` gets sheets that are zero from the end of the trial on.
fn members<'a>(engine: &'a Engine, stage: &Stage, scratch: &mut Scratch) -> Vec<Member<'a>> {
    let network = &engine.problem.network;
    let row = |population: usize| row_length(network.populations[population].size);
    let member = |&population: &usize| {
        let outgoing = network.outgoing(Source::Population(population)).filter_map(|(index, projection)| {
            let target = stage.populations.iter().position(|&member| member == projection.to)?;
            Some((engine.rows[index].as_ref()?, target, row(projection.to)))
        });
        Member { population, row: row(population), outgoing: outgoing.collect() }
    };
    let count = stage.populations.len().max(scratch.sheets.len());
    scratch.sheets.resize_with(count, Vec::new);
    scratch.logs.resize_with(count, Vec::new);
    for (sheet, &population) in scratch.sheets.iter_mut().zip(&stage.populations) {
        sheet.resize(engine.spans[population] * row(population), 0.0);
        sheet[engine.clock.steps as usize * row(population)..].fill(0.0);
    }
    stage.populations.iter().map(member).collect()
}

pub fn forward(engine: &Engine, stage: &Stage, trial: &mut Trial, scratch: &mut super::Scratch) -> Result<()> {
    let members = members(engine, stage, &mut scratch.cycle);
    let Scratch { sheets, logs } = &mut scratch.cycle;
    let mut states: Vec<Vec<BlockState>> = Vec::new();
    for (index, &Member { population, row, .. }) in members.iter().enumerate() {
        let blocks = engine.block_count(population);
        for block in 0..blocks {
            trial.deliver(engine, population, block, &mut scratch.drive);
            for (row, drive) in sheets[index].chunks_exact_mut(row).zip(&scratch.drive[..engine.clock.steps as usize]) {
                row[block * LANES..][..LANES].copy_from_slice(drive);
            }
        }
        states.push((0..blocks).map(|block| engine.cells[population].start(block)).collect());
        logs[index].resize_with(blocks, Log::default);
        logs[index].iter_mut().for_each(Log::clear);
        trial.orders[population].clear();
    }

    let mut events = Vec::new();
    for step in 0..engine.clock.steps {
        for (index, member) in members.iter().enumerate() {
            let drive = sheets[index][step as usize * member.row..].as_chunks().0;
            events.clear();
            engine.cells[member.population].step(
                engine.level,
                step,
                &mut states[index],
                drive,
                &mut logs[index],
                &mut events,
            );
            for &(block, event) in &events {
                trial.orders[member.population].push(block);
                let event = logs[index][block as usize].events[event as usize];
                if event.kind == EventKind::Spike {
                    let neuron = block as usize * LANES + usize::from(event.lane);
                    for &(rows, target, row) in &member.outgoing {
                        rows.scatter(engine.level, neuron, &mut sheets[target][event.step as usize * row..]);
                    }
                }
            }
            engine.problem.check_spikes(member.population, trial.orders[member.population].len() / 2)?;
        }
    }

    for (index, member) in members.iter().enumerate() {
        for (state, log) in states[index].iter().zip(&logs[index]) {
            trial.finish_block(engine, member.population, state, log);
        }
        trial.finish_population(engine, member.population)?;
    }
    Ok(())
}

/// Adds to each of the stage's spikes the error from its arrivals within the stage.
pub fn backward(engine: &Engine, stage: &Stage, trial: &mut Trial, pushes: &[Vec<f32>], scratch: &mut Scratch) {
    let members = members(engine, stage, scratch);
    let sheets = &mut scratch.sheets;
    let at_end = |member: &Member| -> Vec<BlockAdjoint> {
        let feedback = trial.feedback(engine, member.population, pushes);
        (0..engine.block_count(member.population))
            .map(|block| engine.cells[member.population].end(block, &feedback))
            .collect()
    };
    let mut adjoints: Vec<_> = members.iter().map(at_end).collect();
    let mut remaining: Vec<usize> = members.iter().map(|member| trial.orders[member.population].len()).collect();

    for step in (1..=engine.clock.steps).rev() {
        for (index, member) in members.iter().enumerate() {
            let population = member.population;
            while let Some(&block) = trial.orders[population][..remaining[index]].last() {
                let (block, adjoint) = (block as usize, &mut adjoints[index][block as usize]);
                let event = trial.histories[population].log.events[adjoint.events.1 - 1];
                if event.step != step {
                    break;
                }
                remaining[index] -= 1;
                if event.kind == EventKind::Spike {
                    let lane = usize::from(event.lane);
                    for &(rows, target, row) in &member.outgoing {
                        let change =
                            rows.gather(engine.level, block * LANES + lane, &sheets[target][step as usize * row..]);
                        trial.spike_errors[population][adjoint.slots[lane] as usize - 1] +=
                            change * engine.clock.steps_per_ms;
                    }
                }
                engine.cells[population].cross(
                    engine.level,
                    block,
                    adjoint,
                    &trial.feedback(engine, population, pushes),
                );
            }
            let differences = sheets[index][(step as usize - 1) * member.row..].as_chunks_mut().0;
            engine.cells[population].step_back(engine.level, &mut adjoints[index], differences);
        }
        if remaining.iter().all(|&events| events == 0) {
            break;
        }
    }
}
