//! A spiking network as NIR's nodes, in seconds.
//!
//! ```text
//! tau_syn I' = -I + w_in S        tau_mem V' = v_leak - V + r I
//! ```
//!
//! With spikes `S` as impulses, `I += w` is `w_in = tau_syn` and `r = 1`. With pulses of height 1 and length `dt` it is
//! `w_in = tau_syn / dt`. snnTorch, which takes those, also insists on `r = tau_mem / dt`, so the weights make up for that.

use std::collections::HashSet;
use std::rc::Rc;

use ndarray::{Array1, arr0};
use snnx_core::model::{Configured, Setting};
use snnx_core::spiking::{DelayKind, Measure, Network, Population, Problem, Source};
use snnx_core::train::Tensor;

use super::delays::distinct;
use super::file::{Field, Graph, Node};
use crate::experiment::Net;
use crate::refusal::{Checked, Refusal};

const SECONDS: f64 = 1e-3;

/// Refuses what NIR cannot express. Gives the problem and its `dt`.
pub fn check(net: &Net) -> Checked<(&Problem, Option<f64>)> {
    let refuse = |what: String| {
        Refusal::new(format!("NIR cannot express {what}"))
            .help("it has `lif` and `li` neurons behind `exponential` synapses")
    };
    let Net::Spiking(problem, dt) = net else {
        let Net::Rate(problem) = net else { unreachable!("there are two kinds") };
        let population = &problem.network.populations[0];
        let model = population.units.map(crate::experiment::unit_model).unwrap_or_default();
        return Err(refuse(format!("the `{model}` units of `{}`", population.name)));
    };
    for Population { name, neuron, synapse, refractory, .. } in &problem.network.populations {
        if let Some(own) =
            [neuron, synapse].into_iter().find(|own| !["lif", "li", "exponential"].contains(&&own.model.name[..]))
        {
            return Err(refuse(format!("{} in the population `{name}`", own.model.label())));
        } else if *refractory > 0.0 {
            return Err(refuse(format!("the `refractory` period of the `lif` neurons in `{name}`"))
                .help("train it with `refractory = 0`"));
        }
    }
    Ok((problem, *dt))
}

/// Names that HDF5 and PyTorch take, and that no node has yet.
#[derive(Default)]
struct Namer(HashSet<String>);

impl Namer {
    fn name(&mut self, wanted: &str) -> String {
        let plain = wanted.replace(|own: char| !own.is_alphanumeric(), "_");
        let mut names = std::iter::successors(Some(plain), |name| Some(format!("{name}_")));
        names.find(|name| !name.is_empty() && self.0.insert(name.clone())).expect("there is no last name")
    }
}

fn list(values: Array1<f64>) -> Field {
    Field::Numbers(values.into_dyn())
}

/// `pulse` is the length of a spike in ms, unless it is an impulse.
pub fn describe(problem: &Problem, parameters: &[Tensor], pulse: Option<f64>) -> Graph {
    let (network, mut namer, mut graph) = (&problem.network, Namer::default(), Graph::default());
    let [input, output] = ["input", "output"].map(|name| namer.name(name));
    let names = Vec::from_iter(
        network
            .populations
            .iter()
            .map(|own| namer.name(if own.name == "output" { "output_neurons" } else { &own.name })),
    );
    for (name, kind, size) in
        [(&input, "Input", network.inputs), (&output, "Output", network.populations[network.output].size)]
    {
        graph.nodes.push(Node { name: name.clone(), kind, fields: vec![("shape", Field::Shape(size))] });
    }
    graph.edges.push([names[network.output].clone(), output]);

    let mut gains = Vec::new();
    for (Population { size, neuron, synapse, .. }, name) in network.populations.iter().zip(&names) {
        let values = |Configured { model, settings }: &Configured, name: &str| match settings
            [model.parameters.iter().position(|own| own.name == name).expect("the model has it")]
        {
            Setting::Fixed(value) => Array1::from_elem(*size, value),
            Setting::PerNeuron { tensor, .. } => parameters[tensor].row(0).to_owned(),
        };
        let (tau_syn, tau_mem) = (values(synapse, "tau"), values(neuron, "tau_mem"));
        let r = gains.push_mut(pulse.map_or(Array1::ones(*size), |dt| &tau_mem / dt)).clone();
        let w_in = pulse.map_or(&tau_syn * SECONDS, |dt| &tau_syn / dt);
        let mut fields = vec![
            ("tau_syn", tau_syn * SECONDS),
            ("tau_mem", tau_mem * SECONDS),
            ("r", r),
            ("w_in", w_in),
            ("v_leak", values(neuron, "bias")),
        ];
        if neuron.model.fires() {
            fields.extend([("v_threshold", values(neuron, "threshold")), ("v_reset", values(neuron, "reset"))]);
        }
        let kind = if neuron.model.fires() { "CubaLIF" } else { "CubaLI" };
        graph.nodes.push(Node {
            name: name.clone(),
            kind,
            fields: fields.into_iter().map(|(name, own)| (name, list(own))).collect(),
        });
    }

    for (index, projection) in network.projections.iter().enumerate() {
        let (from, to) =
            (if let Source::Population(from) = projection.from { &names[from] } else { &input }, &names[projection.to]);
        let weights = &parameters[Network::weight_tensor(index)] / &gains[projection.to];
        for branch in
            branches(&projection.name, weights, &parameters[Network::delay_tensor(index)], projection.wiring.delays)
        {
            let mut last = from.clone();
            for node in branch {
                let name = graph.nodes.push_mut(Node { name: namer.name(&node.name), ..node }).name.clone();
                graph.edges.push([std::mem::replace(&mut last, name.clone()), name]);
            }
            graph.edges.push([last, to.clone()]);
        }
    }
    let readout = match problem.loss.measure() {
        Measure::Mean => "mean",
        Measure::ExpWeighted => "exp-weighted",
        Measure::Max => "max",
        Measure::FirstSpike => "first-spike",
        Measure::Count => "count",
        Measure::Trace => "trace",
    };
    let texts = [
        ("source", concat!("snnx ", env!("CARGO_PKG_VERSION"))),
        ("time_unit", "s"),
        ("spikes", pulse.map_or("impulse", |_| "pulse")),
        ("readout", readout),
    ];
    let times = [("duration", Some(problem.duration)), ("dt", pulse)]
        .into_iter()
        .filter_map(|(name, time)| Some((name, time? * SECONDS)));
    graph.metadata.extend(texts.map(|(name, text)| (name, Field::Text(text.into()))));
    graph.metadata.extend(times.map(|(name, time)| (name, Field::Numbers(arr0(time).into_dyn()))));
    graph
}

/// The chains of nodes that together are one projection.
fn branches(name: &str, weights: Tensor, delays: &Tensor, kind: DelayKind) -> Vec<Vec<Node>> {
    let linear = |name: String, weights: Field| Node { name, kind: "Linear", fields: vec![("weight", weights)] };
    let delay = |name: &str, delays: Array1<f64>| {
        let is_needed = delays.iter().any(|&delay| delay > 0.0);
        is_needed.then(|| Node {
            name: format!("{name}_delay"),
            kind: "Delay",
            fields: vec![("delay", list(delays * SECONDS))],
        })
    };
    let (whole, sources) =
        (Some(linear(name.into(), Field::Numbers(weights.t().to_owned().into_dyn()))), weights.nrows());
    let shared = || delay(name, delays.iter().copied().collect());
    let chains = match (kind, &distinct(&weights, delays)[..]) {
        (DelayKind::Axonal, _) => vec![[shared(), whole]],
        (DelayKind::Dendritic, _) => vec![[whole, shared()]],
        (_, []) => vec![[None, whole]],
        (_, &[only]) => vec![[delay(name, Array1::from_elem(sources, only)), whole]],
        (_, all) => {
            let synapses = Rc::new((weights, delays.clone()));
            let chain = |(number, &own): (usize, &f64)| {
                let (name, synapses) = (format!("{name}_{number}"), synapses.clone());
                let part = move || {
                    ndarray::Zip::from(synapses.0.t())
                        .and(synapses.1.t())
                        .map_collect(|&weight, &delay| if delay == own { weight } else { 0.0 })
                        .into_dyn()
                };
                [delay(&name, Array1::from_elem(sources, own)), Some(linear(name, Field::Sparse(Box::new(part))))]
            };
            all.iter().enumerate().map(chain).collect()
        }
    };
    chains.into_iter().map(|chain| chain.into_iter().flatten().collect()).collect()
}
