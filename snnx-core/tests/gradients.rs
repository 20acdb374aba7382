//! Holds the exact clock's gradients against finite differences, and the grid against the exact clock.

mod random_networks;

use random_networks::{Case, distance};
use rayon::prelude::*;
use snnx_core::data::Batch;
use snnx_core::spiking::{ActivityTarget, Loss, Measure, Network};
use snnx_core::train::finite_differences::{Centre, Verdict};
use snnx_core::train::{Tensor, Trace};

fn spike_counts(trace: &Trace) -> Vec<usize> {
    trace.rasters.iter().flatten().flatten().map(Vec::len).collect()
}

fn alike(seed: u64) -> Case {
    Case::random(seed, 3, 3)
}

fn general(seed: u64) -> Case {
    alike(seed).nonlinear(seed).learning_models(seed, 0.1)
}

/// The verdicts on every parameter of a case, after `spoil` has had the gradients.
fn verdicts(case: &Case, spoil: fn(&mut [Tensor])) -> Vec<Verdict> {
    let (mut rule, indices) = (snnx_core::spiking::rule(case.problem.clone(), None), case.indices());
    let batch = Batch::plain(&case.samples, &indices);
    let mut centre = Centre::new(&mut *rule, &case.parameters, &batch).unwrap();
    spoil(&mut centre.gradients);
    let mut verdicts = Vec::new();
    for (tensor, values) in case.parameters.iter().enumerate().filter(|(tensor, _)| centre.largest(*tensor) > 1e-6) {
        let projection = case.problem.network.projections.get(tensor / 2);
        let least = if projection.is_some() && tensor % 2 == 1 { 0.0 } else { f64::MIN };
        // A synapse that does not exist has no weight to differentiate by.
        let entries = values.indexed_iter().filter(|(_, value)| **value != 0.0);
        verdicts.extend(entries.map(|(entry, _)| centre.judge(&mut *rule, tensor, entry, (least, f64::MAX)).unwrap()));
    }
    verdicts
}

fn all_agree(cases: u64, case: impl Fn(u64) -> Case + Sync) {
    let by_seed: Vec<_> = (0..cases).into_par_iter().map(|seed| verdicts(&case(seed), |_| ())).collect();
    for (seed, verdicts) in by_seed.iter().enumerate() {
        assert!(!verdicts.iter().any(|verdict| matches!(verdict, Verdict::Differs(_))), "seed {seed}: {verdicts:?}");
    }
    let (agreed, skipped): (Vec<Verdict>, Vec<_>) =
        by_seed.iter().flatten().partition(|verdict| matches!(verdict, Verdict::Agrees(_)));
    assert!(
        agreed.len() > 10 * cases as usize && agreed.len() > 100 * skipped.len(),
        "{} and {skipped:?}",
        agreed.len()
    );
}

#[test]
fn exact_gradients_match_finite_differences() {
    all_agree(150, alike);
}

#[test]
fn so_do_those_of_nonlinear_models_and_of_their_parameters() {
    all_agree(150, general);
}

#[test]
fn so_do_those_of_shared_delays_and_sparse_projections() {
    all_agree(40, |seed| alike(seed).rewired(seed));
}

#[test]
fn finite_differences_catch_a_gradient_that_is_slightly_wrong() {
    let spoil = |gradients: &mut [Tensor]| gradients.iter_mut().for_each(|gradient| *gradient *= 1.0001);
    let caught =
        |&seed: &u64| verdicts(&general(seed), spoil).iter().any(|verdict| matches!(verdict, Verdict::Differs(_)));
    assert!((0..10).all(|seed| caught(&seed) || verdicts(&general(seed), |_| ()).is_empty()));
}

#[test]
fn learning_a_linear_model_changes_no_other_gradient_on_either_clock() {
    for (dt, tolerance) in [(None, 1e-9), (Some(0.5), 1e-4), (Some(0.02), 2e-3)] {
        let compare = |seed| {
            // The widest need several tiles, and more than a vector of spikes in a step.
            let mut case = Case::random(seed, if seed % 10 == 0 { 150 } else { 5 }, 3);
            case.problem.slope_floor = 0.02;
            case.problem.network.populations[0].activity = Some(ActivityTarget { target: 1.0, strength: 1e-3 });
            let (expected, found) = (case.trace(dt), case.learning_models(seed, 0.0).trace(dt));
            let times = |trace: &Trace| trace.rasters.concat().concat().concat();
            let is_alike = spike_counts(&found) == spike_counts(&expected)
                && times(&found).iter().zip(times(&expected)).all(|(a, b)| (a - b).abs() < 1e-9);
            let error = distance(&found.gradients, &expected.gradients);
            assert!(!is_alike || error < tolerance || error.is_nan(), "seed {seed} at {dt:?}: {error}");
            is_alike && error.is_finite()
        };
        let compared = (0..100).into_par_iter().filter(|&seed| compare(seed)).count();
        assert!(compared > 80, "{compared} at {dt:?}");
    }
}

/// Holds the gradients of the tensors that `choose` picks to first order in `dt`.
fn converges(case: fn(u64) -> Case, choose: impl Fn(&Case) -> std::ops::Range<usize> + Sync) {
    let errors = |seed| {
        let case = case(seed);
        let (exact, grids, chosen) = (case.trace(None), [0.02, 0.002].map(|dt| case.trace(Some(dt))), choose(&case));
        let expected = &exact.gradients[chosen.clone()];
        (expected.iter().flatten().any(|entry| entry.abs() > 1e-4) && spike_counts(&grids[1]) == spike_counts(&exact))
            .then(|| grids.map(|grid| distance(&grid.gradients[chosen.clone()], expected)).into())
    };
    let (mut coarse, mut fine): (Vec<f64>, Vec<f64>) = (0..200).into_par_iter().filter_map(errors).unzip();
    [&mut coarse, &mut fine].into_iter().for_each(|errors| errors.sort_by(f64::total_cmp));
    let cases = fine.len();
    let order = (coarse[cases / 2] / fine[cases / 2]).log10();
    assert!(cases > 130, "{cases} cases");
    assert!(order > 0.8, "order {order}");
    // A spike that nearly grazes converges late, so the worst few are left out.
    assert!(fine[cases * 19 / 20] < 0.05, "{fine:?}");
}

#[test]
fn the_grid_converges_to_the_exact_clock_at_first_order() {
    converges(alike, |case| 0..case.parameters.len());
}

#[test]
fn it_does_for_nonlinear_models_and_for_their_parameters() {
    converges(general, |case| 0..2 * case.problem.network.projections.len());
    converges(general, |case| 2 * case.problem.network.projections.len()..case.parameters.len());
}

/// A push on `dL/dV` just before a spike is the gradient of that voltage with the spike's time held still.
/// For a first spike that is the response `V(t) = w (exp(-t/10) - exp(-t/5))`, which gives 1/w by the weight.
#[test]
fn the_activity_target_pushes_on_the_voltage_at_each_spike() {
    let mut case = Case::one_neuron(5.0, Loss::CrossEntropy { measure: Measure::FirstSpike, gain: 1.0 });
    case.problem.network.populations[0].activity = Some(ActivityTarget { target: 4.0, strength: 5e-11 });
    for (dt, tolerance) in [(None, 1e-9), (Some(0.005), 1e-3)] {
        let gradient = case.trace(dt).gradients[Network::weight_tensor(0)][(0, 0)];
        assert!((gradient / (5e-11 * (1.0 - 4.0) / 5.0) - 1.0).abs() < tolerance, "{gradient}");
    }
}

#[test]
fn the_slope_floor_bounds_a_grazing_spike_and_counts_it() {
    // Two outputs, of which the second stays silent: dL/dt = -(T - t - delta), and dt/dw = -(1/w) / slope.
    let mut case = Case::one_neuron(4.001, Loss::DeltaMse { delta: 1.0 }).changed(|network, parameters| {
        network.populations[0].size = 2;
        *parameters = vec![ndarray::array![[4.001, 0.0]], Tensor::zeros((1, 2))];
    });
    case.problem.slope_floor = 0.05;
    for dt in [None, Some(0.005)] {
        let trace = case.trace(dt);
        let expected = (case.problem.duration - trace.rasters[0][0][0][0] - 1.0) / 4.001 / 0.05;
        assert!((trace.gradients[0][(0, 0)] / expected - 1.0).abs() < 1e-3);
        assert_eq!(trace.report.activity[0].grazing, 2);
    }
}

#[test]
fn neurons_that_leap_have_the_spikes_and_gradients_of_those_that_walk() {
    all_agree(30, |seed| alike(seed).dense(seed));
    (0..120u64).into_par_iter().for_each(|seed| {
        let leaping = Case::random(seed, 20, 2).dense(seed);
        let mut walking = Case::random(seed, 20, 2).dense(seed);
        walking.problem.cells.fill(None);
        let [found, expected] = [leaping, walking].map(|case| case.trace(None));
        assert_eq!(spike_counts(&found), spike_counts(&expected), "seed {seed}");
        let times = |trace: &Trace| Vec::from_iter(trace.rasters.iter().flatten().flatten().flatten().copied());
        assert!(times(&found).iter().zip(times(&expected)).all(|(a, b)| (a - b).abs() < 1e-7), "seed {seed}");
        assert!(distance(&found.gradients, &expected.gradients) < 1e-6, "seed {seed}");
    });
}
