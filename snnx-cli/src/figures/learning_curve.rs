//! Loss and accuracy by epoch.

use super::series::{SPREAD, Series, axes, describe, remark, series, spans};
use crate::plot::{Axis, Figure, Panel, Style};
use crate::results::{Measure, Row, SPLITS};

/// For one setting, a curve for each split. For more, one for each setting: on the validation split if all have one.
pub fn figure(rows: &[&Row]) -> Option<Figure> {
    let keys = axes(rows.first().map(|_| rows)?);
    let settings = series(rows, |row| describe(row, &keys));
    let split = SPLITS[usize::from(rows.iter().all(|row| !row.record.progress.validation.is_empty()))];
    let panel = |figure: &str, name: &str| {
        let measure = |split: &str| Measure(format!("{split}_{figure}"));
        let y = Axis::new(if settings.len() > 1 { measure(split).label() } else { name.into() });
        let losses = rows.iter().flat_map(|row| &row.record.progress.train).map(|pass| pass.loss);
        let y = if figure == "loss" { y.log(spans(losses, 100.0)) } else { y.percent() };
        let is_positive = rows.iter().flat_map(|row| row.record.passes()).all(|pass| pass.2.loss >= 0.0);
        let mut panel = Panel::new(
            Axis::new("Epoch").whole().starting_at_zero(),
            if is_positive && figure == "loss" { y.not_negative() } else { y },
        );
        if settings.len() > 1 {
            settings.iter().for_each(|own| own.plot_curve(&mut panel, &measure(split)));
        } else {
            for (index, split) in SPLITS.into_iter().enumerate() {
                Series { rows: rows.into(), label: split.into(), style: Style::series(index) }
                    .plot_curve(&mut panel, &measure(split));
            }
        }
        panel
    };
    let mut panels = vec![panel("loss", "Loss")];
    panels.extend(rows.iter().all(|row| !row.record.is_regression).then(|| panel("accuracy", "Accuracy (%)")));
    let spread = if settings.iter().any(|own| own.rows.len() > 1) { format!(", as {SPREAD}") } else { String::new() };
    let caption = format!(
        "{} by epoch{spread}.{}",
        if panels.len() > 1 { "Loss and accuracy" } else { "Loss" },
        remark(&settings)
    );
    Figure::new("learning-curve", caption, panels, 2)
}
