//! Loss and accuracy by epoch.

use anyhow::Result;
use plotters::prelude::*;

use super::canvas::{Area, POINT, text};
use crate::results::{Row, Stage, group_by};

/// Two journal columns, in points.
pub const SIZE: (u32, u32) = (510, 190);
/// From the palette of Okabe and Ito; they differ in lightness too.
const COLOURS: [RGBColor; 8] = [
    RGBColor(230, 159, 0),
    RGBColor(0, 114, 178),
    BLACK,
    RGBColor(0, 158, 115),
    RGBColor(213, 94, 0),
    RGBColor(86, 180, 233),
    RGBColor(204, 121, 167),
    RGBColor(153, 153, 153),
];
const MAX_LABEL: usize = 36;

/// A label, and loss and accuracy in percent at some epochs.
pub type Curve = (String, Vec<(i32, [f64; 2])>);

/// For one setting, a curve for each split. For more, one each for the first few: on the validation split where all
/// have one. Each is the mean over the seeds that got that far.
pub fn curves(rows: &[Row]) -> Vec<Curve> {
    let has_finals = rows.iter().any(|row| row.stage == Stage::Final);
    let groups = Row::groups(rows.iter().filter(|row| row.stage == Stage::Final || !has_finals));
    let mean = |group: &[&Row], split: &str| {
        let passes = group.iter().flat_map(|row| row.record.passes()).filter(|pass| pass.1 == split);
        // Each seed is tested at its own best epoch, and their mean is shown at the first one's.
        let point = |passes: Vec<(usize, _, &snnx_core::train::Pass)>| {
            let sums =
                passes.iter().fold([0.0; 2], |sums, pass| [sums[0] + pass.2.loss, sums[1] + 100.0 * pass.2.accuracy]);
            (passes[0].0 as i32, sums.map(|sum| sum / passes.len() as f64))
        };
        group_by(passes, |pass| if split == "test" { 0 } else { pass.0 }).into_iter().map(point).collect()
    };
    if let [group] = &groups[..] {
        return ["train", "validation", "test"].map(|split| (split.into(), mean(group, split))).into();
    }
    let split =
        if groups.iter().all(|group| !group[0].record.progress.validation.is_empty()) { "validation" } else { "train" };
    let curve = |group: &Vec<&Row>| {
        let values = group[0].swept.iter().map(|(key, _)| {
            format!("{} {}", key.rsplit('.').next().unwrap_or_default(), group[0].text_of(key).unwrap_or_default())
        });
        let label: String = group[0]
            .variant
            .iter()
            .cloned()
            .chain(values)
            .collect::<Vec<_>>()
            .join(", ")
            .chars()
            .filter(|c| !c.is_control())
            .take(MAX_LABEL)
            .collect();
        (format!("{label} ({split})"), mean(group, split))
    };
    groups.iter().take(COLOURS.len()).map(curve).collect()
}

pub fn draw(area: &Area, curves: &[Curve]) -> Result<()> {
    let panels = area.split_evenly((1, 2));
    draw_panel(&panels[0], curves, "Loss", 0, None)?;
    draw_panel(&panels[1], curves, "Accuracy (%)", 1, Some(100.0))
}

/// The panel with a `ceiling` rises, which leaves room for the legend at its lower right.
fn draw_panel(area: &Area, curves: &[Curve], label: &str, figure: usize, ceiling: Option<f64>) -> Result<()> {
    let all = || curves.iter().flat_map(|curve| &curve.1);
    let values = || all().map(|point| point.1[figure]);
    let (low, high) = (values().fold(f64::INFINITY, f64::min), ceiling.unwrap_or_else(|| values().fold(0.0, f64::max)));
    let margin = 0.04 * (high - low).max(0.1 * high).max(1e-6);
    let epochs = all().map(|point| point.0).max().unwrap_or(1);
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

    for ((split, points), colour) in curves.iter().zip(COLOURS) {
        let points: Vec<_> = points.iter().map(|&(epoch, figures)| (epoch, figures[figure])).collect();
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
