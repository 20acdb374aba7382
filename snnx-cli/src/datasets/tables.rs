//! Tables with a pattern in each row: CSV, TSV, Parquet, and emergent's TSV.

use anyhow::{Result, bail, ensure};
use snnx_core::data::{Event, Pattern, Role, Sample};

use super::sheet::Sheet;
use super::{Split, Wanted};

/// A column's place in its pool, and its numbers.
type Placed<'a> = (Vec<u64>, &'a [f64]);

/// A head's pool and its place there: `input.3`, `input_3`, `input3`, or emergent's `%input[2:0,3]<2:1,4>`.
fn split_head(head: &str) -> (&str, Vec<u64>) {
    let head = head.trim_start_matches(['%', '#', '|']).split('<').next().unwrap_or_default();
    let pool =
        head.split('[').next().unwrap_or_default().trim_end_matches(|c: char| c.is_ascii_digit() || "._ ".contains(c));
    (pool, head[pool.len()..].split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect())
}

/// `output`, or else the pool that is named last.
fn default_target(heads: &[String]) -> Option<String> {
    let pools = Vec::from_iter(heads.iter().map(|head| split_head(head).0));
    let last = pools.iter().enumerate().rfind(|(place, pool)| !pools[..*place].contains(pool))?.1;
    Some(if pools.contains(&"output") { "output" } else { last }.into())
}

fn counts_rows(numbers: &[f64]) -> bool {
    numbers.len() >= 10 && [0.0, 1.0].contains(&numbers[0]) && numbers.windows(2).all(|pair| pair[1] == pair[0] + 1.0)
}

/// With a `label`, all other numbers are the input. Otherwise the pools are clamped, but for the `targets`.
pub fn patterns(sheet: &Sheet, wanted: &Wanted) -> Result<Split> {
    let (order, targets, limits) = (&wanted.heads[..], wanted.targets.as_deref(), wanted.limits);
    let mut columns = Vec::from_iter(&sheet.numbers);
    columns.sort_by_cached_key(|column| order.iter().position(|known| *known == column.head));
    let heads = Vec::from_iter(columns.iter().map(|column| column.head.clone()).filter(|head| head != "probability"));
    let (labels, speakers) = (sheet.numbered("label", limits.classes)?, sheet.numbered("speaker", u32::MAX as usize)?);
    let are_inputs = labels.is_some() || wanted.are_inputs;
    let known = if order.is_empty() { &heads[..] } else { order };
    let targets = match targets {
        _ if are_inputs => Vec::new(),
        Some(targets) => targets.iter().map(|name| name.to_lowercase()).collect(),
        None => Vec::from_iter(default_target(known)),
    };
    let is_input = |head: &&String| !targets.iter().any(|target| target == split_head(head).0);
    let lacks_targets = wanted.may_lack_targets && heads.iter().eq(known.iter().filter(is_input));
    if heads != known && !lacks_targets {
        let odd = heads.iter().find(|head| !order.contains(head)).or(order.iter().find(|head| !heads.contains(head)));
        bail!("its columns are not those of the training table: see `{}`", odd.unwrap_or(&order[0]));
    }
    let (mut pools, mut probabilities): (Vec<(&str, Vec<_>)>, _) = (Vec::new(), None);
    for column in columns {
        let (head, numbers) = (&column.head, sheet.cells(column)?);
        ensure!(head.parse::<f64>().is_err() || are_inputs, "its first line must name the columns, such as `input.0`");
        if let Some(row) = numbers.iter().position(|number| !(-1e9..=1e9).contains(number)) {
            bail!("{}: the column `{head}` is empty, or holds no number within ±1e9", sheet.place(row));
        }
        // As an input, it would give away the labels of a sorted table.
        ensure!(
            !(are_inputs && counts_rows(numbers)),
            "the column `{head}` counts the rows, as an index does: remove it, or start its head with `$`"
        );
        let (pool, place) = split_head(head);
        match pools.iter_mut().find(|(name, _)| *name == pool) {
            _ if head == "probability" => probabilities = Some(numbers),
            Some((_, columns)) => columns.push((place, numbers)),
            None => pools.push((pool, vec![(place, numbers)])),
        }
    }
    pools.iter_mut().for_each(|(_, columns)| columns.sort_by(|a, b| a.0.cmp(&b.0)));
    let has = |name: &str| pools.iter().any(|(pool, _)| *pool == name);
    ensure!(!pools.is_empty(), "it has no column of values");
    if are_inputs {
        pools = vec![("input", pools.into_iter().flat_map(|(_, columns)| columns).collect())];
    } else if let Some(absent) = targets.iter().find(|name| !has(name) && !lacks_targets) {
        bail!("it has no columns for the target `{absent}`");
    }

    let mut split = Split { heads, is_labelled: labels.is_some(), ..Split::default() };
    pools
        .iter()
        .try_for_each(|(name, columns)| split.pool(name, columns.len()).map(drop))
        .map_err(anyhow::Error::msg)?;
    for row in 0..sheet.rows {
        let event = |(pool, (name, columns)): (usize, &(&str, Vec<Placed>))| {
            let role = if targets.iter().any(|target| target == name) { Role::Target } else { Role::Clamp };
            Event::steady(pool, role, columns.iter().map(|(_, numbers)| numbers[row]).collect())
        };
        let probability = probabilities.map_or(1.0, |numbers| numbers[row]);
        ensure!((0.0..=1.0).contains(&probability), "{}: a probability is a number from 0 to 1", sheet.place(row));
        let (name, events) =
            (sheet.words("name").map_or("", |names| names.of(row)), pools.iter().enumerate().map(event));
        let pattern = Pattern { probability, ..Pattern::new(name, events.collect()) };
        let [label, speaker] = [&labels, &speakers].map(|own| own.as_ref().map(|own| own.of(row)));
        let (speaker, name) = (speaker.map(|own| own as u32), sheet.words("sample").map(|own| own.name_of(row).into()));
        split.samples.push(Sample { speaker, name, ..pattern.labelled(label.unwrap_or(0)) });
    }
    let class_names = labels.map(|own| own.names).unwrap_or_default();
    Ok(Split { has_words: !class_names.is_empty(), class_names, ..split })
}
