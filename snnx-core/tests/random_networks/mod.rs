//! Small random networks of every structure, loss and state size.

use rand::RngExt;
use rand::seq::IndexedRandom;
use snnx_core::data::{Batch, Sample};
use snnx_core::model::Configured;
use snnx_core::random::{Stream, stream};
use snnx_core::spiking::{Loss, Measure, Network, Population, Problem, Projection, Source, eventprop};
use snnx_core::train::{HostLearner, Learner, State, Tensor, Trace};
use snnx_models::{Exponential, Li, Lif};
use snnx_sdk::{Description, Neuron, NeuronModel, Real, Synapse, SynapseModel, Variable};

/// Uses all that a linear neuron can: a bias, a start value, an adaptation that feeds back and moves
/// the threshold, and a partial reset.
struct Adaptive;

impl Neuron for Adaptive {
    const DESCRIPTION: Description = Description {
        name: "adaptive",
        variables: &[Variable { name: "V", start: 0.2, held: true }, Variable::new("a")],
        parameters: &[],
    };

    fn drift<R: Real>(state: &[R], current: R, _: &[R], rate: &mut [R]) {
        rate[0] = (current + R::from(0.3) - state[0] - state[1]) / R::from(9.0);
        rate[1] = (R::from(0.4) * state[0] - state[1]) / R::from(25.0);
    }

    fn threshold<R: Real>(state: &[R], _: &[R]) -> Option<R> {
        Some(state[0] - R::from(1.0) - R::from(0.5) * state[1])
    }

    fn reset<R: Real>(state: &mut [R], _: &[R]) {
        state[0] = R::from(0.2) * state[0] - R::from(0.1);
        state[1] = state[1] + R::from(0.15);
    }
}

/// A current that rises before it falls.
struct Alpha;

impl Synapse for Alpha {
    const DESCRIPTION: Description =
        Description { name: "alpha", variables: &[Variable::new("I"), Variable::new("x")], parameters: &[] };

    fn drift<R: Real>(state: &[R], _: &[R], rate: &mut [R]) {
        rate[0] = (state[1] - state[0]) / R::from(3.0);
        rate[1] = -state[1] / R::from(3.0);
    }

    fn arrival<R: Real>(_: &[R], jump: &mut [R]) {
        jump[1] = R::from(1.5);
    }

    fn current<R: Real>(state: &[R], _: R, _: &[R]) -> R {
        state[0]
    }
}

const DURATION: f64 = 40.0;

pub struct Case {
    pub problem: Problem,
    pub parameters: Vec<Tensor>,
    pub samples: Vec<Sample>,
}

fn neuron<N: Neuron>(parameters: &[f64]) -> Configured<NeuronModel> {
    Configured { model: NeuronModel::of::<N>(), parameters: parameters.to_vec() }
}

fn synapse<S: Synapse>(parameters: &[f64]) -> Configured<SynapseModel> {
    Configured { model: SynapseModel::of::<S>(), parameters: parameters.to_vec() }
}

fn random_population(random: &mut Stream, size: usize, fires: bool) -> Population {
    let [tau_mem, tau] = [[10.0, 5.0], [6.0, 6.0], [4.0, 8.0]][random.random_range(0..3)];
    let neuron = match (fires, random.random_bool(0.3)) {
        (false, _) => neuron::<Li>(&[tau_mem]),
        (true, false) => neuron::<Lif>(&[tau_mem, 1.0]),
        (true, true) => neuron::<Adaptive>(&[]),
    };
    let synapse = if random.random_bool(0.3) { synapse::<Alpha>(&[]) } else { synapse::<Exponential>(&[tau]) };
    let refractory = if fires { [0.0, 0.0, 2.5, f64::INFINITY][random.random_range(0..4)] } else { 0.0 };
    Population { name: "any".into(), size, neuron, synapse, refractory, activity: None }
}

impl Case {
    /// Up to three populations of up to `width` neurons in a chain, with skips, loops and feedback.
    pub fn random(seed: u64, width: usize, samples: usize) -> Self {
        let random = &mut stream(seed, "network", &[]);
        let cross_entropy = |measure, gain| Loss::CrossEntropy { measure, gain };
        let losses = [
            cross_entropy(Measure::Mean, 4.0),
            cross_entropy(Measure::ExpWeighted, 6.0),
            cross_entropy(Measure::Max, 1.0),
            cross_entropy(Measure::FirstSpike, 0.3),
            Loss::DeltaMse { delta: 2.0 },
        ];
        let loss = *losses.choose(random).unwrap();
        let output_fires =
            loss.measure() == Measure::FirstSpike || (loss.measure() != Measure::Max && random.random_bool(0.5));
        let (inputs, output) = (random.random_range(2..=width), random.random_range(0..3));
        let population = |index| {
            let size = random.random_range(2..=width);
            random_population(random, size, index < output || output_fires)
        };
        let populations: Vec<_> = (0..=output).map(population).collect();

        let mut network = Network { inputs, populations, projections: Vec::new(), output };
        let mut parameters = Vec::new();
        let sources = (0..output + usize::from(output_fires)).map(Source::Population);
        for (place, from) in std::iter::once(Source::Input).chain(sources).enumerate() {
            for to in (0..=output).filter(|&to| place == to || random.random_bool(0.35)).collect::<Vec<_>>() {
                let projection = Projection { name: "any".into(), from, to, learns: true };
                let shape = network.shape_of(&projection);
                let (least, most) = if place == to { (-2.0, 7.0) } else { (-2.0, 1.5) };
                parameters.push(Tensor::from_shape_simple_fn(shape, || {
                    random.random_range(least..most) * 1.5 / shape.0 as f64
                }));
                // Delays far below any step cover what happens at zero, and leave room for a finite difference.
                let longest = [1e-4, 8.0, 8.0][random.random_range(0..3)];
                parameters.push(Tensor::from_shape_simple_fn(shape, || random.random_range(1e-5..longest)));
                network.projections.push(projection);
            }
        }
        let sample = |label: usize| {
            Sample::new(
                label % 2,
                (0..3 * inputs).map(|_| (random.random_range(0.0..35.0), random.random_range(0..inputs as u16))),
            )
        };
        let samples: Vec<_> = (0..samples).map(sample).collect();
        Self { problem: Problem::new(network, loss, DURATION, 0.0, samples.len()).unwrap(), parameters, samples }
    }

    /// One input spike at time 0 onto a neuron that fires at most once, with tau_mem = 10 and tau = 5.
    pub fn one_neuron(weight: f64, loss: Loss) -> Self {
        let (neuron, synapse) = (neuron::<Lif>(&[10.0, 1.0]), synapse::<Exponential>(&[5.0]));
        let population =
            Population { name: "output".into(), size: 1, neuron, synapse, refractory: f64::INFINITY, activity: None };
        let projection = Projection { name: "feed".into(), from: Source::Input, to: 0, learns: true };
        let network = Network { inputs: 1, populations: vec![population], projections: vec![projection], output: 0 };
        Self {
            problem: Problem::new(network, loss, DURATION, 0.0, 2).unwrap(),
            parameters: vec![Tensor::from_elem((1, 1), weight), Tensor::zeros((1, 1))],
            samples: vec![Sample::new(0, [(0.0, 0)]); 2],
        }
    }

    /// A function that traces all samples under any parameters.
    pub fn tracer(&self, dt: Option<f64>) -> impl FnMut(&[Tensor]) -> Trace {
        let state = State { parameters: self.parameters.clone(), moments: Vec::new() };
        let mut learner = HostLearner::new(eventprop(self.problem.clone(), dt), state);
        let indices = Vec::from_iter(0..self.samples.len());
        move |parameters| {
            learner.set_parameters(parameters.to_vec()).unwrap();
            learner.trace(&Batch::plain(&self.samples, &indices)).unwrap()
        }
    }

    pub fn trace(&self, dt: Option<f64>) -> Trace {
        self.tracer(dt)(&self.parameters)
    }
}

/// The length of the difference over the length of `expected`.
pub fn distance(found: &[Tensor], expected: &[Tensor]) -> f64 {
    let pairs = found.iter().flatten().zip(expected.iter().flatten());
    let (difference, length) = pairs.fold((0.0, 0.0), |sums, (a, b)| (sums.0 + (a - b).powi(2), sums.1 + b * b));
    (difference / length).sqrt()
}
