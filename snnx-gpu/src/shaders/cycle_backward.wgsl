// Adds to each spike of a cycle the error from its arrivals within the cycle.
// Ring and sheet hold the bits of g[t + 1] - g[t]. A team of threads shares each spike's targets.

const TEAM = 32u;
const TEAMS = CYCLE_THREADS / TEAM;
var<workgroup> partial: array<f32, CYCLE_THREADS>;

// One team member's share of Σ_j w (g_j[t + d + 1] - g_j[t + d]) for a spike of column `firing` at `step`.
fn share_of_error(trial: u32, step: u32, firing: u32, rank: u32) -> f32 {
    var sum = 0.0;
    for (var index = 0u; index < INNER; index++) {
        let link = projection(inner(index));
        let group = population(link.to);
        let source = firing - link.source.column;
        if source >= link.source.size { continue; }
        for (var first = 0u; first < group.size; first += AT_ONCE * TEAM) {
            var fetched: array<vec2f, AT_ONCE>;
            for (var n = 0u; n < AT_ONCE; n++) {
                fetched[n] = synapses[synapse_index(link, source, min(first + n * TEAM + rank, group.size - 1u))];
            }
            for (var n = 0u; n < AT_ONCE; n++) {
                let neuron = first + n * TEAM + rank;
                let delay = nearest(fetched[n].y);
                var change = 0;
                if neuron < group.size {
                    if delay < RING {
                        change = ring[ring_index(step % RING, delay, group.column + neuron)];
                    } else if step + delay < STEPS {
                        change = sheet[timeline(trial, group.column + neuron) + (step + delay) * LANES];
                    }
                }
                sum += fetched[n].x * bitcast<f32>(change);
            }
        }
    }
    return sum;
}

@compute @workgroup_size(CYCLE_THREADS)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let trial = id.x;
    var backs: array<Rewinder, OWNED>;
    // Each own column's place in `fired`, while it is there.
    var places: array<u32, OWNED>;
    for (var own = 0u; own < OWNED; own++) {
        let place = locate(own * CYCLE_THREADS + thread);
        if is_neuron(place) { backs[own] = start_rewind(cell(place.x), place.x, trial, place.y); }
    }
    clear_workgroup(thread);

    for (var step = STEPS; step > 0u; step--) {
        for (var own = 0u; own < OWNED; own++) {
            if backs[own].next == step {
                places[own] = atomicAdd(&fired_count[step % 2u], 1u);
                fired[places[own]] = own * CYCLE_THREADS + thread;
            }
        }
        // What is read from the sheet was written at least RING steps earlier.
        if step % RING == 0u { storageBarrier(); }
        let count = count_fired(thread, step);
        for (var first = 0u; first < count; first += TEAMS) {
            let k = first + thread / TEAM;
            if k < count { partial[thread] = share_of_error(trial, step, fired[k], thread % TEAM); }
            workgroupBarrier();
            for (var own = 0u; own < OWNED; own++) {
                let team = places[own] - first;
                if backs[own].next == step && team < TEAMS {
                    var sum = 0.0;
                    for (var rank = 0u; rank < TEAM; rank++) { sum += partial[team * TEAM + rank]; }
                    backs[own].error += sum * STEPS_PER_MS;
                    let slot = backs[own].slots.y - 1u;
                    errors[(slot - part.input_slots) / 4u][slot % 4u] = backs[own].error;
                }
            }
            workgroupBarrier();
        }

        for (var own = 0u; own < OWNED; own++) {
            let column = own * CYCLE_THREADS + thread;
            let place = locate(column);
            if is_neuron(place) {
                backs[own] = retreat(cell(place.x), backs[own], step);
                let change = bitcast<i32>(backs[own].change);
                ring[ring_index((step - 1u) % RING, 0u, column)] = change;
                sheet[timeline(trial, column) + (step - 1u) * LANES] = change;
            }
        }
        workgroupBarrier();
    }
    check_loops();
}
