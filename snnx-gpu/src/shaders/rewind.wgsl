// Writes population UNIT's sensitivity g, once its spikes' errors are complete. A thread for each column and trial.

@compute @workgroup_size(NEURON_THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let neuron = id.x;
    let trial = id.y;
    let group = population(UNIT);
    if neuron / LANES * LANES >= group.size { return; }
    let c = cell(UNIT);
    let origin = timeline(trial, group.column + neuron);

    // The columns that pad the last block get zeros.
    var back = Rewinder();
    var output = Output();
    if neuron < group.size {
        back = start_rewind(c, UNIT, trial, neuron);
        if READS_PEAK && UNIT == OUTPUT { output = outputs[output_index(trial, neuron)]; }
    }
    for (var step = STEPS; step > 0u; step--) {
        if READS_PEAK && UNIT == OUTPUT {
            if step == output.peak_step + 1u { back.p.neuron.x += output.error * output.later_share; }
            if step == output.peak_step { back.p.neuron.x += output.error * (1.0 - output.later_share); }
        }
        back = retreat(c, back, step);
        sheet[origin + (step - 1u) * LANES] = bitcast<i32>(select(dot(c.arrival, back.p.synapse), back.change, SHEET == CHANGES));
    }
    check_loops();
}
