//! Study and recall by a slow cortex and a fast hippocampus, after Kwok and McClelland.
//!
//! The cortex is the trained network. The hippocampus is one more population of binary units `k`, joined to the cue `q`,
//! the response `v` and the context `x`. Summing it out, a trace multiplies the cortical odds of its response:
//!
//! ```text
//! P(v | q, x) ∝ P_cortex(v | q, x) Π_k (1 + exp(-threshold + H_qk + H_vk + H_xk))
//! ```

use std::collections::BTreeMap;

use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};
use rand_distr::StandardNormal;
use rayon::prelude::*;

use super::engine::Engine;
use super::layer::normalise;
use super::{Learning, Sampler};
use crate::Result;
use crate::data::tasks::one_hot;
use crate::data::{Batch, Event, Pattern, Role, Sample};
use crate::random::{Stream, stream};
use crate::rate::Problem;
use crate::train::{Rule, Tensor};

#[derive(Clone, Debug)]
pub struct Hippocampus {
    pub size: usize,
    /// The units that take up one pair.
    pub active: usize,
    /// The weight that a pair leaves, and its standard deviation as a share of that.
    pub strength: f64,
    pub spread: f64,
    pub threshold: f64,
}

#[derive(Clone, Debug)]
pub struct Task {
    /// Pools of the dataset. The context is on from the study onwards.
    pub response: usize,
    pub context: usize,
    /// For each kind of pair, how often its response follows its cue in the training data.
    pub ease: Vec<f64>,
    /// For each group, the chance that a hippocampal unit survives.
    pub survival: Vec<f64>,
    pub subjects: usize,
    pub cortex_rate: f64,
    pub hippocampus: Hippocampus,
}

/// What one subject makes of one pair.
pub struct Recall {
    pub subject: usize,
    pub ease: usize,
    /// The probability of the studied response before the study, and then in each group.
    pub base_rate: f64,
    pub probabilities: Vec<f64>,
}

/// A question of the training data, and the probability of each response to it.
struct Cue {
    clamps: Vec<Event>,
    responses: Vec<f64>,
}

/// The weights to the hippocampal units, by unit. Each question has a cue unit of its own.
#[derive(Default)]
pub struct Traces {
    pub cues: BTreeMap<usize, BTreeMap<usize, f64>>,
    pub responses: BTreeMap<usize, BTreeMap<usize, f64>>,
    pub context: BTreeMap<usize, f64>,
}

impl Traces {
    pub fn study(&mut self, hippocampus: &Hippocampus, [cue, response]: [usize; 2], random: &mut Stream) {
        let strength = hippocampus.strength * (1.0 + hippocampus.spread * random.sample::<f64, _>(StandardNormal));
        for unit in rand::seq::index::sample(random, hippocampus.size, hippocampus.active) {
            for weights in
                [self.cues.entry(cue).or_default(), self.responses.entry(response).or_default(), &mut self.context]
            {
                let weight = weights.entry(unit).or_default();
                *weight = weight.max(strength);
            }
        }
    }

    /// Turns the cortex's probabilities of the responses to a cue into those of the whole.
    pub fn join(&self, threshold: f64, cue: usize, survives: impl Fn(usize) -> bool, probabilities: &mut [f64]) {
        let softplus = |net: f64| net.max(0.0) + (-net.abs()).exp().ln_1p();
        probabilities.iter_mut().for_each(|own| *own = own.max(f64::MIN_POSITIVE).ln());
        for (&response, weights) in &self.responses {
            for (unit, weight) in weights.iter().filter(|(unit, _)| survives(**unit)) {
                let net = self.cues[&cue].get(unit).unwrap_or(&0.0) + self.context[unit] - threshold;
                probabilities[response] += softplus(net + weight) - softplus(net);
            }
        }
        normalise(probabilities);
    }
}

fn cues(samples: &[Sample], response: usize, size: usize) -> Vec<Cue> {
    let mut cues = Vec::new();
    for (index, sample) in samples.iter().enumerate() {
        let (odds, events) = (sample.odds(index), || sample.pattern.iter().flat_map(|pattern| &pattern.events));
        if odds.question == cues.len() {
            cues.push(Cue {
                clamps: events().filter(|own| own.role == Role::Clamp).cloned().collect(),
                responses: vec![0.0; size],
            });
        }
        for target in events().filter(|own| own.role == Role::Target && own.pool == response) {
            cues[odds.question].responses.iter_mut().zip(&target.values).for_each(|(sum, on)| *sum += on * odds.share);
        }
    }
    cues
}

impl Cue {
    /// One of the responses whose probability is nearest in ratio to `ease`.
    fn choose(&self, ease: f64, random: &mut Stream) -> usize {
        let distance = |response: usize| (self.responses[response].max(1e-30) / ease.max(1e-30)).ln().abs();
        let least = (0..self.responses.len()).map(distance).fold(f64::MAX, f64::min);
        let nearest = Vec::from_iter((0..self.responses.len()).filter(|&response| distance(response) < least + 1e-9));
        *nearest.choose(random).expect("one is the nearest")
    }
}

/// Each subject starts from `parameters`, studies one pair for each cue of the training `samples`, and recalls them all.
pub fn recall(problem: &Problem, parameters: &[Tensor], samples: &[Sample], task: &Task) -> Result<Vec<Recall>> {
    let size_of = |pool: usize| problem.network.populations[problem.pools[pool]].size;
    let (size, cues) = (size_of(task.response), cues(samples, task.response, size_of(task.response)));
    let pair = |cue: usize, response: usize, is_studied: bool| {
        let mut events = cues[cue].clamps.clone();
        if is_studied {
            events.retain(|event| event.pool != task.context);
            events.push(Event::steady(task.context, Role::Clamp, vec![1.0; size_of(task.context)]));
        }
        events.push(Event::steady(task.response, Role::Target, one_hot(size, response)));
        [Pattern::new("", events).labelled(0)]
    };
    let cortex = || {
        let mut engine = Engine::<f32>::loaded(problem, parameters);
        (engine.scheme.learning, engine.scheme.sampler, engine.scheme.flips) =
            (Learning::Hebbian, Sampler::Exact, [0.0; 2]);
        engine
    };
    let answers = |engine: &mut Engine<f32>, sample: &[Sample]| {
        let (trials, population) = (engine.read(&Batch::plain(sample, &[0])).remove(0), problem.pools[task.response]);
        let means = engine.observe(&trials.minus(&engine.machine), false, &mut stream(0, "unused", &[])).means;
        Vec::from_iter(engine.machine.units(population, &means[population], 0).iter().map(|&mean| f64::from(mean)))
    };
    let base_rates = Vec::from_iter((0..cues.len()).map(|cue| answers(&mut cortex(), &pair(cue, 0, false))));

    let test = |subject: usize| {
        let (mut engine, mut own, mut traces) = (cortex(), parameters.to_vec(), Traces::default());
        let random = &mut stream(engine.scheme.seed, "subject", &[subject]);
        let mut eases = Vec::from_iter((subject..subject + cues.len()).map(|place| place % task.ease.len()));
        eases.shuffle(random);
        let mut pairs = Vec::from_iter(
            eases.iter().enumerate().map(|(cue, &ease)| [cue, cues[cue].choose(task.ease[ease], random)]),
        );
        pairs.shuffle(random);
        let mut gradients = own.clone();
        for &[cue, response] in &pairs {
            traces.study(&task.hippocampus, [cue, response], random);
            engine.run(&own, &Batch::plain(&pair(cue, response, true), &[0]), Some(&mut gradients))?;
            for (index, _) in problem.network.projections.iter().enumerate().filter(|(_, own)| own.learns) {
                own[index].scaled_add(-task.cortex_rate, &gradients[index]);
            }
            engine.load(&own)?;
        }
        let fates = Vec::from_iter((0..task.hippocampus.size).map(|_| random.random::<f64>()));
        let recall = |[cue, response]: [usize; 2]| {
            let cortical = answers(&mut engine, &pair(cue, response, true));
            let in_group = |&survival: &f64| {
                let mut probabilities = cortical.clone();
                traces.join(task.hippocampus.threshold, cue, |unit| fates[unit] < survival, &mut probabilities);
                probabilities[response]
            };
            let probabilities = task.survival.iter().map(in_group).collect();
            Recall { subject, ease: eases[cue], base_rate: base_rates[cue][response], probabilities }
        };
        Ok(pairs.into_iter().map(recall).collect())
    };
    let subjects: Vec<Vec<_>> = (0..task.subjects).into_par_iter().map(test).collect::<Result<_>>()?;
    Ok(subjects.into_iter().flatten().collect())
}
