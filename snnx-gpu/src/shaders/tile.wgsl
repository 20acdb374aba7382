// What the kernels for synapses share. A workgroup holds a tile of one block's timelines, and each
// thread takes one source: its 8 synapses stay in registers while its spikes go by, four at a time.

// A row for each lane, with room for the step after the tile. An odd length spreads the rows over the memory banks.
const ROW = (TILE + 1u) | 1u;

struct Fan {
    weights: array<f32, LANES>,
    delays: array<u32, LANES>,
    longest: u32,
}

fn load_fan(link: Projection, source: u32, block: u32) -> Fan {
    var fan = Fan();
    for (var pair = 0u; pair < LANES / 2u; pair++) {
        let two = synapses[synapse_index(link, source, block * LANES) / 2u + pair];
        fan.weights[2u * pair] = two.x;
        fan.weights[2u * pair + 1u] = two.z;
        fan.delays[2u * pair] = nearest(two.y);
        fan.delays[2u * pair + 1u] = nearest(two.w);
        fan.longest = max(fan.longest, max(fan.delays[2u * pair], fan.delays[2u * pair + 1u]));
    }
    return fan;
}

// The quads of slots in `range` that may have an arrival in the tile from step `first` on.
fn quads_reaching(range: vec2u, longest: u32, first: u32) -> vec2u {
    let all = vec2u(range.x, range.y + 3u) / 4u;
    if STEPS <= TILE { return all; }
    var low = all.x;
    var high = all.y;
    while low < high {
        let middle = (low + high) / 2u;
        if steps[middle].w + longest < first { low = middle + 1u; } else { high = middle; }
    }
    while high < all.y && steps[high].x < first + TILE { high++; }
    return vec2u(low, high);
}

// The sheet is seen as vectors of four lanes: two for each step. This is the first of a block's tile.
fn tile_origin(trial: u32, to: u32, block: u32, first: u32) -> u32 {
    return timeline(trial, population(to).column + block * LANES) / 4u + 2u * first;
}

// Where the first lane of the tile's vector number `k` lies in workgroup memory.
fn tile_index(k: u32) -> u32 {
    return k % 2u * 4u * ROW + k / 2u;
}

// Vector number `k` of a tile of sensitivities, which are zero from the end of the trial on.
fn read_tile(origin: u32, first: u32, k: u32) -> vec4f {
    if first + k / 2u < STEPS { return bitcast<vec4f>(sheet[origin + k]); }
    return vec4f();
}
