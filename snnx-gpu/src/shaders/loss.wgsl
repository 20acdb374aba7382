// The derivative of the batch's loss by each output's measure, as in the core's `Loss`. A thread for each trial.

@compute @workgroup_size(NEURON_THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let trial = id.x;
    if trial >= part.trials { return; }
    let first = output_index(trial, 0u);
    let end = first + population(OUTPUT).size;
    let own = first + facts_of(trial).x;
    let share = 1.0 / f32(part.batch_size);

    // The true class gets minus the sum of the others, which stays accurate when its probability is near 1.
    var others = 0.0;
    var top = SCORE_FACTOR * outputs[own].measure;
    var sum = 0.0;
    if !IS_DELTA_MSE {
        for (var k = first; k < end; k++) { top = max(top, SCORE_FACTOR * outputs[k].measure); }
        for (var k = first; k < end; k++) { sum += exp(SCORE_FACTOR * outputs[k].measure - top); }
    }
    for (var k = first; k < end; k++) {
        if k == own { continue; }
        var error = outputs[k].measure - outputs[own].measure - DELTA;
        if !IS_DELTA_MSE { error = SCORE_FACTOR * exp(SCORE_FACTOR * outputs[k].measure - top) / sum; }
        outputs[k].error = share * error;
        others += error;
    }
    outputs[own].error = -share * others;
    check_loops();
}
