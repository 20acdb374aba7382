// Writes population UNIT's drive from earlier stages. A workgroup for each block, trial and tile of steps.
// Integer sums come out the same in any order.

var<workgroup> drive: array<atomic<i32>, ROW * LANES>;
var<workgroup> scales: array<f32, LANES>;

@compute @workgroup_size(SOURCE_THREADS)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let trial = id.y;
    let first = id.z * TILE;
    if thread < LANES { scales[thread] = 1.0 / quantum(UNIT, trial, id.x * LANES + thread); }
    for (var k = thread; k < ROW * LANES; k += SOURCE_THREADS) { atomicStore(&drive[k], 0); }
    workgroupBarrier();

    for (var k = 0u; k < PROJECTIONS; k++) {
        let link = projection(k);
        if link.to != UNIT || link.in_cycle { continue; }
        for (var source = thread; source < link.source.size; source += SOURCE_THREADS) {
            var fan = load_fan(link, source, id.x);
            let quads = quads_reaching(ranges[range_index(link.source, trial, source)], fan.longest, first);
            var amounts: array<i32, LANES>;
            for (var lane = 0u; lane < LANES; lane++) { amounts[lane] = i32(round(fan.weights[lane] * scales[lane])); }
            var coming = steps[quads.x];
            for (var quad = quads.x; quad < quads.y; quad++) {
                // An arrival before the tile wraps around to a large number.
                let spikes = coming - first;
                coming = steps[quad + 1u];
                for (var lane = 0u; lane < LANES; lane++) {
                    let at = spikes + fan.delays[lane];
                    for (var n = 0u; n < 4u; n++) {
                        if at[n] < TILE { atomicAdd(&drive[lane * ROW + at[n]], amounts[lane]); }
                    }
                }
            }
        }
    }
    workgroupBarrier();

    let origin = tile_origin(trial, UNIT, id.x, first);
    for (var k = thread; k < 2u * min(TILE, STEPS - first); k += SOURCE_THREADS) {
        var four = vec4i();
        for (var n = 0u; n < 4u; n++) { four[n] = atomicLoad(&drive[tile_index(k) + n * ROW]); }
        sheet[origin + k] = four;
    }
    check_loops();
}
