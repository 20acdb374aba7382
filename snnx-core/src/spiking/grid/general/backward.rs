//! Any neurons, backward: the adjoint of each step on the tape, and EventProp's jump at each spike.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::{GeneralCells, Tile, VECTORS, WIDTH, copy_lanes, feed};
use crate::Result;
use crate::algebra::{Machine, VECTOR};
use crate::model::VOLTAGE;
use crate::spiking::grid::LANES;
use crate::spiking::grid::cells::{Backward, Feedback};
use crate::spiking::grid::log::{Event, EventKind};
use crate::spiking::grid::sensitivity::Sensitivity;

/// Sums in single precision move on to double precision after this many steps.
const SUMMED_STEPS: u32 = 256;

/// What one trial's backward pass found.
#[derive(Default)]
pub struct Unwound {
    /// By tile and step, `g`; on a fine grid, each followed by its change.
    sensitivity: Vec<Tile>,
    /// By neuron: its first adjoint, then the derivatives by coefficients from its steps, then those from its spikes.
    pub sums: Vec<f64>,
}

impl Unwound {
    /// Fills a block's sensitivity.
    pub fn fill(&self, cells: &GeneralCells, level: Level, block: usize, sensitivity: &mut Sensitivity) {
        let (length, first) = (self.sensitivity.len() / cells.tiles(), block * LANES);
        let tiles = &self.sensitivity[first / WIDTH * length..][..length];
        sensitivity.fill(level, length, |index| &tiles[index].lanes().as_chunks().0[first % WIDTH / LANES]);
    }
}

pub struct Rewinding<'a> {
    cells: &'a GeneralCells,
    level: Level,
    tape: &'a [Tile],
    stepper: Machine<'a, VECTORS>,
    /// Works on the few neurons that fired in a step, gathered into one vector.
    jumper: Machine<'a, 1>,
    /// By tile, the adjoint and the release error.
    adjoints: Vec<Tile>,
    /// By tile, the derivatives by coefficients from the last few steps.
    recent: Vec<Tile>,
    /// By neuron, one past the slot of its next spike.
    slots: Vec<u32>,
    unwound: &'a mut Unwound,
}

impl<'a> Rewinding<'a> {
    /// `integral_scale` is the measure per unit of the integral, where the loss reads one.
    pub fn new(
        cells: &'a GeneralCells,
        level: Level,
        tape: &'a [Tile],
        feedback: &Feedback,
        integral_scale: Option<f64>,
        unwound: &'a mut Unwound,
    ) -> Self {
        let (programs, system, tiles) = (&cells.programs, &cells.system, cells.tiles());
        unwound
            .sensitivity
            .resize((tiles * cells.clock.steps as usize) << usize::from(cells.is_fine), Tile::splat(0.0));
        unwound.sums.clear();
        unwound.sums.resize(system.size * (system.total + programs.by_step + system.learned.len()), 0.0);
        let mut rewinding = Self {
            stepper: Machine::new(&programs.backward, level),
            jumper: Machine::new(&programs.spike, level),
            adjoints: vec![Tile::splat(0.0); tiles * programs.inputs.drive],
            recent: vec![Tile::splat(0.0); tiles * programs.by_step],
            slots: feedback.history.spikes.starts()[1..].to_vec(),
            cells,
            level,
            tape,
            unwound,
        };
        for (neuron, error) in feedback.measure_errors.iter().take(system.size).enumerate() {
            *rewinding.adjoint(neuron, system.integral()) = error * integral_scale.unwrap_or(0.0) as f32;
        }
        rewinding
    }

    #[inline(always)]
    fn adjoint(&mut self, neuron: usize, variable: usize) -> &mut f32 {
        &mut self.adjoints[neuron / WIDTH * self.cells.programs.inputs.drive + variable].lanes_mut()[neuron % WIDTH]
    }

    #[inline(always)]
    fn sums(&mut self, neuron: usize) -> &mut [f64] {
        let count = self.cells.system.total + self.cells.programs.by_step + self.cells.system.learned.len();
        &mut self.unwound.sums[neuron * count..][..count]
    }

    /// What a step of a tile left on the tape.
    #[inline(always)]
    fn taped(&self, step: u32, tile: usize) -> &'a [Tile] {
        &self.tape[(step as usize * self.cells.tiles() + tile) * self.cells.taped()..][..self.cells.taped()]
    }

    /// Crosses at most a vector of spikes of one step.
    fn jump(&mut self, spikes: &[Event], feedback: &Feedback) {
        let (cells, inputs, system) = (self.cells, &self.cells.programs.inputs, &self.cells.system);
        for (place, spike) in spikes.iter().enumerate() {
            let (neuron, tile) = (spike.neuron(), spike.neuron() / WIDTH);
            let (taped, adjoints) =
                (self.taped(spike.step - 1, tile), &self.adjoints[tile * inputs.drive..][..inputs.drive]);
            for (first, tiles) in [(0, taped), (inputs.adjoint, adjoints), (inputs.coefficients, cells.loaded(tile).1)]
            {
                for (input, tile) in self.jumper.inputs()[first..].iter_mut().zip(tiles) {
                    input.0[0][place] = tile.lanes()[neuron % WIDTH];
                }
            }
            self.slots[neuron] -= 1;
            self.jumper.inputs()[inputs.spike_error].0[0][place] = feedback.spike_errors[self.slots[neuron] as usize];
        }
        self.jumper.run();
        for (place, neuron) in spikes.iter().map(Event::neuron).enumerate() {
            for variable in 0..system.own {
                *self.adjoint(neuron, variable) = self.jumper.output(variable).0[0][place];
            }
            *self.adjoint(neuron, VOLTAGE) += feedback.pushes[neuron];
            for learned in 0..system.learned.len() {
                let term = self.jumper.output(system.own + learned).0[0][place];
                self.sums(neuron)[system.total + cells.programs.by_step + learned] += f64::from(term);
            }
        }
    }

    #[inline(always)]
    fn step_tiles(&mut self, step: u32, differences: &mut [f32]) {
        let (cells, programs, kept) = (self.cells, &self.cells.programs, self.cells.programs.inputs.drive);
        for (tile, differences) in differences.chunks_mut(WIDTH).take(cells.tiles()).enumerate() {
            let (taped, machine) = (self.taped(step, tile), &mut self.stepper);
            let adjoints = &mut self.adjoints[tile * kept..][..kept];
            feed(machine, &programs.backward, 0, taped);
            feed(machine, &programs.backward, programs.inputs.adjoint, adjoints);
            if step + 1 == cells.clock.steps || cells.tiles() > 1 {
                feed(machine, &programs.backward, programs.inputs.coefficients, cells.loaded(tile).1);
            }
            machine.run();
            adjoints.iter_mut().enumerate().for_each(|(output, adjoint)| *adjoint = *machine.output(output));
            let count = 1 + usize::from(cells.is_fine);
            let place = (tile * cells.clock.steps as usize + step as usize) * count;
            for (output, stored) in (kept..).zip(&mut self.unwound.sensitivity[place..][..count]) {
                *stored = *machine.output(output);
            }
            copy_lanes(differences, machine.output(kept + 1).lanes());
            for (output, sums) in (kept + 2..).zip(&mut self.recent[tile * programs.by_step..][..programs.by_step]) {
                sums.lanes_mut().iter_mut().zip(machine.output(output).lanes()).for_each(|(sum, term)| *sum += term);
            }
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
                *self.adjoint(peak.neuron(), VOLTAGE) += share * feedback.measure_errors[peak.neuron()];
            }
        } else {
            log.events[events].chunks(VECTOR).for_each(|spikes| self.jump(spikes, feedback));
        }
    }

    fn step_back(&mut self, step: u32, differences: &mut [f32]) {
        dispatch!(self.level, _ => self.step_tiles(step, differences));
        let (system, count) = (&self.cells.system, self.cells.programs.by_step);
        if step.is_multiple_of(SUMMED_STEPS) {
            for (neuron, index) in (0..system.size).flat_map(|neuron| (0..count).map(move |index| (neuron, index))) {
                let sum = std::mem::take(&mut self.recent[neuron / WIDTH * count + index].lanes_mut()[neuron % WIDTH]);
                self.sums(neuron)[system.total + index] += f64::from(sum);
            }
        }
    }

    fn finish(&mut self) -> Result<()> {
        let system = &self.cells.system;
        for neuron in 0..system.size {
            for variable in 0..system.total {
                self.sums(neuron)[variable] = f64::from(*self.adjoint(neuron, variable));
            }
            if !self.sums(neuron).iter().all(|sum| sum.is_finite()) {
                return Err(system.diverged("gradient", neuron));
            }
        }
        Ok(())
    }
}
