//! The `[select]` table: settling swept keys without the test split.

use std::collections::BTreeSet;
use std::path::Path;

use super::resolved::Resolved;
use super::section::Section;
use super::study::{MAX_RUNS, RunSpec, Study};
use super::sweep::Axis;
use super::tree::{Entry, Node, Value};
use crate::refusal::{Checked, Place};

pub const MAX_FOLDS: u64 = 1000;

/// A winner of folds has no validation split to stop on, so its candidates may not stop either.
const NO_PATIENCE: &str = "train.patience=false";

pub struct Select {
    pub over: Vec<Vec<String>>,
    folds: Option<Folds>,
    place: Place,
}

enum Folds {
    Speakers,
    Count(u64),
}

/// A run that only serves to compare settings.
pub struct Candidate {
    /// Its place among the study's runs.
    pub of: usize,
    /// Counted from 1, or the speaker that is held out.
    pub fold: Option<u64>,
    pub run: RunSpec,
}

impl Select {
    pub fn read(node: &Node, file: &Path, axes: &[Axis]) -> Checked<Self> {
        let entry = Entry { key: "select".into(), key_place: node.place.clone(), node: node.clone() };
        let (root, resolved) =
            (Node { value: Value::Table(vec![entry]), place: node.place.clone() }, Resolved::default());
        let table = Section::root(&root, file, &resolved).table("select")?;
        table.allow(&["over", "folds"])?;
        let names: Vec<_> = axes.iter().flat_map(|axis| &axis.0).map(|key| key.name()).collect();
        let key = |item: &Node| match item.text().unwrap_or_default() {
            "seed" => Err(item
                .place
                .refuse("choosing the best seed would only flatter a result")
                .help("candidates are compared by their mean over seeds")),
            name if names.iter().any(|known| known == name) => Ok(name.split('.').map(String::from).collect()),
            name => Err(item
                .place
                .refuse("this key is not swept")
                .suggest(name, &names.iter().map(String::as_str).collect::<Vec<_>>())),
        };
        let over = table.list("over")?.filter(|over| !over.is_empty()).ok_or_else(|| table.missing("over"))?;
        let folds = match table.get("folds").map(Node::text) {
            Some(Some(_)) => {
                Some(table.choice("folds", "kind of folds", &[("speaker", ())], None).map(|()| Folds::Speakers)?)
            }
            _ => table.integer("folds", 2..=MAX_FOLDS)?.map(Folds::Count),
        };
        Ok(Self { over: over.iter().map(key).collect::<Checked<_>>()?, folds, place: table.place_of("folds").clone() })
    }

    /// With folds, the winner trains on all the training data and is taken at its last epoch.
    pub fn has_folds(&self) -> bool {
        self.folds.is_some()
    }

    /// The run that is trained and tested if `run` wins, or has no rival.
    pub fn finalist(&self, run: &RunSpec) -> RunSpec {
        let mut run = run.clone();
        run.last_settings.extend(
            ["dataset.validation=false", NO_PATIENCE].into_iter().filter(|_| self.has_folds()).map(String::from),
        );
        run
    }

    pub fn candidates(&self, study: &Study) -> Checked<Vec<Candidate>> {
        let mut candidates = Vec::new();
        for (of, run) in study.runs.iter().enumerate().filter(|(_, run)| run.point.iter().any(|own| own.is_selected)) {
            let dataset = study.plan(&self.finalist(run))?.dataset;
            let folds: Vec<_> = match self.folds {
                None if dataset.validation.is_empty() => {
                    return Err(self
                        .place
                        .refuse("there is no validation split to select on")
                        .help("set `dataset.validation`, or `select.folds`"));
                }
                None => vec![None],
                Some(Folds::Count(count)) if count > dataset.train.len() as u64 => {
                    return Err(self.place.refuse(format!("there are only {} training samples", dataset.train.len())));
                }
                Some(Folds::Count(count)) => {
                    (1..=count).map(|fold| Some((fold, format!("{{fold={fold},of={count}}}")))).collect()
                }
                Some(Folds::Speakers) => {
                    let speakers: Option<BTreeSet<_>> = dataset.train.iter().map(|sample| sample.speaker).collect();
                    let speakers = speakers.filter(|speakers| speakers.len() > 1);
                    let speakers = speakers.ok_or_else(|| {
                        self.place.refuse("this needs a speaker for each training sample, and at least two in all")
                    })?;
                    speakers
                        .into_iter()
                        .map(|speaker| Some((speaker.into(), format!("{{speakers=[{speaker}]}}"))))
                        .collect()
                }
            };
            for fold in folds {
                let mut run = run.clone();
                run.last_settings.push("dataset.test=false".into());
                run.last_settings.extend(fold.as_ref().map(|(_, form)| format!("dataset.validation={form}")));
                run.last_settings.extend(self.has_folds().then(|| NO_PATIENCE.into()));
                candidates.push(Candidate { of, fold: fold.map(|(fold, _)| fold), run });
            }
            if candidates.len() > MAX_RUNS {
                return Err(self.place.refuse(format!("these folds make more than {MAX_RUNS} runs")));
            }
        }
        Ok(candidates)
    }
}

/// The runs that go on, given each candidate's run and merit. Among rivals, the best mean wins, and then the first.
/// Settings with a candidate that failed, and so has no merit, cannot win.
pub fn winners(runs: &[RunSpec], merits: &[(usize, Option<[f64; 2]>)]) -> Vec<usize> {
    let key = |run: &RunSpec, with_selected: bool| {
        let values = run.swept().filter(|own| with_selected || !own.is_selected).map(|own| own.value.to_string());
        (run.variant.clone(), values.collect::<Vec<_>>())
    };
    let mut sums = std::collections::HashMap::new();
    for &(run, merit) in merits {
        let (sum, count) = sums.entry(key(&runs[run], true)).or_insert((Some([0.0; 2]), 0.0));
        (*sum, *count) = (sum.zip(merit).map(|(sum, merit)| [sum[0] + merit[0], sum[1] + merit[1]]), *count + 1.0);
    }
    let mut best = std::collections::HashMap::new();
    for run in runs {
        let Some(&(Some(sum), count)) = sums.get(&key(run, true)) else { continue };
        let mean = sum.map(|sum| sum / count);
        let leader = best.entry(key(run, false)).or_insert((mean, key(run, true)));
        if mean > leader.0 {
            *leader = (mean, key(run, true));
        }
    }
    let wins = |run: &RunSpec| {
        !sums.contains_key(&key(run, true)) || best.get(&key(run, false)).is_some_and(|best| best.1 == key(run, true))
    };
    (0..runs.len()).filter(|&run| wins(&runs[run])).collect()
}
