// One neuron of any linear model on its way back, after `cell.wgsl`.

struct Rewinder {
    p: State,
    // g[n + 1] - g[n], at the step n that it has come to.
    change: f32,
    // The slots of the spikes that are still to come.
    slots: vec2u,
    // The steps of the next two, or 0, and the record of the next. They are fetched long before they are needed.
    next: u32,
    following: u32,
    error: f32,
    shift: vec4f,
    timing: vec4f,
    release_error: f32,
    // What each spike adds to dL/dV.
    push: f32,
    // dL/dt of the first spike through the loss.
    first_error: f32,
}

// The step of the spike that is `back` places before the end of `slots`, or 0.
fn step_from_end(slots: vec2u, back: u32) -> u32 {
    if slots.x + back > slots.y { return 0u; }
    return steps[(slots.y - back) / 4u][(slots.y - back) % 4u];
}

fn fetch_next(earlier: Rewinder) -> Rewinder {
    var back = earlier;
    back.next = earlier.following;
    back.following = step_from_end(back.slots, 2u);
    if back.slots.x < back.slots.y {
        let slot = back.slots.y - 1u;
        back.error = errors[(slot - part.input_slots) / 4u][slot % 4u];
        back.shift = load_vector(slot, SHIFT);
        back.timing = load_vector(slot, TIMING);
    }
    return back;
}

fn start_rewind(c: Cell, index: u32, trial: u32, neuron: u32) -> Rewinder {
    let group = population(index);
    var back = Rewinder();
    back.slots = ranges[range_index(group, trial, neuron)];
    back.following = step_from_end(back.slots, 1u);
    let mean = f32(atomicLoad(&tallies.neurons[group.first + neuron][0])) / f32(part.batch_size);
    back.push = group.strength * (mean - group.target_spikes) / f32(part.batch_size);
    if index == OUTPUT {
        let error = outputs[output_index(trial, neuron)].error;
        back.p.neuron = error * c.integral;
        back.first_error = select(0.0, error, READS_FIRST_SPIKE);
    }
    return fetch_next(back);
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
        let error = back.error + back.release_error + select(0.0, back.first_error, back.slots.y == back.slots.x);
        let cost = error + dot(back.shift, back.p.neuron);
        back.p.neuron = back.p.neuron * c.reset + cost * back.timing + vec4f(back.push, 0.0, 0.0, 0.0);
        back = fetch_next(back);
    }
    if c.hold > 0u && back.next > 0u && step <= back.next + c.hold { return pull_back(c.held, back); }
    return pull_back(c.free, back);
}
