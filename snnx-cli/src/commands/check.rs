//! `snnx check`

use anyhow::{Result, anyhow};
use clap::Args;
use indicatif::{HumanBytes, HumanCount};
use snnx_core::model::{Configured, Setting};
use snnx_core::rate;
use snnx_core::spiking::{DelayKind, Network, Source};
use snnx_core::stochastic::{Kind, Sampler};

use super::{ExperimentArguments, columns, gradients};
use crate::experiment::{DELAY_KINDS, Net, Plan, Presence, memory, unit_model};
use crate::runner::{Device, Jobs};

type Rows = Vec<Vec<String>>;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    experiment: ExperimentArguments,

    /// Hold its gradients against finite differences too, and exit with 1 if they differ
    #[arg(long)]
    gradients: bool,
}

/// Checks every run, and describes the first of each variant.
pub fn execute(arguments: &Arguments, output: &mut String) -> Result<()> {
    let mut study = arguments.experiment.study()?;
    study.sources.presence = if arguments.gradients { Presence::Required } else { Presence::Optional };
    let Jobs { candidates, finalists } = Jobs::new(&study, Device::Cpu, |_| true)?;
    let mut fault = None;
    for (index, jobs) in finalists.chunk_by(|a, b| a.run.variant == b.run.variant).enumerate() {
        let plan = study.plan(&jobs[0].run)?;
        output.extend(plan.title.as_ref().filter(|_| index == 0).map(|title| format!("{title}\n\n")));
        output.extend(
            (finalists.len() > 1)
                .then(|| format!("{}With {}\n\n", if index > 0 { "\n" } else { "" }, jobs[0].run.describe())),
        );
        let rivals = candidates.iter().filter(|job| job.run.variant == jobs[0].run.variant).count();
        *output += &describe(
            &plan,
            &match (jobs.len(), rivals) {
                (1, 0) if !plan.loaded.is_stand_in => format!("1 ({})", plan.name),
                (runs, 0) => runs.to_string(),
                (_, rivals) => format!("{rivals} candidates, then the best of them again"),
            },
        );
        if arguments.gradients {
            let (report, own) = gradients::check(&plan)?;
            *output += &report;
            fault = fault.or(own);
        }
    }
    if finalists.len() > 1 {
        let none_failed: Vec<_> = candidates.iter().map(|job| (job.of, Some([0.0; 2]))).collect();
        *output += &format!(
            "\n{} runs in all\n",
            candidates.len() + crate::experiment::winners(&study.runs, &none_failed).len()
        );
    }
    fault.map_or(Ok(()), |fault| Err(anyhow!(fault)))
}

fn learned(plan: &Plan, is_own: impl Fn(usize) -> bool) -> String {
    let kinds: Vec<_> = plan.learned().filter(|&(tensor, ..)| is_own(tensor)).map(|(.., kind)| kind).collect();
    if kinds.is_empty() { "nothing".into() } else { kinds.join(", ") }
}

fn rate_tables(plan: &Plan, network: &rate::Network) -> [Rows; 2] {
    let mut populations = vec![["population", "size", "units", "learns"].map(String::from).to_vec()];
    for own in &network.populations {
        let row = populations.push_mut(vec![own.name.clone(), own.size.to_string()]);
        let units = |units: rate::Units| {
            [
                match units.kind {
                    None | Some(Kind::Binary) => unit_model(units),
                    Some(Kind::OneHot) => "binary, one-hot".into(),
                    Some(Kind::Diffusion { gain, noise }) => format!("diffusion (gain {gain}, noise {noise})"),
                },
                learned(plan, |tensor| {
                    tensor >= units.bias && plan.settings.tensors[tensor].name.split('.').next() == Some(&own.name)
                }),
            ]
        };
        row.extend(own.units.into_iter().flat_map(units));
    }
    let projection = |(index, own): (usize, &rate::Projection)| {
        let ([from, to], (sources, targets)) =
            ([own.from, own.to].map(|end| network.populations[end].name.clone()), network.shape_of(own));
        let shape = format!("{sources} x {targets}{}", if own.symmetric { ", symmetric" } else { "" });
        vec![own.name.clone(), from, to, shape, learned(plan, |tensor| tensor == index)]
    };
    [populations, network.projections.iter().enumerate().map(projection).collect()]
}

fn spiking_tables(plan: &Plan, network: &Network) -> [Rows; 2] {
    let mut populations = vec![["population", "size", "neuron", "synapse"].map(String::from).to_vec()];
    populations.push(vec!["input".into(), network.inputs.to_string()]);
    for population in &network.populations {
        let [neuron, synapse] = [&population.neuron, &population.synapse].map(|configured| model(plan, configured));
        populations.push(vec![population.name.clone(), population.size.to_string(), neuron, synapse]);
    }

    let mut projections = Vec::new();
    for (index, projection) in network.projections.iter().enumerate() {
        let from =
            if let Source::Population(from) = projection.from { &network.populations[from].name } else { "input" };
        let (to, (sources, targets)) = (&network.populations[projection.to].name, network.shape_of(projection));
        let mut shape = format!("{sources} x {targets}");
        shape.extend(
            projection
                .wiring
                .mask
                .as_ref()
                .map(|_| format!(", {} synapses", plan.size_of(Network::weight_tensor(index)))),
        );
        let shared =
            DELAY_KINDS.iter().find(|kind| kind.1 == projection.wiring.delays && kind.1 != DelayKind::Synaptic);
        shape.extend(shared.map(|(kind, _)| format!(", {kind} delays")));
        projections.push(vec![
            projection.name.clone(),
            from.into(),
            to.clone(),
            shape,
            learned(plan, |tensor| tensor / 2 == index),
        ]);
    }
    [populations, projections]
}

fn describe(plan: &Plan, runs: &str) -> String {
    let ([populations, mut projections], trial) = match &plan.net {
        Net::Rate(problem) => {
            let trial = match problem.scheme().map(|scheme| &scheme.sampler) {
                None => format!("{} ticks of {} intervals", problem.ticks, problem.dt),
                Some(Sampler::Exact) => "all states are listed".into(),
                Some(Sampler::Anneal { temperatures, .. }) => format!("annealed in {} sweeps", temperatures.len()),
                Some(Sampler::Temper { temperatures, .. }) => {
                    format!("tempered at {} temperatures", temperatures.len())
                }
            };
            (rate_tables(plan, &problem.network), trial)
        }
        Net::Spiking(problem, dt) => {
            let clock = dt.map_or("exact spike times".into(), |dt| format!("steps of {dt} ms"));
            (spiking_tables(plan, &problem.network), format!("{} ms, {clock}", problem.duration))
        }
    };
    projections.insert(0, ["projection", "from", "to", "shape", "learns"].map(String::from).to_vec());
    let dataset = &plan.dataset;
    let facts = [
        (
            "samples",
            format!(
                "{} train, {} validation, {} test",
                dataset.train.len(),
                dataset.validation.len(),
                dataset.test.len()
            ),
        ),
        ("trial", trial),
        ("parameters", HumanCount(plan.parameter_count() as u64).to_string()),
        ("runs", runs.into()),
        ("memory", format!("about {}", HumanBytes(memory::estimate(plan) as u64))),
    ];
    let facts = columns(&facts.map(|(name, fact)| vec![name.into(), fact]));
    format!("{}\n{}\n{facts}", columns(&populations), columns(&projections))
}

fn model(plan: &Plan, Configured { model, settings }: &Configured) -> String {
    let values = model.parameters.iter().zip(settings).map(|(parameter, setting)| {
        let (value, remark) = match *setting {
            Setting::Fixed(value) => (value.to_string(), ""),
            Setting::PerNeuron { tensor, learned } => {
                let [least, most] =
                    [f64::min, f64::max].map(|pick| plan.first_parameters[tensor].iter().copied().fold(f64::NAN, pick));
                let span = if least == most { least.to_string() } else { format!("{least:.3} to {most:.3}") };
                (span, if learned { "learned" } else { "" })
            }
        };
        [&parameter.name, &value, &parameter.unit, remark]
            .into_iter()
            .filter(|word| !word.is_empty())
            .collect::<Vec<_>>()
            .join(" ")
    });
    format!("{} ({})", model.name, values.collect::<Vec<_>>().join(", "))
}
