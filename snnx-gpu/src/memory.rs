//! The device's buffers. `buffers.wgsl` says what each holds.

use snnx_core::Result;
use wgpu::{Buffer, BufferUsages};

use crate::Gpu;
use crate::kernels::MAX_WORKGROUPS;
use crate::layout::Layout;
use crate::program::Program;
use crate::transfer::{Output, PartHeader, TALLY_HEAD, UpdateRecord};

/// The room for spikes at first, per neuron and trial.
const FIRST_SPIKES: usize = 8;

/// What a part of a batch has room for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Room {
    pub trials: usize,
    pub input_slots: usize,
    /// For the spikes of the network itself.
    pub slots: usize,
}

/// The buffers whose size follows from the network.
pub struct Lasting {
    pub part: Buffer,
    pub synapses: Buffer,
    pub moments: Buffer,
    pub sums: Buffer,
    pub totals: Buffer,
    pub outputs: Buffer,
    pub tallies: Buffer,
    /// For `tallies`, then `outputs`.
    pub staging: Buffer,
}

/// The buffers whose size follows from the [`Room`].
pub struct Working {
    pub room: Room,
    pub ranges: Buffer,
    pub steps: Buffer,
    /// Those that only kernels touch.
    others: [Buffer; 3],
    pub bound: Vec<wgpu::BindGroup>,
}

/// `None` if the device is out of memory.
fn allocate<const COUNT: usize>(gpu: &Gpu, sizes: [usize; COUNT]) -> Option<[Buffer; COUNT]> {
    let usage = BufferUsages::STORAGE | BufferUsages::UNIFORM | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
    let create = |size: usize| {
        let scope = gpu.device.push_error_scope(wgpu::ErrorFilter::OutOfMemory);
        let buffer = gpu.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: size.max(16) as u64,
            usage,
            mapped_at_creation: false,
        });
        pollster::block_on(scope.pop()).is_none().then_some(buffer)
    };
    if sizes.iter().any(|&size| size > gpu.largest_buffer()) {
        return None;
    }
    sizes.into_iter().map(create).collect::<Option<Vec<_>>>()?.try_into().ok()
}

impl Lasting {
    pub fn new(layout: &Layout, gpu: &Gpu) -> Result<Self> {
        let (synapses, projections) = (layout.synapses(), layout.problem.network.projections.len());
        let outputs = layout.problem.batch_size * layout.outputs() * size_of::<Output>();
        let tallies = 4 * (TALLY_HEAD + 3 * layout.neurons());
        let part = size_of::<PartHeader>() + 2 * projections * size_of::<UpdateRecord>();
        let sizes = [
            part,
            8 * synapses,
            16 * synapses,
            8 * synapses * layout.chunks,
            8 * layout.first_total[projections],
            outputs,
            tallies,
        ];
        let staging = gpu.staging(tallies + outputs);
        let [part, synapses, moments, sums, totals, outputs, tallies] = allocate(gpu, sizes)
            .ok_or_else(|| gpu.error("has too little memory for this network; use `--device cpu`"))?;
        Ok(Self { part, synapses, moments, sums, totals, outputs, tallies, staging })
    }
}

impl Room {
    /// For a whole batch, if its sheet fits.
    pub fn first(layout: &Layout, gpu: &Gpu) -> Self {
        let fitting = (gpu.largest_buffer() / sheet_bytes(layout, 1)).clamp(1, MAX_WORKGROUPS);
        let batch = layout.problem.batch_size;
        let trials = batch.div_ceil(batch.div_ceil(fitting));
        Self { trials, input_slots: 0, slots: FIRST_SPIKES * trials * (layout.neurons() - layout.first_neuron[0]) }
    }

    /// `None` for a single trial.
    pub fn halved(self) -> Option<Self> {
        (self.trials > 1).then_some(Self { trials: self.trials.div_ceil(2), input_slots: 0, slots: self.slots / 2 })
    }
}

fn sheet_bytes(layout: &Layout, trials: usize) -> usize {
    4 * trials * layout.sheet_width * layout.clock.steps as usize
}

impl Working {
    /// `None` if the device has no such room.
    pub fn new(room: Room, layout: &Layout, lasting: &Lasting, program: &Program, gpu: &Gpu) -> Option<Self> {
        let room =
            Room { input_slots: room.input_slots.next_multiple_of(4), slots: room.slots.next_multiple_of(4), ..room };
        let (ranges, steps) = (8 * room.trials * layout.neurons(), 4 * (room.input_slots + room.slots + 4));
        let [sheet, ranges, steps, errors, records] = allocate(
            gpu,
            [sheet_bytes(layout, room.trials), ranges, steps, 4 * room.slots, 4 * layout.record * room.slots],
        )?;
        let Lasting { part, synapses, moments, sums, totals, outputs, tallies, .. } = lasting;
        let bound = program.bind(
            gpu,
            [part, synapses, moments, sums, totals, outputs, tallies, &sheet, &ranges, &steps, &errors, &records],
        );
        Some(Self { room, ranges, steps, others: [sheet, errors, records], bound })
    }

    /// Gives the memory back now, so that larger buffers need not lie beside these.
    pub fn free(self, gpu: &Gpu) {
        [self.ranges, self.steps].iter().chain(&self.others).for_each(Buffer::destroy);
        gpu.queue.submit([]);
        // A failure here shows at the next fetch.
        _ = gpu.device.poll(wgpu::PollType::wait_indefinitely());
    }
}
