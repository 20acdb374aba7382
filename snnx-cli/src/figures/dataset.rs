//! A picture of a dataset.

use rayon::prelude::*;
use snnx_core::data::{Dataset, Sample, Spikes};

use super::parameters::histogram;
use crate::plot::{Axis, Figure, Panel, Shape, Style};

const EXAMPLES: usize = 3;
/// The most spikes or values that are drawn of a sample.
const SHOWN: usize = 10_000;

/// Counts of one split.
pub struct Census {
    pub by_class: Vec<usize>,
    /// The samples' numbers of spikes, and the times of their last ones, each in rising order.
    pub spikes: Vec<f64>,
    pub ends: Vec<f64>,
}

impl Census {
    pub fn of(samples: &[Sample], dataset: &Dataset) -> Self {
        let mut by_class = vec![0; dataset.classes];
        samples.iter().for_each(|sample| by_class.get_mut(sample.label).into_iter().for_each(|count| *count += 1));
        let measure =
            |sample: &Sample| (sample.channels.len() as f64, crate::datasets::last_time(std::slice::from_ref(sample)));
        let (mut spikes, mut ends): (Vec<_>, Vec<_>) = samples.par_iter().map(measure).unzip();
        [&mut spikes, &mut ends].into_iter().for_each(|values| values.sort_by(f64::total_cmp));
        Self { by_class, spikes, ends }
    }
}

/// The first training samples of some classes, and the counts.
pub fn figure(dataset: &Dataset, censuses: &[(&str, Census)]) -> Figure {
    let firsts = (0..dataset.classes).filter_map(|class| dataset.train.iter().find(|sample| sample.label == class));
    let shown = firsts.chain(dataset.train.iter().skip(usize::from(dataset.classes > 0))).take(EXAMPLES);
    let mut panels = Vec::from_iter(shown.map(|sample| example(dataset, sample)));
    let mut add = |x: Axis, shape: &dyn Fn(&Census) -> Shape| {
        let panel = panels.push_mut(Panel::new(x, Axis::new("Samples").whole().starting_at_zero()).high(Some(90.0)));
        (0..)
            .zip(censuses)
            .for_each(|(index, (name, census))| _ = panel.add(shape(census), Style::series(index), *name));
    };
    if dataset.classes > 0 {
        add(Axis::new("Class").whole().not_negative(), &|own| {
            Shape::Points((0..).zip(&own.by_class).map(|(class, &count)| [f64::from(class), count as f64]).collect())
        });
    }
    type Values = fn(&Census) -> &[f64];
    let measures: [(_, Values); 2] = [("Spikes", |own| &own.spikes), ("Last spike (ms)", |own| &own.ends)];
    for (label, of) in measures.into_iter().filter(|_| dataset.pools.is_empty()) {
        let top = censuses.iter().flat_map(|(_, own)| of(own).last()).fold(1e-9, |top, &own| f64::max(top, own));
        let steps = |own: &Census| {
            histogram(of(own), [0.0, top], 25)
                .into_iter()
                .flat_map(|[from, to, count]| [[from, count], [to, count]])
                .collect()
        };
        add(Axis::new(label).not_negative(), &|own| Shape::Line(steps(own)));
    }
    Figure::new("dataset", "", panels, EXAMPLES).expect("a dataset has a sample")
}

fn example(dataset: &Dataset, sample: &Sample) -> Panel {
    let mut spikes = Spikes::default();
    sample.append_to(&mut spikes);
    let (mut panel, shape) = match &sample.pattern {
        Some(pattern) => {
            let values = pattern.events.iter().flat_map(|event| &event.values).take(SHOWN);
            (
                Panel::new(Axis::new("Place").whole(), Axis::new("Value")),
                Shape::Points((0..).zip(values).map(|(place, &value)| [f64::from(place), value]).collect()),
            )
        }
        None => {
            let points = spikes
                .iter()
                .step_by(spikes.times.len().div_ceil(SHOWN).max(1))
                .map(|(time, channel)| [time, channel.into()]);
            let channels = Axis::new("Channel").whole().between(-0.7, dataset.channels as f64 - 0.3);
            (Panel::new(Axis::new("Time (ms)").not_negative(), channels), Shape::Strokes(points.collect(), 0.8))
        }
    };
    panel.add(shape, Style::BLACK, "");
    let class = dataset.class_names.get(sample.label).cloned().unwrap_or_else(|| sample.label.to_string());
    panel.titled(if dataset.classes > 0 { format!("class {class}") } else { String::new() }).high(Some(90.0))
}
