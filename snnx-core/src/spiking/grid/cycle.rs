//! Populations that feed each other, which must be stepped together.
//!
//! Going back, this finds only the errors that the cycle's spikes cause within it. With those known,
//! its blocks are as independent as any others, and their gradients take the fast path.

use super::cells::{BlockAdjoint, BlockState};
use super::forward::Trial;
use super::log::{Event, EventKind};
use super::rows::{InFlight, SynapseRows, row_length};
use super::{Engine, LANES};
use crate::Result;
use crate::spiking::{Source, Stage};

/// By member of the stage.
#[derive(Default)]
pub struct Scratch {
    /// The drive from earlier stages going forward, `g[n + 1] - g[n]` going back.
    sheets: Vec<Vec<f32>>,
    in_flight: Vec<InFlight>,
}

/// A population of the stage.
struct Member<'a> {
    population: usize,
    row: usize,
    /// Its synapses onto the stage, each with the member that they reach and that member's `row`.
    outgoing: Vec<(&'a SynapseRows, usize, usize)>,
}

/// The stage's members, for whom `scratch` gets sheets of the right size.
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
    scratch.in_flight.resize_with(count, InFlight::default);
    for (sheet, &population) in scratch.sheets.iter_mut().zip(&stage.populations) {
        sheet.resize(engine.spans[population] * row(population), 0.0);
    }
    stage.populations.iter().map(member).collect()
}

pub fn forward(engine: &Engine, stage: &Stage, trial: &mut Trial, scratch: &mut super::Scratch) -> Result<()> {
    let members = members(engine, stage, &mut scratch.cycle);
    let Scratch { sheets, in_flight } = &mut scratch.cycle;
    let mut states: Vec<Vec<BlockState>> = Vec::new();
    for (index, &Member { population, row, .. }) in members.iter().enumerate() {
        let blocks = engine.block_count(population);
        for first in (0..blocks).step_by(2) {
            // Two blocks fill a cache line of the sheet.
            let [left, right, ..] = &mut scratch.drives;
            trial.deliver(engine, population, first, left);
            trial.deliver(engine, population, first + 1, right);
            let pairs = left.iter().zip(&*right).take(engine.clock.steps as usize);
            for (row, (&left, &right)) in sheets[index].chunks_exact_mut(row).zip(pairs) {
                row[first * LANES..][..2 * LANES].copy_from_slice([left, right].as_flattened());
            }
        }
        states.push(vec![engine.cells[population].start(); blocks]);
        let incoming = engine.problem.network.incoming(population).filter_map(|(index, _)| engine.rows[index].as_ref());
        in_flight[index].restart(row, incoming);
    }

    let mut fired = vec![Vec::new(); members.len()];
    for step in 0..engine.clock.steps {
        for (index, &Member { population, row, .. }) in members.iter().enumerate() {
            let (drive, log) = (&mut sheets[index][step as usize * row..][..row], &mut trial.histories[population].log);
            in_flight[index].land(engine.level, &engine.quanta[population], drive);
            let earlier = log.events.len();
            engine.cells[population].step(
                engine.level,
                step,
                &mut states[index],
                drive.as_chunks().0,
                &mut scratch.recent,
                log,
            );
            list_spikes(&log.events[earlier..], &mut fired[index]);
            engine.problem.check_spikes(super::BUDGET, population, log.events.len() / 2)?;
        }
        for (member, fired) in members.iter().zip(&fired) {
            for &(rows, target, _) in &member.outgoing {
                rows.scatter(engine.level, fired, &mut in_flight[target]);
            }
        }
    }

    for (member, states) in members.iter().zip(&states) {
        trial.read_integrals(engine, member.population, states);
        trial.finish_population(engine, member.population)?;
    }
    Ok(())
}

fn list_spikes(events: &[Event], neurons: &mut Vec<usize>) {
    neurons.clear();
    neurons.extend(events.iter().filter(|event| event.kind == EventKind::Spike).map(Event::neuron));
}

/// Adds to each of the stage's spikes the error from its arrivals within the stage.
pub fn backward(engine: &Engine, stage: &Stage, trial: &mut Trial, pushes: &[Vec<f32>], scratch: &mut Scratch) {
    let members = members(engine, stage, scratch);
    let sheets = &mut scratch.sheets;
    for (sheet, member) in sheets.iter_mut().zip(&members) {
        sheet[engine.clock.steps as usize * member.row..].fill(0.0);
    }
    let at_end = |member: &Member| -> Vec<BlockAdjoint> {
        let feedback = trial.feedback(engine, member.population, pushes);
        (0..engine.block_count(member.population))
            .map(|block| engine.cells[member.population].end(block, &feedback))
            .collect()
    };
    let mut adjoints: Vec<_> = members.iter().map(at_end).collect();
    let mut remaining: Vec<usize> =
        members.iter().map(|member| trial.histories[member.population].log.events.len()).collect();

    let (mut fired, mut changes) = (Vec::new(), Vec::new());
    for step in (1..=engine.clock.steps).rev() {
        for (index, member) in members.iter().enumerate() {
            let (population, end) = (member.population, remaining[index]);
            let events = &trial.histories[population].log.events;
            remaining[index] -= events[..end].iter().rev().take_while(|event| event.step == step).count();
            list_spikes(&events[remaining[index]..end], &mut fired);
            for &(rows, target, row) in &member.outgoing {
                rows.gather(engine.level, &fired, &sheets[target][step as usize * row..], &mut changes);
                for (&neuron, change) in fired.iter().zip(&changes) {
                    let slot = adjoints[index][neuron / LANES].cursors[neuron % LANES].slot as usize - 1;
                    trial.spike_errors[population][slot] += change * engine.clock.steps_per_ms;
                }
            }
            let feedback = trial.feedback(engine, population, pushes);
            engine.cells[population].cross(engine.level, &mut adjoints[index], remaining[index]..end, &feedback);
            let differences = sheets[index][(step as usize - 1) * member.row..].as_chunks_mut().0;
            engine.cells[population].step_back(engine.level, &mut adjoints[index], differences);
        }
        if remaining.iter().all(|&events| events == 0) {
            break;
        }
    }
}
