//! Where each part of a network lies in the device's buffers.

use snnx_core::Result;
use snnx_core::model::{Cell, System};
use snnx_core::spiking::grid::{Clock, Stepped};
use snnx_core::spiking::{Problem, Source, Stage};

use crate::Gpu;

/// As in the shaders.
pub const LANES: usize = 8;
pub const THREADS: usize = 256;
pub const NEURON_THREADS: usize = 64;
/// The chunks of trials that sum gradients side by side, and the synapses that all may have together.
const MAX_CHUNKS: usize = 24;
const MAX_PARTIAL_SUMS: usize = 1 << 24;
/// More would leave room for too few workgroups at once.
const MAX_TILE: usize = 1535;
const MAX_CYCLE_THREADS: usize = 512;
const MAX_SOURCE_THREADS: usize = 768;
/// The step of a slot that holds no spike: later than any, with room to add a delay.
pub const NEVER: u32 = 1 << 30;

pub struct Layout {
    pub problem: Problem,
    pub cells: Vec<Cell>,
    pub clock: Clock,
    /// By population, its first neuron among all; then their number. The inputs and one pseudo-neuron come first.
    pub first_neuron: Vec<usize>,
    /// By population, its first column in its stage's sheet.
    pub column: Vec<usize>,
    /// By projection, its first synapse; then their number. Likewise for their targets.
    pub first_synapse: Vec<usize>,
    pub first_total: Vec<usize>,
    /// The columns of the widest stage.
    pub sheet_width: usize,
    /// The steps of a block that workgroup memory holds.
    pub tile: usize,
    pub chunks: usize,
    /// The most neuron variables that a firing population has, and the numbers in a spike's record.
    pub variables: usize,
    pub record: usize,
}

/// How one workgroup holds a cycle.
pub struct CyclePlan {
    pub width: usize,
    pub threads: usize,
    pub ring: usize,
}

fn running_sums(start: usize, sizes: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut sums = vec![start];
    sizes.for_each(|size| sums.push(sums[sums.len() - 1] + size));
    sums
}

/// The threads of a workgroup that takes a source each, and the number of such workgroups.
pub fn share_sources(sources: usize, gpu: &Gpu) -> (usize, usize) {
    let groups = sources.div_ceil(MAX_SOURCE_THREADS.min(gpu.most_threads()));
    (sources.div_ceil(groups).next_multiple_of(32).max(NEURON_THREADS), groups)
}

/// Each population's matrices, or why the GPU cannot run one.
pub fn supported_cells(problem: &Problem) -> Result<Vec<Cell>> {
    let cell = |(cell, system): (&Option<Cell>, &System)| {
        let kind = match (system.is_linear, system.tensors.is_empty()) {
            (false, _) => "nonlinear models",
            (true, false) => "model parameters that are learned or differ between neurons",
            (true, true) => "models with more than 4 variables in the neuron or in the synapse",
        };
        cell.clone().ok_or_else(|| system.error(format!("the GPU does not run {kind}")))
    };
    problem.cells.iter().zip(&problem.systems).map(cell).collect()
}

impl Layout {
    pub fn new(problem: Problem, dt: f64, gpu: &Gpu) -> Result<Self> {
        let (clock, network) = (Clock::new(problem.duration, dt), &problem.network);
        let width = |population: usize| network.populations[population].size.next_multiple_of(LANES);
        let (mut column, mut sheet_width) = (vec![0; network.populations.len()], 0);
        for stage in &problem.stages {
            let starts = running_sums(0, stage.populations.iter().map(|&population| width(population)));
            stage.populations.iter().zip(&starts).for_each(|(&population, &start)| column[population] = start);
            sheet_width = sheet_width.max(starts[stage.populations.len()]);
        }
        let first_synapse =
            running_sums(0, network.projections.iter().map(|link| network.size_of(link.from) * width(link.to)));
        let synapses = first_synapse[network.projections.len()];
        if synapses * size_of::<[f32; 4]>() > gpu.largest_buffer() {
            let most = gpu.largest_buffer() / size_of::<[f32; 4]>();
            return Err(
                gpu.error(format!("can hold {most} synapses, and the network has {synapses}; use `--device cpu`"))
            );
        }

        let cells = supported_cells(&problem)?;
        let firing = || cells.iter().filter(|cell| cell.firing.is_some());
        let variables = firing().map(|cell| cell.shape.neuron).max().unwrap_or(1);
        let holds = firing().any(|cell| Stepped::new(cell, &clock).hold > 0);
        let workgroup_steps = gpu.limits.max_compute_workgroup_storage_size as usize / size_of::<[f32; LANES]>() - 3;
        let steps = clock.steps as usize;
        Ok(Self {
            first_neuron: running_sums(
                network.inputs + 1,
                network.populations.iter().map(|population| population.size),
            ),
            first_total: running_sums(0, network.projections.iter().map(|link| width(link.to))),
            tile: steps.div_ceil(steps.div_ceil(workgroup_steps.min(MAX_TILE))),
            chunks: (MAX_PARTIAL_SUMS.min(gpu.largest_buffer() / size_of::<[f32; 2]>()) / synapses)
                .clamp(1, MAX_CHUNKS.min(problem.batch_size)),
            record: variables * (2 + usize::from(holds)),
            column,
            first_synapse,
            sheet_width,
            variables,
            cells,
            clock,
            problem,
        })
    }

    /// A population's neurons, padded to whole blocks.
    pub fn width(&self, population: usize) -> usize {
        self.problem.network.populations[population].size.next_multiple_of(LANES)
    }

    pub fn neurons(&self) -> usize {
        self.first_neuron[self.problem.cells.len()]
    }

    pub fn synapses(&self) -> usize {
        self.first_synapse[self.problem.network.projections.len()]
    }

    pub fn outputs(&self) -> usize {
        self.problem.network.populations[self.problem.network.output].size
    }

    /// A source's first neuron among all, and its first column.
    pub fn place_of(&self, source: Source) -> (usize, usize) {
        match source {
            Source::Input => (0, 0),
            Source::Population(index) => (self.first_neuron[index], self.column[index]),
        }
    }

    pub fn plan_cycle(&self, stage: &Stage, gpu: &Gpu) -> Result<CyclePlan> {
        let width: usize = stage.populations.iter().map(|&population| self.width(population)).sum();

        let threads = width.next_multiple_of(32).min(MAX_CYCLE_THREADS.min(gpu.most_threads()));
        // Beside the ring there is a word for each thread, a list of columns, and two counts with their padding.
        let words = gpu.limits.max_compute_workgroup_storage_size as usize / 4 - threads - 16;
        if words / width < 2 {
            return Err(gpu.error(format!(
                "can hold a cycle of {} neurons, and this one has {width}; use `--device cpu`",
                words / 2
            )));
        }
        Ok(CyclePlan { width, threads, ring: (words / width - 1).min(self.clock.steps as usize) })
    }
}
