// One neuron of any linear model, as in the core's `SpikeRule` and grid.
// The matrices are constants, so the compiler drops their zeros.

struct State {
    neuron: vec4f,
    synapse: vec4f,
}

// x <- matrix x + offset + drive * response, with the matrix in its three blocks.
struct Map {
    neuron: mat4x4f,
    coupling: mat4x4f,
    synapse: mat4x4f,
    offset: State,
    response: State,
    // Gives g[n + 1] - g[n] from the adjoint at n + 1.
    change: State,
}

struct Cell {
    start: State,
    free: Map,
    held: Map,
    drift: Map,
    arrival: vec4f,
    // Picks the integral that the loss reads, and scales it.
    integral: vec4f,
    threshold: vec4f,
    threshold_offset: f32,
    reset: mat4x4f,
    reset_offset: vec4f,
    unheld: vec4f,
    steeper: vec4f,
    hold: u32,
    fires: bool,
}

// The vectors that are stored with each spike.
const SHIFT = 0u;
const TIMING = 1u;
const RELEASE_SHIFT = 2u;

fn record_index(slot: u32, which: u32) -> u32 {
    return (slot - part.input_slots) * RECORD + which * VARIABLES;
}

fn load_vector(slot: u32, which: u32) -> vec4f {
    var value = vec4f();
    for (var k = 0u; k < VARIABLES; k++) {
        value[k] = records[record_index(slot, which) + k];
    }
    return value;
}

// Spelled out, so that every kernel rounds alike and finds the same spikes.
fn add_product(m: mat4x4f, x: vec4f, sum: vec4f) -> vec4f {
    return fma(m[0], x.xxxx, fma(m[1], x.yyyy, fma(m[2], x.zzzz, fma(m[3], x.wwww, sum))));
}

fn apply(map: Map, x: State, drive: f32) -> State {
    let neuron = add_product(map.coupling, x.synapse, fma(vec4f(drive), map.response.neuron, map.offset.neuron));
    let synapse = fma(vec4f(drive), map.response.synapse, map.offset.synapse);
    return State(add_product(map.neuron, x.neuron, neuron), add_product(map.synapse, x.synapse, synapse));
}

struct Walker {
    x: State,
    // The step at which its last hold ends.
    release: u32,
    fired: bool,
    // The neuron's variables before any reset.
    reached: vec4f,
}

fn start_walk(c: Cell) -> Walker {
    return Walker(c.start, 0u, false, c.start.neuron);
}

// Takes step number `step`.
fn advance(c: Cell, before: Walker, step: u32, drive: f32) -> Walker {
    var walker = before;
    let held = c.hold > 0u && step < before.release;
    if held { walker.x = apply(c.held, before.x, drive); } else { walker.x = apply(c.free, before.x, drive); }
    walker.reached = walker.x.neuron;
    walker.fired = c.fires && !held && dot(c.threshold, walker.reached) >= -c.threshold_offset;
    if walker.fired {
        walker.x.neuron = add_product(c.reset, walker.reached, c.reset_offset);
        walker.release = step + 1u + c.hold;
    }
    return walker;
}
