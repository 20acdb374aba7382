// Turns projection UNIT's sums into gradients, leaves those in chunk 0, and takes the optimisers' steps
// as in the core's `Update`. A thread for each target and source.

// The new (value, first moment, second moment).
fn descend(tensor: u32, value: f32, memory: vec2f, gradient: f32) -> vec3f {
    let update = part.updates[tensor];
    let decay = update.weight_decay * value;
    var next = vec3f(value, memory);
    if update.method == 0u {
        return next;
    } else if update.method == 1u {
        let mixed = update.keep * memory + update.take * vec2f(gradient, gradient * gradient);
        let unbiased = update.corrections * mixed;
        next = vec3f(value - update.rate * (unbiased.x / (sqrt(unbiased.y) + update.epsilon) + decay), mixed);
    } else {
        next.y = update.keep.x * memory.x - update.rate * (gradient + decay);
        next.x += next.y;
    }
    // By its bits, since a compiler may assume that floats are finite.
    if any((bitcast<vec3u>(next) & vec3u(0x7f800000u)) == vec3u(0x7f800000u)) { atomicMax(&tallies.broken, tensor + 1u); }
    return vec3f(clamp(next.x, update.range.x, update.range.y), next.yz);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    // After a shortage of slots, or a loop that was cut short, the batch runs again.
    if atomicLoad(&tallies.shortage) != 0u || atomicLoad(&tallies.cut_short) != 0u { return; }
    let link = projection(UNIT);
    for (var k = id.x; k < link.source.size * link.width; k += groups.x * THREADS) {
        let index = link.first_synapse + k;
        var sum = vec2f();
        for (var chunk = 0u; chunk < CHUNKS; chunk++) { sum += sums[chunk * SYNAPSES + index]; }
        let synapse = synapses[index];
        let gradient = vec2f(sum.x, synapse.x * sum.y * STEPS_PER_MS);
        sums[index] = gradient;
        let weight = descend(2u * UNIT, synapse.x, moments[index].xy, gradient.x);
        let delay = descend(2u * UNIT + 1u, synapse.y, moments[index].zw, gradient.y);
        synapses[index] = vec2f(weight.x, delay.x);
        moments[index] = vec4f(weight.yz, delay.yz);
    }
}
