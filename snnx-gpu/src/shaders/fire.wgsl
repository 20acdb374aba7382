// Runs population UNIT on its finished drive. A thread for each neuron and trial.
// It runs twice: to count the spikes and take that many slots, then to fill them.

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
    for (var step = 0u; step < STEPS; step++) {
        let before = walker.x.neuron.x;
        walker = advance(c, walker, step, f32(sheet[origin + step * LANES]) * unit);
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
        let taken = atomicAdd(&tallies.slots, count);
        if taken + count <= part.capacity {
            slots = part.input_slots + vec2u(taken, taken + count);
        } else {
            atomicMax(&tallies.shortage, taken + count);
        }
    }
    var slot = slots.x;
    var grazing = 0u;
    walker = start_walk(c);
    for (var step = 0u; step < STEPS && (slot < slots.y || step < walker.release); step++) {
        let before = walker.x.neuron;
        walker = advance(c, walker, step, f32(sheet[origin + step * LANES]) * unit);
        if walker.fired && slot < slots.y {
            steps[slot] = step + 1u;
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
