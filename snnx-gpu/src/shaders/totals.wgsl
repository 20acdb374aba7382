// Applies any revival to projection UNIT, and sums its weights' magnitudes. A workgroup for each block.

var<workgroup> partial: array<f32, THREADS>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let link = projection(UNIT);
    let neuron = id.x * LANES + thread % LANES;
    let raise = totals[link.first_total + neuron].y;
    var sum = 0.0;
    for (var source = thread / LANES; source < link.source.size; source += THREADS / LANES) {
        let index = synapse_index(link, source, neuron);
        let weight = synapses[index].x + raise;
        if raise != 0.0 { synapses[index].x = weight; }
        sum += abs(weight);
    }
    partial[thread] = sum;
    workgroupBarrier();
    storageBarrier();
    if thread < LANES {
        for (var other = thread + LANES; other < THREADS; other += LANES) { sum += partial[other]; }
        totals[link.first_total + neuron] = vec2f(sum, 0.0);
    }
}
