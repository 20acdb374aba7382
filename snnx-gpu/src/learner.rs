//! Running batches: splitting those that do not fit, and making room for more spikes.

use std::ops::Range;

use bytemuck::{bytes_of, cast_slice};
use snnx_core::Result;
use snnx_core::data::Batch;
use snnx_core::spiking::Problem;
use snnx_core::train::{Learner, Raster, Report, State, Tensor, Trace, Update};

use crate::Gpu;
use crate::inputs::Inputs;
use crate::kernels::Phase;
use crate::layout::Layout;
use crate::memory::{Lasting, Room, Working};
use crate::program::Program;
use crate::transfer::{PartHeader, Results, UpdateRecord, pack, place_of, unpack};

/// Grid EventProp with its optimiser, on a GPU.
pub struct GpuLearner {
    gpu: Gpu,
    layout: Layout,
    program: Program,
    lasting: Lasting,
    /// `None` only while it is being replaced, or after that failed.
    working: Option<Working>,
    /// The device's state as of the last download.
    state: State,
    /// The present batch, and the next if it is known.
    inputs: Inputs,
    upcoming: Option<Inputs>,
    /// The batch that runs next is one part, and is on the device already.
    preloaded: bool,
}

/// What a call wants beside the forward pass.
struct Job<'a> {
    /// Empty for a backward pass that changes nothing.
    updates: Option<&'a [Option<Update>]>,
    next: Option<&'a Batch<'a>>,
    rasters: Option<&'a mut Vec<Vec<Raster>>>,
}

/// A quarter more, so that growth is rare.
fn with_margin(count: usize) -> usize {
    count + count / 4
}

impl GpuLearner {
    pub fn new(gpu: Gpu, problem: Problem, dt: f64, state: State) -> Result<Self> {
        let layout = Layout::new(problem, dt, &gpu)?;
        let (program, lasting) = (Program::compile(&layout, &gpu)?, Lasting::new(&layout, &gpu)?);
        let (room, inputs) = (Room::first(&layout, &gpu), Inputs::default());
        let mut learner =
            Self { gpu, layout, program, lasting, working: None, state, inputs, upcoming: None, preloaded: false };
        learner.make_room(room)?;
        let mut moments = vec![[0.0; 4]; learner.layout.synapses()];
        for (tensor, own) in learner.state.moments.iter().enumerate() {
            let (projection, kind) = place_of(tensor);
            own.iter()
                .flatten()
                .enumerate()
                .for_each(|(k, moment)| pack(&learner.layout, projection, 2 * kind + k, moment, &mut moments));
        }
        learner.gpu.queue.write_buffer(&learner.lasting.moments, 0, cast_slice(&moments));
        learner.upload_parameters()?;
        Ok(learner)
    }

    /// The most trials that run at once. A larger batch is split.
    pub fn trials_at_once(&self) -> usize {
        self.working.as_ref().map_or(0, |working| working.room.trials)
    }

    fn working(&self) -> Result<&Working> {
        self.working
            .as_ref()
            .ok_or_else(|| self.gpu.error("has too little memory for even one trial; use `--device cpu`"))
    }

    /// Gets `room`, or as many of its trials as fit.
    fn make_room(&mut self, room: Room) -> Result<()> {
        self.preloaded = false;
        if let Some(working) = self.working.take() {
            working.free(&self.gpu);
        }
        let mut rooms = std::iter::successors(Some(room), |room| room.halved());
        self.working = rooms.find_map(|room| Working::new(room, &self.layout, &self.lasting, &self.program, &self.gpu));
        self.gpu.check().and(self.working().map(drop))
    }

    fn upload_parameters(&mut self) -> Result<()> {
        let mut synapses = vec![[0.0; 2]; self.layout.synapses()];
        for (tensor, values) in self.state.parameters.iter().enumerate() {
            let (projection, kind) = place_of(tensor);
            pack(&self.layout, projection, kind, values, &mut synapses);
        }
        self.gpu.queue.write_buffer(&self.lasting.synapses, 0, cast_slice(&synapses));
        self.refresh_totals()
    }

    fn refresh_totals(&self) -> Result<()> {
        let mut encoder = self.gpu.encoder();
        self.program.encode(&mut encoder, &self.working()?.bound, &[Phase::Totals], 0);
        self.gpu.queue.submit([encoder.finish()]);
        self.gpu.check()
    }

    /// Runs a batch until it has had all the room that it needs. An attempt that had too little changes nothing.
    fn execute(&mut self, batch: &Batch, mut job: Job) -> Result<Results> {
        assert!(batch.size() <= self.layout.problem.batch_size, "no batch is larger than the problem says");
        let mut spare = self.upcoming.take().unwrap_or_default();
        if !spare.holds(batch) {
            spare.read(batch, &self.layout);
            self.preloaded = false;
        }
        std::mem::swap(&mut self.inputs, &mut spare);
        let mut spare = Some(spare);
        loop {
            let room = self.working()?.room;
            let input_slots = self.inputs.parts(room.trials).map(|part| self.inputs.slots(part)).max().unwrap_or(0);
            if input_slots > room.input_slots {
                self.make_room(Room { input_slots: with_margin(input_slots), ..room })?;
                continue;
            }
            let fetch = self.submit(batch.size(), room, &mut job)?;
            self.preloaded = false;
            if let Some((next, mut inputs)) = job.next.zip(spare.take()) {
                inputs.read(next, &self.layout);
                // The queue holds these writes back until the present batch is done.
                self.preloaded = next.size() <= room.trials && inputs.slots(0..next.size()) <= room.input_slots;
                if self.preloaded {
                    inputs.upload(0..next.size(), self.layout.problem.network.inputs, &self.gpu.queue, self.working()?);
                }
                self.upcoming = Some(inputs);
            }
            let results = Results(fetch.wait(&self.gpu)?);
            if let Some(slots) = results.shortage() {
                self.make_room(Room { slots: with_margin(slots), ..room })?;
            } else if results.cut_short() {
                let cause = "has a driver that ends long loops early, and this trial is too long or too wide for it; use `--device cpu`";
                self.make_room(room.halved().ok_or_else(|| self.gpu.error(cause))?)?;
            } else {
                return Ok(results);
            }
        }
    }

    /// Queues all the work of one attempt at the present batch.
    fn submit(&self, size: usize, room: Room, job: &mut Job) -> Result<crate::device::Fetch> {
        let mut encoder = self.gpu.encoder();
        encoder.clear_buffer(&self.lasting.tallies, 0, None);
        if let Some(updates) = job.updates {
            let records: Vec<_> = (0..self.state.parameters.len())
                .map(|k| UpdateRecord::new(updates.get(k).copied().flatten()))
                .collect();
            self.gpu.queue.write_buffer(&self.lasting.part, size_of::<PartHeader>() as u64, cast_slice(&records));
            encoder.clear_buffer(&self.lasting.sums, 0, None);
        }
        job.rasters.iter_mut().for_each(|rasters| rasters.clear());

        // An activity target needs the whole batch's counts, so the parts of a split one first only count.
        let has_target = self.layout.problem.network.populations.iter().any(|population| population.activity.is_some());
        let counts_first = job.updates.is_some() && has_target && size > room.trials;
        let phases: &[_] = if job.updates.is_some() { &[Phase::Forward, Phase::Backward] } else { &[Phase::Forward] };
        let counting = self.inputs.parts(room.trials).filter(|_| counts_first).map(|part| (part, &phases[..1], true));
        let mut passes =
            counting.chain(self.inputs.parts(room.trials).map(|part| (part, phases, !counts_first))).peekable();
        while let Some((part, phases, tallies)) = passes.next() {
            self.upload_part(part.clone(), size, tallies)?;
            // The count of slots in use.
            encoder.clear_buffer(&self.lasting.tallies, 0, Some(4));
            self.program.encode(&mut encoder, &self.working()?.bound, phases, part.len());
            if passes.peek().is_some() || job.rasters.is_some() {
                self.gpu.queue.submit([std::mem::replace(&mut encoder, self.gpu.encoder()).finish()]);
            }
            if let Some(rasters) = job.rasters.as_mut().filter(|_| phases.len() > 1) {
                rasters.extend(self.read_rasters(part.len())?);
            }
        }
        if job.updates.is_some() {
            self.program.encode(&mut encoder, &self.working()?.bound, &[Phase::Update, Phase::Totals], 0);
        }
        let Lasting { tallies, outputs, staging, .. } = &self.lasting;
        Ok(self.gpu.submit_and_fetch(
            encoder,
            &[tallies, outputs].map(|buffer| (buffer, buffer.size() as usize)),
            staging,
        ))
    }

    fn upload_part(&self, part: Range<usize>, batch_size: usize, tallies: bool) -> Result<()> {
        let (working, queue) = (self.working()?, &self.gpu.queue);
        let header = PartHeader {
            trials: part.len() as u32,
            first_trial: part.start as u32,
            batch_size: batch_size as u32,
            tallies: tallies.into(),
            input_slots: working.room.input_slots as u32,
            capacity: working.room.slots as u32,
            two: 2,
            padding: 0,
        };
        queue.write_buffer(&self.lasting.part, 0, bytes_of(&header));
        if !self.preloaded {
            self.inputs.upload(part, self.layout.problem.network.inputs, queue, working);
        }
        Ok(())
    }

    /// Runs a batch forward and backward, and leaves the update to the caller.
    pub(crate) fn differentiate(&mut self, batch: &Batch, gradients: &mut [Tensor]) -> Result<Report> {
        let results = self.execute(batch, Job { updates: Some(&[]), next: None, rasters: None })?;
        self.read_gradients(gradients)?;
        Ok(results.report(&self.layout, batch))
    }

    fn read_gradients(&self, gradients: &mut [Tensor]) -> Result<()> {
        let entries: Vec<[f32; 2]> = self.gpu.read(&self.lasting.sums, self.layout.synapses())?;
        for (tensor, gradient) in gradients.iter_mut().enumerate() {
            let (projection, kind) = place_of(tensor);
            unpack(&self.layout, projection, kind, gradient, &entries);
        }
        Ok(())
    }

    /// The spikes of the part that ran last, by trial and population.
    fn read_rasters(&self, trials: usize) -> Result<Vec<Vec<Raster>>> {
        let (working, layout) = (self.working()?, &self.layout);
        let ranges: Vec<[u32; 2]> = self.gpu.read(&working.ranges, trials * layout.neurons())?;
        let steps: Vec<u32> = self.gpu.read(&working.steps, working.room.input_slots + working.room.slots)?;
        let times = |&[first, end]: &[u32; 2]| {
            steps[first as usize..end as usize].iter().map(|&step| f64::from(step) * layout.clock.dt).collect()
        };
        let raster = |trial: usize, ends: &[usize]| {
            let size = ends[1] - ends[0];
            ranges[trials * ends[0] + trial * size..][..size].iter().map(times).collect()
        };
        Ok((0..trials).map(|trial| layout.first_neuron.windows(2).map(|ends| raster(trial, ends)).collect()).collect())
    }
}

impl Learner for GpuLearner {
    fn run(
        &mut self,
        batch: &Batch,
        next: Option<&Batch>,
        updates: Option<&[Option<Update>]>,
    ) -> Result<(Report, Option<usize>)> {
        let results = self.execute(batch, Job { updates, next, rasters: None })?;
        Ok((results.report(&self.layout, batch), results.broken_tensor()))
    }

    fn raise(&mut self, tensor: usize, columns: &[usize], step: f64) -> Result<()> {
        let projection = place_of(tensor).0;
        let first = self.layout.first_total[projection];
        let mut totals = vec![[0.0; 2]; self.layout.first_total[projection + 1] - first];
        columns.iter().for_each(|&column| totals[column][1] = step as f32);
        self.gpu.queue.write_buffer(&self.lasting.totals, (first * size_of::<[f32; 2]>()) as u64, cast_slice(&totals));
        self.refresh_totals()
    }

    fn trace(&mut self, batch: &Batch) -> Result<Trace> {
        let mut rasters = Vec::new();
        let report = self
            .execute(batch, Job { updates: Some(&[]), next: None, rasters: Some(&mut rasters) })?
            .report(&self.layout, batch);
        let mut gradients = self.state.parameters.clone();
        self.read_gradients(&mut gradients)?;
        Ok(Trace { report, rasters, gradients })
    }

    /// Fixed tensors keep their double precision.
    fn state(&mut self) -> Result<&State> {
        let synapses: Vec<[f32; 2]> = self.gpu.read(&self.lasting.synapses, self.layout.synapses())?;
        let moments: Vec<[f32; 4]> = self.gpu.read(&self.lasting.moments, self.layout.synapses())?;
        for (tensor, (values, own)) in self.state.parameters.iter_mut().zip(&mut self.state.moments).enumerate() {
            let ((projection, kind), Some(own)) = (place_of(tensor), own) else { continue };
            unpack(&self.layout, projection, kind, values, &synapses);
            own.iter_mut()
                .enumerate()
                .for_each(|(k, moment)| unpack(&self.layout, projection, 2 * kind + k, moment, &moments));
        }
        Ok(&self.state)
    }

    fn set_parameters(&mut self, parameters: Vec<Tensor>) -> Result<()> {
        self.state.parameters = parameters;
        self.upload_parameters()
    }
}
