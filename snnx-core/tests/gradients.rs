//! Holds the exact clock's gradients against finite differences, and the grid against the exact clock.

mod random_networks;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use random_networks::{Case, distance};
use snnx_core::spiking::{ActivityTarget, Loss, Measure, Network};
use snnx_core::train::{Tensor, Trace};

fn spike_counts(trace: &Trace) -> Vec<usize> {
    trace.rasters.iter().flatten().flatten().map(Vec::len).collect()
}

/// The loss's derivative by one parameter, unless the step meets a spike that appears or vanishes, or a kink.
fn finite_difference(
    case: &Case,
    centre: &Trace,
    tensor: usize,
    entry: (usize, usize),
    trace: &mut impl FnMut(&[Tensor]) -> Trace,
) -> Option<f64> {
    const STEP: f64 = 1e-6;
    let [below, above] = [-STEP, STEP].map(|step| {
        let mut parameters = case.parameters.clone();
        parameters[tensor][entry] += step;
        let moved = trace(&parameters);
        (spike_counts(&moved) == spike_counts(centre))
            .then(|| (moved.report.mean_loss() - centre.report.mean_loss()) / step)
    });
    below
        .zip(above)
        .filter(|(below, above)| (above - below).abs() < 1e-3 * (1.0 + above.abs()))
        .map(|(below, above)| (below + above) / 2.0)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), cases: 150, max_shrink_iters: 0, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn exact_gradients_match_finite_differences(seed: u64) {
        let case = Case::random(seed, 3, 3);
        let mut trace = case.tracer(None);
        let centre = trace(&case.parameters);
        let size = centre.gradients.iter().flatten().fold(0.0, |size, entry| entry.abs().max(size));
        prop_assume!(size > 1e-4);
        let (mut checked, mut all) = (0, 0);
        for (tensor, gradient) in centre.gradients.iter().enumerate() {
            for (entry, &found) in gradient.indexed_iter() {
                all += 1;
                if let Some(expected) = finite_difference(&case, &centre, tensor, entry, &mut trace) {
                    checked += 1;
                    prop_assert!((found - expected).abs() < 1e-5 * size + 1e-7, "tensor {tensor} {entry:?}: {found} against {expected}");
                }
            }
        }
        prop_assert!(2 * checked > all);
    }
}

#[test]
fn the_grid_converges_to_the_exact_clock_at_first_order() {
    let mut errors = [Vec::new(), Vec::new()];
    for seed in 0..200 {
        let case = Case::random(seed, 3, 3);
        let exact = case.trace(None);
        let grids = [0.02, 0.002].map(|dt| case.trace(Some(dt)));
        if exact.gradients.iter().flatten().any(|entry| entry.abs() > 1e-4)
            && spike_counts(&grids[1]) == spike_counts(&exact)
        {
            errors
                .iter_mut()
                .zip(grids)
                .for_each(|(errors, grid)| errors.push(distance(&grid.gradients, &exact.gradients)));
        }
    }
    errors.iter_mut().for_each(|errors| errors.sort_by(f64::total_cmp));
    let cases = errors[0].len();
    let order = (errors[0][cases / 2] / errors[1][cases / 2]).log10();
    assert!(cases > 150, "{cases} cases");
    assert!(order > 0.8, "order {order}");
    // A spike that nearly grazes converges late, so the worst few are left out.
    assert!(errors[1][cases * 19 / 20] < 0.05, "{:?}", errors[1]);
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
    let mut case = Case::one_neuron(4.001, Loss::DeltaMse { delta: 1.0 });
    case.problem.network.populations[0].size = 2;
    case.parameters = vec![ndarray::array![[4.001, 0.0]], Tensor::zeros((1, 2))];
    case.problem.slope_floor = 0.05;
    for dt in [None, Some(0.005)] {
        let trace = case.trace(dt);
        let expected = (case.problem.duration - trace.rasters[0][0][0][0] - 1.0) / 4.001 / 0.05;
        assert!((trace.gradients[0][(0, 0)] / expected - 1.0).abs() < 1e-3);
        assert_eq!(trace.report.activity[0].grazing, 2);
    }
}
