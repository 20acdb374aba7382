//! Rasters with output voltages, firing rates, and forward and adjoint traces.

use super::parameters::histogram;
use super::widened;
use crate::plot::{Axis, Figure, Panel, STYLES, Shape, Style};
use crate::results::portrait::{Portrait, Traces, Trial};

/// The most populations in a raster or among the rates.
const POPULATIONS: usize = 6;

/// It starts a little early, so that a spike at 0 does not hide behind the other axis.
fn time_axis(portrait: &Portrait, is_last: bool) -> Axis {
    Axis::new(if is_last { "Time (ms)" } else { "" })
        .between(-0.015 * portrait.duration, portrait.duration)
        .not_negative()
}

/// A column for each trial.
pub fn raster(portrait: &Portrait) -> Option<Figure> {
    let (trials, mut panels) = (&portrait.trials, Vec::new());
    let rows = trials.first()?.rasters.len().min(POPULATIONS);
    for (row, trial) in (0..rows).flat_map(|row| trials.iter().map(move |trial| (row, trial))) {
        let (name, raster) = trial.rasters.get(row)?;
        let y = Axis::new(if row == 0 { "Channel" } else { "Neuron" }).whole().between(-0.7, raster.size as f64 - 0.3);
        let title = portrait
            .classes
            .get(trial.label)
            .filter(|_| row == 0)
            .map_or(name.clone(), |class| format!("input, of class {class}"));
        let height = (20.0 + 4.0 * raster.size as f64).clamp(40.0, 85.0);
        let panel = panels.push_mut(
            Panel::new(time_axis(portrait, row + 1 == rows && trial.voltages.is_empty()), y)
                .titled(title)
                .high(Some(height)),
        );
        let spikes = raster.spikes.iter().map(|&(time, neuron)| [time.into(), neuron.into()]);
        panel.add(Shape::Strokes(spikes.collect(), 0.8 * raster.stride as f64), Style::BLACK, "");
    }
    panels.extend(trials.iter().filter(|trial| !trial.voltages.is_empty()).map(|trial| voltages(portrait, trial)));
    let is_thinned = trials.iter().flat_map(|trial| &trial.rasters).any(|(_, raster)| raster.stride > 1);
    let caption = format!(
        "Spikes of {} samples, and the outputs' voltages.{}",
        portrait.split,
        if is_thinned { " Of a population with many spikes, only evenly spaced neurons are shown." } else { "" }
    );
    Figure::new("raster", caption, panels, trials.len())
}

fn voltages(portrait: &Portrait, trial: &Trial) -> Panel {
    let mut panel = Panel::new(time_axis(portrait, true), Axis::new("Voltage")).titled("output").high(Some(85.0));
    let line = |own: &Vec<f32>| {
        Shape::Line(
            widened(own)
                .enumerate()
                .map(|(step, v)| [portrait.duration * step as f64 / (own.len() - 1) as f64, v])
                .collect(),
        )
    };
    if portrait.classes.is_empty() {
        for (index, own) in trial.voltages.iter().enumerate() {
            let target = trial.targets.get(index).into_iter().flatten().map(|point| point.map(f64::from));
            panel.add(
                line(own),
                Style::series(index).solid(),
                if trial.voltages.len() <= STYLES { format!("output {index}") } else { String::new() },
            );
            panel.add(
                Shape::Line(target.collect()),
                Style::series(2),
                if trial.targets.is_empty() { "" } else { "target" },
            );
        }
        return panel;
    }
    let others = Style::FAINT.thin();
    trial
        .voltages
        .iter()
        .enumerate()
        .filter(|(class, _)| *class != trial.label)
        .for_each(|(_, own)| _ = panel.add(line(own), others, "other outputs"));
    trial
        .voltages
        .get(trial.label)
        .into_iter()
        .for_each(|own| _ = panel.add(line(own), Style::series(0), "output of the true class"));
    panel
}

pub fn rates(portrait: &Portrait) -> Option<Figure> {
    let panel = |(name, rates): &(String, Vec<f32>)| {
        let hertz = Vec::from_iter(widened(rates).map(|spikes| 1000.0 * spikes / portrait.duration));
        let mut panel =
            Panel::new(Axis::new("Firing rate (Hz)").not_negative(), Axis::new("Neurons").whole().starting_at_zero())
                .titled(name)
                .high(Some(95.0));
        let top = hertz.iter().copied().fold(0.0, f64::max);
        let bars =
            histogram(&hertz, [0.0, if top > 0.0 { top } else { 1.0 }], hertz.len().isqrt().clamp(10, 25)).into_iter();
        panel.add(
            Shape::Bars(bars.map(|[from, to, count]| [[from, 0.0], [to - 0.08 * (to - from), count]]).collect()),
            Style::series(0),
            "",
        );
        panel
    };
    let caption =
        format!("The neurons' firing rates, over whole trials of {} {} samples.", portrait.rated, portrait.split);
    Figure::new("firing-rates", caption, portrait.rates.iter().take(POPULATIONS).map(panel).collect(), 3)
}

/// A column for each output: its states above, and their adjoints below.
pub fn traces(portrait: &Portrait) -> Option<Figure> {
    let panel = |class: usize, traces: &Traces, is_forward: bool| {
        let (curves, first_style) = if is_forward { (&traces.forward, 0) } else { (&traces.backward, 3) };
        // An output that can fire no more is followed no further.
        let ends = portrait.traces.iter().flat_map(|own| &own.forward).filter_map(|(_, points)| points.last());
        let end = ends.map(|point| 1.1 * f64::from(point[0])).fold(1e-3, f64::max).min(portrait.duration);
        let mut panel = Panel::new(
            time_axis(portrait, !is_forward).between(-0.015 * end, end),
            Axis::new(if is_forward { "State" } else { "Adjoint" }),
        )
        .high(Some(90.0));
        if traces.arrivals.len() <= 12 {
            panel.add(Shape::Rules(widened(&traces.arrivals).collect()), Style::FAINT, "arrival");
        }
        for (index, (name, points)) in curves.iter().enumerate() {
            let style =
                if index == 0 { Style::series(first_style).solid() } else { Style::series(first_style + index) };
            panel.add(Shape::Line(points.iter().map(|point| point.map(f64::from)).collect()), style, name);
        }
        let peak = curves
            .first()
            .filter(|_| is_forward)
            .and_then(|(_, points)| points.iter().rev().max_by(|a, b| a[1].total_cmp(&b[1])));
        peak.into_iter()
            .for_each(|peak| _ = panel.add(Shape::Points(vec![peak.map(f64::from)]), Style::BLACK.open(), "peak"));
        let is_true = portrait.trials.first().is_some_and(|trial| trial.label == class) && !portrait.classes.is_empty();
        panel.titled(if is_forward {
            format!("output {class}{}", if is_true { ", the true class" } else { "" })
        } else {
            String::new()
        })
    };
    let panels = [true, false]
        .into_iter()
        .flat_map(|is_forward| portrait.traces.iter().enumerate().map(move |(class, own)| (class, own, is_forward)));
    let caption = format!(
        "The outputs in the first {} sample, forward in time (above) and their adjoints under EventProp (below), on the exact clock.",
        portrait.split
    );
    Figure::new(
        "traces",
        caption,
        panels.map(|(class, own, is_forward)| panel(class, own, is_forward)).collect(),
        portrait.traces.len().max(1),
    )
}
