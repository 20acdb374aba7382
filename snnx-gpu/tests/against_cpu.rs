//! Holds the GPU against the CPU's grid. Without an adapter these say that they were skipped,
//! or fail if `SNNX_REQUIRE_GPU` is set.

mod adapter;
#[path = "../examples/compare/agreement.rs"]
mod agreement;
#[path = "../../snnx-core/tests/random_networks/mod.rs"]
#[allow(dead_code)]
mod random_networks;

use random_networks::{Case, distance};
use snnx_core::data::{Batch, Sample};
use snnx_core::spiking::{ActivityTarget, Loss, Measure};
use snnx_core::train::{HostLearner, Learner, Method, Optimizer, Schedule, State, TensorSpec, Update};
use snnx_gpu::{Gpu, GpuLearner};

fn optimizer(method: Method) -> Optimizer {
    Optimizer { method, rate: 0.01, weight_decay: 0.1, ease_in: None, schedule: Schedule::Constant }
}

const SGD: Method = Method::Sgd { momentum: 0.5 };

fn learners(gpu: &Gpu, case: &Case, dt: f64) -> (GpuLearner, HostLearner) {
    let spec = TensorSpec {
        name: String::new(),
        is_list: false,
        optimizer: Some(optimizer(SGD)),
        range: (0.0, 0.0),
        epochs: None,
    };
    let state = State::new(case.parameters.clone(), &vec![spec; case.parameters.len()]);
    let on_gpu = GpuLearner::new(gpu.clone(), case.problem.clone(), dt, state.clone()).unwrap();
    (on_gpu, HostLearner::new(snnx_core::spiking::rule(case.problem.clone(), Some(dt)), state))
}

/// A random network with the aids switched on, and 29 samples.
fn aided(seed: u64, width: usize) -> Case {
    let mut case = Case::random(seed, width, 29);
    case.problem.slope_floor = 0.02;
    for population in &mut case.problem.network.populations {
        population.activity = Some(ActivityTarget { target: 2.0, strength: 1e-3 });
    }
    case
}

/// Updates that keep weights below 1 and delays from 0 to 5, so that both limits are met.
fn updates(case: &Case, method: Method, batches: usize) -> Vec<Option<Update>> {
    let range = |tensor: usize| if tensor.is_multiple_of(2) { (f64::NEG_INFINITY, 1.0) } else { (0.0, 5.0) };
    (0..case.parameters.len()).map(|tensor| Some(optimizer(method).update(batches, 0, 1, range(tensor)))).collect()
}

#[test]
fn loss_and_gradients_agree_on_random_networks() {
    let Some(gpu) = adapter::open() else { return };
    let (mut identical, mut all) = (0, 0);
    for seed in 0..36 {
        // The fine step needs several tiles, and delays that are longer than a wide cycle's ring.
        let (case, dt) = if seed % 3 == 0 { (aided(seed, 37), 0.025) } else { (aided(seed, 61), 0.3) };
        let (mut on_gpu, mut on_cpu) = learners(&gpu, &case, dt);
        let found = agreement::compare(&mut on_gpu, &mut on_cpu, &case.samples).unwrap();
        assert!(found.loss < 1e-3 && found.gradient < 1e-3, "seed {seed}: {} and {}", found.loss, found.gradient);
        (identical, all) = (identical + found.identical, all + case.samples.len());
    }
    assert!(10 * identical > 9 * all, "{identical} of {all}");
}

#[test]
fn a_cycle_may_have_more_neurons_than_a_workgroup_has_threads() {
    let Some(gpu) = adapter::open() else { return };
    let is_wide = |case: &Case| {
        let size = |&index: &usize| case.problem.network.populations[index].size;
        case.problem
            .stages
            .iter()
            .any(|stage| stage.populations.len() > 1 && stage.populations.iter().map(size).sum::<usize>() > 600)
    };
    let case = (0..).map(|seed| Case::random(seed, 400, 5)).find(is_wide).unwrap();
    let (mut on_gpu, mut on_cpu) = learners(&gpu, &case, 0.5);
    let found = agreement::compare(&mut on_gpu, &mut on_cpu, &case.samples).unwrap();
    assert!(
        found.identical >= 3 && found.loss < 1e-3 && found.gradient < 1e-3,
        "{} {}",
        found.identical,
        found.gradient
    );
}

#[test]
fn optimisers_revival_and_counts_agree() {
    let Some(gpu) = adapter::open() else { return };
    for method in [SGD, Method::Adam { betas: [0.8, 0.9], epsilon: 1e-3 }] {
        let case = aided(1, 11);
        let (mut on_gpu, mut on_cpu) = learners(&gpu, &case, 0.5);
        let [(found_counts, found), (counts, expected)] =
            [&mut on_gpu as &mut dyn Learner, &mut on_cpu].map(|learner| {
                let mut counts = Vec::new();
                for (batches, indices) in [&[0, 1, 2, 3][..], &[4], &[5, 6, 7]].into_iter().enumerate() {
                    let (report, broken) = learner
                        .run(&Batch::plain(&case.samples, indices), None, Some(&updates(&case, method, batches)))
                        .unwrap();
                    assert_eq!(broken, None);
                    counts.extend(
                        report
                            .activity
                            .into_iter()
                            .map(|activity| (activity.spikes, activity.silent_trials, activity.grazing)),
                    );
                    learner.raise(0, &[1], 0.25).unwrap();
                }
                (counts, learner.state().unwrap().clone())
            });
        let moments = |state: &State| state.moments.iter().flatten().flatten().cloned().collect::<Vec<_>>();
        assert_eq!(found_counts, counts);
        assert!(distance(&expected.parameters, &case.parameters) > 0.1);
        assert!(distance(&found.parameters, &expected.parameters) < 1e-5);
        assert!(distance(&moments(&found), &moments(&expected)) < 1e-3);
    }
}

#[test]
fn a_split_batch_gives_the_same_bits() {
    let Some(gpu) = adapter::open() else { return };
    let case = (0..)
        .map(|seed| aided(seed, 13))
        .find(|case| case.problem.stages.iter().any(|stage| !stage.inner.is_empty()))
        .unwrap();
    let (mut small, indices) = (gpu.clone(), Vec::from_iter(0..case.samples.len()));
    small.limit_buffers(600_000);
    let [(whole, whole_state), (split, split_state)] = [gpu, small].map(|gpu| {
        let mut learner = learners(&gpu, &case, 0.025).0;
        for batches in 0..2 {
            learner.run(&Batch::plain(&case.samples, &indices), None, Some(&updates(&case, SGD, batches))).unwrap();
        }
        (learner.trials_at_once(), learner.state().unwrap().clone())
    });
    assert!(whole == 29 && split < 15, "{whole} and {split}");
    assert!(whole_state == split_state && whole_state.parameters != case.parameters);
}

#[test]
fn announcing_the_next_batch_changes_nothing_even_if_it_does_not_come() {
    let Some(gpu) = adapter::open() else { return };
    let (case, indices) = (aided(1, 11), Vec::from_iter(0..29));
    // The third is the largest, so that the buffers grow on the way.
    let batches = [0..4, 4..7, 7..25, 25..27, 27..29].map(|range| Batch::plain(&case.samples, &indices[range]));
    let [unannounced, announced, misled] = [usize::MAX, 1, 2].map(|ahead| {
        let mut learner = learners(&gpu, &case, 0.5).0;
        for (k, batch) in batches.iter().enumerate() {
            learner.run(batch, batches.get(k.saturating_add(ahead)), Some(&updates(&case, SGD, k))).unwrap();
            learner.raise(0, &[0], 0.01).unwrap();
        }
        learner.state().unwrap().clone()
    });
    assert!(announced == unannounced && misled == unannounced);
}

#[test]
fn a_full_spike_buffer_grows_and_crowded_inputs_do_not_overflow() {
    let Some(gpu) = adapter::open() else { return };
    let mut case = Case::one_neuron(50.0, Loss::CrossEntropy { measure: Measure::Mean, gain: 1.0 });
    case = case.changed(|network, _| network.populations[0].refractory = 0.0);
    case.samples[0] = Sample::new(0, [(0.0, 0); 5000]);
    let (mut on_gpu, mut on_cpu) = learners(&gpu, &case, 0.005);
    let [found, expected] = [&mut on_gpu as &mut dyn Learner, &mut on_cpu]
        .map(|learner| learner.trace(&Batch::plain(&case.samples, &[0])).unwrap());
    assert!(expected.rasters[0][0][0].len() > 5000);
    assert_eq!(found.rasters[0][0][0].len(), expected.rasters[0][0][0].len());
}

#[test]
fn an_update_that_is_not_finite_is_reported() {
    let Some(gpu) = adapter::open() else { return };
    let case = aided(1, 11);
    let mut updates = updates(&case, SGD, 0);
    updates[1].as_mut().unwrap().rate = 1e300;
    assert_eq!(
        learners(&gpu, &case, 0.5).0.run(&Batch::plain(&case.samples, &[0]), None, Some(&updates)).unwrap().1,
        Some(1)
    );
}

#[test]
fn a_lost_device_is_an_error() {
    let Some(gpu) = adapter::open() else { return };
    let case = aided(1, 5);
    let (mut learner, batch) = (learners(&gpu, &case, 0.5).0, Batch::plain(&case.samples, &[0]));
    learner.run(&batch, None, None).unwrap();
    gpu.close();
    let message = learner.run(&batch, None, None).unwrap_err().to_string();
    assert!(message.contains("was lost") && message.contains("last finished epoch"), "{message}");
    assert!(learner.state().is_err());
}
