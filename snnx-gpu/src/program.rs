//! A network's kernels, compiled.

use rayon::prelude::*;
use snnx_core::Result;
use wgpu::{BindGroup, Buffer};

use crate::kernels::{self, Extent, Kernel, Phase, View};
use crate::layout::Layout;
use crate::{Gpu, source};

/// As in `buffers.wgsl`. The first is uniform.
const BUFFERS: [&str; 12] = [
    "part", "synapses", "moments", "sums", "totals", "outputs", "tallies", "sheet", "ranges", "steps", "errors",
    "records",
];

struct Compiled {
    phase: Phase,
    extents: [Extent; 3],
    bindings: wgpu::BindGroupLayout,
    pipeline: wgpu::ComputePipeline,
}

pub struct Program(Vec<Compiled>);

impl Program {
    pub fn compile(layout: &Layout, gpu: &Gpu) -> Result<Self> {
        let prelude = source::prelude(layout);
        let compiled =
            kernels::list(layout, gpu)?.par_iter().map(|kernel| compile(kernel, &prelude, &gpu.device)).collect();
        gpu.check().map(|()| Self(compiled))
    }

    /// Gives each kernel the buffers, which are in the order of `BUFFERS`.
    pub fn bind(&self, gpu: &Gpu, buffers: [&Buffer; BUFFERS.len()]) -> Vec<BindGroup> {
        let entry = |(binding, buffer)| wgpu::BindGroupEntry { binding, resource: Buffer::as_entire_binding(buffer) };
        let entries: Vec<_> = (0..).zip(buffers).map(entry).collect();
        let bind = |kernel: &Compiled| {
            gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
                label: None,
                layout: &kernel.bindings,
                entries: &entries,
            })
        };
        self.0.iter().map(bind).collect()
    }

    /// Adds the kernels of `phases` for a part of so many `trials`.
    pub fn encode(&self, encoder: &mut wgpu::CommandEncoder, bound: &[BindGroup], phases: &[Phase], trials: usize) {
        let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor::default());
        for &phase in phases {
            for (kernel, buffers) in self.0.iter().zip(bound).filter(|(kernel, _)| kernel.phase == phase) {
                let [x, y, z] = kernel.extents.map(|extent| match extent {
                    Extent::Fixed(count) => count as u32,
                    Extent::PerTrials(each) => trials.div_ceil(each) as u32,
                });
                pass.set_pipeline(&kernel.pipeline);
                pass.set_bind_group(0, buffers, &[]);
                pass.dispatch_workgroups(x, y, z);
            }
        }
    }
}

fn compile(Kernel { shader, unit, support, extents }: &Kernel, prelude: &str, device: &wgpu::Device) -> Compiled {
    let writes = |buffer: &str| buffer == "tallies" || shader.writes.contains(&buffer);
    let declarations = BUFFERS.iter().fold(include_str!("shaders/buffers.wgsl").to_owned(), |text, buffer| {
        text.replace(
            &format!("ACCESS> {buffer}:"),
            &format!("{}> {buffer}:", if writes(buffer) { "read_write" } else { "read" }),
        )
    });
    let (sheet, synapse) = match shader.view {
        View::Single => ("i32", "vec2f"),
        View::Atomic => ("atomic<i32>", "vec2f"),
        View::Wide => ("vec4i", "vec4f"),
    };
    let own = format!("const UNIT = {unit}u;\nalias SheetEntry = {sheet};\nalias SynapseEntry = {synapse};\n");
    let source = wgpu::ShaderSource::Wgsl([prelude, &declarations, &own, support, shader.text].concat().into());
    // With a counter added to each loop, drivers no longer unroll those over lanes, and run at half the speed.
    let checks = wgpu::ShaderRuntimeChecks { force_loop_bounding: false, ..wgpu::ShaderRuntimeChecks::checked() };
    #[allow(unsafe_code)]
    // SAFETY: no loop in `shaders/` is endless: each counts towards a bound that is fixed while it runs and far
    // below 2^32, or halves an interval. Of a user's input only numbers reach the source. Bounds checks stay on.
    let module =
        unsafe { device.create_shader_module_trusted(wgpu::ShaderModuleDescriptor { label: None, source }, checks) };

    let entry = |(binding, buffer)| {
        let ty = if binding == 0 {
            wgpu::BufferBindingType::Uniform
        } else {
            wgpu::BufferBindingType::Storage { read_only: !writes(buffer) }
        };
        let ty = wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None };
        wgpu::BindGroupLayoutEntry { binding, visibility: wgpu::ShaderStages::COMPUTE, ty, count: None }
    };
    let entries: Vec<_> = (0..).zip(BUFFERS).map(entry).collect();
    let bindings = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries });
    let layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
        bind_group_layouts: &[Some(&bindings)],
        ..Default::default()
    });
    let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: Some(&layout),
        module: &module,
        entry_point: None,
        compilation_options: wgpu::PipelineCompilationOptions {
            constants: &[],
            zero_initialize_workgroup_memory: false,
        },
        cache: None,
    });
    Compiled { phase: shader.phase, extents: *extents, bindings, pipeline }
}
