// Adds to each source spike of projection UNIT its Σ_j w (g_j[t + d + 1] - g_j[t + d]) / dt.
// A workgroup for each run of sources and trial. It goes through the blocks of targets in order.

var<workgroup> changes: array<f32, ROW * LANES>;

@compute @workgroup_size(SOURCE_THREADS)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let link = projection(UNIT);
    let source = min(id.x, link.source.size - 1u);
    let trial = id.y;
    let range = select(vec2u(), ranges[range_index(link.source, trial, source)], id.x == source);
    for (var block = 0u; block < link.width / LANES; block++) {
        var fan = load_fan(link, source, block);
        for (var first = 0u; first < STEPS; first += TILE) {
            let quads = quads_reaching(range, fan.longest, first);
            var coming = steps[quads.x];
            let origin = tile_origin(trial, link.to, block, first);
            workgroupBarrier();
            for (var k = thread; k < 2u * TILE; k += SOURCE_THREADS) {
                var four = read_tile(origin, first, k);
                if SHEET == BOTH { four = read_tile(origin, first, k + 2u) - four; }
                for (var n = 0u; n < 4u; n++) { changes[tile_index(k) + n * ROW] = four[n]; }
            }
            workgroupBarrier();

            for (var quad = quads.x; quad < quads.y; quad++) {
                let spikes = coming - first;
                coming = steps[quad + 1u];
                let earlier = errors[quad - part.input_slots / 4u];
                var sum = vec4f();
                for (var lane = 0u; lane < LANES; lane++) {
                    let at = spikes + fan.delays[lane];
                    for (var n = 0u; n < 4u; n++) {
                        if at[n] < TILE { sum[n] += fan.weights[lane] * changes[lane * ROW + at[n]]; }
                    }
                }
                errors[quad - part.input_slots / 4u] = earlier + sum * STEPS_PER_MS;
            }
        }
    }
    check_loops();
}
