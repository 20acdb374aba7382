//! The axes of a `[sweep]` table.

use super::merge::is_replaced_whole;
use super::tree::{Entry, Node};
use crate::refusal::Checked;

/// Keys that take their values together.
#[derive(Clone)]
pub struct Axis(pub Vec<SweptKey>);

#[derive(Clone)]
pub struct SweptKey {
    pub path: Vec<String>,
    pub values: Vec<Node>,
}

impl Axis {
    /// The axes of `sweep`, in the order of the file.
    pub fn read_all(sweep: Option<&Node>) -> Checked<Vec<Self>> {
        let Some(sweep) = sweep.filter(|sweep| !sweep.is_unset()) else { return Ok(Vec::new()) };
        let entries = sweep.entries().ok_or_else(|| sweep.place.refuse("`sweep` must be a table").help(FORM))?;
        let mut axes: Vec<Self> = Vec::new();
        for entry in entries {
            let mut keys = Vec::new();
            match (&entry.key[..], entry.node.entries()) {
                ("together", Some(within)) => {
                    within.iter().try_for_each(|entry| flatten(entry, Vec::new(), &mut keys))?
                }
                _ => flatten(entry, Vec::new(), &mut keys)?,
            }
            if let Some(twice) = keys.iter().find(|key| axes.iter().any(|axis| axis.has(&key.path))) {
                return Err(twice.values[0].place.refuse(format!("`{}` is swept twice", twice.name())));
            } else if entry.key != "together" {
                axes.extend(keys.into_iter().map(|key| Self(vec![key])));
            } else if let Some(odd) = keys.iter().find(|key| key.values.len() != keys[0].values.len()) {
                let cause = format!(
                    "`{}` has {} values, but `{}` has {}",
                    odd.name(),
                    odd.values.len(),
                    keys[0].name(),
                    keys[0].values.len()
                );
                return Err(odd.values[0].place.refuse(cause).help("the lists in `sweep.together` have one length"));
            } else if !keys.is_empty() {
                axes.push(Self(keys));
            }
        }
        for axis in &axes {
            let point =
                |place: usize| axis.0.iter().map(|key| key.values[place].to_toml().to_string()).collect::<Vec<_>>();
            let mut seen = std::collections::HashSet::new();
            if let Some(again) = (0..axis.length()).find(|&place| !seen.insert(point(place))) {
                return Err(axis.0[0].values[again]
                    .place
                    .refuse("this is in the list already, and would count one run twice"));
            }
        }
        Ok(axes)
    }

    pub fn length(&self) -> usize {
        self.0[0].values.len()
    }

    pub fn has(&self, path: &[String]) -> bool {
        self.0.iter().any(|key| key.path == path)
    }

    /// Whether `settings` give one of its keys a value, or replace what it lies in. Adding to a swept table is neither.
    pub fn is_set_by(&self, settings: &Node) -> bool {
        self.is_met_in(settings, |path, is_key, table| {
            is_replaced_whole(path) || (is_key && table.get("kind").or(table.get("model")).is_some())
        })
    }

    /// Whether another `sweep` table lists or unsets one of its keys.
    pub fn is_swept_by(&self, sweep: &Node) -> bool {
        self.is_met_in(sweep, |_, _, _| false)
    }

    /// Whether the way to one of its keys meets anything but a table, or a table that `counts`.
    fn is_met_in(&self, root: &Node, counts: impl Fn(&[String], bool, &Node) -> bool) -> bool {
        let is_met = |SweptKey { path, .. }: &SweptKey| {
            let along = |depth: usize| path[..depth].iter().try_fold(root, |node, part| node.get(part));
            (0..=path.len()).any(|depth| {
                along(depth)
                    .is_some_and(|node| node.entries().is_none() || counts(&path[..depth], depth == path.len(), node))
            })
        };
        self.0.iter().any(is_met)
    }
}

impl SweptKey {
    pub fn name(&self) -> String {
        self.path.join(".")
    }
}

const FORM: &str = "give each key a list of its values, as in `seed = [1, 2, 3]`";

fn flatten(entry: &Entry, mut path: Vec<String>, keys: &mut Vec<SweptKey>) -> Checked<()> {
    path.push(entry.key.clone());
    match (entry.node.entries(), entry.node.list()) {
        (Some(within), _) => return within.iter().try_for_each(|entry| flatten(entry, path.clone(), keys)),
        (_, Some(values @ [_, ..])) => keys.push(SweptKey { path, values: values.to_vec() }),
        _ if entry.node.is_unset() => {}
        _ => {
            return Err(entry
                .node
                .place
                .refuse(format!("the swept key `{}` has no list of values", path.join(".")))
                .help(FORM));
        }
    }
    Ok(())
}
