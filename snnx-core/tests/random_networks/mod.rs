//! Small random networks of every structure, loss and state size.

mod models;

use models::configured;
use rand::RngExt;
use rand::seq::IndexedRandom;
use snnx_core::data::{Batch, Sample};
use snnx_core::model::Setting;
use snnx_core::random::{Stream, stream};
use snnx_core::spiking::{DelayKind, Loss, Measure, Network, Population, Problem, Projection, Source, Wiring};
use snnx_core::train::{HostLearner, Learner, State, Tensor, Trace};

const DURATION: f64 = 40.0;

pub struct Case {
    pub problem: Problem,
    pub parameters: Vec<Tensor>,
    pub samples: Vec<Sample>,
}

fn random_population(random: &mut Stream, size: usize, fires: bool) -> Population {
    let [tau_mem, tau] = [[10.0, 5.0], [6.0, 6.0], [4.0, 8.0]][random.random_range(0..3)];
    let neuron = match (fires, random.random_bool(0.3)) {
        (false, _) => configured("li", &[("tau_mem", tau_mem)]),
        (true, false) => configured("lif", &[("tau_mem", tau_mem)]),
        (true, true) => configured("adaptive", &[]),
    };
    let synapse = if random.random_bool(0.3) {
        configured("scaled-alpha", &[])
    } else {
        configured("exponential", &[("tau", tau)])
    };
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
                let projection = Projection { name: "any".into(), from, to, learns: true, wiring: Wiring::default() };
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

    /// The same network after a change.
    pub fn changed(mut self, change: impl FnOnce(&mut Network, &mut Vec<Tensor>)) -> Self {
        let Problem { mut network, loss, slope_floor, batch_size, .. } = self.problem;
        change(&mut network, &mut self.parameters);
        Self { problem: Problem::new(network, loss, DURATION, slope_floor, batch_size).unwrap(), ..self }
    }

    /// With so many more input spikes, of as much less weight, that its linear neurons leap.
    pub fn dense(mut self, seed: u64) -> Self {
        const MORE: usize = 25;
        let (random, network) = (&mut stream(seed, "dense", &[]), &self.problem.network);
        for sample in &mut self.samples {
            let spike = |_| (random.random_range(0.0..45.0), random.random_range(0..network.inputs as u16));
            *sample = Sample::new(sample.label, (0..MORE * sample.channels.len()).map(spike));
        }
        network
            .outgoing(Source::Input)
            .for_each(|(index, _)| self.parameters[Network::weight_tensor(index)] /= 0.5 * MORE as f64);
        self
    }

    /// With about half of its populations given nonlinear models.
    pub fn nonlinear(self, seed: u64) -> Self {
        let random = &mut stream(seed, "models", &[]);
        self.changed(|network, _| {
            for population in &mut network.populations {
                if random.random_bool(0.35) {
                    population.neuron =
                        configured(if population.neuron.model.fires() { "curved" } else { "squashing" }, &[]);
                }
                if random.random_bool(0.3) {
                    population.synapse = configured("saturating", &[]);
                }
            }
        })
    }

    /// With most populations learning all their parameters, which differ between neurons by the share `spread`.
    pub fn learning_models(self, seed: u64, spread: f64) -> Self {
        let random = &mut stream(seed, "settings", &[]);
        self.changed(|network, parameters| {
            for population in &mut network.populations {
                let settings = population.neuron.settings.iter_mut().chain(&mut population.synapse.settings);
                for setting in settings.take(if random.random_bool(0.7) { usize::MAX } else { 0 }) {
                    let Setting::Fixed(value) = *setting else { continue };
                    *setting = Setting::PerNeuron { tensor: parameters.len(), learned: true };
                    let vary = || value + spread * value.max(0.1) * random.random_range(-1.0..1.0);
                    parameters.push(Tensor::from_shape_simple_fn((1, population.size), vary));
                }
            }
        })
    }

    /// With delays of every kind, and some projections sparse.
    pub fn rewired(self, seed: u64) -> Self {
        let random = &mut stream(seed, "wiring", &[]);
        self.changed(|network, parameters| {
            for (projection, tensors) in network.projections.iter_mut().zip(parameters.chunks_mut(2)) {
                let delays = *[DelayKind::Synaptic, DelayKind::Axonal, DelayKind::Dendritic].choose(random).unwrap();
                let mask = random.random_bool(0.5).then(|| tensors[0].map(|_| random.random_bool(0.8)));
                projection.wiring = Wiring { delays, mask };
                snnx_core::train::cut(&mut tensors[0], projection.wiring.mask.as_ref());
                tensors[1] =
                    Tensor::from_shape_fn(projection.wiring.delay_shape(tensors[0].dim()), |at| tensors[1][at]);
            }
        })
    }

    /// One input spike at time 0 onto a neuron that fires at most once, with tau_mem = 10 and tau = 5.
    pub fn one_neuron(weight: f64, loss: Loss) -> Self {
        let (neuron, synapse) = (configured("lif", &[("tau_mem", 10.0)]), configured("exponential", &[]));
        let population =
            Population { name: "output".into(), size: 1, neuron, synapse, refractory: f64::INFINITY, activity: None };
        let projection =
            Projection { name: "feed".into(), from: Source::Input, to: 0, learns: true, wiring: Wiring::default() };
        let network = Network { inputs: 1, populations: vec![population], projections: vec![projection], output: 0 };
        Self {
            problem: Problem::new(network, loss, DURATION, 0.0, 2).unwrap(),
            parameters: vec![Tensor::from_elem((1, 1), weight), Tensor::zeros((1, 1))],
            samples: vec![Sample::new(0, [(0.0, 0)]); 2],
        }
    }

    pub fn indices(&self) -> Vec<usize> {
        (0..self.samples.len()).collect()
    }

    pub fn trace(&self, dt: Option<f64>) -> Trace {
        let state = State { parameters: self.parameters.clone(), moments: Vec::new() };
        let mut learner = HostLearner::new(snnx_core::spiking::rule(self.problem.clone(), dt), state);
        learner.trace(&Batch::plain(&self.samples, &self.indices())).unwrap()
    }
}

/// The length of the difference over the length of `expected`.
pub fn distance(found: &[Tensor], expected: &[Tensor]) -> f64 {
    let pairs = found.iter().flatten().zip(expected.iter().flatten());
    let (difference, length) = pairs.fold((0.0, 0.0), |sums, (a, b)| (sums.0 + (a - b).powi(2), sums.1 + b * b));
    (difference / f64::max(length, f64::MIN_POSITIVE)).sqrt()
}
