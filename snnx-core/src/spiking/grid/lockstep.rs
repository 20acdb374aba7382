//! Stages whose neurons are stepped together: cycles, and populations that are not linear and alike.
//!
//! Going back, this finds the errors that the stage's spikes cause within it. With those known, its blocks are as
//! independent as any others, and their gradients take the fast path.

use super::cells::{Backward, Forward};
use super::forward::Trial;
use super::general::{Rewinding, Stepping, Unwound};
use super::log::{Event, EventKind, Log};
use super::rows::{InFlight, SynapseRows, row_length};
use super::{Engine, LANES, Neurons, peaks};
use crate::Result;
use crate::model::VOLTAGE;
use crate::spiking::{Measure, Source, Stage};

/// By member of the stage.
#[derive(Default)]
pub struct Scratch {
    /// The drive from earlier stages going forward; going back, `g[n + 1] - g[n]` or, under BPTT, `g[n]`.
    pub sheets: Vec<Vec<f32>>,
    in_flight: Vec<InFlight>,
    pub tapes: Vec<Vec<f32>>,
}

/// What a forward pass keeps of members that are not linear and alike.
pub enum Keeping<'a> {
    Nothing,
    /// By population, each step's drive, which spares the backward pass the delivery of spikes.
    Drives(&'a mut [Vec<f32>]),
    Tapes,
    /// Instead, of any population: its states before each of some steps, by neuron and variable.
    States(usize, &'a [u32], &'a mut Vec<f64>),
}

/// A population of the stage.
pub struct Member<'a> {
    pub population: usize,
    pub row: usize,
    /// Its synapses onto the stage, each with the member that they reach and that member's `row`.
    pub outgoing: Vec<(&'a SynapseRows, usize, usize)>,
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
    scratch.tapes.resize_with(count, Vec::new);
    for (sheet, &population) in scratch.sheets.iter_mut().zip(&stage.populations) {
        // It only grows, since stages of other sizes share it.
        sheet.resize(sheet.len().max(engine.spans[population] * row(population)), 0.0);
    }
    stage.populations.iter().map(member).collect()
}

/// Runs the stage into `logs`, which are by member. Returns what the loss reads off the voltage, if it does so here.
pub fn forward(
    engine: &Engine,
    stage: &Stage,
    trial: &Trial,
    logs: &mut [Log],
    scratch: &mut super::Scratch,
    mut keeping: Keeping,
) -> Result<Vec<f32>> {
    let (problem, steps, members) =
        (&engine.problem, engine.clock.steps, members(engine, stage, &mut scratch.lockstep));
    let Scratch { sheets, in_flight, tapes } = &mut scratch.lockstep;
    let mut cells: Vec<Box<dyn Forward>> = Vec::new();
    for (index, (&Member { population, row, .. }, tape)) in members.iter().zip(tapes).enumerate() {
        for first in (0..engine.block_count(population)).step_by(2) {
            // Two blocks fill a cache line of the sheet.
            let [left, right, ..] = &mut scratch.drives;
            trial.deliver(engine, population, first, left);
            trial.deliver(engine, population, first + 1, right);
            let pairs = left.iter().zip(&*right).take(steps as usize);
            for (row, (&left, &right)) in sheets[index].chunks_exact_mut(row).zip(pairs) {
                row[first * LANES..][..2 * LANES].copy_from_slice([left, right].as_flattened());
            }
        }
        cells.push(match &engine.neurons[population] {
            Neurons::Linear(cells) => cells.stepping(engine.level),
            Neurons::General(cells) => {
                Box::new(Stepping::new(cells, engine.level, matches!(keeping, Keeping::Tapes).then_some(tape)))
            }
        });
        let incoming = problem.network.incoming(population).filter_map(|(index, _)| engine.rows[index].as_ref());
        in_flight[index].restart(row, incoming);
    }
    let size = |index: usize| problem.systems[members[index].population].size;
    let output = stage.populations.iter().position(|&population| population == problem.network.output);
    let read = |cells: &[Box<dyn Forward + '_>], index: usize, variable| -> Vec<f32> {
        (0..size(index)).map(|neuron| cells[index].value(variable, neuron)).collect()
    };
    let first_voltages = output.map(|index| read(&cells, index, VOLTAGE));

    let mut fired = vec![Vec::new(); members.len()];
    for step in 0..=steps {
        if let Keeping::States(population, wanted, states) = &mut keeping {
            let index = members.iter().position(|member| member.population == *population).expect("it is a member");
            let (system, cell) = (&problem.systems[*population], &problem.cells[*population]);
            let places = (0..system.total).map(|k| cell.as_ref().map_or(k, |cell| cell.place_of(system, k)));
            while wanted.first() == Some(&step) {
                *wanted = &wanted[1..];
                for neuron in 0..system.size {
                    states.extend(places.clone().map(|place| f64::from(cells[index].value(place, neuron))));
                }
            }
        }
        if step == steps {
            break;
        }
        for (index, (&Member { population, row, .. }, log)) in members.iter().zip(&mut *logs).enumerate() {
            let (drive, earlier) = (&mut sheets[index][step as usize * row..][..row], log.events.len());
            if !stage.inner.is_empty() {
                in_flight[index].land(engine.level, &engine.quanta[population], drive);
            }
            if let (Keeping::Drives(drives), None) = (&mut keeping, &problem.cells[population]) {
                drives[population].reserve_exact((steps - step) as usize * row);
                drives[population].extend_from_slice(drive);
            }
            cells[index].step(step, drive, &mut scratch.recent, log);
            list_spikes(&log.events[earlier..], &mut fired[index]);
            problem.check_spikes(super::BUDGET, population, log.events.len() / 2)?;
        }
        for (member, fired) in members.iter().zip(&fired) {
            for &(rows, target, _) in &member.outgoing {
                rows.scatter(engine.level, fired, &mut in_flight[target]);
            }
        }
    }

    for (index, (member, cells)) in members.iter().zip(&cells).enumerate() {
        let is_lost = |&neuron: &usize| (0..cells.variables()).any(|k| !cells.value(k, neuron).is_finite());
        if let Some(neuron) = (0..size(index)).find(is_lost) {
            return Err(problem.systems[member.population].diverged("state", neuron));
        }
    }
    Ok(match (output.zip(first_voltages), problem.integral_scale()) {
        (Some((index, _)), Some(scale)) => {
            read(&cells, index, problem.integral()).into_iter().map(|integral| scale as f32 * integral).collect()
        }
        (Some((index, first)), None) if problem.loss.measure() == Measure::Max => peaks::log_sheet(
            &first,
            &sheets[index][..steps as usize * members[index].row],
            members[index].row,
            problem.surrogate.is_none(),
            &mut logs[index],
        ),
        (Some((index, first)), None) => {
            let at = |time| match engine.clock.nearest(time).checked_sub(1) {
                Some(step) => &sheets[index][step as usize * members[index].row..][..first.len()],
                None => &first,
            };
            problem.readings.times().flat_map(at).copied().collect()
        }
        _ => Vec::new(),
    })
}

fn list_spikes(events: &[Event], neurons: &mut Vec<usize>) {
    neurons.clear();
    neurons.extend(events.iter().filter(|event| event.kind == EventKind::Spike).map(Event::neuron));
}

/// Readies the stage to go back through its first `steps`: fills the tapes, and clears the sheets from there on.
pub fn tape<'a>(
    engine: &'a Engine,
    stage: &Stage,
    trial: &Trial,
    steps: u32,
    scratch: &mut super::Scratch,
) -> Result<Vec<Member<'a>>> {
    if engine.has_general(stage) && trial.drives.is_empty() {
        forward(engine, stage, trial, &mut vec![Log::default(); stage.populations.len()], scratch, Keeping::Tapes)?;
    }
    let members = members(engine, stage, &mut scratch.lockstep);
    let Scratch { sheets, tapes, .. } = &mut scratch.lockstep;
    for ((&Member { population, row, .. }, sheet), tape) in members.iter().zip(sheets).zip(tapes) {
        sheet[steps as usize * row..engine.spans[population] * row].fill(0.0);
        if let (Neurons::General(cells), Some(drives)) = (&engine.neurons[population], trial.drives.get(population)) {
            Stepping::new(cells, engine.level, Some(tape)).replay(drives.chunks(row).take(steps as usize));
        }
    }
    Ok(members)
}

/// Adds to each of the stage's spikes the error from its arrivals within the stage.
/// Members that are not linear and alike also fill their `unwound`.
pub fn backward(
    engine: &Engine,
    stage: &Stage,
    trial: &mut Trial,
    pushes: &[Vec<f32>],
    unwound: &mut [Unwound],
    scratch: &mut super::Scratch,
) -> Result<()> {
    let (problem, needs_tapes) = (&engine.problem, engine.has_general(stage));
    // Unless the loss reads the voltage throughout, every adjoint is zero after the stage's last event.
    let end = |&population: &usize| match problem.measure_of(population) {
        Some(Measure::Mean | Measure::ExpWeighted | Measure::Trace) => engine.clock.steps,
        _ => trial.histories[population].log.events.last().map_or(0, |event| event.step),
    };
    let steps = stage.populations.iter().map(end).max().unwrap_or(0);
    let members = tape(engine, stage, trial, steps, scratch)?;
    let Scratch { sheets, tapes, .. } = &mut scratch.lockstep;
    let mut cells: Vec<Box<dyn Backward>> = Vec::new();
    for ((&Member { population, .. }, tape), unwound) in members.iter().zip(&*tapes).zip(unwound) {
        let feedback = trial.feedback(engine, population, pushes);
        cells.push(match &engine.neurons[population] {
            Neurons::Linear(cells) => cells.rewinding(engine.level, &feedback),
            Neurons::General(cells) => {
                Box::new(Rewinding::new(cells, engine.level, steps, tape, &feedback, problem, unwound))
            }
        });
    }
    let mut remaining: Vec<usize> =
        members.iter().map(|member| trial.histories[member.population].log.events.len()).collect();

    let (mut fired, mut changes) = (Vec::new(), Vec::new());
    for step in (0..=steps).rev() {
        for (index, member) in members.iter().enumerate() {
            let (population, end) = (member.population, remaining[index]);
            let events = &trial.histories[population].log.events;
            remaining[index] -= events[..end].iter().rev().take_while(|event| event.step == step).count();
            list_spikes(&events[remaining[index]..end], &mut fired);
            for &(rows, target, row) in &member.outgoing {
                rows.gather(engine.level, &fired, &sheets[target][step as usize * row..], &mut changes);
                for (&neuron, change) in fired.iter().zip(&changes) {
                    trial.spike_errors[population][cells[index].next_slot(neuron)] +=
                        change.total() * engine.clock.steps_per_ms;
                }
            }
            cells[index].cross(remaining[index]..end, &trial.feedback(engine, population, pushes));
            if let Some(earlier) = step.checked_sub(1) {
                cells[index].step_back(earlier, &mut sheets[index][earlier as usize * member.row..][..member.row]);
            }
        }
        if !needs_tapes && remaining.iter().all(|&events| events == 0) {
            break;
        }
    }
    cells.iter_mut().try_for_each(|cells| cells.finish())
}
