// What the two kernels for a cycle share. A workgroup steps one trial of the whole stage.
// Its WIDTH columns are dealt out to CYCLE_THREADS threads, OWNED to each.

// The synapses that a thread fetches together, so that their loads overlap.
const AT_ONCE = 8u;

// The last or the next RING steps of every column. Longer delays go through the sheet.
var<workgroup> ring: array<i32, RING * WIDTH>;
// The columns that fire at the present step, in no order that matters.
var<workgroup> fired: array<u32, WIDTH>;
// Their number, for even and odd steps.
var<workgroup> fired_count: array<atomic<u32>, 2>;

// The population that a column belongs to, and its neuron there, which may be mere padding.
fn locate(column: u32) -> vec2u {
    var index = member(0u);
    for (var k = 1u; k < MEMBERS; k++) {
        if column >= population(member(k)).column { index = member(k); }
    }
    return vec2u(index, column - population(index).column);
}

fn is_neuron(place: vec2u) -> bool {
    return place.y < population(place.x).size;
}

fn clear_workgroup(thread: u32) {
    for (var k = thread; k < RING * WIDTH; k += CYCLE_THREADS) { ring[k] = 0; }
    if thread < 2u { atomicStore(&fired_count[thread], 0u); }
    workgroupBarrier();
}

// Waits for all threads, and returns how many columns fire at `step`. Another barrier must follow within the step.
fn count_fired(thread: u32, step: u32) -> u32 {
    workgroupBarrier();
    if thread == 0u { atomicStore(&fired_count[(step + 1u) % 2u], 0u); }
    return atomicLoad(&fired_count[step % 2u]);
}

// The ring's place for a column `delay` steps after the step in `row`.
fn ring_index(row: u32, delay: u32, column: u32) -> u32 {
    return select(row + delay, row + delay - RING, row + delay >= RING) * WIDTH + column;
}
