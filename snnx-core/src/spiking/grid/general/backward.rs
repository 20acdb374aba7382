//! Any neurons, backward: the adjoint of each step on the tape, with EventProp's jump at each spike or BPTT's surrogate.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::{GeneralCells, copy_lanes, set_bits};
use crate::Result;
use crate::algebra::{Machine, VECTOR};
use crate::model::VOLTAGE;
use crate::spiking::Problem;
use crate::spiking::grid::LANES;
use crate::spiking::grid::cells::{Backward, Feedback};
use crate::spiking::grid::log::{Event, EventKind};
use crate::spiking::grid::sensitivity::Sensitivity;

/// Sums in single precision move on to double precision after this many steps.
const SUMMED_STEPS: u32 = 256;

/// What one trial's backward pass found.
#[derive(Default)]
pub struct Unwound {
    /// By tile and step, a row of `g`; on a fine grid, each followed by its change.
    sensitivity: Vec<f32>,
    /// After these it is zero, and not stored.
    pub steps: usize,
    /// By neuron: its first adjoint, then the derivatives by coefficients from its steps, then those from its spikes.
    pub sums: Vec<f64>,
}

impl Unwound {
    /// Fills a block's sensitivity, with changes only if it has room for them.
    pub fn fill(&self, cells: &GeneralCells, level: Level, block: usize, sensitivity: &mut Sensitivity) {
        let (length, (tile, lane)) = (self.sensitivity.len() / cells.tiles(), cells.locate(block * LANES));
        let rows = self.sensitivity[tile * length + lane..].as_chunks().0;
        let stride = (cells.lanes / LANES) << usize::from(cells.is_fine && !sensitivity.has_changes());
        sensitivity.fill(level, self.steps << usize::from(sensitivity.has_changes()), |index| &rows[index * stride]);
    }
}

pub struct Rewinding<'a> {
    cells: &'a GeneralCells,
    level: Level,
    tape: &'a [f32],
    stepper: Machine<'a>,
    /// Works on the few neurons that fired in a step, gathered into one vector.
    jumper: Machine<'a>,
    /// By tile, the rows of the adjoint and the release error.
    adjoints: Vec<f32>,
    /// By tile, the rows of derivatives by coefficients from the last few steps.
    recent: Vec<f32>,
    /// By neuron, one past the slot of its next spike.
    slots: Vec<u32>,
    /// Where the loss reads a trace: the steps that are still to come, each with its `dL/dV`.
    readings: Vec<(u32, Vec<f32>)>,
    unwound: &'a mut Unwound,
}

impl GeneralCells {
    /// The [sums](Unwound) of one neuron.
    #[inline(always)]
    fn sums(&self) -> usize {
        self.system.total + self.programs.by_step + self.system.learned.len()
    }

    /// What a step of a tile left on the tape.
    #[inline(always)]
    fn on_tape<'t>(&self, tape: &'t [f32], step: u32, tile: usize) -> (&'t [f32], &'t [f32]) {
        let [start, level] = self.taped();
        tape[(step as usize * self.tiles() + tile) * (start + level)..][..start + level].split_at(start)
    }
}

impl<'a> Rewinding<'a> {
    /// Goes back through the first `steps`.
    pub fn new(
        cells: &'a GeneralCells,
        level: Level,
        steps: u32,
        tape: &'a [f32],
        feedback: &Feedback,
        problem: &Problem,
        unwound: &'a mut Unwound,
    ) -> Self {
        let (programs, system, padded) = (&cells.programs, &cells.system, cells.tiles() * cells.lanes);
        unwound.steps = steps as usize;
        unwound.sensitivity.resize((padded * cells.clock.steps as usize) << usize::from(cells.is_fine), 0.0);
        unwound.sums.clear();
        unwound.sums.resize(system.size * cells.sums(), 0.0);
        let mut adjoints = vec![0.0; cells.tiles() * cells.kept()];
        for (neuron, error) in feedback.measure_errors.iter().take(system.size).enumerate() {
            adjoints[cells.place(neuron, system.integral())] = error * problem.integral_scale().unwrap_or(0.0) as f32;
        }
        let readings = problem.readings.times().map(|time| cells.clock.nearest(time));
        Self {
            readings: readings.zip(feedback.measure_errors.chunks(system.size).map(Vec::from)).collect(),
            stepper: Machine::new(&programs.backward, level, cells.lanes),
            jumper: Machine::new(&programs.spike, level, VECTOR),
            recent: vec![0.0; padded * programs.by_step],
            slots: feedback.history.spikes.starts()[1..].to_vec(),
            adjoints,
            cells,
            level,
            tape,
            unwound,
        }
    }

    /// Crosses at most a vector of spikes of one step.
    fn jump(&mut self, spikes: &[Event], feedback: &Feedback) {
        let (cells, inputs, system) = (self.cells, &self.cells.programs.inputs, &self.cells.system);
        for (place, spike) in spikes.iter().enumerate() {
            let (neuron, (tile, lane)) = (spike.neuron(), cells.locate(spike.neuron()));
            let sources = [
                (0, cells.on_tape(self.tape, spike.step - 1, tile).0),
                (inputs.adjoint, &self.adjoints[tile * cells.kept()..][..cells.kept()]),
                (inputs.coefficients, cells.loaded(tile).1),
            ];
            for (first, rows) in sources {
                let (inputs, count) = (self.jumper.inputs(first), rows.len() >> cells.lanes.trailing_zeros());
                (0..count).for_each(|row| inputs[row * VECTOR + place] = rows[row * cells.lanes + lane]);
            }
            self.slots[neuron] -= 1;
            self.jumper.inputs(inputs.spike_error)[place] = feedback.spike_errors[self.slots[neuron] as usize];
        }
        let (adjoints, terms) = self.jumper.run().as_chunks::<VECTOR>().0.split_at(system.own);
        for (place, neuron) in spikes.iter().map(Event::neuron).enumerate() {
            for (variable, row) in adjoints.iter().enumerate() {
                self.adjoints[cells.place(neuron, variable)] = row[place];
            }
            self.adjoints[cells.place(neuron, VOLTAGE)] += feedback.pushes[neuron];
            let sums = &mut self.unwound.sums[(neuron + 1) * cells.sums() - terms.len()..];
            sums.iter_mut().zip(terms).for_each(|(sum, row)| *sum += f64::from(row[place]));
        }
    }

    fn add_readings(&mut self, step: u32) {
        while let Some((_, errors)) = self.readings.pop_if(|reading| reading.0 >= step) {
            (0..).zip(errors).for_each(|(neuron, error)| self.adjoints[self.cells.place(neuron, VOLTAGE)] += error);
        }
    }

    /// Under BPTT, the neurons whose surrogate is not zero in a step.
    pub fn list_near(&self, step: u32, near: &mut Vec<usize>) {
        let (cells, reach) = (self.cells, self.cells.surrogate.map_or(0.0, |surrogate| surrogate.reach()));
        near.clear();
        dispatch!(self.level, simd => for tile in 0..cells.tiles() {
            let bits = cells.between(simd, tile, cells.on_tape(self.tape, step, tile).1, [-reach, reach]);
            near.extend(set_bits(bits).map(|lane| tile * cells.lanes + lane));
        });
    }

    /// Goes back through a step, and writes its row of a sheet. Under BPTT `errors` are its spikes' `dL/ds`.
    pub fn step_back_with(&mut self, step: u32, errors: &[f32], sheet: &mut [f32]) {
        self.add_readings(step + 1);
        dispatch!(self.level, _ => self.step_tiles(step, errors, sheet));
        let (cells, count) = (self.cells, self.cells.programs.by_step);
        if step.is_multiple_of(SUMMED_STEPS) {
            for (neuron, sums) in self.unwound.sums.chunks_mut(cells.sums()).enumerate() {
                let (tile, lane) = cells.locate(neuron);
                for (row, sum) in (tile * count..).zip(&mut sums[cells.system.total..][..count]) {
                    *sum += f64::from(std::mem::take(&mut self.recent[row * cells.lanes + lane]));
                }
            }
        }
    }

    #[inline(always)]
    fn step_tiles(&mut self, step: u32, errors: &[f32], sheet: &mut [f32]) {
        let (cells, programs, lanes) = (self.cells, &self.cells.programs, self.cells.lanes);
        for (tile, sheet) in sheet.chunks_mut(lanes).take(cells.tiles()).enumerate() {
            let (adjoints, machine) = (&mut self.adjoints[tile * cells.kept()..][..cells.kept()], &mut self.stepper);
            let (start, level) = cells.on_tape(self.tape, step, tile);
            machine.feed(0, start);
            machine.feed(programs.inputs.level, level);
            if !errors.is_empty() {
                copy_lanes(&mut machine.inputs(programs.inputs.spike_error)[..lanes], &errors[tile * lanes..]);
            }
            machine.feed(programs.inputs.adjoint, adjoints);
            if step as usize + 1 == self.unwound.steps || cells.tiles() > 1 {
                machine.feed(programs.inputs.coefficients, cells.loaded(tile).1);
            }
            let (earlier, outputs) = machine.run().split_at(adjoints.len());
            adjoints.copy_from_slice(earlier);
            let length = lanes << usize::from(cells.is_fine);
            copy_lanes(
                &mut self.unwound.sensitivity[(tile * cells.clock.steps as usize + step as usize) * length..],
                &outputs[..length],
            );
            copy_lanes(sheet, &outputs[if cells.surrogate.is_some() { 0 } else { lanes }..]);
            let sums = &mut self.recent[tile * programs.by_step * lanes..];
            sums.iter_mut().zip(&outputs[2 * lanes..]).for_each(|(sum, term)| *sum += term);
        }
    }
}

impl Backward for Rewinding<'_> {
    fn next_slot(&self, neuron: usize) -> usize {
        self.slots[neuron] as usize - 1
    }

    fn cross(&mut self, events: Range<usize>, feedback: &Feedback) {
        let log = &feedback.history.log;
        // Neurons whose peaks are read do not fire.
        if log.events[events.clone()].first().is_some_and(|event| event.kind == EventKind::Peak) {
            for (peak, share) in log.events[events.clone()].iter().zip(&log.values[events]) {
                self.adjoints[self.cells.place(peak.neuron(), VOLTAGE)] +=
                    share * feedback.measure_errors[peak.neuron()];
            }
        } else {
            log.events[events].chunks(VECTOR).for_each(|spikes| self.jump(spikes, feedback));
        }
    }

    fn step_back(&mut self, step: u32, differences: &mut [f32]) {
        self.step_back_with(step, &[], differences);
    }

    fn finish(&mut self) -> Result<()> {
        self.add_readings(0);
        let cells = self.cells;
        for (neuron, sums) in self.unwound.sums.chunks_mut(cells.sums()).enumerate() {
            (0..cells.system.total)
                .for_each(|variable| sums[variable] = self.adjoints[cells.place(neuron, variable)].into());
            if !sums.iter().all(|sum| sum.is_finite()) {
                return Err(cells.system.diverged("gradient", neuron));
            }
        }
        Ok(())
    }
}
