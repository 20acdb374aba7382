//! The summary as tables of text, which are printed, and set in LaTeX and HTML.

use serde::Serialize;
use snnx_core::train::Pass;

use crate::results::{Damage, Row, Spread, Stage, group_by};

#[derive(Serialize)]
pub struct Table {
    pub title: &'static str,
    /// Whether its heads leave open what it is about.
    pub is_titled: bool,
    /// The first has the heads.
    pub lines: Vec<Vec<String>>,
    /// The columns that say what a line is of, before its figures.
    pub settings: usize,
}

pub fn describe(rows: &[Row]) -> Vec<Table> {
    let (finals, candidates): (Vec<_>, Vec<_>) = rows.iter().partition(|row| row.stage == Stage::Final);
    let titled = |title, table| Table { title, is_titled: true, ..table };
    let mut tables = match &finals[..] {
        [row] if candidates.is_empty() && row.variant.is_none() && row.swept.is_empty() => vec![single(row)],
        _ if candidates.is_empty() => vec![means(&finals)],
        _ => vec![titled("Candidates", means(&candidates)), titled("Selected", means(&finals))],
    };
    tables.extend([damage(&finals), recall(&finals)]);
    tables.retain(|table| table.lines.len() > 1);
    tables
}

fn single(row @ Row { record, .. }: &Row) -> Table {
    let mut cells = vec![
        ("run", record.name.clone()),
        ("parameters", record.parameters.to_string()),
        ("epochs", record.progress.epochs().to_string()),
        ("best", record.progress.best_epoch.to_string()),
        ("seconds", format!("{:.1}", record.train_seconds())),
    ];
    cells.extend(record.best().into_iter().filter_map(|(split, pass)| Some((split, result(&[(row, pass?)])))));
    cells.extend(record.information_gain.map(|_| ("information gain", information_gain(&[row]))));
    let (heads, values) = cells.into_iter().map(|(head, value)| (head.to_string(), value)).unzip();
    table("Summary", vec![heads, values], 1)
}

fn mean(values: &[f64]) -> f64 {
    Spread::of(values.iter().copied()).map_or(f64::NAN, |spread| spread.mean)
}

/// The mean and the standard deviation, in percent.
fn percent(values: &[f64]) -> String {
    match Spread::of(values.iter().map(|value| 100.0 * value)) {
        None => String::new(),
        Some(Spread { mean, count: 1, .. }) => format!("{mean:.2}%"),
        Some(Spread { mean, deviation, .. }) => format!("{mean:.2}% ± {deviation:.2}"),
    }
}

/// The accuracy, or for regression the loss.
fn result(passes: &[(&Row, &Pass)]) -> String {
    match Spread::of(passes.iter().filter(|(row, _)| row.record.is_regression).map(|(_, pass)| pass.loss)) {
        None => percent(&Vec::from_iter(passes.iter().map(|(_, pass)| pass.accuracy))),
        Some(Spread { mean, count: 1, .. }) => format!("loss {mean:.3e}"),
        Some(Spread { mean, deviation, .. }) => format!("loss {mean:.3e} ± {deviation:.1e}"),
    }
}

fn information_gain(group: &[&Row]) -> String {
    let gains = || group.iter().filter_map(|row| row.record.information_gain);
    let Some(Spread { mean, deviation, count }) = Spread::of(gains().map(|gain| gain.total)) else {
        return String::new();
    };
    let spread = if count > 1 { format!(" ± {deviation:.3}") } else { String::new() };
    format!("{mean:.3}{spread} ({})", if gains().all(|gain| gain.is_exact) { "exact" } else { "estimated" })
}

/// How many runs got every training pattern right in some epoch, and the median of the first such.
fn solved(group: &[&Row]) -> String {
    let mut epochs = Vec::from_iter(group.iter().filter_map(|row| row.record.solved_epoch()));
    epochs.sort_unstable();
    let median = epochs.get(group.len() / 2).map(|upper| (epochs[(group.len() - 1) / 2] + upper) as f64 / 2.0);
    let median = median.map_or(String::new(), |median| format!(", median epoch {median}"));
    if epochs.is_empty() { String::new() } else { format!("{}{median}", epochs.len()) }
}

/// Drops the columns that have nothing below their head.
fn table(title: &'static str, mut lines: Vec<Vec<String>>, settings: usize) -> Table {
    let is_used: Vec<_> =
        (0..lines[0].len()).map(|column| lines[1..].iter().any(|line| !line[column].is_empty())).collect();
    for line in &mut lines {
        let mut is_used = is_used.iter();
        line.retain(|_| is_used.next() == Some(&true));
    }
    Table { title, is_titled: false, settings: is_used[..settings].iter().filter(|&&is_used| is_used).count(), lines }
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
fn means(rows: &[&Row]) -> Table {
    let (mut heads, cells) = settings(rows);
    let settings = heads.len();
    heads.extend(
        ["runs", "parameters", "seconds", "train", "validation", "test", "solved", "information gain"]
            .map(String::from),
    );
    let line = |group: Vec<&Row>| {
        let average = |figure: fn(&Row) -> f64| mean(&group.iter().map(|row| figure(row)).collect::<Vec<_>>());
        let (parameters, seconds) =
            (average(|row| row.record.parameters as f64), average(|row| row.record.train_seconds()));
        let accuracies =
            |split: usize| result(&Vec::from_iter(group.iter().filter_map(|&row| Some((row, row.passes()[split].1?)))));
        [
            cells(group[0]),
            vec![group.len().to_string(), format!("{parameters:.0}"), format!("{seconds:.1}")],
            (0..3).map(accuracies).collect(),
            vec![solved(&group), information_gain(&group)],
        ]
        .concat()
    };
    table(
        "Summary",
        std::iter::once(heads).chain(Row::groups(rows.iter().copied()).into_iter().map(line)).collect(),
        settings,
    )
}

/// A line for each variant, setting and level of damage, over its seeds and masks.
fn damage(rows: &[&Row]) -> Table {
    let (mut heads, cells) = settings(rows);
    let settings = heads.len();
    heads.extend(["lesion", "share", "accuracy", "loss"].map(String::from));
    let naming = rows.iter().flat_map(|row| &row.damage).map(|mask| &mask.naming).find(|own| !own.is_empty());
    heads.extend(naming.into_iter().flatten().map(|(kind, _)| kind.replace('_', "-")));
    let mut lines = vec![heads];
    for group in Row::groups(rows.iter().copied()) {
        let masks = group.iter().flat_map(|row| &row.damage);
        for level in group_by(masks, |mask| (&mask.kind, mask.share.to_bits())) {
            let share = |figure: &dyn Fn(&Damage) -> Option<f64>| {
                let values: Option<Vec<_>> = level.iter().map(|mask| figure(mask)).collect();
                values.map_or(String::new(), |values| percent(&[mean(&values)]))
            };
            let figures = match group[0].record.is_regression {
                true => [String::new(), format!("{:.3e}", mean(&Vec::from_iter(level.iter().map(|mask| mask.loss))))],
                false => [share(&|mask| Some(mask.accuracy)), String::new()],
            };
            let mut line = cells(group[0]);
            line.extend([level[0].kind.clone(), level[0].share.to_string()].into_iter().chain(figures));
            line.extend(
                (0..naming.map_or(0, |kinds| kinds.len())).map(|kind| share(&|mask| Some(mask.naming.get(kind)?.1))),
            );
            lines.push(line);
        }
    }
    table("Lesions", lines, settings + 1)
}

/// A line for each variant, setting and group of subjects, over its seeds.
fn recall(rows: &[&Row]) -> Table {
    let (mut heads, cells) = settings(rows);
    let settings = heads.len();
    let eases = group_by(rows.iter().flat_map(|row| &row.recall).map(|own| &own.ease), |&ease| ease);
    heads.extend(std::iter::once("recall".into()).chain(eases.iter().map(|eases| eases[0].clone())));
    let mut lines = vec![heads];
    for group in Row::groups(rows.iter().copied()) {
        for subjects in group_by(group.iter().flat_map(|row| &row.recall).filter(|own| !own.is_human), |own| &own.group)
        {
            let share = |ease: &Vec<&String>| {
                percent(&Vec::from_iter(subjects.iter().filter(|own| own.ease == *ease[0]).map(|own| own.probability)))
            };
            lines.push([cells(group[0]), vec![subjects[0].group.clone()], eases.iter().map(share).collect()].concat());
        }
    }
    table("Recall", lines, settings + 1)
}
