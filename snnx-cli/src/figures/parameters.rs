//! Weights, delays and models' parameters, before and after training.

use super::widened;
use crate::plot::{Axis, Figure, Panel, Shape, Style};
use crate::results::portrait::{Change, Portrait};

const TENSORS: usize = 12;

/// `[from, to, count]` for each of `bins` between two ends.
pub fn histogram(values: &[f64], [low, high]: [f64; 2], bins: usize) -> Vec<[f64; 3]> {
    let edge = |bin: usize| low + (high - low) * bin as f64 / bins as f64;
    let mut bars = Vec::from_iter((0..bins).map(|bin| [edge(bin), edge(bin + 1), 0.0]));
    values
        .iter()
        .for_each(|value| bars[(((value - low) / (high - low) * bins as f64) as usize).min(bins - 1)][2] += 1.0);
    bars
}

pub fn figure(portrait: &Portrait) -> Option<Figure> {
    let panel = |Change { name, unit, places, before, after }: &Change| {
        let (owner, kind) = name
            .rsplit_once('.')
            .map_or(("", &name[..]), |(owner, kind)| (owner.split('.').next().unwrap_or(owner), kind));
        let kind = [("weight", "Weight"), ("delay", "Delay"), ("bias", "Bias"), ("visible_bias", "Visible bias")]
            .into_iter()
            .find(|own| own.0 == kind)
            .map_or(kind, |own| own.1);
        let values = Axis::new(if unit.is_empty() { kind.into() } else { format!("{kind} ({unit})") });
        let styles = [(before, Style::series(1), "before"), (after, Style::series(0), "after")];
        if !places.is_empty() {
            let entries =
                Axis::of_names(if places[0].contains('→') { "Source → target" } else { "Unit" }, places.clone());
            let mut panel = Panel::new(entries, values);
            for (own, style, label) in styles {
                panel.add(
                    Shape::Points(widened(own).enumerate().map(|(place, value)| [place as f64, value]).collect()),
                    style,
                    label,
                );
            }
            return panel.titled(owner).high(Some(85.0));
        }
        let all = || widened(before).chain(widened(after));
        let (low, high) = (all().fold(f64::MAX, f64::min), all().fold(f64::MIN, f64::max));
        let ends = if low < high { [low, high] } else { [low - 0.5, low + 0.5] };
        let mut panel = Panel::new(values, Axis::new("Share (%)").starting_at_zero());
        for (own, style, label) in styles {
            let bars = histogram(&Vec::from_iter(widened(own)), ends, own.len().isqrt().clamp(8, 40));
            let steps = bars
                .into_iter()
                .flat_map(|[from, to, count]| [from, to].map(|x| [x, 100.0 * count / own.len() as f64]));
            panel.add(
                Shape::Line([[ends[0], 0.0]].into_iter().chain(steps).chain([[ends[1], 0.0]]).collect()),
                style,
                label,
            );
        }
        panel.titled(owner).high(Some(85.0))
    };
    let caption = "What was learned, before and after training. A histogram has up to 4,096 entries of its tensor, drawn at random.";
    Figure::new(
        "parameters",
        caption,
        portrait.tensors.iter().filter(|own| !own.after.is_empty()).take(TENSORS).map(panel).collect(),
        3,
    )
}
