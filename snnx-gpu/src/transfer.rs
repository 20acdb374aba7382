//! The records of `common.wgsl` as the CPU sees them, and tensors to and from the device's layout.

use bytemuck::{Pod, Zeroable};
use snnx_core::data::Batch;
use snnx_core::spiking::Network;
use snnx_core::train::{Activity, Method, Report, Tensor, Update};

use crate::layout::Layout;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct PartHeader {
    pub trials: u32,
    pub first_trial: u32,
    pub batch_size: u32,
    pub tallies: u32,
    pub input_slots: u32,
    pub capacity: u32,
    pub two: u32,
    pub padding: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct UpdateRecord {
    method: u32,
    rate: f32,
    weight_decay: f32,
    epsilon: f32,
    keep: [f32; 2],
    take: [f32; 2],
    corrections: [f32; 2],
    range: [f32; 2],
}

impl UpdateRecord {
    pub fn new(update: Option<Update>) -> Self {
        let Some(update) = update else { return Self::zeroed() };
        let (method, keep, epsilon) = match update.method {
            Method::Adam { betas, epsilon } => (1, betas, epsilon),
            Method::Sgd { momentum } => (2, [momentum, 0.0], 0.0),
        };
        let single = |pair: [f64; 2]| pair.map(|value| (value as f32).clamp(f32::MIN, f32::MAX));
        // Rounded inwards, or a clamped value would lie outside its range in the checkpoint.
        let [least, most] = single(update.range.into());
        let least = if f64::from(least) < update.range.0 { least.next_up() } else { least };
        let most = if f64::from(most) > update.range.1 { most.next_down() } else { most };
        Self {
            method,
            rate: update.rate as f32,
            weight_decay: update.weight_decay as f32,
            epsilon: epsilon as f32,
            keep: single(keep),
            take: single(keep.map(|kept| 1.0 - kept)),
            corrections: single(update.corrections),
            range: [least, most],
        }
    }
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Output {
    measure: f32,
    device_only: [u32; 3],
}

/// The words of `Tallies` before those of the neurons.
pub const TALLY_HEAD: usize = 4;

/// What comes back after a batch: `tallies`, then `outputs`.
pub struct Results(pub Vec<u32>);

impl Results {
    /// The slots that a part needed, if it had too few.
    pub fn shortage(&self) -> Option<usize> {
        (self.0[1] > 0).then_some(self.0[1] as usize)
    }

    pub fn broken_tensor(&self) -> Option<usize> {
        (self.0[2] as usize).checked_sub(1)
    }

    pub fn cut_short(&self) -> bool {
        self.0[3] > 0
    }

    pub fn report(&self, layout: &Layout, batch: &Batch) -> Report {
        let (neurons, outputs) = self.0[TALLY_HEAD..].split_at(3 * layout.neurons());
        let activity = |ends: &[usize]| {
            let counts = |which: usize| {
                neurons.as_chunks::<3>().0[ends[0]..ends[1]].iter().map(move |counts| u64::from(counts[which]))
            };
            Activity { spikes: counts(0).collect(), silent_trials: counts(1).collect(), grazing: counts(2).sum() }
        };
        let outcome = |(position, outputs): (usize, &[Output])| {
            let mut measures: Vec<f64> = outputs.iter().map(|output| output.measure.into()).collect();
            layout.problem.score(&mut measures, batch, position)
        };
        Report {
            outcomes: bytemuck::cast_slice(outputs)
                .chunks(layout.outputs())
                .take(batch.size())
                .enumerate()
                .map(outcome)
                .collect(),
            activity: layout.first_neuron.windows(2).map(activity).collect(),
        }
    }
}

/// A tensor's place in a buffer that has one entry for each synapse, as (projection, weight 0 or delay 1).
pub fn place_of(tensor: usize) -> (usize, usize) {
    let projection = tensor / 2;
    (projection, usize::from(tensor == Network::delay_tensor(projection)))
}

/// Writes a tensor into one field of its projection's entries.
pub fn pack<const FIELDS: usize>(
    layout: &Layout,
    projection: usize,
    field: usize,
    tensor: &Tensor,
    entries: &mut [[f32; FIELDS]],
) {
    let width = layout.width(layout.problem.network.projections[projection].to);
    for (row, entries) in tensor.rows().into_iter().zip(entries[layout.first_synapse[projection]..].chunks_mut(width)) {
        row.iter().zip(entries).for_each(|(&value, entry)| entry[field] = value as f32);
    }
}

pub fn unpack<const FIELDS: usize>(
    layout: &Layout,
    projection: usize,
    field: usize,
    tensor: &mut Tensor,
    entries: &[[f32; FIELDS]],
) {
    let width = layout.width(layout.problem.network.projections[projection].to);
    for (mut row, entries) in
        tensor.rows_mut().into_iter().zip(entries[layout.first_synapse[projection]..].chunks(width))
    {
        row.iter_mut().zip(entries).for_each(|(value, entry)| *value = entry[field].into());
    }
}
