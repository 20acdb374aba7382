//! Choosing an adapter, and turning its failures into errors.

use std::sync::{Arc, OnceLock, mpsc};

use snnx_core::{Error, Result};
use wgpu::{Buffer, DeviceType};

#[derive(Clone)]
pub struct Gpu {
    pub(crate) device: wgpu::Device,
    pub(crate) queue: wgpu::Queue,
    pub(crate) limits: wgpu::Limits,
    info: wgpu::AdapterInfo,
    /// The first failure. After it no result of this device is used.
    failure: Arc<OnceLock<String>>,
}

impl Gpu {
    /// The best adapter there is: a card, else one in the processor, else software.
    pub fn open() -> Result<Self> {
        let flags = wgpu::InstanceFlags::empty().with_env();
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
            flags,
            ..wgpu::InstanceDescriptor::new_without_display_handle_from_env()
        });
        let rank = |adapter: &wgpu::Adapter| match adapter.get_info().device_type {
            DeviceType::DiscreteGpu => 0,
            DeviceType::IntegratedGpu | DeviceType::VirtualGpu | DeviceType::Other => 1,
            DeviceType::Cpu => 2,
        };
        let adapter =
            pollster::block_on(instance.enumerate_adapters(wgpu::Backends::all())).into_iter().min_by_key(rank);
        let adapter = adapter.ok_or_else(|| {
            let advice =
                "install the card's driver (on Linux also the Vulkan loader, `libvulkan1`), or use `--device cpu`";
            Error::Device(format!("no GPU adapter was found; {advice}"))
        })?;
        let (info, limits) = (adapter.get_info(), adapter.limits());
        let descriptor = wgpu::DeviceDescriptor {
            required_limits: limits.clone(),
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..wgpu::DeviceDescriptor::default()
        };
        let (device, queue) = pollster::block_on(adapter.request_device(&descriptor))
            .map_err(|cause| Error::Device(format!("cannot open the GPU `{}`: {cause}", info.name)))?;

        let failure = Arc::new(OnceLock::new());
        let (on_error, on_loss) = (failure.clone(), failure.clone());
        device.on_uncaptured_error(Arc::new(move |error| _ = on_error.set(format!("failed: {error}"))));
        device.set_device_lost_callback(move |reason, detail| {
            _ = on_loss.set(format!("was lost ({})", format!("{reason:?} {detail}").trim()))
        });
        Ok(Self { device, queue, limits, info, failure })
    }

    /// Its name, back end and driver.
    pub fn describe(&self) -> String {
        let wgpu::AdapterInfo { name, backend, driver, driver_info, .. } = &self.info;
        format!("{name} ({backend:?}, {driver} {driver_info})")
    }

    /// Whether it only emulates a GPU on the CPU.
    pub fn is_software(&self) -> bool {
        self.info.device_type == DeviceType::Cpu
    }

    /// The bytes that are reserved on the device, where the back end tells.
    pub fn reserved_bytes(&self) -> Option<u64> {
        self.device.generate_allocator_report().map(|report| report.total_reserved_bytes)
    }

    /// Lowers the size of the largest buffer, which makes batches split sooner.
    pub fn limit_buffers(&mut self, bytes: u64) {
        self.limits.max_buffer_size = self.limits.max_buffer_size.min(bytes);
    }

    /// Ends the use of the device. Its learners then fail as if it had been lost.
    pub fn close(&self) {
        self.device.destroy();
    }

    /// Kernels index with 32 bits, and some drivers with 31.
    pub(crate) fn largest_buffer(&self) -> usize {
        self.limits.max_buffer_size.min(self.limits.max_storage_buffer_binding_size).min(i32::MAX as u64) as usize
    }

    /// In one workgroup.
    pub(crate) fn most_threads(&self) -> usize {
        self.limits.max_compute_invocations_per_workgroup.min(self.limits.max_compute_workgroup_size_x) as usize / 32
            * 32
    }

    pub(crate) fn error(&self, what: impl std::fmt::Display) -> Error {
        Error::Device(format!("the GPU `{}` {what}", self.info.name))
    }

    pub(crate) fn check(&self) -> Result<()> {
        let advice =
            "run the command again to go on from the last finished epoch, on this device or with `--device cpu`";
        self.failure.get().map_or(Ok(()), |failure| Err(self.error(format!("{failure}; {advice}"))))
    }

    /// Queues a copy of the first `bytes` of each buffer to `staging`, after the commands in `encoder`.
    pub(crate) fn submit_and_fetch(
        &self,
        mut encoder: wgpu::CommandEncoder,
        parts: &[(&Buffer, usize)],
        staging: &Buffer,
    ) -> Fetch {
        let mut end = 0;
        for &(buffer, bytes) in parts {
            encoder.copy_buffer_to_buffer(buffer, 0, staging, end, bytes as u64);
            end += bytes as u64;
        }
        self.queue.submit([encoder.finish()]);
        let (sender, mapped) = mpsc::channel();
        staging.map_async(wgpu::MapMode::Read, .., move |result| _ = sender.send(result));
        Fetch { staging: staging.clone(), mapped }
    }

    pub(crate) fn staging(&self, bytes: usize) -> Buffer {
        let usage = wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST;
        self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: bytes.max(4) as u64,
            usage,
            mapped_at_creation: false,
        })
    }

    pub(crate) fn encoder(&self) -> wgpu::CommandEncoder {
        self.device.create_command_encoder(&wgpu::CommandEncoderDescriptor::default())
    }

    /// The first `count` items of a buffer.
    pub(crate) fn read<T: bytemuck::Pod>(&self, buffer: &Buffer, count: usize) -> Result<Vec<T>> {
        let bytes = count * size_of::<T>();
        let words = self.submit_and_fetch(self.encoder(), &[(buffer, bytes)], &self.staging(bytes)).wait(self)?;
        Ok(bytemuck::cast_slice(&words[..bytes / 4]).to_vec())
    }
}

/// Results that are on their way from the device.
pub(crate) struct Fetch {
    staging: Buffer,
    mapped: mpsc::Receiver<std::result::Result<(), wgpu::BufferAsyncError>>,
}

impl Fetch {
    pub fn wait(self, gpu: &Gpu) -> Result<Vec<u32>> {
        let receive = || -> std::result::Result<_, Box<dyn std::error::Error>> {
            gpu.device.poll(wgpu::PollType::wait_indefinitely())?;
            gpu.check()?;
            self.mapped.recv()??;
            let words = bytemuck::pod_collect_to_vec(&self.staging.get_mapped_range(..)?);
            self.staging.unmap();
            Ok(words)
        };
        let received = receive().inspect_err(|cause| _ = gpu.failure.set(format!("was lost ({cause})")));
        gpu.check().map(|()| received.unwrap_or_default())
    }
}
