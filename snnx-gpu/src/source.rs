//! A network as WGSL constants, which specialise the kernels in `shaders/`.

use snnx_core::model::{Affine, Cell, MAX_NEURON, MAX_STATE, SpikeRule};
use snnx_core::spiking::grid::{Step, Stepped};
use snnx_core::spiking::{Loss, Measure, Source, Stage};

use crate::layout::{CyclePlan, LANES, Layout, NEURON_THREADS, NEVER};

fn float(value: f64) -> String {
    format!("{:e}f", (value as f32).clamp(f32::MIN, f32::MAX))
}

fn vector(entry: impl Fn(usize) -> f64) -> String {
    format!("vec4f({})", [0, 1, 2, 3].map(|k| float(entry(k))).join(", "))
}

fn matrix(entry: impl Fn(usize, usize) -> f64) -> String {
    format!("mat4x4f({})", [0, 1, 2, 3].map(|column| vector(|row| entry(row, column))).join(", "))
}

fn whole_numbers(constants: &[(&str, usize)]) -> String {
    constants.iter().map(|(name, value)| format!("const {name} = {value}u;\n")).collect()
}

/// A function from an index to its value. The last value serves for any other index.
fn table(name: &str, kind: &str, entries: impl Iterator<Item = (usize, String)>) -> String {
    let mut entries: Vec<_> = entries.collect();
    let (_, last) = entries.pop().expect("a table is not empty");
    let others: String =
        entries.iter().map(|(index, value)| format!("if index == {index}u {{ return {value}; }}\n")).collect();
    format!("fn {name}(index: u32) -> {kind} {{\n{others}return {last};\n}}\n")
}

/// The shaders keep a neuron's variables in one vector of four, and its synapse's in another.
fn cell(layout: &Layout, population: usize) -> String {
    let (problem, cell): (_, &Cell) = (&layout.problem, &layout.cells[population]);
    let (neuron, synapse) = (0..cell.shape.neuron, cell.shape.neuron..cell.shape.total);
    let part =
        |values: &[f64], range: &std::ops::Range<usize>| vector(|k| range.clone().nth(k).map_or(0.0, |k| values[k]));
    let state = |values: &[f64; MAX_STATE]| format!("State({}, {})", part(values, &neuron), part(values, &synapse));
    let map = |step: Step| {
        let Step { map: Affine { matrix: entries, offset }, response } = step;
        let blocks = [(&neuron, &neuron), (&neuron, &synapse), (&synapse, &synapse)].map(|(rows, columns)| {
            matrix(|row, column| {
                rows.clone().nth(row).zip(columns.clone().nth(column)).map_or(0.0, |(r, c)| entries[r][c])
            })
        });
        format!(
            "Map({}, {})",
            blocks.join(", "),
            [offset, response, step.change(&cell.arrival)].map(|values| state(&values)).join(", ")
        )
    };
    let Stepped { free, held, hold, .. } = Stepped::new(cell, &layout.clock);
    let rule = SpikeRule::<f64, MAX_NEURON>::new(cell, hold > 0, problem.slope_floor);
    let scale = problem.integral_scale().filter(|_| population == problem.network.output).unwrap_or(0.0);
    let fields = [
        state(&cell.start),
        map(free),
        map(held),
        map(Step { map: cell.drift, response: [0.0; MAX_STATE] }),
        part(&cell.arrival, &synapse),
        vector(|k| if k == cell.integral() { scale } else { 0.0 }),
        part(&rule.threshold, &neuron),
        float(rule.threshold_offset),
        matrix(|row, column| if row.max(column) < neuron.end { rule.reset[row][column] } else { 0.0 }),
        part(&rule.reset_offset, &neuron),
        part(&rule.free, &neuron),
        part(&rule.steeper, &neuron),
        format!("{hold}u"),
        cell.firing.is_some().to_string(),
    ];
    format!("Cell({})", fields.join(", "))
}

fn population(layout: &Layout, source: Source) -> String {
    let network = &layout.problem.network;
    let goal = if let Source::Population(index) = source { network.populations[index].activity } else { None };
    let [target, strength] = goal.map_or([0.0; 2], |goal| [goal.target, goal.strength]).map(float);
    let (first, column) = layout.place_of(source);
    format!("Population({}u, {first}u, {column}u, {target}, {strength})", network.size_of(source))
}

/// What every kernel of a network starts with.
pub fn prelude(layout: &Layout) -> String {
    let (problem, network, clock) = (&layout.problem, &layout.problem.network, &layout.clock);
    let mut text = whole_numbers(&[
        ("STEPS", clock.steps as usize),
        ("TILE", layout.tile),
        ("INPUTS", network.inputs),
        ("OUTPUT", network.output),
        ("PROJECTIONS", network.projections.len()),
        ("TENSORS", 2 * network.projections.len()),
        ("SYNAPSES", layout.synapses()),
        ("CHUNKS", layout.chunks),
        ("SHEET_BLOCKS", layout.sheet_width / LANES),
        ("VARIABLES", layout.variables),
        ("RECORD", layout.record),
        ("NEURON_THREADS", NEURON_THREADS),
        ("NEVER", NEVER as usize),
    ]);
    let delta = if let Loss::DeltaMse { delta } = problem.loss { Some(delta) } else { None };
    for (name, value) in [
        ("DT", float(clock.dt)),
        ("STEPS_PER_MS", float(clock.steps_per_ms.into())),
        ("SLOPE_FLOOR", float(problem.slope_floor)),
        ("SCORE_FACTOR", float(problem.loss.score_factor())),
        ("DELTA", float(delta.unwrap_or(0.0))),
        ("IS_DELTA_MSE", delta.is_some().to_string()),
        ("READS_PEAK", (problem.loss.measure() == Measure::Max).to_string()),
        ("READS_FIRST_SPIKE", (problem.loss.measure() == Measure::FirstSpike).to_string()),
    ] {
        text += &format!("const {name} = {value};\n");
    }
    let projections = network.projections.iter().enumerate().map(|(index, link)| {
        let (source, to, width) = (population(layout, link.from), link.to, layout.width(link.to));
        let (synapse, total) = (layout.first_synapse[index], layout.first_total[index]);
        format!(
            "Projection({source}, {to}u, {width}u, {synapse}u, {total}u, {}, {})",
            link.from == Source::Input,
            problem.is_inner(index)
        )
    });
    text += &table(
        "population",
        "Population",
        (0..problem.cells.len()).map(|index| population(layout, Source::Population(index))).enumerate(),
    );
    text += &table("projection", "Projection", projections.enumerate());
    text + include_str!("shaders/common.wgsl")
}

/// What a kernel that steps the neurons of `populations` needs as well.
pub fn cells(layout: &Layout, populations: &[usize]) -> String {
    table("cell", "Cell", populations.iter().map(|&index| (index, cell(layout, index))))
        + include_str!("shaders/cell.wgsl")
}

/// What a kernel for a cycle needs after the prelude.
pub fn cycle(layout: &Layout, stage: &Stage, plan: &CyclePlan) -> String {
    let list =
        |name, indices: &[usize]| table(name, "u32", indices.iter().map(|index| format!("{index}u")).enumerate());
    let sizes = whole_numbers(&[
        ("WIDTH", plan.width),
        ("RING", plan.ring),
        ("CYCLE_THREADS", plan.threads),
        ("OWNED", plan.width.div_ceil(plan.threads)),
        ("MEMBERS", stage.populations.len()),
        ("INNER", stage.inner.len()),
    ]);
    [sizes, list("member", &stage.populations), list("inner", &stage.inner), cells(layout, &stage.populations)].concat()
        + include_str!("shaders/cycle.wgsl")
}
