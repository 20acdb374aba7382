// Adds the drive from within a cycle to the sheet. Only its owner touches a column.

// A synapse from the spike at place `k` of `fired`, or one of no weight.
fn fetch(link: Projection, k: u32, count: u32, neuron: u32) -> vec2f {
    let source = fired[min(k, count - 1u)] - link.source.column;
    if k < count && source < link.source.size { return synapses[synapse_index(link, source, neuron)]; }
    return vec2f();
}

fn send(synapse: vec2f, scale: f32, step: u32, column: u32, origin: u32) {
    let amount = i32(round(synapse.x * scale));
    let delay = nearest(synapse.y);
    if delay < RING {
        ring[ring_index(step % RING, delay, column)] += amount;
    } else if step + delay < STEPS {
        atomicAdd(&sheet[origin + (step + delay) * LANES], amount);
    }
}

@compute @workgroup_size(CYCLE_THREADS)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let trial = id.x;
    var walkers: array<Walker, OWNED>;
    var units: array<f32, OWNED>;
    // The sheet's value for the next step, fetched a step ahead: the ring takes all that could still change it.
    var coming: array<i32, OWNED>;
    for (var own = 0u; own < OWNED; own++) {
        let column = own * CYCLE_THREADS + thread;
        let place = locate(column);
        if is_neuron(place) {
            walkers[own] = start_walk(cell(place.x));
            units[own] = quantum(place.x, trial, place.y);
            coming[own] = atomicLoad(&sheet[timeline(trial, column)]);
        }
    }
    clear_workgroup(thread);

    for (var step = 0u; step < STEPS; step++) {
        for (var own = 0u; own < OWNED; own++) {
            let column = own * CYCLE_THREADS + thread;
            let place = locate(column);
            if is_neuron(place) {
                let now = timeline(trial, column) + step * LANES;
                let due = ring_index(step % RING, 0u, column);
                let drive = coming[own] + ring[due];
                if ring[due] != 0 { atomicStore(&sheet[now], drive); }
                ring[due] = 0;
                if step + 1u < STEPS { coming[own] = atomicLoad(&sheet[now + LANES]); }
                walkers[own] = advance(cell(place.x), walkers[own], step, f32(drive) * units[own]);
                if walkers[own].fired { fired[atomicAdd(&fired_count[step % 2u], 1u)] = column; }
            }
        }
        let count = count_fired(thread, step);
        for (var k = 0u; k < count; k += AT_ONCE) {
            for (var own = 0u; own < OWNED; own++) {
                let column = own * CYCLE_THREADS + thread;
                for (var index = 0u; index < INNER; index++) {
                    let link = projection(inner(index));
                    let neuron = column - population(link.to).column;
                    if neuron < population(link.to).size {
                        var fetched: array<vec2f, AT_ONCE>;
                        for (var n = 0u; n < AT_ONCE; n++) { fetched[n] = fetch(link, k + n, count, neuron); }
                        for (var n = 0u; n < AT_ONCE; n++) { send(fetched[n], 1.0 / units[own], step + 1u, column, timeline(trial, column)); }
                    }
                }
            }
        }
        workgroupBarrier();
    }
    check_loops();
}
