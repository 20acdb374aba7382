//! A rate network joined with its data.

use snnx_core::data::{Role, Sample};
use snnx_core::rate::{Activation, Averaging, LossKind, Method, Network, Population, Problem, Projection};

use super::checks::MAX_SYNAPSES;
use super::plan::{Clock, Draft};
use super::rate::RateSpec;
use super::stochastic_plan;
use super::values::Extent;
use crate::datasets::Loaded;
use crate::refusal::{Checked, Place};

/// Ticks times units times the batch size, under BPTT.
const MAX_STATES: usize = 1 << 28;

pub fn plan(spec: &RateSpec, clock: &Clock, draft: &mut Draft) -> Checked<Problem> {
    let (loaded, dt) = (draft.loaded.clone(), clock.dt.expect("a rate network has a `dt`"));
    let (dataset, refuse) = (&*loaded.dataset, |cause: String| clock.data_place.refuse(cause));
    let mut sizes: Vec<_> = dataset.pools.iter().map(|pool| (&pool.name[..], pool.size)).collect();
    sizes.extend((dataset.classes > 0).then_some(("output", dataset.classes)));
    let mut populations = Vec::new();
    for own in &spec.populations {
        let given = sizes.iter().find(|(name, _)| *name == own.name).map(|(_, size)| *size);
        let size = match (own.size, given) {
            (Some(size), Some(given)) if size != given => {
                let cause = format!("`{}` has {size} units, but the dataset has {given} values for it", own.name);
                return Err(own.place.refuse(cause).help("leave `size` out"));
            }
            (Some(size), _) | (_, Some(size)) => size,
            (None, None) => {
                return Err(own
                    .place
                    .refuse(format!("`population.{}.size` is missing, and the dataset does not give it", own.name)));
            }
        };
        draft.resolved.settle(&["population", own.name.as_str()], "size", (size as i64).into());
        populations.push(Population { name: own.name.clone(), size, units: Some(own.units) });
    }
    populations.extend(sizes.iter().find(|(name, _)| *name == "input").map(|&(name, size)| Population {
        name: name.into(),
        size,
        units: None,
    }));
    let names: Vec<_> = populations.iter().map(|population| &population.name[..]).collect();
    let find = |&(name, _): &(&str, usize)| {
        let unknown = || {
            refuse(format!("the dataset has values for `{name}`, but there is no such population"))
                .suggest(name, &names)
        };
        names.iter().position(|known| *known == name).ok_or_else(unknown)
    };
    let pools: Vec<_> = sizes.iter().map(find).collect::<Checked<_>>()?;

    let mut network = Network { populations, projections: Vec::new() };
    draw_weights(spec, &mut network, draft)?;
    let stack = stochastic_plan::find_stack(spec, &network, &pools)?;
    for (index, (own, population)) in spec.populations.iter().zip(&mut network.populations).enumerate() {
        population.units.iter_mut().for_each(|units| units.bias = draft.tensors.len());
        for source in &own.tensors {
            draft.draw(&own.name, source, Extent::Neurons(population.size))?;
        }
        if stack.iter().skip(1).rev().skip(1).any(|&layer| layer == index) {
            draft.draw(&own.name, &own.tensors[0], Extent::Neurons(population.size))?;
            draft
                .settings
                .tensors
                .last_mut()
                .into_iter()
                .for_each(|spec| spec.name = format!("{}.neuron.visible_bias", own.name));
        }
    }
    let events = dataset.samples().flat_map(Sample::events);
    let targets = events.filter(|event| event.role == Role::Target).map(|event| pools[event.pool]);
    let scored = Vec::from_iter(targets.collect::<std::collections::BTreeSet<_>>());
    if dataset.classes > 0 && !scored.is_empty() {
        return Err(refuse("these patterns have both labels and targets".into())
            .help("a label stands for a target of `output`; give one or the other"));
    }
    let mut problem = Problem {
        scored: if dataset.classes > 0 { pools[pools.len() - 1..].to_vec() } else { scored },
        is_labelled: dataset.classes > 0,
        ticks: (clock.duration / dt).round() as usize,
        bins: loaded.bins.clone(),
        method: spec.method.clone(),
        loss: spec.loss,
        settled: spec.settled,
        is_precise: false,
        network,
        dt,
        pools,
    };
    check_patterns(&problem, &loaded, &clock.data_place)?;
    match spec.stochastic {
        Some(_) => stochastic_plan::complete(&mut problem, spec, stack, &clock.data_place, draft)?,
        None => check_rule(&problem, spec, draft)?,
    }
    Ok(problem)
}

fn draw_weights(spec: &RateSpec, network: &mut Network, draft: &mut Draft) -> Checked<()> {
    let mut count = 0;
    for own in &spec.projections {
        let [from, to] = own.ends;
        let source =
            network.populations.get(from).ok_or_else(|| own.place.refuse("the dataset has no values for `input`"))?;
        let shape = (source.size, network.populations[to].size);
        count += shape.0 * shape.1;
        if count > MAX_SYNAPSES {
            return Err(own.place.refuse(format!(
                "with this projection the network has {count} weights, and the limit is {MAX_SYNAPSES}"
            )));
        }
        let mut mask = own.sparsity.as_ref().map(|sparsity| sparsity.draw(&own.name, shape, draft)).transpose()?;
        let weights = draft.draw(&own.name, &own.weights, Extent::Synapses(shape.0, shape.1))?;
        if own.symmetric && from == to {
            let lower = ndarray::indices(shape).into_iter().filter(|(row, column)| row > column);
            let is_even = |(row, column)| weights[(row, column)] == weights[(column, row)];
            let given_mask =
                mask.as_ref().filter(|_| own.sparsity.as_ref().is_some_and(|sparsity| !sparsity.is_random()));
            if (!own.weights.values.is_random() && !lower.clone().all(is_even))
                || given_mask.is_some_and(|mask| mask != mask.t())
            {
                return Err(own
                    .place
                    .refuse("this projection is `symmetric`, but the weights or the mask that it is given are not"));
            }
            for (row, column) in lower {
                weights[(row, column)] = weights[(column, row)];
                mask.iter_mut().for_each(|mask| mask[(row, column)] = mask[(column, row)]);
            }
        }
        if spec.stochastic.is_some() && from == to {
            mask.get_or_insert_with(|| ndarray::Array2::from_elem(shape, true)).diag_mut().fill(false);
        }
        snnx_core::train::cut(weights, mask.as_ref());
        let learns = own.weights.optimizer.is_some();
        network.projections.push(Projection {
            name: own.name.clone(),
            from,
            to,
            symmetric: own.symmetric,
            learns,
            mask,
        });
    }
    Ok(())
}

fn check_patterns(problem: &Problem, Loaded { dataset, is_labelled, .. }: &Loaded, place: &Place) -> Checked<()> {
    let (duration, is_timed) = (problem.ticks as f64 * problem.dt, problem.method == Method::Bptt);
    let is_late =
        |window: Option<[f64; 2]>| is_timed && window.is_some_and(|window| window[1] > duration + problem.dt / 2.0);
    if is_late(problem.loss.window) || (is_timed && problem.states(Role::Target, None).is_empty()) {
        return Err(
            place.refuse(format!("`loss.window` must cover at least one tick within the trial's {duration} intervals"))
        );
    }
    for split in [&dataset.train, &dataset.validation, &dataset.test] {
        for (index, pattern) in split.iter().filter_map(|sample| sample.pattern.as_ref()).enumerate() {
            let name = if pattern.name.is_empty() { (index + 1).to_string() } else { format!("`{}`", pattern.name) };
            if *is_labelled && !problem.is_labelled && pattern.events.iter().all(|event| event.role != Role::Target) {
                return Err(place.refuse(format!("pattern {name} has no target")));
            }
            for event in &pattern.events {
                let population = &problem.network.populations[problem.pools[event.pool]];
                let (rows, ticks) =
                    (event.values.len() / population.size, problem.states(event.role, event.window).len());
                let least = population.units.map_or(f64::MIN, |units| units.activation.off());
                let faults = [
                    (is_late(event.window), format!("has a window that ends after the trial's {duration} intervals")),
                    (is_timed && ticks == 0, "has a window that is shorter than a tick".into()),
                    (
                        (rows > 1
                            || pattern
                                .events
                                .iter()
                                .filter(|other| (other.pool, other.role) == (event.pool, event.role))
                                .count()
                                > 1)
                            && !is_timed,
                        "changes in time, which only `bptt` can follow".into(),
                    ),
                    // A clamp that lasts to the end also covers the last state, where its last row holds.
                    (
                        rows > 1 && rows != ticks && rows + 1 != ticks,
                        format!("has {rows} rows, but its window has {ticks} ticks"),
                    ),
                    (population.units.is_none() && event.role != Role::Clamp, "can only be a clamp".into()),
                    (
                        event.role == Role::Target && event.values.iter().any(|value| !(least..=1.0).contains(value)),
                        format!("has a target that no unit can reach, outside {least} to 1"),
                    ),
                ];
                if let Some((_, fault)) = faults.into_iter().find(|(applies, _)| *applies) {
                    return Err(place.refuse(format!("in pattern {name}, what `{}` is given {fault}", population.name)));
                }
            }
        }
    }
    Ok(())
}

fn check_rule(problem: &Problem, spec: &RateSpec, draft: &mut Draft) -> Checked<()> {
    let Network { populations, projections } = &problem.network;
    for (name, units) in
        problem.scored.iter().filter_map(|&index| Some((&populations[index].name, populations[index].units?)))
    {
        if problem.loss.kind == LossKind::BinaryCrossEntropy && units.activation != Activation::Logistic {
            return Err(spec.loss_place.refuse(format!("this loss needs `logistic` units in `{name}`")));
        } else if problem.loss.is_softmax() && units.averaging != Averaging::Net {
            return Err(spec
                .loss_place
                .refuse(format!("this loss reads the nets of `{name}`, which needs `averaging = \"net\"`")));
        }
    }
    let units: usize = populations.iter().map(|population| population.size).sum();
    if problem.method == Method::Bptt
        && (problem.ticks + 1).saturating_mul(units).saturating_mul(draft.settings.batch_size) > MAX_STATES
    {
        return Err(spec
            .rule_place
            .refuse(format!("ticks times units times the batch size may be at most {MAX_STATES}")));
    } else if problem.method != Method::Bptt
        && populations.iter().any(|own| own.units.is_some_and(|units| units.learns_tau))
    {
        return Err(spec.rule_place.refuse("only `bptt` can learn `neuron.tau`: a fixed point does not depend on it"));
    }
    match problem.method {
        Method::Recirculation { .. } => {
            let is_chain = |up: &Projection, down: &Projection| {
                let is_round = populations[up.from].size == populations[down.to].size && problem.scored == [down.to];
                populations[up.from].units.is_none()
                    && up.to == down.from
                    && down.from != down.to
                    && !down.symmetric
                    && is_round
            };
            if !matches!(&projections[..], [a, b] if populations.len() == 3 && problem.pools.len() == 2 && (is_chain(a, b) || is_chain(b, a)))
            {
                let cause = "recirculation needs one projection from `input` to a hidden population, and one from there to targets of the input's size";
                return Err(spec.rule_place.refuse(cause));
            }
        }
        Method::Contrastive { .. } => {
            let mut reached = problem.scored.clone();
            for _ in populations {
                let ends = projections
                    .iter()
                    .flat_map(|own| [Some((own.from, own.to)), own.symmetric.then_some((own.to, own.from))])
                    .flatten();
                let new: Vec<_> = ends
                    .filter(|(from, to)| reached.contains(from) && !reached.contains(to))
                    .map(|(_, to)| to)
                    .collect();
                reached.extend(new);
            }
            if let Some(own) = projections.iter().find(|own| own.learns && !reached.contains(&own.to)) {
                let name = &populations[own.to].name;
                draft.notes.push(format!("nothing leads back from the targets to `{name}`, so this rule cannot teach it; make its projections `symmetric`"));
            }
        }
        _ => {}
    }
    Ok(())
}
