// Adds to the sums of projection UNIT. A workgroup for each block, chunk of trials and run of sources.
// Each sum has one owner, who takes its chunk's trials in order however the batch is split.

var<workgroup> g: array<f32, ROW * LANES>;

@compute @workgroup_size(SOURCE_THREADS)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let link = projection(UNIT);
    let chunk = id.y;
    let source = min(id.z * SOURCE_THREADS + thread, link.source.size - 1u);
    let is_spare = source != id.z * SOURCE_THREADS + thread;
    let first_sum = chunk * SYNAPSES + synapse_index(link, source, id.x * LANES);
    var fan = load_fan(link, source, id.x);
    var own: array<vec2f, LANES>;
    for (var lane = 0u; lane < LANES; lane++) { own[lane] = sums[first_sum + lane]; }

    for (var trial = (chunk + CHUNKS - part.first_trial % CHUNKS) % CHUNKS; trial < part.trials; trial += CHUNKS) {
        let range = select(ranges[range_index(link.source, trial, source)], vec2u(), is_spare);
        for (var first = 0u; first < STEPS; first += TILE) {
            let quads = quads_reaching(range, fan.longest, first);
            var coming = steps[quads.x];
            workgroupBarrier();
            for (var k = thread; k < 2u * (TILE + 1u); k += SOURCE_THREADS) {
                let four = read_tile(tile_origin(trial, link.to, id.x, first), first, k);
                for (var n = 0u; n < 4u; n++) { g[tile_index(k) + n * ROW] = four[n]; }
            }
            workgroupBarrier();

            for (var quad = quads.x; quad < quads.y; quad++) {
                let spikes = coming - first;
                coming = steps[quad + 1u];
                for (var lane = 0u; lane < LANES; lane++) {
                    let at = spikes + fan.delays[lane];
                    for (var n = 0u; n < 4u; n++) {
                        if at[n] < TILE {
                            let now = g[lane * ROW + at[n]];
                            if SHEET == BOTH { own[lane] += vec2f(now, g[lane * ROW + at[n] + 1u] - now); }
                            if SHEET == VALUES { own[lane].x += now; }
                            if SHEET == CHANGES { own[lane].y += now; }
                        }
                    }
                }
            }
        }
    }
    if !is_spare {
        for (var lane = 0u; lane < LANES; lane++) { sums[first_sum + lane] = own[lane]; }
    }
    check_loops();
}
