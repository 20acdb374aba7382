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

fn store_vector(slot: u32, which: u32, value: vec4f) {
    for (var k = 0u; k < VARIABLES; k++) {
        records[error_index(slot) + 1u + which * VARIABLES + k] = value[k];
    }
}

fn load_vector(slot: u32, which: u32) -> vec4f {
    var value = vec4f();
    for (var k = 0u; k < VARIABLES; k++) {
        value[k] = records[error_index(slot) + 1u + which * VARIABLES + k];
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

// Stores the jump of a spike between two states. Returns whether it grazed the threshold.
fn record_spike(c: Cell, slot: u32, before: vec4f, after: vec4f) -> bool {
    let below = dot(c.threshold, before) + c.threshold_offset;
    let state = before + below / (below - (dot(c.threshold, after) + c.threshold_offset)) * (after - before);
    let secant = (after - before) * STEPS_PER_MS;
    let found = dot(c.threshold, secant);
    let slope = max(found, SLOPE_FLOOR);
    let rate = secant + (slope - found) * c.steeper;
    let rate_after = c.unheld * (rate + c.drift.neuron * (c.reset * state + c.reset_offset - state));
    records[error_index(slot)] = 0.0;
    store_vector(slot, SHIFT, c.reset * rate - rate_after);
    store_vector(slot, TIMING, -c.threshold / slope);
    return found < SLOPE_FLOOR;
}

// A neuron on its way back.
struct Rewinder {
    p: State,
    // The slots of the spikes that are still to come, and the step of the next, or 0.
    slots: vec2u,
    next: u32,
    release_error: f32,
    // What each spike adds to dL/dV.
    push: f32,
    // dL/dt of the first spike through the loss.
    first_error: f32,
    // g[n + 1] - g[n], at the step n that it has come to.
    change: f32,
}

fn next_step(slots: vec2u) -> u32 {
    if slots.x < slots.y { return steps[slots.y - 1u]; }
    return 0u;
}

fn start_rewind(c: Cell, index: u32, trial: u32, neuron: u32) -> Rewinder {
    let group = population(index);
    var back = Rewinder();
    back.slots = ranges[range_index(group, trial, neuron)];
    back.next = next_step(back.slots);
    let mean = f32(atomicLoad(&tallies.neurons[group.first + neuron][0])) / f32(part.batch_size);
    back.push = group.strength * (mean - group.target_spikes) / f32(part.batch_size);
    if index == OUTPUT {
        let error = outputs[output_index(trial, neuron)].error;
        back.p.neuron = error * c.integral;
        back.first_error = select(0.0, error, READS_FIRST_SPIKE);
    }
    return back;
}

fn pull_back(map: Map, later: Rewinder) -> Rewinder {
    var back = later;
    back.change = dot(map.change.neuron, later.p.neuron) + dot(map.change.synapse, later.p.synapse);
    back.p = State(later.p.neuron * map.neuron, later.p.neuron * map.coupling + later.p.synapse * map.synapse);
    return back;
}

// Goes back across the events at `step`, which is not 0, and then across the step before it.
fn retreat(c: Cell, later: Rewinder, step: u32) -> Rewinder {
    var back = later;
    if c.hold > 0u && back.next > 0u && step == back.next + c.hold {
        back.release_error = dot(load_vector(back.slots.y - 1u, RELEASE_SHIFT), back.p.neuron);
    }
    if c.fires && step == back.next {
        back.slots.y--;
        let slot = back.slots.y;
        let error = records[error_index(slot)] + back.release_error + select(0.0, back.first_error, slot == back.slots.x);
        let cost = error + dot(load_vector(slot, SHIFT), back.p.neuron);
        back.p.neuron = back.p.neuron * c.reset + cost * load_vector(slot, TIMING) + vec4f(back.push, 0.0, 0.0, 0.0);
        back.next = next_step(back.slots);
    }
    if c.hold > 0u && back.next > 0u && step <= back.next + c.hold { return pull_back(c.held, back); }
    return pull_back(c.free, back);
}
