//! Variants and swept settings against each other.

use super::series::{SPREAD, against, axes, axis_of, describe, remark, series, spans, spread};
use crate::plot::{Axis, Figure, Panel, Shape};
use crate::results::{Measure, Row, group_by};

/// The most variants that get a line each, and the most swept keys that get a panel.
const LINES: usize = 25;
const KEYS: usize = 3;
/// The fewest seeds that make a curve of how many have solved a task.
const SEEDS: usize = 10;

/// Information gain where all runs have one, and otherwise accuracy or loss.
fn merit(rows: &[&Row]) -> Measure {
    if rows.iter().all(|row| row.record.information_gain.is_some()) {
        Measure("information_gain".into())
    } else {
        Measure::accuracy(rows)
    }
}

/// Each variant at its best setting, and that against its training time.
pub fn variants(rows: &[&Row]) -> Option<Figure> {
    let mut variants = Vec::from_iter(
        group_by(rows.iter().copied(), |row| &row.variant).into_iter().map(|own| Row::ranked_settings(own).remove(0)),
    );
    let is_cut = variants.len() > LINES;
    if is_cut {
        Row::rank(&mut variants);
        variants.truncate(LINES);
    }
    let (keys, shown) = (axes(rows), variants.get(1).map(|_| variants.concat())?);
    let (series, measure, time) =
        (series(&shown, |row| describe(row, &keys)), merit(&shown), Measure("train_seconds".into()));
    let names = Axis::of_names("", variants.iter().map(|own| describe(own[0], &[]))).reversed();
    let height = Some((11.0 * variants.len() as f64).max(125.0));
    let mut by_variant = Panel::new(axis_of(&measure), names).high(height);
    let is_log = spans(variants.iter().filter_map(|own| Some(spread(own, &time)?.mean)), 10.0);
    let time_axis = if is_log { axis_of(&time).log(true) } else { axis_of(&time).starting_at_zero() };
    let mut by_time = Panel::new(time_axis, axis_of(&measure)).high(height);
    for own in &series {
        let line = variants.iter().position(|variant| variant[0].variant == own.rows[0].variant)? as f64;
        let (figure, seconds) = (spread(&own.rows, &measure)?, spread(&own.rows, &time)?);
        let seeds =
            own.rows.iter().filter(|_| figure.count > 1).filter_map(|row| Some([measure.of(row)?, line + 0.28]));
        by_variant.add(Shape::Dots(seeds.collect()), own.style, "");
        by_variant.add(Shape::Whiskers(vec![figure.ends().map(|x| [x, line])]), own.style, "");
        by_variant.add(Shape::Points(vec![[figure.mean, line]]), own.style, "");
        own.plot(&mut by_time, vec![(seconds.mean, figure)], false);
    }
    let setting = if keys.is_empty() {
        ""
    } else {
        " Each is at its best setting on the validation split, or without one in training."
    };
    let cut = if is_cut { format!(" Only the best {LINES} are shown.") } else { String::new() };
    let caption = format!(
        "The variants, and what their training took: {SPREAD}, which are the small dots.{setting}{cut}{}",
        remark(&series)
    );
    Figure::new("comparison", caption, vec![by_variant, by_time], 2)
}

/// A panel for each swept key, and one for the parameters if the first changes their number.
pub fn sweep(name: &str, rows: &[&Row]) -> Option<Figure> {
    let (keys, measure) = (axes(rows), merit(rows));
    // With several keys, one legend can only serve all panels if each is averaged over the others.
    let series = series(rows, |row| describe(row, keys.get(1..).filter(|_| keys.len() == 2).unwrap_or_default()));
    let shown = keys.iter().take(if keys.len() == 2 { 1 } else { KEYS });
    let mut panels = Vec::from_iter(shown.map(|key| against(&series, [&Measure((*key).into()), &measure], None)));
    if keys.len() <= 2
        && series.iter().any(|own| own.rows.iter().any(|row| row.record.parameters != own.rows[0].record.parameters))
    {
        let is_log = spans(rows.iter().map(|row| row.record.parameters as f64), 8.0);
        panels.push(against(&series, [&Measure("parameters".into()), &measure], Some(is_log)));
    }
    let over = if keys.len() > 2 {
        " and the other swept keys"
    } else if name == "selection" {
        " and folds"
    } else {
        ""
    };
    let subject = if name == "selection" { "The candidates of the selection" } else { "The result" };
    Figure::new(name, format!("{subject} against the swept settings: {SPREAD}{over}.{}", remark(&series)), panels, 3)
}

/// The share of seeds that have had every training pattern right, by epoch.
pub fn solved(rows: &[&Row]) -> Option<Figure> {
    let keys = axes(rows);
    let series = series(rows, |row| describe(row, &keys));
    rows.iter()
        .find_map(|row| row.record.solved_epoch())
        .filter(|_| series.iter().all(|own| own.rows.len() >= SEEDS))?;
    let mut panel = Panel::new(
        Axis::new("Epoch").log(true),
        Axis::new("Seeds that have solved it (%)").between(0.0, 102.0).percent(),
    );
    for own in &series {
        let mut epochs = Vec::from_iter(own.rows.iter().filter_map(|row| row.record.solved_epoch()));
        epochs.sort_unstable();
        let share = |count: usize| 100.0 * count as f64 / own.rows.len() as f64;
        let mut steps = Vec::from_iter(
            epochs
                .iter()
                .enumerate()
                .flat_map(|(count, &epoch)| [count, count + 1].map(|count| [epoch as f64, share(count)])),
        );
        steps.extend(
            own.rows
                .iter()
                .map(|row| row.record.progress.epochs())
                .max()
                .map(|last| [last as f64, share(epochs.len())]),
        );
        panel.add(Shape::Line(steps), own.style, &own.label);
    }
    Figure::new(
        "solved",
        format!("The share of seeds that have had every training pattern right in one epoch.{}", remark(&series)),
        vec![panel],
        1,
    )
}
