//! Holds each vector kernel against a plain twin, at every instruction level that this processor has.

use fearless_simd::Level;
use ndarray::Array2;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::RngExt;

use super::blocks::{Sums, SynapseBlock};
use super::bptt::ECHO_STEPS;
use super::cells::{Cells, Feedback, GROUP, Recent};
use super::linear::LinearCells;
use super::log::{History, Log};
use super::rows::{InFlight, Quanta, SynapseRows, row_length};
use super::sensitivity::{LEAD, Sensitivity};
use super::{Clock, LANES, Lanes, SpikeTable};
use crate::model::{Catalogue, Configured, Setting};
use crate::random::{Stream, stream};
use crate::spiking::{Loss, Network, Population, Problem};
use crate::train::{Tensor, cut};

const STEPS: usize = 150;
const SPAN: usize = 2 * STEPS + 2 + LANES;

pub fn levels() -> Vec<Level> {
    let best = Level::new();
    let mut levels = vec![best, Level::baseline()];
    #[cfg(target_arch = "x86_64")]
    levels.extend([best.as_avx2().map(Level::Avx2), best.as_sse4_2().map(Level::Sse4_2)].into_iter().flatten());
    levels
}

fn close(found: f32, expected: f64) -> bool {
    (f64::from(found) - expected).abs() <= 1e-4 * (1.0 + expected.abs())
}

/// A projection with whole-step delays, and spikes of its sources.
struct Case {
    clock: Clock,
    weights: Tensor,
    delays: Tensor,
    mask: Option<Array2<bool>>,
    spikes: SpikeTable,
    random: Stream,
}

impl Case {
    fn new(seed: u64, sources: usize, targets: usize, uniform: bool) -> Self {
        let mut random = stream(seed, "twins", &[]);
        let mut weights = Tensor::from_shape_simple_fn((sources, targets), || random.random_range(-1.0..1.0));
        let mask = random
            .random_bool(0.5)
            .then(|| weights.map(|_| random.random_bool([0.0, 0.2, 0.3, 0.9][seed as usize % 4])));
        cut(&mut weights, mask.as_ref());
        let delays = Tensor::from_shape_simple_fn((sources, targets), || {
            (if uniform { seed as usize % STEPS } else { random.random_range(0..=STEPS) }) as f64
        });
        let pairs: Vec<_> = (0..if seed.is_multiple_of(3) { 40 * sources as u64 } else { seed % 50 })
            .map(|_| (random.random_range(0..sources), random.random_range(0..=STEPS as u32)))
            .collect();
        let mut spikes = SpikeTable::default();
        spikes.fill(|steps| steps.sort(sources, pairs.into_iter()));
        spikes.count_if_dense(STEPS);
        assert!(!seed.is_multiple_of(3) || spikes.counts().is_some());
        Self { clock: Clock::new(STEPS as f64, 1.0), weights, delays, mask, spikes, random }
    }

    /// Each arrival as (slot, source, target, step).
    fn arrivals(&self) -> Vec<(usize, usize, usize, usize)> {
        let sources =
            self.spikes.by_neuron().enumerate().flat_map(|(source, steps)| steps.iter().map(move |&t| (source, t)));
        let fan = |(slot, (source, step)): (usize, (usize, u32))| {
            (0..self.weights.ncols()).map(move |j| (slot, source, j, step as usize + self.delays[(source, j)] as usize))
        };
        sources.enumerate().flat_map(fan).collect()
    }

    fn block(&self, level: Level) -> SynapseBlock {
        let mut block = SynapseBlock::new(self.mask.as_ref(), 0);
        block.load(level, &self.weights, &self.delays, 0, &self.clock);
        block
    }
}

/// One block of `lif` neurons with tau_mem = 10 and tau = 5.
fn lif(refractory: f64) -> Problem {
    let (models, settings) = (Catalogue::built_in(&[snnx_models::ENTRY]), [("tau_mem", Setting::Fixed(10.0))]);
    let [neuron, synapse] = ["lif", "exponential"].map(|name| Configured::new(models.find(name).unwrap(), &settings));
    let population = Population { name: "output".into(), size: LANES, neuron, synapse, refractory, activity: None };
    let network = Network { inputs: 1, populations: vec![population], projections: Vec::new(), output: 0 };
    Problem::new(network, Loss::DeltaMse { delta: 1.0 }, STEPS as f64, 0.05, 1).unwrap()
}

/// The same neuron in the paper's own terms. Returns its spikes, and `g` for spikes of error 1 and a push of 0.1.
fn plain_lif(drive: &[f64], hold: usize) -> (Vec<u32>, Vec<f64>) {
    let (leak, decay) = (f64::exp(-0.1), f64::exp(-0.2));
    let coupling = leak - decay;
    let (mut voltage, mut current, mut release) = (0.0, 0.0, 0);
    let (mut slopes, mut held, mut currents) = (vec![None; STEPS + 1], vec![false; STEPS], vec![0.0; STEPS + 1]);
    for step in 0..STEPS {
        let before = voltage;
        current += drive[step];
        held[step] = step < release;
        if !held[step] {
            voltage = leak * voltage + coupling * current;
        }
        current *= decay;
        currents[step + 1] = current;
        if voltage >= 1.0 {
            (slopes[step + 1], voltage, release) = (Some(f64::max(voltage - before, 0.05)), 0.0, step + 1 + hold);
        }
    }
    let (mut by_voltage, mut by_current, mut g) = (0.0, 0.0, vec![0.0; STEPS]);
    for step in (0..STEPS).rev() {
        if let Some(slope) = slopes[step + 1] {
            // Just after the reset or the hold, V' = I / tau_mem.
            let rate_after = if hold == 0 { slope + 0.1 } else { currents.get(step + 1 + hold).unwrap_or(&0.0) / 10.0 };
            by_voltage = (by_voltage * rate_after - 1.0) / slope + 0.1;
        }
        by_current *= decay;
        if !held[step] {
            by_current += coupling * by_voltage;
            by_voltage *= leak;
        }
        g[step] = by_current;
    }
    ((0..=STEPS as u32).filter(|&step| slopes[step as usize].is_some()).collect(), g)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn deliver_matches_its_twin(seed: u64, sources in 1..40usize, targets in 1..=LANES, uniform: bool) {
        let case = Case::new(seed, sources, targets, uniform);
        let mut expected = vec![[0.0; LANES]; SPAN];
        for (_, source, target, step) in case.arrivals() {
            expected[step][target] += case.weights[(source, target)] as f32;
        }
        for level in levels() {
            let mut drive = vec![[0.0; LANES]; SPAN];
            case.block(level).deliver(level, &case.spikes, &mut drive);
            let pairs = drive.as_flattened().iter().zip(expected.as_flattened());
            prop_assert!(pairs.into_iter().all(|(&a, &b)| a == b || (case.spikes.counts().is_some() && close(a, b.into()))));
        }
    }

    #[test]
    fn transpose_and_collect_match_their_twin(seed: u64, sources in 1..12usize, targets in 1..=LANES, uniform: bool, with_errors: bool, with_changes: bool) {
        let mut case = Case::new(seed, sources, targets, uniform);
        let mut g = Sensitivity::default();
        g.resize(SPAN, with_changes);
        (0..LANES).for_each(|lane| g.row_mut(lane).fill_with(|| case.random.random_range(-1.0..1.0)));
        let (mut expected_sums, mut expected_errors) = (vec![[[1.0; 2]; LANES]; sources], vec![0.0; case.spikes.steps().len()]);
        for (slot, source, target, step) in case.arrivals() {
            let place = (LEAD + step) * if with_changes { 2 } else { 1 };
            let [at, after] = [place, place + 1].map(|place| f64::from(g.row_mut(target)[place]));
            expected_sums[source][target][0] += at;
            expected_sums[source][target][1] += after;
            expected_errors[slot] += case.weights[(source, target)] * if with_changes { after } else { after - at };
        }
        for level in levels() {
            let (mut sums, mut errors) = (vec![Sums([[1.0; 2]; LANES]); sources], vec![9.0; expected_errors.len()]);
            g.transpose(level);
            case.block(level).collect(level, &case.spikes, &g, &mut sums, with_errors.then_some(&mut errors));
            for ((source, target), _) in case.weights.indexed_iter().filter(|(_, weight)| **weight != 0.0) {
                prop_assert!(sums[source].0[target].iter().zip(expected_sums[source][target]).all(|(&a, b)| close(a, b)));
            }
            prop_assert!(!with_errors || errors.iter().zip(&expected_errors).all(|(&a, &b)| close(a, b)));
        }
    }

    #[test]
    fn echo_matches_its_twin(seed: u64, sources in 1..12usize, targets in 1..=LANES, uniform: bool) {
        let (mut case, row) = (Case::new(seed, sources, targets, uniform), STEPS.next_multiple_of(ECHO_STEPS));
        let (mut g, mut expected) = (Sensitivity::default(), vec![vec![1.0; STEPS]; sources]);
        g.resize(SPAN + ECHO_STEPS, false);
        (0..LANES).for_each(|lane| g.row_mut(lane).fill_with(|| case.random.random_range(-1.0..1.0)));
        for ((source, target), weight) in case.weights.indexed_iter() {
            let later = &g.row_mut(target)[LEAD + 1 + case.delays[(source, target)] as usize..];
            expected[source].iter_mut().zip(later).for_each(|(sum, &g)| *sum += weight * f64::from(g));
        }
        for level in levels() {
            let mut echoes = vec![1.0; sources * row];
            case.block(level).echo(level, &g, STEPS, &mut echoes, row);
            prop_assert!(echoes.chunks(row).zip(&expected).all(|(found, expected)| found.iter().zip(expected).all(|(&a, &b)| close(a, b))));
        }
    }

    /// The widest cases need 32-bit offsets.
    #[test]
    fn scatter_and_gather_match_their_twins(seed: u64, sources in 1..4usize, targets in prop_oneof![1..40usize, 440..460usize], uniform: bool) {
        let mut case = Case::new(seed, sources, targets, uniform);
        let (row, fired) = (row_length(targets), Vec::from_iter(0..sources));
        let sheet: Vec<f32> = (0..SPAN * row).map(|_| case.random.random_range(-1.0..1.0)).collect();
        // The sources fire at three steps, far enough apart for the sheet to slide.
        let firings = [1, STEPS + 40, 2 * STEPS];
        let (mut expected_drive, mut expected_sums) = (vec![0.0; 4 * STEPS * row], vec![0.0; sources]);
        for ((source, target), weight) in case.weights.indexed_iter() {
            let place = case.delays[(source, target)] as usize * row + target;
            firings.iter().for_each(|step| expected_drive[step * row + place] += weight);
            expected_sums[source] += weight * f64::from(sheet[place]);
        }
        for level in levels() {
            let (mut rows, mut in_flight, mut sums) = (SynapseRows::default(), InFlight::default(), Vec::new());
            let quanta = Quanta::new(level, [&case.weights].into_iter());
            // The second time, nothing may be left of the first.
            (0..2).for_each(|_| rows.load(level, [&case.weights, &case.delays], case.mask.as_ref(), &quanta, &case.clock));
            in_flight.restart(row, [&rows].into_iter());
            let mut drive = vec![0.0; expected_drive.len()];
            for (step, drive) in drive.chunks_mut(row).enumerate() {
                if firings.contains(&step) {
                    rows.scatter(level, &fired, &mut in_flight);
                }
                in_flight.land(level, &quanta, drive);
            }
            prop_assert!(drive.iter().zip(&expected_drive).all(|(&a, b)| (f64::from(a) - b).abs() < 1e-6));
            rows.gather(level, &fired, &sheet, &mut sums);
            prop_assert!(sums.iter().zip(&expected_sums).all(|(a, &b)| close(a.total(), b)));
        }
    }

    #[test]
    fn neurons_match_their_twin_whole_and_step_by_step(seed: u64, hold in prop_oneof![0..5usize, 60..90usize], most in 0.9..1.5f32) {
        let mut random = stream(seed, "drive", &[]);
        let drive: Vec<Lanes> = (0..STEPS).map(|_| std::array::from_fn(|_| random.random_range(-0.7..most))).collect();
        let problem = lif(hold as f64);
        let cells = LinearCells::<1, 2>::new(&problem, 0, problem.cells[0].as_ref().unwrap(), &Clock::new(STEPS as f64, 1.0));
        for level in levels() {
            let (mut history, mut recent, mut stepped_log, mut stepped) = (History::default(), Recent::default(), Log::default(), cells.stepping(level));
            let mut drives: [_; GROUP] = std::array::from_fn(|_| drive.clone());
            cells.run(level, 0, drives.each_mut().map(|drive| &mut drive[..]), &mut recent, &mut history.log);
            for (step, mut drive) in (0..).zip(drive.iter().copied()) {
                stepped.step(step, &mut drive, &mut recent, &mut stepped_log);
            }
            prop_assert_eq!(&history.log.values, &stepped_log.values);

            history.tabulate(LANES);
            let spike_errors = vec![1.0; history.spikes.steps().len()];
            let feedback = Feedback { history: &history, spike_errors: &spike_errors, measure_errors: &[], pushes: &[0.1; LANES] };
            let (mut g, mut differences) = (Sensitivity::default(), vec![[9.0; LANES]; STEPS]);
            g.resize(SPAN, false);
            (0..LANES).for_each(|lane| g.row_mut(lane).fill(9.0));
            cells.rewind(level, 0, &feedback, &mut g);
            let mut adjoint = cells.rewinding(level, &feedback);
            for step in (0..STEPS).rev() {
                let [first, end] = [step, step + 1].map(|step| history.log.events.partition_point(|event| event.step as usize <= step));
                adjoint.cross(first..end, &feedback);
                adjoint.step_back(step as u32, &mut differences[step]);
            }

            for (lane, spikes) in history.spikes.by_neuron().enumerate() {
                let (expected_spikes, mut expected) = plain_lif(&drive.iter().map(|d| f64::from(d[lane])).collect::<Vec<_>>(), hold);
                prop_assert_eq!(spikes, &expected_spikes);
                expected.resize(SPAN, 0.0);
                let tolerance = 1e-4 * expected.iter().fold(1.0, |size, g| g.abs().max(size));
                prop_assert!(g.row_mut(lane)[LEAD..].iter().zip(&expected).all(|(&a, b)| (f64::from(a) - b).abs() < tolerance));
                prop_assert!(differences.iter().zip(expected.windows(2)).all(|(a, b)| (f64::from(a[lane]) - (b[1] - b[0])).abs() < tolerance));
            }
        }
    }
}
