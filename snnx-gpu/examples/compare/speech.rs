//! Generated spikes with the size and texture of the Heidelberg digits, and networks for them.

use rand::RngExt;
use rand_distr::StandardNormal;
use snnx_core::data::{Dataset, Sample};
use snnx_core::model::{Catalogue, Configured};
use snnx_core::random::{Stream, stream};
use snnx_core::spiking::{ActivityTarget, Loss, Measure, Network, Population, Problem, Projection, Source, Wiring};
use snnx_core::train::Tensor;

const CHANNELS: usize = 700;
const CLASSES: usize = 20;
const DURATION: f64 = 1000.0;

fn normal(random: &mut Stream, mean: f64, sd: f64) -> f64 {
    mean + sd * random.sample::<f64, _>(StandardNormal)
}

/// A class is six gliding bands in time and channel. A sample is about 8,000 spikes from them, at its own pace.
pub fn dataset(samples: usize) -> Dataset {
    let sample = |index: usize| {
        let (label, mut random) = (index % CLASSES, stream(0, "sample", &[index]));
        let mut class = stream(0, "class", &[label]);
        let bands: [_; 6] =
            std::array::from_fn(|_| [100.0..550.0, 80.0..620.0, -0.6..0.6].map(|range| class.random_range(range)));
        let (pace, count) = (random.random_range(0.8..1.25), random.random_range(5000..11_000));
        let spike = |k: usize| {
            let ([time, channel, glide], offset) = (bands[k % bands.len()], normal(&mut random, 0.0, 70.0));
            (
                pace * (time + offset).abs(),
                normal(&mut random, channel + glide * offset, 90.0).rem_euclid(CHANNELS as f64) as u16,
            )
        };
        let mut spikes: Vec<_> = (0..count).map(spike).collect();
        spikes.sort_by(|a, b| a.0.total_cmp(&b.0));
        Sample::new(label, spikes)
    };
    Dataset { channels: CHANNELS, classes: CLASSES, train: (0..samples).map(sample).collect(), ..Dataset::default() }
}

/// `depth` layers of `width` neurons that fire about 18 times a trial, and their first parameters.
pub fn network(width: usize, depth: usize, recurrent: bool, batch_size: usize) -> (Problem, Vec<Tensor>) {
    let models = Catalogue::built_in(&[snnx_models::ENTRY]);
    let model = |name| Configured::new(models.find(name).expect("it is built in"), &[]);
    let population = |index: usize| {
        let hidden = index < depth;
        Population {
            name: format!("layer{index}"),
            size: if hidden { width } else { CLASSES },
            neuron: model(if hidden { "lif" } else { "li" }),
            synapse: model("exponential"),
            refractory: 0.0,
            activity: hidden.then_some(ActivityTarget { target: 14.0, strength: 1e-6 }),
        }
    };
    let mut network = Network {
        inputs: CHANNELS,
        populations: (0..=depth).map(population).collect(),
        projections: Vec::new(),
        output: depth,
    };
    let (mut parameters, mut random) = (Vec::new(), stream(0, "parameters", &[]));
    let mut connect = |from, to, (mean, sd), longest: f64| {
        let projection = Projection {
            name: format!("projection{}", network.projections.len()),
            from,
            to,
            learns: true,
            wiring: Wiring::default(),
        };
        let shape = network.shape_of(&projection);
        parameters.push(Tensor::from_shape_simple_fn(shape, || normal(&mut random, mean, sd)));
        parameters.push(Tensor::from_shape_simple_fn(shape, || longest * random.random::<f64>()));
        network.projections.push(projection);
    };
    connect(Source::Input, 0, (0.018, 0.01), 150.0);
    (1..depth).for_each(|to| connect(Source::Population(to - 1), to, (7.0 / width as f64, 0.03), 150.0));
    if recurrent {
        connect(Source::Population(0), 0, (0.0, 0.02), 20.0);
    }
    connect(Source::Population(depth - 1), depth, (0.0, 0.03), 0.0);
    let loss = Loss::CrossEntropy { measure: Measure::ExpWeighted, gain: 40.0 };
    (Problem::new(network, loss, DURATION, 0.015, batch_size).expect("the built-in models are linear"), parameters)
}
