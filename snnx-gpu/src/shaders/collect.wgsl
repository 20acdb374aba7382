// Adds to the sums of projection UNIT. A workgroup for each block and chunk of trials.
// Each sum has one owner, who takes its chunk's trials in order however the batch is split.

var<workgroup> g: array<f32, (TILE + 1u) * LANES>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let link = projection(UNIT);
    let chunk = id.y;
    let lane = thread % LANES;
    let neuron = id.x * LANES + lane;
    for (var trial = (chunk + CHUNKS - part.first_trial % CHUNKS) % CHUNKS; trial < part.trials; trial += CHUNKS) {
        let origin = timeline(trial, population(link.to).column + id.x * LANES);
        for (var first = 0u; first < STEPS; first += TILE) {
            workgroupBarrier();
            for (var k = thread; k < (TILE + 1u) * LANES; k += THREADS) {
                var value = 0;
                if first * LANES + k < STEPS * LANES { value = sheet[origin + first * LANES + k]; }
                g[k] = bitcast<f32>(value);
            }
            workgroupBarrier();

            for (var source = thread / LANES; source < link.source.size; source += THREADS / LANES) {
                let index = synapse_index(link, source, neuron);
                let delay = nearest(synapses[index].y);
                let slots = reaching(ranges[range_index(link.source, trial, source)], delay, first);
                let earlier = sums[chunk * SYNAPSES + index];
                var sum = vec2f();
                for (var slot = slots.x; slot < slots.y; slot++) {
                    let at = steps[slot] + delay - first;
                    if at >= TILE { break; }
                    let now = g[at * LANES + lane];
                    if SHEET == BOTH { sum += vec2f(now, g[(at + 1u) * LANES + lane] - now); }
                    if SHEET == VALUES { sum.x += now; }
                    if SHEET == CHANGES { sum.y += now; }
                }
                sums[chunk * SYNAPSES + index] = earlier + sum;
            }
        }
    }
    check_loops();
}
