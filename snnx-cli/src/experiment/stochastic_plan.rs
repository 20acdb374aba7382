//! A stochastic network joined with its data: what it must satisfy, and what is chosen from its size.

use std::collections::BTreeSet;

use snnx_core::data::{Dataset, Role, Sample};
use snnx_core::rate::{Method, Network, Problem, Projection};
use snnx_core::stochastic::{Kind, Learning, Sampler, Scheme, enumeration_work, ladder};
use snnx_core::train::{Tensor, TensorSpec};

use super::plan::Draft;
use super::rate::RateSpec;
use super::stochastic::{STOCHASTIC_LOSSES, StochasticSpec};
use crate::refusal::{Checked, Place};

/// The operations for one question up to which enumeration is the default, and up to which it is allowed.
const CHEAP: f64 = 1e7;
const MAX_WORK: f64 = 1e11;
/// The values of all chains that run at once, and of all that are kept.
const MAX_CHAIN_VALUES: usize = 1 << 26;
const ANNEALING: [f64; 10] = [4.0, 4.0, 2.0, 2.0, 1.5, 1.5, 1.0, 1.0, 1.0, 1.0];

fn kind_of(network: &Network, population: usize) -> Option<Kind> {
    network.populations[population].units?.kind
}

/// Under `cd`, the layers of a deep belief net from the data up. It is empty for one restricted machine.
pub fn find_stack(spec: &RateSpec, network: &Network, visible: &[usize]) -> Checked<Vec<usize>> {
    let is_hidden = |population| !visible.contains(&population);
    let ends = |own: &super::rate::WeightsSpec| own.ends;
    if !spec.stochastic.as_ref().is_some_and(|own| own.learning != Learning::Hebbian)
        || !spec.projections.iter().map(ends).any(|[from, to]| from != to && is_hidden(from) && is_hidden(to))
    {
        return Ok(Vec::new());
    }
    let mut layers = visible[..1].to_vec();
    let next = |layers: &[usize]| {
        let mut pairs = spec.projections.iter().map(ends).flat_map(|[from, to]| [[from, to], [to, from]]);
        pairs.find(|[from, to]| layers.last() == Some(from) && !layers.contains(to)).map(|[_, to]| to)
    };
    while let Some(layer) = next(&layers) {
        layers.push(layer);
    }
    let is_binary = |&layer: &usize| kind_of(network, layer) == Some(Kind::Binary);
    if visible.len() > 1
        || [network.populations.len(), spec.projections.len() + 1] != [layers.len(); 2]
        || !layers.iter().all(is_binary)
    {
        let cause = "with links between hidden populations, `cd` trains a stack: one population of targets and no clamps, then a chain of `binary` populations";
        return Err(spec.rule_place.refuse(cause).help("`rule = \"chl\"` trains any wiring"));
    }
    Ok(layers)
}

/// Gives `problem` its method.
pub fn complete(
    problem: &mut Problem,
    spec: &RateSpec,
    stack: Vec<usize>,
    data_place: &Place,
    draft: &mut Draft,
) -> Checked<()> {
    let (own, loaded) = (spec.stochastic.as_ref().expect("it is stochastic"), draft.loaded.clone());
    let (dataset, network) = (&*loaded.dataset, &problem.network);
    check_units(network, spec, own)?;
    let are_states = check_patterns(problem, dataset, data_place)?;
    if own.flips != [0.0; 2] && problem.scored.iter().any(|&target| kind_of(network, target) == Some(Kind::OneHot)) {
        return Err(spec
            .rule_place
            .refuse("`augmentation.flip` would give `one_hot` targets states that they cannot have"));
    }
    if own.learning != Learning::Hebbian {
        check_restricted(problem, dataset, !stack.is_empty(), &spec.rule_place)?;
    }
    let kinds = Vec::from_iter((0..network.populations.len()).filter_map(|population| kind_of(network, population)));
    let work = enumeration_work(problem, &dataset.train, &stack);

    let default_loss = if are_states && work <= CHEAP { "information-gain" } else { "squared" };
    let loss = own.loss.unwrap_or(default_loss);
    let loss_kind = STOCHASTIC_LOSSES.iter().find(|(name, _)| *name == loss).and_then(|(_, kind)| *kind);
    if loss_kind.is_none() && !are_states {
        let cause = "`information-gain` needs targets that `binary` units can have, 0 or 1";
        return Err(spec.loss_place.refuse(cause).help("use `kind = \"squared\"`"));
    } else if loss == "binary-cross-entropy" && kinds[0].is_continuous() {
        return Err(spec.loss_place.refuse("this loss needs `binary` units"));
    }
    draft.resolved.settle(&["loss"], "kind", loss.into());

    let is_free = |&population: &usize| {
        let is_given = |sample: &Sample| sample.events().iter().any(|event| problem.pools[event.pool] == population);
        let has_units = network.populations[population].units.is_some();
        problem.scored.contains(&population) || (has_units && !dataset.train.iter().all(is_given))
    };
    let free = Vec::from_iter((0..network.populations.len()).filter(is_free));
    let units: usize = free.iter().map(|&population| network.populations[population].size).sum();
    let sampler = choose_sampler(own, work, units as f64 * kinds[0].coupling(), draft)?;
    let questions =
        dataset.train.iter().enumerate().map(|(index, sample)| sample.odds(index).question + 1).max().unwrap_or(1);
    let chains = [own.chains, own.chains * draft.settings.batch_size.div_ceil(questions)];
    let rungs = if let Sampler::Temper { temperatures, .. } = &sampler { temperatures.len() } else { 1 };
    let kept_rows = match (&own.learning, &sampler) {
        (Learning::Hebbian, Sampler::Temper { .. }) => questions * chains[1] * rungs,
        (Learning::Divergence { is_persistent: true, .. }, _) => questions * chains[1],
        _ => 0,
    };
    let rows = kept_rows.max(2 * own.chains * draft.settings.batch_size * rungs);
    if rows.saturating_mul(units + 16 * free.len()) > MAX_CHAIN_VALUES {
        let refusal = own
            .sampler_place
            .refuse(format!("{rows} chains of {units} units are more than the {MAX_CHAIN_VALUES} values allowed"));
        return Err(refusal.help("use fewer `chains` or `temperatures` or a smaller batch, or keep no chains: `anneal`, or `cd` that is not `persistent`"));
    }
    let mut keep = |(index, population): (usize, &snnx_core::rate::Population)| {
        // Contrastive divergence draws its targets anew from the hidden units.
        let is_kept = free.contains(&index) && (own.learning == Learning::Hebbian || !problem.scored.contains(&index));
        (kept_rows > 0 && is_kept).then(|| {
            let name = format!("{}.chains", population.name);
            draft.settings.tensors.push(TensorSpec {
                name,
                is_list: false,
                optimizer: None,
                range: (-1.0, 1.0),
                epochs: None,
            });
            draft.tensors.push(Tensor::zeros((kept_rows, population.size)));
            draft.tensors.len() - 1
        })
    };
    let kept = network.populations.iter().enumerate().map(&mut keep).collect();
    let stack =
        (!stack.is_empty()).then(|| Ok((stack.clone(), share_epochs(network, &stack, spec, draft)?))).transpose()?;

    problem.loss.kind = loss_kind.unwrap_or(problem.loss.kind);
    problem.method = Method::Stochastic(Box::new(Scheme {
        learning: own.learning.clone(),
        flips: own.flips,
        has_states: are_states,
        scores_gain: loss_kind.is_none(),
        judges_codes: own.judges_codes,
        bin: own.bin,
        seed: draft.settings.seed,
        sampler,
        chains,
        kept,
        stack,
    }));
    Ok(())
}

/// The goodness varies with the root of the `size`, units times coupling, and so does the ladder that tempering needs.
fn choose_sampler(spec: &StochasticSpec, work: f64, size: f64, draft: &Draft) -> Checked<Sampler> {
    let kind = spec.sampler.unwrap_or(match spec.learning {
        _ if work <= CHEAP => "exact",
        Learning::Hebbian => "temper",
        Learning::Divergence { .. } => "anneal",
    });
    let path = ["train", "sampler"];
    draft.resolved.settle(&path, "kind", kind.into());
    draft.resolved.settle(&path, "chains", (spec.chains as i64).into());
    if kind == "exact" {
        let cause = "this network has too many states to list them all";
        return (work <= MAX_WORK)
            .then_some(Sampler::Exact)
            .ok_or_else(|| spec.sampler_place.refuse(cause).help("use `temper`"));
    }
    let default =
        || if kind == "anneal" { ANNEALING.into() } else { ladder(((2.0 * size.sqrt()).ceil() as usize).clamp(5, 64)) };
    let (temperatures, sweeps) = (spec.temperatures.clone().unwrap_or_else(default), spec.sweeps);
    draft.resolved.settle(&path, "temperatures", temperatures.clone().into());
    draft.resolved.settle(&path, "sweeps", (sweeps as i64).into());
    Ok(if kind == "anneal" {
        Sampler::Anneal { temperatures, sweeps }
    } else {
        Sampler::Temper { temperatures, sweeps }
    })
}

/// Gives each machine's tensors their part of the epochs, and returns its length.
fn share_epochs(network: &Network, stack: &[usize], spec: &RateSpec, draft: &mut Draft) -> Checked<usize> {
    let (epochs, machines) = (draft.settings.epochs, stack.len() - 1);
    if epochs < machines {
        return Err(spec
            .rule_place
            .refuse(format!("a stack of {machines} machines needs at least as many `train.epochs`")));
    }
    let each = epochs / machines;
    for (depth, pair) in stack.windows(2).enumerate() {
        let bias = |population: usize| network.populations[population].units.expect("a layer has units").bias;
        let joins = |own: &Projection| pair.contains(&own.from) && pair.contains(&own.to);
        let own = [
            network.projections.iter().position(joins),
            Some(bias(pair[0]) + usize::from(depth > 0)),
            Some(bias(pair[1])),
        ];
        let span = depth * each..if depth + 1 == machines { epochs } else { (depth + 1) * each };
        own.into_iter().flatten().for_each(|tensor| draft.settings.tensors[tensor].epochs = Some(span.clone()));
    }
    Ok(each)
}

fn check_units(network: &Network, spec: &RateSpec, own: &StochasticSpec) -> Checked<()> {
    let kind = |population| kind_of(network, population).expect("it has units");
    let temperature = |kind: Kind| (kind.is_continuous(), kind.coupling());
    if let Some(odd) = (1..spec.populations.len()).find(|&other| temperature(kind(other)) != temperature(kind(0))) {
        let cause =
            "a network has one equilibrium only if its units are all `binary`, or all `diffusion` with one `noise`";
        return Err(spec.populations[odd].place.refuse(cause));
    } else if let Some(inner) =
        spec.projections.iter().find(|own| own.ends[0] == own.ends[1] && kind(own.ends[0]) == Kind::OneHot)
    {
        return Err(inner
            .place
            .refuse("the units of a `one_hot` population are never on together, so they need no weights"));
    } else if kind(0).is_continuous() && (own.flips != [0.0; 2] || own.learning != Learning::Hebbian) {
        return Err(spec.rule_place.refuse("`cd` and `augmentation.flip` are for `binary` units"));
    }
    Ok(())
}

/// Returns whether all targets are states that their units can have.
fn check_patterns(problem: &Problem, dataset: &Dataset, place: &Place) -> Checked<bool> {
    let mut are_states = true;
    for (index, pattern) in dataset.samples().filter_map(|sample| sample.pattern.as_ref()).enumerate() {
        for event in &pattern.events {
            let population = problem.pools[event.pool];
            let (kind, is_target) = (kind_of(&problem.network, population), event.role == Role::Target);
            let is_binary = event.values.iter().all(|value| [0.0, 1.0].contains(value));
            are_states &= !is_target || is_binary || kind.is_some_and(Kind::is_continuous);
            let fault = match kind {
                _ if event.role == Role::SoftClamp => "a soft clamp, which stochastic units do not take",
                _ if pattern.events.iter().filter(|other| other.pool == event.pool).count() > 1 => {
                    "both a clamp and a target"
                }
                Some(Kind::OneHot) if is_target && !(is_binary && event.values.iter().sum::<f64>() == 1.0) => {
                    "a target without exactly one 1, although it is `one_hot`"
                }
                _ => continue,
            };
            let name = if pattern.name.is_empty() { (index + 1).to_string() } else { format!("`{}`", pattern.name) };
            return Err(place.refuse(format!(
                "in pattern {name}, `{}` is given {fault}",
                problem.network.populations[population].name
            )));
        }
    }
    if problem.is_labelled && kind_of(&problem.network, problem.scored[0]).is_some_and(Kind::is_continuous) {
        return Err(place
            .refuse("a label is no target for `diffusion` units")
            .help("give targets within ±1, or use `binary` units"));
    }
    Ok(are_states)
}

/// Contrastive divergence draws all hidden units at once, so every pattern must give all others.
fn check_restricted(problem: &Problem, dataset: &Dataset, is_stack: bool, place: &Place) -> Checked<()> {
    let is_visible = |population| problem.pools.contains(&population);
    let is_inner = |own: &&Projection| {
        [own.from, own.to].iter().all(|end| problem.scored.contains(end))
            || !(is_visible(own.from) || is_visible(own.to) || is_stack)
    };
    let refuse = |cause: String| Err(place.refuse(cause).help("`rule = \"chl\"` trains any network"));
    let pools = BTreeSet::from_iter(dataset.samples().flat_map(Sample::events).map(|event| event.pool)).len();
    if let Some(own) = problem.network.projections.iter().find(is_inner) {
        return refuse(format!(
            "`cd` needs a restricted machine, but `{}` joins hidden units or targets among themselves",
            own.name
        ));
    } else if dataset.samples().filter_map(|sample| sample.pattern.as_ref()).any(|pattern| pattern.events.len() < pools)
    {
        return refuse("`cd` needs every pattern to give all populations that any gives".into());
    }
    Ok(())
}
