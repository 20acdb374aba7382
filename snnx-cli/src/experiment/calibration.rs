//! Finds first weights under which each population fires at a useful rate, by trying them on some training samples.

use snnx_core::data::Batch;
use snnx_core::spiking::{self, Network, Problem, Source};
use snnx_core::train::{Report, Tensor, cut};

use super::Plan;

/// The scales that are tried are `10^(rung / RUNGS)`. So few keep the result the same on any processor.
const RUNGS: f64 = 12.0;
const LADDER: std::ops::Range<i32> = -60..72;
/// About the input spikes that are used, and from how many in a sample a grid stands in for the exact clock.
const SPIKES: usize = 100_000;
const DENSE: usize = 500;

#[derive(Clone, Copy)]
pub struct Spread {
    pub mean: f64,
    pub sd: f64,
}

pub struct Calibration {
    /// By projection, for those that were open.
    pub weights: Vec<Option<Spread>>,
    /// The deviation of what the loss reads, over a trial's outputs.
    pub measures: Option<f64>,
}

/// The spikes in a trial that a population's neurons should start with.
pub fn wanted_spikes(problem: &Problem, population: usize) -> f64 {
    let own = &problem.network.populations[population];
    let usual = own.activity.map_or((problem.duration / 70.0).max(1.5), |activity| activity.target);
    usual.min(0.95 * (problem.duration / own.refractory).max(1.0))
}

/// The weights of the projections that are `open` are standard normal in `plan`.
pub fn calibrate(plan: &Plan, problem: &Problem, dt: Option<f64>, open: &[bool]) -> Calibration {
    let (network, train) = (&problem.network, &plan.dataset.train);
    let spikes = train.iter().map(|sample| sample.channels.len()).sum::<usize>() / train.len();
    let indices =
        Vec::from_iter((0..train.len()).step_by(train.len().div_ceil((SPIKES / spikes.max(1)).clamp(4, 128))));
    let mut rule = spiking::rule(problem.clone(), dt.or((spikes > DENSE).then_some(problem.duration / 1000.0)));
    let mut run = |weights: &[Option<Spread>]| -> Option<Report> {
        let mut parameters: Vec<Tensor> = plan.first_parameters.clone();
        for (index, Spread { mean, sd }) in weights.iter().enumerate().filter_map(|(index, own)| Some((index, (*own)?)))
        {
            let tensor = &mut parameters[Network::weight_tensor(index)];
            tensor.mapv_inplace(|normal| mean + sd * normal);
            cut(tensor, network.projections[index].wiring.mask.as_ref());
        }
        rule.load(&parameters).and_then(|()| rule.run(&parameters, &Batch::plain(train, &indices), None)).ok()
    };

    let mut weights = Vec::from_iter(open.iter().map(|&is_open| is_open.then_some(Spread { mean: 0.0, sd: 0.0 })));
    let mut done = vec![false; network.populations.len()];
    for _ in 0..done.len() {
        let is_driving = |from: Source| if let Source::Population(from) = from { done[from] } else { true };
        let waiting = || problem.stages.iter().flat_map(|stage| &stage.populations).copied().filter(|&own| !done[own]);
        let Some(population) = waiting().find(|&own| network.incoming(own).any(|(_, link)| is_driving(link.from)))
        else {
            break;
        };
        let mut driving = Vec::new();
        for (index, link) in network.incoming(population).filter(|(index, _)| open[*index]) {
            let share =
                link.wiring.mask.as_ref().map_or(1.0, |mask| {
                    mask.iter().filter(|&&exists| exists).count().max(1) as f64 / mask.len() as f64
                });
            // Loops and readouts start balanced, and weak enough for any number of sources.
            weights[index] = Some(Spread { mean: 0.0, sd: 0.3 / (share * network.size_of(link.from) as f64).sqrt() });
            driving.extend((problem.systems[population].fires() && is_driving(link.from)).then_some(index));
        }
        let mut is_enough = |rung: i32| {
            let scale = 10f64.powf(f64::from(rung) / RUNGS);
            driving.iter().for_each(|&index| weights[index] = Some(Spread { mean: scale, sd: scale }));
            let report = (spikes > 0 && !driving.is_empty()).then(|| run(&weights)).flatten();
            report.is_none_or(|report| {
                report.activity[population].mean(indices.len()) >= wanted_spikes(problem, population)
            })
        };
        // From below, since too much weight makes a trial slow.
        let coarse = LADDER.step_by(8).find(|&rung| is_enough(rung)).filter(|_| spikes > 0).unwrap_or(0);
        let fine =
            [4, 2, 1].into_iter().fold(coarse, |rung, step| if is_enough(rung - step) { rung - step } else { rung });
        is_enough(fine);
        done[population] = true;
    }
    let deviation = |scores: &[f64]| ndarray::aview1(scores).std(0.0) / problem.loss.score_factor().abs();
    let outcomes = run(&weights).map(|report| report.outcomes).unwrap_or_default();
    let measures = outcomes.iter().filter(|own| !own.scores.is_empty()).map(|own| deviation(&own.scores)).sum::<f64>()
        / outcomes.len() as f64;
    Calibration { weights, measures: Some(measures).filter(|&own| own > 0.0) }
}
