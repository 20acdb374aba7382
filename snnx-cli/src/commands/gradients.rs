//! `snnx check --gradients`

use anyhow::Result;
use rand::seq::IteratorRandom;
use rayon::prelude::*;
use snnx_core::data::Batch;
use snnx_core::random::stream;
use snnx_core::spiking::{Source, eventprop};
use snnx_core::train::finite_differences::{Centre, TOLERANCE, Verdict};

use super::columns;
use crate::experiment::Plan;

const MAX_SAMPLES: usize = 8;
/// The fewest and the most entries of a tensor to check.
const ENTRIES: (usize, usize) = (3, 64);
/// In arrivals of input spikes: the most for the samples, and about the most for all passes over them.
const MAX_WORK: usize = 20_000;
const MAX_TOTAL_WORK: usize = 4_000_000;

/// The report, and what is wrong if anything is.
pub fn check(plan: &Plan) -> Result<(String, Option<String>)> {
    let (problem, samples) = (plan.problem.clone().without_aids(), &plan.dataset.train);
    let network = &problem.network;
    let fan: usize = network.outgoing(Source::Input).map(|(_, projection)| network.shape_of(projection).1).sum();
    let work =
        |count: usize| samples[..count].iter().map(|sample| (sample.channels.len() + 1) * fan.max(1)).sum::<usize>();
    let count = (1..=MAX_SAMPLES.min(plan.settings.batch_size)).rfind(|&count| work(count) <= MAX_WORK).unwrap_or(1);
    let indices: Vec<usize> = (0..count).collect();
    let batch = Batch::plain(samples, &indices);
    let centre = Centre::new(&mut *eventprop(problem.clone(), None), &plan.first_parameters, &batch)?;
    super::trace::check_finite(&centre.report, &centre.gradients)?;

    let learned: Vec<_> =
        plan.settings.tensors.iter().enumerate().filter(|(_, spec)| spec.optimizer.is_some()).collect();
    let entries = (MAX_TOTAL_WORK / (4 * work(count) * learned.len().max(1))).clamp(ENTRIES.0, ENTRIES.1);
    let mut rows =
        vec![["tensor", "largest gradient", "agree", "worst error", "differ", "skipped"].map(String::from).to_vec()];
    let (mut notes, mut faults, mut agreed) = (Vec::new(), Vec::new(), 0);
    for &(tensor, spec) in &learned {
        let chosen = choose(plan, &centre, tensor, entries);
        let judge = |share: &[(usize, usize)]| {
            let mut rule = eventprop(problem.clone(), None);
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
        agreed += errors.len();
        let worst = errors.iter().copied().reduce(f64::max).map_or("-".into(), |worst| format!("{worst:.1e}"));
        let counts = [format!("{} of {}", errors.len(), chosen.len()), worst, (faults.len() - earlier).to_string()];
        let largest = format!("{:.1e}", centre.largest(tensor));
        rows.push([&[spec.name.clone(), largest], &counts[..], &[(skipped[0] + skipped[1]).to_string()]].concat());
    }
    let samples =
        if count == 1 { "the first training sample".into() } else { format!("the first {count} training samples") };
    let head = format!(
        "Gradients against finite differences, to {TOLERANCE:e} of a tensor's largest, on the exact clock and {samples}"
    );
    let fault = match faults.first() {
        Some(first) => Some(format!("the gradient is wrong in {} of the entries checked: {first}", faults.len())),
        None => (agreed == 0 && !learned.is_empty()).then(|| "no gradient could be checked".into()),
    };
    Ok((format!("\n{head}\n{}{}", columns(&rows), notes.concat()), fault))
}

/// The entry with the largest gradient, and others at random.
fn choose(plan: &Plan, centre: &Centre, tensor: usize, count: usize) -> Vec<(usize, usize)> {
    let (gradient, mask) = (&centre.gradients[tensor], plan.mask_of(tensor));
    let all = ndarray::indices(gradient.dim()).into_iter().filter(|&entry| mask.is_none_or(|mask| mask[entry]));
    let largest = all.clone().max_by(|&a, &b| gradient[a].abs().total_cmp(&gradient[b].abs()));
    let random = &mut stream(plan.settings.seed, "gradient check", &[tensor]);
    largest.into_iter().chain(all.filter(|&entry| Some(entry) != largest).sample(random, count - 1)).collect()
}
