//! The `[recall]` table: a memory task for the trained network and a hippocampus, as an evaluation. It changes no run.

use serde::{Deserialize, Serialize};
use snnx_core::data::{Dataset, Role};
use snnx_core::stochastic::memory::{Hippocampus, Task};
use snnx_core::stochastic::{Kind, Sampler};

use super::Net;
use super::bound::{Bound, SHARE};
use super::section::Section;
use super::tree::Node;
use crate::datasets::read_named_rows;
use crate::refusal::{Checked, Place};

/// The name of the probabilities before the study, beside those of the groups.
pub const BASE_RATE: &str = "base rate";
const EASE: [(&str, f64); 5] =
    [("very easy", 0.3), ("easy", 0.05), ("fairly easy", 0.015), ("hard", 0.005), ("very hard", 0.0)];
const GROUPS: [(&str, f64); 2] = [("control", 1.0), ("amnesic", 0.12)];

pub struct RecallSpec {
    /// Its pools are not yet known.
    task: Task,
    pools: [String; 2],
    pub eases: Vec<String>,
    pub groups: Vec<String>,
    pub human: Vec<Recalled>,
    place: Place,
}

/// The probability that a group recalls a kind of pair, and its standard error.
#[derive(Clone, Serialize, Deserialize)]
pub struct Recalled {
    pub group: String,
    pub ease: String,
    pub probability: f64,
    pub error: f64,
    pub is_human: bool,
}

impl RecallSpec {
    pub(super) fn read(table: &Section) -> Checked<Self> {
        table.allow(&["response", "context", "ease", "groups", "subjects", "cortex_rate", "hippocampus", "human"])?;
        let own = table.table("hippocampus")?;
        own.allow(&["size", "active", "strength", "spread", "threshold"])?;
        let (size, weight) = (own.integer_or("size", 1..=1_000_000, 2000)?, Bound::Between(0.0, 1e3));
        let hippocampus = Hippocampus {
            size: size as usize,
            active: own.integer_or("active", 1..=size, 40.min(size))? as usize,
            strength: own.number_or("strength", weight, 3.0)?,
            spread: own.number_or("spread", weight, 0.08)?,
            threshold: own.number_or("threshold", weight, 10.3)?,
        };
        let ((eases, ease), (groups, survival)) =
            (read_shares(table, "ease", &EASE)?, read_shares(table, "groups", &GROUPS)?);
        if groups.iter().any(|group| group == BASE_RATE) {
            return Err(table
                .place_of("groups")
                .refuse(format!("`{BASE_RATE}` is always reported, and is no name for a group")));
        }
        let [response, context] = ["response", "context"].map(|key| Ok(table.label(key)?.unwrap_or(key.into())));
        let subjects = table.integer_or("subjects", 2..=10_000, 120)? as usize;
        let cortex_rate = table.number_or("cortex_rate", weight, 0.01)?;
        Ok(Self {
            task: Task { response: 0, context: 0, ease, survival, subjects, cortex_rate, hippocampus },
            pools: [response?, context?],
            human: read_human(table, &eases)?,
            place: table.place.clone(),
            eases,
            groups,
        })
    }

    /// Refuses a network or data that it does not fit.
    pub fn task(&self, net: &Net, dataset: &Dataset) -> Checked<Task> {
        let names = Vec::from_iter(dataset.pools.iter().map(|pool| &pool.name[..]));
        let [response, context] = self.pools.each_ref().map(|name| {
            let unknown = || self.place.refuse(format!("the dataset has no values for `{name}`")).suggest(name, &names);
            names.iter().position(|known| known == name).ok_or_else(unknown)
        });
        let (response, context) = (response?, context?);
        let fits = matches!(net, Net::Rate(problem) if problem.scheme().is_some_and(|own| own.sampler == Sampler::Exact)
            && problem.network.populations[problem.pools[response]].units.is_some_and(|units| units.kind == Some(Kind::OneHot)));
        let has = |pool, role| {
            dataset.train.iter().all(|sample| sample.events().iter().any(|own| (own.pool, own.role) == (pool, role)))
        };
        if !fits || !has(response, Role::Target) || !has(context, Role::Clamp) {
            let [response, context] = &self.pools;
            return Err(self.place.refuse(format!(
                "`[recall]` needs the sampler `exact`, a `one_hot` `{response}` that is a target in every pattern, and a clamp on `{context}` in each"
            )));
        }
        Ok(Task { response, context, ..self.task.clone() })
    }
}

/// A table of names and numbers from 0 to 1.
fn read_shares(table: &Section, key: &str, default: &[(&str, f64)]) -> Checked<(Vec<String>, Vec<f64>)> {
    let entries = table.table(key)?.node.and_then(Node::entries).unwrap_or_default();
    let entries = Vec::from_iter(entries.iter().filter(|entry| !entry.node.is_unset()));
    if entries.is_empty() {
        return Ok(default.iter().map(|&(name, share)| (name.to_owned(), share)).unzip());
    }
    entries
        .iter()
        .map(|entry| Ok((entry.key.clone(), SHARE.read(&entry.node, &format!("each entry of {}", table.name(key)))?)))
        .collect()
}

fn read_human(table: &Section, eases: &[String]) -> Checked<Vec<Recalled>> {
    let Some(path) = table.path("human")? else { return Ok(Vec::new()) };
    let refuse = |cause: String| {
        let form = "it is a table with the column `name` for the ease, and one for each group with its percent correct";
        table.place_of("human").refuse(format!("{}: {cause}", path.display())).help(form)
    };
    let cells = read_named_rows(&path).map_err(|cause| refuse(format!("{cause:#}")))?;
    if !cells.is_empty() && cells.iter().all(|cell| cell.2 <= 1.0) {
        return Err(refuse("no number is above 1, so these seem to be shares and not percent".into()));
    }
    let point = |(name, group, percent): (String, String, f64)| {
        let ease = eases.iter().find(|ease| ease.eq_ignore_ascii_case(&name));
        let ease =
            ease.ok_or_else(|| refuse(format!("`{name}` is none of the kinds of pair: {}", eases.join(", "))))?;
        (0.0..=100.0).contains(&percent).then_some(()).ok_or_else(|| refuse(format!("{percent} is no percentage")))?;
        Ok(Recalled { group, ease: ease.clone(), probability: percent / 100.0, error: 0.0, is_human: true })
    };
    cells.into_iter().map(point).collect()
}
