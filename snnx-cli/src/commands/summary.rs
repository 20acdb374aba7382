//! The tables that `snnx run` prints.

use super::columns;
use crate::results::{Row, Stage};
use crate::runner::Damage;

pub fn describe(rows: &[Row]) -> String {
    let (finals, candidates): (Vec<_>, Vec<_>) = rows.iter().partition(|row| row.stage == Stage::Final);
    let mut parts = match &finals[..] {
        [row] if candidates.is_empty() && row.variant.is_none() && row.swept.is_empty() => vec![single(row)],
        _ if candidates.is_empty() => vec![means(&finals)],
        _ => vec![format!("Candidates\n{}", means(&candidates)), format!("Selected\n{}", means(&finals))],
    };
    parts.extend(finals.iter().any(|row| !row.damage.is_empty()).then(|| damage(&finals)));
    parts.join("\n")
}

fn single(Row { record, .. }: &Row) -> String {
    let mut cells = vec![
        ("run", record.name.clone()),
        ("parameters", record.parameters.to_string()),
        ("epochs", record.progress.epochs().to_string()),
        ("best", record.progress.best_epoch.to_string()),
        ("seconds", format!("{:.1}", record.train_seconds())),
    ];
    cells.extend(
        record.best().into_iter().filter_map(|(split, pass)| Some((split, format!("{:.2}%", 100.0 * pass?.accuracy)))),
    );
    let (heads, values) = cells.into_iter().map(|(head, value)| (head.to_string(), value)).unzip();
    columns(&[heads, values])
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The mean and the sample's standard deviation, in percent.
fn percent(values: &[f64]) -> String {
    let spread =
        (values.iter().map(|value| (value - mean(values)).powi(2)).sum::<f64>() / (values.len() as f64 - 1.0)).sqrt();
    match values {
        [] => String::new(),
        [value] => format!("{:.2}%", 100.0 * value),
        _ => format!("{:.2}% ± {:.2}", 100.0 * mean(values), 100.0 * spread),
    }
}

/// Drops the columns that have nothing below their head.
fn table(mut lines: Vec<Vec<String>>) -> String {
    let is_used: Vec<_> =
        (0..lines[0].len()).map(|column| lines[1..].iter().any(|line| !line[column].is_empty())).collect();
    for line in &mut lines {
        let mut is_used = is_used.iter();
        line.retain(|_| is_used.next() == Some(&true));
    }
    columns(&lines)
}

/// The heads of the columns that tell groups of runs apart, and their cells for one run.
fn settings<'a>(rows: &[&'a Row]) -> (Vec<String>, impl Fn(&Row) -> Vec<String> + use<'a>) {
    let keys = Row::swept_keys(rows.iter().copied());
    let heads = std::iter::once("variant").chain(keys.iter().copied()).map(String::from).collect();
    (heads, move |row| {
        std::iter::once(row.variant.clone())
            .chain(keys.iter().map(|key| row.text_of(key)))
            .map(Option::unwrap_or_default)
            .collect()
    })
}

/// A line for each variant and setting, over its seeds and folds.
fn means(rows: &[&Row]) -> String {
    let (mut heads, cells) = settings(rows);
    heads.extend(["runs", "parameters", "seconds", "train", "validation", "test"].map(String::from));
    let line = |group: Vec<&Row>| {
        let average = |figure: fn(&Row) -> f64| mean(&group.iter().map(|row| figure(row)).collect::<Vec<_>>());
        let (parameters, seconds) =
            (average(|row| row.record.parameters as f64), average(|row| row.record.train_seconds()));
        let accuracies = |split: usize| {
            percent(&group.iter().filter_map(|row| Some(row.passes()[split].1?.accuracy)).collect::<Vec<_>>())
        };
        [
            cells(group[0]),
            vec![group.len().to_string(), format!("{parameters:.0}"), format!("{seconds:.1}")],
            (0..3).map(accuracies).collect(),
        ]
        .concat()
    };
    table(std::iter::once(heads).chain(Row::groups(rows.iter().copied()).into_iter().map(line)).collect())
}

/// A line for each variant, setting and level of damage, over its seeds and masks.
fn damage(rows: &[&Row]) -> String {
    let (mut heads, cells) = settings(rows);
    heads.extend(["lesion", "share", "accuracy"].map(String::from));
    let naming = rows.iter().flat_map(|row| &row.damage).find_map(|mask| mask.naming);
    heads.extend(naming.iter().flatten().map(|(kind, _)| kind.replace('_', "-")));
    let mut lines = vec![heads];
    for group in Row::groups(rows.iter().copied()) {
        let masks = group.iter().flat_map(|row| &row.damage);
        for level in crate::results::group_by(masks, |mask| (mask.kind, mask.share.to_bits())) {
            let share = |figure: &dyn Fn(&Damage) -> Option<f64>| {
                let values: Option<Vec<_>> = level.iter().map(|mask| figure(mask)).collect();
                values.map_or(String::new(), |values| percent(&[mean(&values)]))
            };
            let mut line = [
                cells(group[0]),
                vec![level[0].kind.into(), level[0].share.to_string(), share(&|mask| Some(mask.accuracy))],
            ]
            .concat();
            line.extend(
                (0..naming.map_or(0, |kinds| kinds.len())).map(|kind| share(&|mask| Some(mask.naming?[kind].1))),
            );
            lines.push(line);
        }
    }
    table(lines)
}
