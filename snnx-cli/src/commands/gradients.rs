//! `snnx check --gradients`

use anyhow::Result;
use rand::seq::IteratorRandom;
use rayon::prelude::*;
use snnx_core::data::{Batch, Sample};
use snnx_core::random::stream;
use snnx_core::rate::Method;
use snnx_core::spiking::{Problem, Source};
use snnx_core::stochastic::{Learning, Sampler, enumeration_work};
use snnx_core::train::finite_differences::{Centre, TOLERANCE, Verdict};

use super::columns;
use crate::experiment::{Net, Plan};

const SETTLING_TICKS: usize = 5_000;
const MAX_ENUMERATION: f64 = 1e8;
const MAX_SAMPLES: usize = 8;
/// The fewest and the most entries of a tensor to check.
const ENTRIES: (usize, usize) = (3, 64);
/// In arrivals of input spikes: the most for the samples, and about the most for all passes over them.
const MAX_WORK: usize = 20_000;
const MAX_TOTAL_WORK: usize = 4_000_000;

/// The report, and what is wrong if anything is.
pub fn check(plan: &Plan) -> Result<(String, Option<String>)> {
    let (mut net, samples, mut notes) = (plan.net.without_aids(), &plan.dataset.train, Vec::new());
    let method = match prepare(&mut net, samples) {
        Ok(method) => method,
        Err(cause) => return Ok((String::new(), Some(cause.into()))),
    };
    if matches!(&net, Net::Spiking(problem, _) if problem.loss.measure() == snnx_core::spiking::Measure::Count) {
        return Ok((String::new(), Some("a count of spikes has no gradient to check".into())));
    }
    // The operations that a sample takes, roughly.
    let work_of = |sample: &Sample| match &net {
        Net::Rate(problem) => plan.parameter_count() * problem.ticks.min(100) / 500 + 1,
        Net::Spiking(Problem { network, .. }, _) => {
            (sample.channels.len() + 1)
                * network.outgoing(Source::Input).map(|(_, own)| network.shape_of(own).1).sum::<usize>().max(1)
        }
    };
    let work = |count: usize| samples[..count].iter().map(work_of).sum::<usize>();
    let count = (1..=MAX_SAMPLES.min(samples.len())).rfind(|&count| work(count) <= MAX_WORK).unwrap_or(1);
    let indices: Vec<usize> = (0..count).collect();
    let batch = Batch::plain(samples, &indices);
    let mut centre = Centre::new(&mut *net.rule(), &plan.first_parameters, &batch)?;
    // A step in one entry of a mirrored tensor moves the weight by half as much.
    let projections = net.stochastic().into_iter().flat_map(|problem| &problem.network.projections);
    centre
        .gradients
        .iter_mut()
        .zip(projections)
        .filter(|(_, own)| own.is_mirrored())
        .for_each(|(gradient, _)| *gradient /= 2.0);
    super::trace::check_finite(&centre.report, &centre.gradients)?;

    let learned: Vec<_> =
        plan.settings.tensors.iter().enumerate().filter(|(_, spec)| spec.optimizer.is_some()).collect();
    let entries = (MAX_TOTAL_WORK / (4 * work(count) * learned.len().max(1))).clamp(ENTRIES.0, ENTRIES.1);
    let mut rows =
        vec![["tensor", "largest gradient", "agree", "worst error", "differ", "skipped"].map(String::from).to_vec()];
    let (mut faults, mut agreed) = (Vec::new(), 0);
    for &(tensor, spec) in &learned {
        let chosen = choose(plan, &centre, tensor, entries);
        let judge = |share: &[(usize, usize)]| {
            let mut rule = net.rule();
            share.iter().map(|&entry| centre.judge(&mut *rule, tensor, entry, spec.range)).collect::<Vec<_>>()
        };
        let shares = chosen.par_chunks(chosen.len().div_ceil(rayon::current_num_threads()).max(1));
        let verdicts = shares.flat_map_iter(judge).collect::<Result<Vec<_>, _>>()?;

        let (mut errors, mut skipped, earlier) = (Vec::new(), [0; 2], faults.len());
        for (verdict, &(row, column)) in verdicts.into_iter().zip(&chosen) {
            match verdict {
                Verdict::Agrees(error) => errors.push(error),
                Verdict::SpikesChange => skipped[0] += 1,
                Verdict::Unsettled => skipped[1] += 1,
                Verdict::Differs(found) => {
                    let place = if spec.is_list { column.to_string() } else { format!("{row}, {column}") };
                    let gradient = centre.gradients[tensor][(row, column)];
                    faults.push(format!(
                        "{}[{place}] has the gradient {gradient:e}, but finite differences give {found:e}",
                        spec.name
                    ));
                }
            }
        }
        let reasons =
            skipped.into_iter().zip(["a step makes or removes a spike", "the loss has a kink or hardly moves"]);
        notes.extend(
            reasons
                .filter(|(count, _)| *count > 0)
                .map(|(count, why)| format!("skipped {count} of `{}`, where {why}\n", spec.name)),
        );
        if centre.largest(tensor) == 0.0 {
            notes.push(format!("the gradient of `{}` is zero, which tests little\n", spec.name));
        }
        agreed += errors.len() * usize::from(centre.largest(tensor) > 0.0);
        let worst = errors.iter().copied().reduce(f64::max).map_or("-".into(), |worst| format!("{worst:.1e}"));
        let counts = [format!("{} of {}", errors.len(), chosen.len()), worst, (faults.len() - earlier).to_string()];
        let largest = format!("{:.1e}", centre.largest(tensor));
        rows.push([&[spec.name.clone(), largest], &counts[..], &[(skipped[0] + skipped[1]).to_string()]].concat());
    }
    let samples =
        if count == 1 { "the first training sample".into() } else { format!("the first {count} training samples") };
    let head =
        format!("Gradients against finite differences, to {TOLERANCE:e} of a tensor's largest, {method} {samples}");
    let fault = match faults.first() {
        Some(first) => Some(format!("the gradient is wrong in {} of the entries checked: {first}", faults.len())),
        None => (agreed == 0 && !learned.is_empty())
            .then(|| "no gradient could be checked: each is zero or was skipped".into()),
    };
    Ok((format!("\n{head}\n{}{}", columns(&rows), notes.concat()), fault))
}

/// Turns a rule that only approximates a gradient into the one that has it, and says how the check goes.
fn prepare(net: &mut Net, samples: &[Sample]) -> Result<&'static str, &'static str> {
    Ok(match net {
        Net::Spiking(problem, dt) => {
            let was_bptt = problem.surrogate.is_some();
            (*problem, *dt) = (problem.clone().with_surrogate(None), None);
            if was_bptt {
                "for EventProp (a surrogate is no gradient) on the exact clock and"
            } else {
                "on the exact clock and"
            }
        }
        Net::Rate(problem) if problem.method == Method::Bptt => "on",
        Net::Rate(problem) if problem.scheme().is_some() => {
            let work = enumeration_work(problem, samples, &[]);
            let Method::Stochastic(scheme) = &mut problem.method else { unreachable!("it has a scheme") };
            if scheme.stack.is_some() || work > MAX_ENUMERATION || !scheme.has_states {
                return Err(
                    "a gradient can be checked only where all states can be listed, with no stack and no grey targets",
                );
            }
            (scheme.learning, scheme.sampler, scheme.flips, scheme.scores_gain) =
                (Learning::Hebbian, Sampler::Exact, [0.0; 2], true);
            "for exact contrastive Hebbian learning and the information gain, on"
        }
        Net::Rate(problem) => {
            let was_exact = std::mem::replace(&mut problem.method, Method::AlmeidaPineda) == Method::AlmeidaPineda;
            (problem.settled, problem.ticks) = (1e-14, problem.ticks.max(SETTLING_TICKS));
            if was_exact { "fully settled, on" } else { "for Almeida-Pineda (this rule only approximates it), on" }
        }
    })
}

/// The entry with the largest gradient, and others at random.
fn choose(plan: &Plan, centre: &Centre, tensor: usize, count: usize) -> Vec<(usize, usize)> {
    let (gradient, mask) = (&centre.gradients[tensor], plan.mask_of(tensor));
    let all = ndarray::indices(gradient.dim()).into_iter().filter(|&entry| mask.is_none_or(|mask| mask[entry]));
    let largest = all.clone().max_by(|&a, &b| gradient[a].abs().total_cmp(&gradient[b].abs()));
    let random = &mut stream(plan.settings.seed, "gradient check", &[tensor]);
    largest.into_iter().chain(all.filter(|&entry| Some(entry) != largest).sample(random, count - 1)).collect()
}
