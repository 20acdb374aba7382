//! Loss and accuracy by epoch.

use anyhow::Result;
use plotters::prelude::*;
use snnx_core::train::Pass;

use super::canvas::{Area, POINT, text};
use crate::results::Record;

/// Two journal columns, in points.
pub const SIZE: (u32, u32) = (510, 190);
/// From the palette of Okabe and Ito; they differ in lightness too.
const SPLITS: [(&str, RGBColor); 3] =
    [("train", RGBColor(230, 159, 0)), ("validation", RGBColor(0, 114, 178)), ("test", BLACK)];

pub fn draw(area: &Area, record: &Record) -> Result<()> {
    let panels = area.split_evenly((1, 2));
    draw_panel(&panels[0], record, "Loss", |pass| pass.loss, None)?;
    draw_panel(&panels[1], record, "Accuracy (%)", |pass| 100.0 * pass.accuracy, Some(100.0))
}

/// The panel with a `ceiling` rises, which leaves room for the legend at its lower right.
fn draw_panel(area: &Area, record: &Record, label: &str, figure: fn(&Pass) -> f64, ceiling: Option<f64>) -> Result<()> {
    let values = || record.passes().map(|row| figure(row.2));
    let (low, high) = (values().fold(f64::INFINITY, f64::min), ceiling.unwrap_or_else(|| values().fold(0.0, f64::max)));
    let margin = 0.04 * (high - low).max(0.1 * high).max(1e-6);
    let epochs = record.progress.epochs() as i32;
    let mut chart = ChartBuilder::on(area)
        .margin(8 * POINT)
        .x_label_area_size(26 * POINT)
        .y_label_area_size(42 * POINT)
        .build_cartesian_2d(0..epochs + 1 + epochs / 40, (low - margin).max(0.0)..high + margin)?;
    chart
        .configure_mesh()
        .disable_mesh()
        .axis_style(BLACK.stroke_width(POINT * 6 / 10))
        .set_all_tick_mark_size(3 * POINT)
        .x_labels(7)
        .y_labels(7)
        .y_label_formatter(&|&value| tick_label(value))
        .label_style(text(7.0))
        .axis_desc_style(text(8.0))
        .x_desc("Epoch")
        .y_desc(label)
        .draw()?;

    for (split, colour) in SPLITS {
        let points: Vec<_> =
            record.passes().filter(|row| row.1 == split).map(|row| (row.0 as i32, figure(row.2))).collect();
        let (line, dot, middle) = (colour.stroke_width(POINT), colour.filled(), 7 * POINT as i32);
        match points[..] {
            [] => {}
            [point] => {
                let series = chart.draw_series([Circle::new(point, 2 * POINT, dot)])?;
                series.label(split).legend(move |(x, y)| Circle::new((x + middle, y), 2 * POINT, dot));
            }
            _ => {
                let series = chart.draw_series(LineSeries::new(points, line))?;
                series.label(split).legend(move |(x, y)| PathElement::new([(x, y), (x + 2 * middle, y)], line));
            }
        }
    }
    if ceiling.is_some() {
        let mut legend = chart.configure_series_labels();
        legend
            .position(SeriesLabelPosition::LowerRight)
            .margin(6 * POINT)
            .legend_area_size(18 * POINT)
            .label_font(text(7.0))
            .draw()?;
    }
    Ok(())
}

/// A round number without the noise of its binary form.
fn tick_label(value: f64) -> String {
    let rounded: f64 = format!("{value:.5e}").parse().unwrap_or(value);
    if rounded == 0.0 || (1e-3..1e5).contains(&rounded.abs()) { rounded.to_string() } else { format!("{rounded:e}") }
}
