// Adds to each source spike of projection UNIT its Σ_j w (g_j[t + d + 1] - g_j[t + d]) / dt.
// A thread for each source and trial; a workgroup goes through the blocks of targets together.

// A row for each lane. Its odd length spreads a step's lanes over the memory banks.
const ROW = TILE | 1u;
var<workgroup> changes: array<f32, ROW * LANES>;

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let link = projection(UNIT);
    let source = min(id.x, link.source.size - 1u);
    let trial = id.y;
    let range = select(vec2u(), ranges[range_index(link.source, trial, source)], id.x == source);
    for (var neuron = 0u; neuron < link.width; neuron += LANES) {
        let origin = timeline(trial, population(link.to).column + neuron);
        var weights: array<f32, LANES>;
        var delays: array<u32, LANES>;
        var longest = 0u;
        for (var lane = 0u; lane < LANES; lane++) {
            let synapse = synapses[synapse_index(link, source, neuron + lane)];
            weights[lane] = synapse.x * STEPS_PER_MS;
            delays[lane] = nearest(synapse.y);
            longest = max(longest, delays[lane]);
        }
        for (var first = 0u; first < STEPS; first += TILE) {
            workgroupBarrier();
            for (var k = thread; k < TILE * LANES; k += THREADS) {
                let place = first * LANES + k;
                var pair = vec2i();
                if place < STEPS * LANES { pair.x = sheet[origin + place]; }
                if place + LANES < STEPS * LANES { pair.y = sheet[origin + place + LANES]; }
                let g = bitcast<vec2f>(pair);
                changes[k % LANES * ROW + k / LANES] = select(g.y - g.x, g.x, SHEET == CHANGES);
            }
            workgroupBarrier();

            for (var slot = reaching(range, longest, first).x; slot < range.y; slot++) {
                let step = steps[slot];
                if step >= first + TILE { break; }
                var error = records[error_index(slot)];
                for (var lane = 0u; lane < LANES; lane++) {
                    // An arrival before the tile wraps around to a large number.
                    let at = step + delays[lane] - first;
                    if at < TILE { error += weights[lane] * changes[lane * ROW + at]; }
                }
                records[error_index(slot)] = error;
            }
        }
    }
    check_loops();
}
