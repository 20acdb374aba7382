//! Tasks in which an input has a distribution of targets.

use rand::seq::{SliceRandom, index};

use super::tasks::one_hot;
use super::{Dataset, Event, Pattern, Role};
use crate::random::stream;

/// Two inputs of ±1. The target has one peak at 0 or, where the first input is on, two at ±0.6. Its mean is always 0.
/// Each pattern stands for a bin of width 0.1.
pub fn peaks() -> Dataset {
    let patterns = |input: [f64; 2]| {
        let (centre, middles) =
            (if input[0] > 0.0 { 0.6 } else { 0.0 }, (-10..10).map(|bin| (f64::from(bin) + 0.5) / 10.0));
        let densities = middles.map(|target: f64| (target, (-((target.abs() - centre) / 0.1).powi(2) / 2.0).exp()));
        let rows = Vec::from_iter(densities.filter(|(_, density)| *density > 0.01));
        let total: f64 = rows.iter().map(|(_, density)| density).sum();
        rows.into_iter().map(move |(target, density)| {
            let events =
                vec![Event::steady(0, Role::Clamp, input.into()), Event::steady(1, Role::Target, vec![target])];
            Pattern { probability: density / total, ..Pattern::new(format!("{:+} {:+}", input[0], input[1]), events) }
        })
    };
    let inputs = [[-1.0, -1.0], [-1.0, 1.0], [1.0, -1.0], [1.0, 1.0]];
    Dataset::of_patterns(&[("input", 2), ("output", 1)], inputs.into_iter().flat_map(patterns))
}

/// The square images whose rows are all constant, or whose columns are.
pub fn bars_and_stripes(side: usize) -> Dataset {
    let image = |name: &str, lines: usize, stride: usize| {
        let pixels = (0..side * side).map(|pixel| (lines >> (pixel / stride % side) & 1) as f64);
        Pattern::new(format!("{name} {lines}"), vec![Event::steady(0, Role::Target, pixels.collect())])
    };
    // The blank and the full image are both.
    let rows = (0..1 << side).map(|lines| image("rows", lines, side));
    Dataset::of_patterns(
        &[("visible", side * side)],
        rows.chain((1..(1 << side) - 1).map(|lines| image("columns", lines, 1))),
    )
}

/// 20 cues, each followed by 8 of 60 responses in as many relations, from often to rarely. The context is off.
pub fn associations(seed: u64) -> Dataset {
    const CUES: usize = 20;
    const RESPONSES: usize = 60;
    const PROBABILITIES: [f64; 8] = [0.3, 0.18, 0.17, 0.15, 0.13, 0.05, 0.015, 0.005];
    let patterns = |cue: usize| {
        let (random, mut relations) =
            (&mut stream(seed, "associations", &[cue]), Vec::from_iter(0..PROBABILITIES.len()));
        relations.shuffle(random);
        let triples =
            index::sample(random, RESPONSES, PROBABILITIES.len()).into_iter().zip(relations).zip(PROBABILITIES);
        triples.map(move |((response, relation), probability)| {
            let events = vec![
                Event::steady(0, Role::Clamp, one_hot(CUES, cue)),
                Event::steady(1, Role::Clamp, vec![0.0]),
                Event::steady(2, Role::Target, one_hot(PROBABILITIES.len(), relation)),
                Event::steady(3, Role::Target, one_hot(RESPONSES, response)),
            ];
            Pattern { probability, ..Pattern::new(format!("cue {cue}"), events) }
        })
    };
    let pools = [("cue", CUES), ("context", 1), ("relation", PROBABILITIES.len()), ("response", RESPONSES)];
    Dataset::of_patterns(&pools, (0..CUES).flat_map(patterns))
}
