// Writes population UNIT's drive from earlier stages. A workgroup for each block, trial and tile of steps.
// Integer sums come out the same in any order.

var<workgroup> drive: array<atomic<i32>, TILE * LANES>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let trial = id.y;
    let first = id.z * TILE;
    let count = min(TILE, STEPS - first);
    let lane = thread % LANES;
    let neuron = id.x * LANES + lane;
    for (var k = thread; k < TILE * LANES; k += THREADS) { atomicStore(&drive[k], 0); }
    workgroupBarrier();

    let scale = 1.0 / quantum(UNIT, trial, neuron);
    for (var k = 0u; k < PROJECTIONS; k++) {
        let link = projection(k);
        if link.to != UNIT || link.in_cycle { continue; }
        for (var source = thread / LANES; source < link.source.size; source += THREADS / LANES) {
            let synapse = synapses[synapse_index(link, source, neuron)];
            let amount = i32(round(synapse.x * scale));
            let delay = nearest(synapse.y);
            let slots = reaching(ranges[range_index(link.source, trial, source)], delay, first);
            for (var slot = slots.x; slot < slots.y; slot++) {
                let at = steps[slot] + delay - first;
                if at >= count { break; }
                atomicAdd(&drive[at * LANES + lane], amount);
            }
        }
    }
    workgroupBarrier();

    let origin = timeline(trial, population(UNIT).column + id.x * LANES) + first * LANES;
    for (var k = thread; k < count * LANES; k += THREADS) { sheet[origin + k] = atomicLoad(&drive[k]); }
    check_loops();
}
