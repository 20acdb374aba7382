// The buffers. `program.rs` fills in each kernel's ACCESS, and the types under which it sees some of them.

@group(0) @binding(0) var<uniform> part: Part;
// (weight, delay), by projection, source and target.
@group(0) @binding(1) var<storage, ACCESS> synapses: array<SynapseEntry>;
// Two for the weight, then two for the delay.
@group(0) @binding(2) var<storage, ACCESS> moments: array<vec4f>;
// By chunk of trials and synapse, the sums of g[t] and of g[t + 1] - g[t] over its arrivals.
@group(0) @binding(3) var<storage, ACCESS> sums: array<vec2f>;
// By projection and target, the sum of the weights' magnitudes, and what is still to be added to each weight.
@group(0) @binding(4) var<storage, ACCESS> totals: array<vec2f>;
@group(0) @binding(5) var<storage, ACCESS> outputs: array<Output>;
@group(0) @binding(6) var<storage, ACCESS> tallies: Tallies;
// One stage's timelines: the drive in fixed point going forward, the bits of sensitivities going back.
@group(0) @binding(7) var<storage, ACCESS> sheet: array<SheetEntry>;
// Each neuron's slots in each trial, as (first, end). The first is a multiple of 4. A pseudo-neuron
// after the inputs holds the trial's label, and the most spikes that one input has in one step.
@group(0) @binding(8) var<storage, ACCESS> ranges: array<vec2u>;
// By slot, in quads. Each neuron's are in order of time, and NEVER fills its last quad. One more quad can be read.
@group(0) @binding(9) var<storage, ACCESS> steps: array<vec4u>;
// For each slot after the inputs', its spike's dL/dt as far as it is known, and the RECORD numbers of its jump.
@group(0) @binding(10) var<storage, ACCESS> errors: array<vec4f>;
@group(0) @binding(11) var<storage, ACCESS> records: array<f32>;
