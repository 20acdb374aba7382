//! A network's kernels, compiled and in the order in which they run.

use rayon::prelude::*;
use snnx_core::Result;
use snnx_core::spiking::grid::Stepped;

use crate::layout::{LANES, Layout, NEURON_THREADS, THREADS};
use crate::{Gpu, source};

/// The uniform buffer and the storage buffers of `common.wgsl`.
pub const BINDINGS: u32 = 11;
/// The most workgroups along one axis that every device takes.
pub const MAX_WORKGROUPS: usize = 65_535;

/// The number of workgroups along one axis.
#[derive(Clone, Copy)]
enum Extent {
    Fixed(usize),
    /// One for every so many trials.
    PerTrials(usize),
}

pub struct Kernel {
    pipeline: wgpu::ComputePipeline,
    extents: [Extent; 3],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    /// After the weights have changed.
    Totals,
    Forward,
    Backward,
    Update,
}

pub struct Program {
    pub bindings: wgpu::BindGroupLayout,
    kernels: Vec<(Phase, Kernel)>,
}

/// A kernel before it is compiled.
struct Draft {
    phase: Phase,
    /// What follows the prelude.
    text: String,
    extents: [Extent; 3],
}

impl Program {
    pub fn compile(layout: &Layout, gpu: &Gpu) -> Result<Self> {
        let entry = |binding| {
            let ty = if binding == 0 {
                wgpu::BufferBindingType::Uniform
            } else {
                wgpu::BufferBindingType::Storage { read_only: false }
            };
            let ty = wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None };
            wgpu::BindGroupLayoutEntry { binding, visibility: wgpu::ShaderStages::COMPUTE, ty, count: None }
        };
        let entries: Vec<_> = (0..BINDINGS).map(entry).collect();
        let bindings =
            gpu.device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries });
        let descriptor =
            wgpu::PipelineLayoutDescriptor { bind_group_layouts: &[Some(&bindings)], ..Default::default() };
        let pipeline_layout = gpu.device.create_pipeline_layout(&descriptor);

        let prelude = source::prelude(layout);
        let compile = |draft: Draft| {
            let source = wgpu::ShaderSource::Wgsl(format!("{prelude}{}", draft.text).into());
            let module = gpu.device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
            let pipeline = gpu.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: None,
                layout: Some(&pipeline_layout),
                module: &module,
                entry_point: None,
                compilation_options: wgpu::PipelineCompilationOptions {
                    constants: &[],
                    zero_initialize_workgroup_memory: false,
                },
                cache: None,
            });
            (draft.phase, Kernel { pipeline, extents: draft.extents })
        };
        let kernels = drafts(layout, gpu)?.into_par_iter().map(compile).collect();
        gpu.check()?;
        Ok(Self { bindings, kernels })
    }

    /// Adds the kernels of `phases` for a part of so many `trials`.
    pub fn encode(
        &self,
        encoder: &mut wgpu::CommandEncoder,
        buffers: &wgpu::BindGroup,
        phases: &[Phase],
        trials: usize,
    ) {
        let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor::default());
        pass.set_bind_group(0, buffers, &[]);
        for phase in phases {
            for (_, kernel) in self.kernels.iter().filter(|kernel| kernel.0 == *phase) {
                let [x, y, z] = kernel.extents.map(|extent| match extent {
                    Extent::Fixed(count) => count as u32,
                    Extent::PerTrials(each) => trials.div_ceil(each) as u32,
                });
                pass.set_pipeline(&kernel.pipeline);
                pass.dispatch_workgroups(x, y, z);
            }
        }
    }
}

fn drafts(layout: &Layout, gpu: &Gpu) -> Result<Vec<Draft>> {
    use Extent::{Fixed, PerTrials};
    const ONE: Extent = Fixed(1);
    const TRIALS: Extent = PerTrials(1);
    let (problem, network) = (&layout.problem, &layout.problem.network);
    let blocks = |population| Fixed(layout.width(population) / LANES);
    let neurons = |population| [Fixed(layout.width(population).div_ceil(NEURON_THREADS)), TRIALS, ONE];
    let with_cell = |population, kernel| source::cells(layout, &[population]) + kernel;
    let mut drafts = Vec::new();
    // `unit` is the population or projection that a kernel works on.
    let mut add = |phase, unit: usize, kernel: &str, extents| {
        let entry = if kernel.contains("&sheet[") { "atomic<i32>" } else { "i32" };
        drafts.push(Draft {
            phase,
            text: format!("const UNIT = {unit}u;\nalias SheetEntry = {entry};\n{kernel}"),
            extents,
        });
    };
    let cycle = |stage, kernel| Ok(source::cycle(layout, stage, &layout.plan_cycle(stage, gpu)?) + kernel);

    for stage in &problem.stages {
        let tiles = Fixed((layout.clock.steps as usize).div_ceil(layout.tile));
        for &population in &stage.populations {
            add(Phase::Forward, population, include_str!("shaders/deliver.wgsl"), [blocks(population), TRIALS, tiles]);
        }
        if !stage.inner.is_empty() {
            add(Phase::Forward, 0, &cycle(stage, include_str!("shaders/cycle_forward.wgsl"))?, [TRIALS, ONE, ONE]);
        }
        for &population in &stage.populations {
            add(
                Phase::Forward,
                population,
                &with_cell(population, include_str!("shaders/fire.wgsl")),
                neurons(population),
            );
        }
    }
    add(Phase::Backward, 0, include_str!("shaders/loss.wgsl"), [PerTrials(NEURON_THREADS), ONE, ONE]);
    for stage in problem.stages.iter().rev() {
        if !stage.inner.is_empty() {
            add(Phase::Backward, 0, &cycle(stage, include_str!("shaders/cycle_backward.wgsl"))?, [TRIALS, ONE, ONE]);
        }
        for &population in &stage.populations {
            let is_fine = Stepped::new(&problem.cells[population], &layout.clock).is_fine;
            for sheet in if is_fine { &["VALUES", "CHANGES"][..] } else { &["BOTH"] } {
                let mut add = |unit, kernel: &str, extents| {
                    add(Phase::Backward, unit, &format!("const SHEET = {sheet};\n{kernel}"), extents)
                };
                add(population, &with_cell(population, include_str!("shaders/rewind.wgsl")), neurons(population));
                for (index, link) in network.incoming(population) {
                    if problem.returns_errors_to(index).is_some() && *sheet != "VALUES" {
                        let sources = Fixed(network.size_of(link.from).div_ceil(THREADS));
                        add(index, include_str!("shaders/errors.wgsl"), [sources, TRIALS, ONE]);
                    }
                    if link.learns {
                        add(
                            index,
                            include_str!("shaders/collect.wgsl"),
                            [blocks(population), Fixed(layout.chunks), ONE],
                        );
                    }
                }
            }
        }
    }
    for (index, link) in network.projections.iter().enumerate() {
        add(Phase::Totals, index, include_str!("shaders/totals.wgsl"), [blocks(link.to), ONE, ONE]);
        if link.learns {
            let groups = (network.size_of(link.from) * layout.width(link.to)).div_ceil(THREADS).min(MAX_WORKGROUPS);
            add(Phase::Update, index, include_str!("shaders/update.wgsl"), [Fixed(groups), ONE, ONE]);
        }
    }
    Ok(drafts)
}
