// What every kernel shares. `source.rs` puts the network's constants before it:
// STEPS, STEPS_PER_MS, TILE, the functions population(k), projection(k) and cell(k), and others.

// Targets go in blocks of 8, whose timelines fit in workgroup memory.
const LANES = 8u;
const THREADS = 256u;

// What SHEET says that the sheet holds going back. Differences of g would drown in its rounding
// on a fine grid, which takes one pass with VALUES and one with CHANGES.
const BOTH = 0u;
const VALUES = 1u;
const CHANGES = 2u;

struct Population {
    size: u32,
    // Its first neuron among all, the inputs included.
    first: u32,
    // Its first column in the sheet; a multiple of LANES.
    column: u32,
    target_spikes: f32,
    strength: f32,
}

struct Projection {
    source: Population,
    to: u32,
    // The targets, padded to whole blocks.
    width: u32,
    first_synapse: u32,
    first_total: u32,
    from_input: bool,
    in_cycle: bool,
}

struct Update {
    // 0 leaves the tensor alone, 1 is Adam, 2 is SGD.
    method: u32,
    rate: f32,
    weight_decay: f32,
    epsilon: f32,
    // What each moment keeps, and takes of the new gradient.
    keep: vec2f,
    take: vec2f,
    corrections: vec2f,
    range: vec2f,
}

// A batch runs in one or more parts.
struct Part {
    trials: u32,
    first_trial: u32,
    batch_size: u32,
    // Whether this pass adds to the batch's counts.
    tallies: u32,
    // The slots of the input spikes, which come first.
    input_slots: u32,
    // The slots that there is room for after those.
    capacity: u32,
    // A number that the compiler cannot know.
    two: u32,
    @align(16) updates: array<Update, TENSORS>,
}

struct Output {
    measure: f32,
    // The derivative of the batch's loss by the measure.
    error: f32,
    peak_step: u32,
    // The share of `error` that goes to the step after the peak.
    later_share: f32,
}

struct Tallies {
    slots: atomic<u32>,
    // Above zero, the slots that a part needed and did not have.
    shortage: atomic<u32>,
    // Above zero, 1 + a tensor whose update was not finite.
    broken: atomic<u32>,
    cut_short: atomic<u32>,
    // For each neuron its spikes, its silent trials and its grazing spikes.
    neurons: array<array<atomic<u32>, 3>>,
}

fn range_index(group: Population, trial: u32, neuron: u32) -> u32 {
    return part.trials * group.first + trial * group.size + neuron;
}

fn facts_of(trial: u32) -> vec2u {
    return ranges[part.trials * INPUTS + trial];
}

fn output_index(trial: u32, neuron: u32) -> u32 {
    return (part.first_trial + trial) * population(OUTPUT).size + neuron;
}

// The place of step 0 of a column. Its later steps follow LANES apart.
fn timeline(trial: u32, column: u32) -> u32 {
    return (trial * SHEET_BLOCKS + column / LANES) * STEPS * LANES + column % LANES;
}

fn synapse_index(link: Projection, source: u32, neuron: u32) -> u32 {
    return link.first_synapse + source * link.width + neuron;
}

// As `Clock::nearest`.
fn nearest(delay: f32) -> u32 {
    return u32(min(delay * STEPS_PER_MS + 0.5, f32(STEPS)));
}

// The drive that the integer 1 stands for. No step's sum can pass 2^30, so none overflows.
fn quantum(to: u32, trial: u32, neuron: u32) -> f32 {
    var most = 1e-20;
    for (var k = 0u; k < PROJECTIONS; k++) {
        let link = projection(k);
        if link.to == to {
            most += totals[link.first_total + neuron].x * select(1.0, f32(facts_of(trial).y), link.from_input);
        }
    }
    return most / 1073741824.0;
}

// Mesa's software driver silently ends all loops once a thread has made 65,535 turns in total.
// Each long kernel finishes with this loop, which then ends early too.
fn check_loops() {
    var turns = 0u;
    for (var left = part.two; left != 0u; left >>= 1u) {
        turns++;
    }
    if turns != 2u {
        atomicStore(&tallies.cut_short, 1u);
    }
}
