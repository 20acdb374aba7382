//! The kernels that a network needs, in the order in which they run.

use snnx_core::Result;
use snnx_core::spiking::grid::Stepped;

use crate::layout::{LANES, Layout, NEURON_THREADS, THREADS, share_sources};
use crate::{Gpu, source};

/// The most workgroups along one axis that every device takes.
pub const MAX_WORKGROUPS: usize = 65_535;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    /// After the weights have changed.
    Totals,
    Forward,
    Backward,
    Update,
}

/// The number of workgroups along one axis.
#[derive(Clone, Copy)]
pub enum Extent {
    Fixed(usize),
    /// One for every so many trials.
    PerTrials(usize),
}

/// How a kernel sees the sheet and the synapses.
#[derive(Clone, Copy)]
pub enum View {
    Single,
    /// With atomic entries in the sheet.
    Atomic,
    /// In vectors of four numbers.
    Wide,
}

#[derive(Clone, Copy)]
pub struct Shader {
    pub phase: Phase,
    pub text: &'static str,
    /// The buffers that it changes, beside `tallies`. Loads from the others can be cached and reordered.
    pub writes: &'static [&'static str],
    pub view: View,
}

macro_rules! shaders {
    ($($name:ident: $file:literal, $phase:ident, $view:ident, $writes:expr;)*) => {
        $(const $name: Shader = Shader {
            phase: Phase::$phase,
            text: include_str!(concat!("shaders/", $file, ".wgsl")),
            writes: &$writes,
            view: View::$view,
        };)*
    };
}

shaders! {
    TOTALS: "totals", Totals, Single, ["synapses", "totals"];
    DELIVER: "deliver", Forward, Wide, ["sheet"];
    CYCLE_FORWARD: "cycle_forward", Forward, Atomic, ["sheet"];
    FIRE: "fire", Forward, Single, ["outputs", "ranges", "steps", "errors", "records"];
    LOSS: "loss", Backward, Single, ["outputs"];
    CYCLE_BACKWARD: "cycle_backward", Backward, Single, ["sheet", "errors"];
    REWIND: "rewind", Backward, Single, ["sheet"];
    ERRORS: "errors", Backward, Wide, ["errors"];
    COLLECT: "collect", Backward, Wide, ["sums"];
    UPDATE: "update", Update, Single, ["synapses", "moments", "sums"];
}

pub struct Kernel {
    pub shader: Shader,
    /// The population or projection that it works on.
    pub unit: usize,
    /// The source that it needs between the prelude and its own.
    pub support: String,
    pub extents: [Extent; 3],
}

pub fn list(layout: &Layout, gpu: &Gpu) -> Result<Vec<Kernel>> {
    use Extent::{Fixed, PerTrials};
    const ONE: Extent = Fixed(1);
    const TRIALS: Extent = PerTrials(1);
    const ADJOINT: &str = include_str!("shaders/adjoint.wgsl");
    let (problem, network) = (&layout.problem, &layout.problem.network);
    let blocks = |population| Fixed(layout.width(population) / LANES);
    let neurons = |population| [Fixed(layout.width(population).div_ceil(NEURON_THREADS)), TRIALS, ONE];
    let tiled = |threads: usize| format!("const SOURCE_THREADS = {threads}u;\n{}", include_str!("shaders/tile.wgsl"));
    let cycle = |stage| Ok(source::cycle(layout, stage, &layout.plan_cycle(stage, gpu)?));
    let mut kernels = Vec::new();
    let mut add = |shader, unit, support, extents| kernels.push(Kernel { shader, unit, support, extents });

    for stage in &problem.stages {
        let tiles = Fixed((layout.clock.steps as usize).div_ceil(layout.tile));
        for &population in &stage.populations {
            let sources = network.incoming(population).map(|(_, link)| network.size_of(link.from)).max().unwrap_or(1);
            add(DELIVER, population, tiled(share_sources(sources, gpu).0), [blocks(population), TRIALS, tiles]);
        }
        if !stage.inner.is_empty() {
            add(CYCLE_FORWARD, 0, cycle(stage)?, [TRIALS, ONE, ONE]);
        }
        for &population in &stage.populations {
            add(FIRE, population, source::cells(layout, &[population]), neurons(population));
        }
    }

    add(LOSS, 0, String::new(), [PerTrials(NEURON_THREADS), ONE, ONE]);
    for stage in problem.stages.iter().rev() {
        if !stage.inner.is_empty() {
            add(CYCLE_BACKWARD, 0, cycle(stage)? + ADJOINT, [TRIALS, ONE, ONE]);
        }
        for &population in &stage.populations {
            let is_fine = Stepped::new(&layout.cells[population], &layout.clock).is_fine;
            for &sheet in if is_fine { &["VALUES", "CHANGES"][..] } else { &["BOTH"] } {
                let holding = |support: String| format!("const SHEET = {sheet};\n{support}");
                add(REWIND, population, holding(source::cells(layout, &[population]) + ADJOINT), neurons(population));
                for (index, link) in network.incoming(population) {
                    let (threads, groups) = share_sources(network.size_of(link.from), gpu);
                    if problem.returns_errors_to(index).is_some() && sheet != "VALUES" {
                        add(ERRORS, index, holding(tiled(threads)), [Fixed(groups), TRIALS, ONE]);
                    }
                    if link.learns {
                        add(
                            COLLECT,
                            index,
                            holding(tiled(threads)),
                            [blocks(population), Fixed(layout.chunks), Fixed(groups)],
                        );
                    }
                }
            }
        }
    }

    for (index, link) in network.projections.iter().enumerate() {
        add(TOTALS, index, String::new(), [blocks(link.to), ONE, ONE]);
        if link.learns {
            let groups = (network.size_of(link.from) * layout.width(link.to)).div_ceil(THREADS).min(MAX_WORKGROUPS);
            add(UPDATE, index, String::new(), [Fixed(groups), ONE, ONE]);
        }
    }
    Ok(kernels)
}
