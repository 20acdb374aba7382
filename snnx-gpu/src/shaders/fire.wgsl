// Runs population UNIT on its finished drive. A thread for each neuron and trial.
// It runs twice: to count the spikes and take that many slots, then to fill them.

fn store_vector(slot: u32, which: u32, value: vec4f) {
    for (var k = 0u; k < VARIABLES; k++) { records[record_index(slot, which) + k] = value[k]; }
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
    store_vector(slot, SHIFT, c.reset * rate - rate_after);
    store_vector(slot, TIMING, -c.threshold / slope);
    return found < SLOPE_FLOOR;
}

// The drive of four steps, whose loads then overlap.
fn read_drive(origin: u32, first: u32) -> vec4f {
    let at = origin + min(first + vec4u(0u, 1u, 2u, 3u), vec4u(STEPS - 1u)) * LANES;
    return vec4f(vec4i(sheet[at.x], sheet[at.y], sheet[at.z], sheet[at.w]));
}

@compute @workgroup_size(NEURON_THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let neuron = id.x;
    let trial = id.y;
    let group = population(UNIT);
    if neuron >= group.size { return; }
    let c = cell(UNIT);
    let origin = timeline(trial, group.column + neuron);
    let unit = quantum(UNIT, trial, neuron);

    var walker = start_walk(c);
    var count = 0u;
    var first_spike = STEPS;
    // The highest voltage, and how much it is above those of the steps before and after.
    var peak = vec3f(c.start.neuron.x, 0.0, 0.0);
    var peak_step = 0u;
    var drive = vec4f();
    var coming = read_drive(origin, 0u);
    for (var step = 0u; step < STEPS; step++) {
        if step % 4u == 0u {
            drive = coming * unit;
            coming = read_drive(origin, step + 4u);
        }
        let before = walker.x.neuron.x;
        walker = advance(c, walker, step, drive.x);
        drive = drive.yzwx;
        if walker.fired {
            count++;
            first_spike = min(first_spike, step + 1u);
        }
        if READS_PEAK && UNIT == OUTPUT {
            let voltage = walker.x.neuron.x;
            if voltage > peak.x {
                peak = vec3f(voltage, voltage - before, 0.0);
                peak_step = step + 1u;
            } else if step == peak_step {
                peak.z = peak.x - voltage;
            }
        }
    }
    if UNIT == OUTPUT {
        var output = Output(dot(c.integral, walker.x.neuron), 0.0, peak_step, 0.0);
        if READS_FIRST_SPIKE { output.measure = f32(first_spike) * DT; }
        if READS_PEAK { output.measure = peak.x; }
        if peak_step > 0u && peak_step < STEPS { output.later_share = peak.y / (peak.y + peak.z); }
        outputs[output_index(trial, neuron)] = output;
    }

    // Where the slots lie varies from run to run, but no result depends on it.
    var slots = vec2u();
    if count > 0u {
        let quads = (count + 3u) / 4u;
        let taken = atomicAdd(&tallies.slots, 4u * quads);
        if taken + 4u * quads <= part.capacity {
            slots = part.input_slots + vec2u(taken, taken + count);
            steps[slots.x / 4u + quads - 1u] = vec4u(NEVER);
        } else {
            atomicMax(&tallies.shortage, taken + 4u * quads);
        }
    }
    var slot = slots.x;
    var grazing = 0u;
    walker = start_walk(c);
    coming = read_drive(origin, 0u);
    for (var step = 0u; step < STEPS && (slot < slots.y || step < walker.release); step++) {
        if step % 4u == 0u {
            drive = coming * unit;
            coming = read_drive(origin, step + 4u);
        }
        let before = walker.x.neuron;
        walker = advance(c, walker, step, drive.x);
        drive = drive.yzwx;
        if walker.fired && slot < slots.y {
            steps[slot / 4u][slot % 4u] = step + 1u;
            errors[(slot - part.input_slots) / 4u] = vec4f();
            grazing += u32(record_spike(c, slot, before, walker.reached));
            slot++;
        } else if c.hold > 0u && step + 1u == walker.release {
            store_vector(slot - 1u, RELEASE_SHIFT, (c.unheld - 1.0) * apply(c.drift, walker.x, 0.0).neuron);
        }
    }
    ranges[range_index(group, trial, neuron)] = vec2u(slots.x, slot);
    if part.tallies != 0u {
        atomicAdd(&tallies.neurons[group.first + neuron][0], count);
        atomicAdd(&tallies.neurons[group.first + neuron][1], u32(count == 0u));
        atomicAdd(&tallies.neurons[group.first + neuron][2], grazing);
    }
    check_loops();
}
