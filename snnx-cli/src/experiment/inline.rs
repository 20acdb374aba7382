//! Samples that are written in the experiment file.

use snnx_core::data::{Event, Pattern, Role, Sample};
use toml::Value;

use super::bound::{Bound, read_integer};
use super::network::MAX_WEIGHT;
use super::section::Section;
use super::tree::Node;
use super::values::read_literal;
use crate::datasets::{Limits, Split};
use crate::refusal::Checked;

const FORMS: &str = "a sample is `{ label = 0, spikes = [[time, channel], ...] }`, or a pattern such as `{ input = [0, 1], output = [1] }`";
const ROLES: [(&str, Role); 3] = [("clamp", Role::Clamp), ("soft_clamp", Role::SoftClamp), ("target", Role::Target)];

pub fn read_split(section: &Section, key: &str, limits: Limits) -> Checked<Split> {
    let mut split = Split::default();
    let Some(nodes) = section.list(key)? else { return Ok(split) };
    let first = nodes
        .first()
        .ok_or_else(|| section.place_of(key).refuse(format!("{} has no samples", section.name(key))).help(FORMS))?;
    let are_patterns = ["input", "output", "clamp", "soft_clamp", "target"].iter().any(|key| first.get(key).is_some());
    split.is_labelled = !are_patterns || first.get("label").is_some();
    let mut recorded = Vec::new();
    for node in nodes {
        let keys: &[_] = if are_patterns {
            &["name", "probability", "input", "output", "clamp", "soft_clamp", "target"]
        } else {
            &["spikes"]
        };
        let item = section.item(key, node);
        item.allow(&[&["label", "speaker"], keys].concat())?;
        if node.entries().is_none() || node.get("label").is_some() != split.is_labelled {
            return Err(node.place.refuse("this is no sample like the first").help(FORMS));
        }
        let whole =
            |key, most: u64| node.get(key).map(|node| read_integer(node, &format!("a {key}"), 0..=most)).transpose();
        let (label, speaker) =
            (whole("label", limits.classes as u64 - 1)?.unwrap_or(0), whole("speaker", u32::MAX.into())?);
        let sample = if are_patterns {
            recorded.push(in_one_form(node.to_toml()));
            read_pattern(&item, node, &mut split)?.labelled(label as usize)
        } else {
            let spikes = read_spikes(node, limits.channels)?;
            let pairs = spikes.iter().map(|&(time, channel)| vec![Value::from(time), Value::from(i64::from(channel))]);
            let mut table = toml::Table::from_iter([
                ("label".into(), (label as i64).into()),
                ("spikes".into(), pairs.collect::<Vec<_>>().into()),
            ]);
            table.extend(speaker.map(|speaker| ("speaker".into(), (speaker as i64).into())));
            recorded.push(table.into());
            Sample::new(label as usize, spikes)
        };
        split.samples.push(Sample { speaker: speaker.map(|speaker| speaker as u32), ..sample });
    }
    section.record(key, recorded, false);
    Ok(split)
}

/// So that a run's name depends neither on the order of a pattern's keys nor on how its whole numbers are written.
fn in_one_form(value: Value) -> Value {
    match value {
        Value::Table(table) => {
            let sorted = std::collections::BTreeMap::from_iter(table);
            Value::Table(sorted.into_iter().map(|(key, own)| (key, in_one_form(own))).collect())
        }
        Value::Array(items) => Value::Array(items.into_iter().map(in_one_form).collect()),
        Value::Float(number) if number == f64::from(number as i32) => (number as i32).into(),
        other => other,
    }
}

fn read_spikes(sample: &Node, channels: usize) -> Checked<Vec<(f64, u16)>> {
    let spike = |node: &Node| match node.list() {
        Some([time, channel]) => Ok((
            Bound::NotNegative.read(time, "a spike's time")?,
            read_integer(channel, "a channel", 0..=channels as u64 - 1)? as u16,
        )),
        _ => Err(node.place.refuse("a spike is `[time, channel]`")),
    };
    sample
        .get("spikes")
        .and_then(Node::list)
        .ok_or_else(|| sample.place.refuse("this is no sample").help(FORMS))?
        .iter()
        .map(spike)
        .collect()
}

fn read_pattern(section: &Section, node: &Node, split: &mut Split) -> Checked<Pattern> {
    let mut given: Vec<_> = [("input", Role::Clamp), ("output", Role::Target)]
        .into_iter()
        .filter_map(|(pool, role)| Some((pool, role, node.get(pool)?)))
        .collect();
    for (role, table) in ROLES.into_iter().filter_map(|(key, role)| Some((role, node.get(key)?))) {
        let pools = table
            .entries()
            .ok_or_else(|| table.place.refuse("this must name a population, as in `clamp.word = [1, 0]`"))?;
        given.extend(pools.iter().map(|entry| (&entry.key[..], role, &entry.node)));
    }
    let mut events = Vec::new();
    for (pool, role, node) in given {
        // One pool may have several events, each with its window.
        let several = node.list().filter(|items| items.first().is_some_and(|item| item.entries().is_some()));
        for event in several.unwrap_or(std::slice::from_ref(node)) {
            section.holding(event).allow(&["values", "window"])?;
            let values = event.get("values").unwrap_or(event);
            let array = read_literal(values, "a pattern's values", Bound::Between(-MAX_WEIGHT, MAX_WEIGHT))?;
            let pool = split.pool(pool, array.shape()[array.ndim() - 1]).map_err(|cause| values.place.refuse(cause))?;
            let window = event.get("window").map(read_window).transpose()?;
            events.push(Event { pool, role, window, values: array.into_iter().collect() });
        }
    }
    let name = node
        .get("name")
        .map(|name| name.text().ok_or_else(|| name.place.refuse("a name must be text in quotes")))
        .transpose()?;
    let probability =
        node.get("probability").map_or(Ok(1.0), |node| Bound::Between(0.0, 1.0).read(node, "a probability"))?;
    Ok(Pattern { probability, ..Pattern::new(name.unwrap_or_default(), events) })
}

pub fn read_window(node: &Node) -> Checked<[f64; 2]> {
    let ends = node.list().unwrap_or_default().iter().map(|end| Bound::NotNegative.read(end, "each end of a window"));
    match ends.collect::<Checked<Vec<_>>>()?[..] {
        [from, to] if from < to => Ok([from, to]),
        _ => Err(node.place.refuse("a window is `[from, to]`, the earlier time first")),
    }
}
