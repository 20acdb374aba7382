//! An experiment file as the runs that it stands for: its variants, each crossed with its sweep.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::figures::{FigureSpec, read_figures};
use super::merge::{apply_overrides, merge, set_key};
use super::resolved::Resolved;
use super::section::Section;
use super::select::Select;
use super::sweep::Axis;
use super::tree::Node;
use super::{Experiment, Plan, SlurmSpec, Sources, choices};
use crate::refusal::{Checked, Refusal};
use crate::results::{Measure, group_by};

pub const MAX_RUNS: usize = 100_000;
const MAX_LABEL: usize = 60;
/// The tables that are about all runs, and not one.
pub const STUDY_KEYS: [&str; 5] = ["sweep", "variant", "select", "figure", "slurm"];

pub struct Study {
    pub runs: Vec<RunSpec>,
    pub select: Option<Select>,
    pub sources: Sources,
    pub figures: Vec<FigureSpec>,
    pub slurm: SlurmSpec,
    /// The text of the file, and every `--set`.
    pub source: String,
    pub all_overrides: Vec<String>,
    file: PathBuf,
    overrides: Vec<String>,
    /// Those of any run, but for the seed.
    swept_keys: Vec<String>,
    /// The settings that the figures name.
    plotted_keys: Vec<String>,
}

#[derive(Clone)]
pub struct RunSpec {
    pub variant: Option<String>,
    pub point: Vec<Coordinate>,
    /// Laid over all else, to keep a candidate from the test split and to choose its fold.
    pub last_settings: Vec<String>,
    /// The file with the variant laid over it.
    base: Arc<Node>,
}

/// A swept key, with the value that one run gives it.
#[derive(Clone)]
pub struct Coordinate {
    pub key: String,
    pub value: toml::Value,
    /// Whether `[select]` settles it.
    pub is_selected: bool,
    node: Node,
}

impl Study {
    /// Reads `file`, with each `KEY=VALUE` of `overrides` laid over it. Unless they are empty, only `variants` are taken.
    pub fn read(file: &Path, overrides: &[String], variants: &[String]) -> Checked<Self> {
        let text = std::fs::read_to_string(file)
            .map_err(|cause| Refusal::new(format!("cannot read {}: {cause}", file.display())))?;
        Self::of_text(text, file, overrides, variants)
    }

    /// As if `file` held `text`.
    pub fn of_text(text: String, file: &Path, overrides: &[String], variants: &[String]) -> Checked<Self> {
        let (mut root, all_overrides) = (Node::parse(&file.display().to_string(), text.clone())?, overrides.to_vec());
        let is_of = |keys: &[&str], text: &str| {
            keys.contains(&text.split(['.', '=']).next().unwrap_or_default().trim_matches([' ', '"', '\'']))
        };
        let (of_study, overrides): (Vec<_>, Vec<_>) =
            overrides.iter().cloned().partition(|text| is_of(&STUDY_KEYS, text));
        // `[select]` may name a key whose axis the overrides drop.
        let variants_of_file =
            root.get("variant").and_then(Node::entries).unwrap_or_default().iter().map(|entry| &entry.node);
        let of_file = variants_of_file.chain([&root]).filter_map(|table| Axis::read_all(table.get("sweep")).ok());
        let mut declared: Vec<_> = of_file.flatten().collect();
        apply_overrides(&mut root, &of_study)?;
        let [mut set, mut set_of_study] = [(); 2].map(|()| Node::empty(&root.place));
        apply_overrides(&mut set, &overrides)?;
        apply_overrides(&mut set_of_study, &of_study)?;
        let (figures, plotted) = read_figures(&Section::root(&root, file, &Resolved::default()))?;
        let slurm = SlurmSpec::read(&Section::root(&root, file, &Resolved::default()).table("slurm")?)?;
        let (set_sweep, [sweep, all_variants, select, ..]) =
            (set_of_study.take("sweep"), STUDY_KEYS.map(|key| root.take(key)));

        let (shared, mut tables) = (Axis::read_all(sweep.as_ref())?, read_variants(all_variants, &root)?);
        declared.extend(shared.clone());
        for (_, table) in &tables {
            declared.extend(Axis::read_all(table.get("sweep"))?);
        }
        let select = select
            .filter(|select| !select.is_unset())
            .map(|select| Select::read(&select, file, &declared))
            .transpose()?;
        let names: Vec<_> = tables.iter().filter_map(|(name, _)| name.as_deref()).collect();
        if let Some(unknown) = variants.iter().find(|name| !names.contains(&name.as_str())) {
            return Err(Refusal::new(format!("{} has no variant `{unknown}`", file.display())).suggest(unknown, &names));
        }
        tables.retain(|(name, _)| variants.is_empty() || name.as_ref().is_some_and(|name| variants.contains(name)));

        let mut runs = Vec::new();
        for (variant, mut table) in tables {
            let (own, mut axes) = (table.take("sweep"), shared.clone());
            axes.retain(|axis| !axis.is_set_by(&table));
            for later in [own, set_sweep.clone()].into_iter().flatten() {
                axes.retain(|axis| !axis.is_swept_by(&later));
                for new in Axis::read_all(Some(&later))? {
                    axes.retain(|axis| !new.0.iter().any(|key| axis.has(&key.path)));
                    axes.push(new);
                }
            }
            axes.retain(|axis| !axis.is_set_by(&set));
            let count = axes.iter().fold(1usize, |count, axis| count.saturating_mul(axis.length()));
            if count.saturating_add(runs.len()) > MAX_RUNS {
                return Err(Refusal::new(format!("{} makes more than {MAX_RUNS} runs", file.display()))
                    .help("sweep fewer values"));
            }
            let mut base = root.clone();
            merge(&mut base, table, &mut Vec::new());
            let base = Arc::new(base);
            let run = |index| RunSpec {
                variant: variant.clone(),
                point: point(&axes, index, select.as_ref()),
                last_settings: Vec::new(),
                base: base.clone(),
            };
            runs.extend((0..count).map(run));
        }
        let keys = runs.iter().flat_map(RunSpec::swept).map(|own| &own.key);
        let swept_keys = group_by(keys, |&key| key).into_iter().map(|keys| keys[0].clone()).collect();
        let (plotted_keys, sources) = (plotted.iter().map(|(key, _)| key.clone()).collect(), Sources::new());
        let study = Self {
            swept_keys,
            plotted_keys,
            runs,
            select,
            sources,
            figures,
            slurm,
            source: text,
            all_overrides,
            file: file.into(),
            overrides,
        };
        for (key, place) in plotted {
            let is_set = |run| study.shown_values(run).is_ok_and(|[_, own]| own.iter().any(|(own, _)| *own == key));
            if !declared.iter().flat_map(|axis| &axis.0).any(|swept| swept.name() == key)
                && !study.runs.iter().any(is_set)
            {
                let known = [Measure::names(), study.swept_keys.clone()].concat();
                let refusal =
                    place.refuse(format!("`{key}` is no column of the summary, and no key that this file sets"));
                return Err(refusal.suggest(&key, &Vec::from_iter(known.iter().map(String::as_str))));
            }
        }
        Ok(study)
    }

    /// All of a run's settings.
    pub fn settings(&self, run: &RunSpec) -> Checked<Node> {
        let (mut root, mut point) = (Node::clone(&run.base), Vec::from_iter(&run.point));
        // A new kind or model starts its table afresh, so it must come before the keys beside it.
        point.sort_by_key(|own| {
            (own.key.matches('.').count(), !own.key.ends_with(".kind") && !own.key.ends_with(".model"))
        });
        point.iter().for_each(|own| set_key(&mut root, &own.key, own.node.clone()));
        apply_overrides(&mut root, &self.overrides)?;
        // One from `--set` has just done that to keys that are still swept.
        for own in point {
            if root.at(&own.key).is_none() {
                set_key(&mut root, &own.key, own.node.clone());
            }
        }
        apply_overrides(&mut root, &run.last_settings)?;
        Ok(root)
    }

    /// The value that a run has for each key that any run sweeps, and for each that a figure names, if its settings give one.
    pub fn shown_values(&self, run: &RunSpec) -> Checked<[Vec<(String, toml::Value)>; 2]> {
        let settings = self.settings(run)?;
        let value = |key: &String| match run.point.iter().find(|own| own.key == *key) {
            Some(own) => Some((key.clone(), own.value.clone())),
            None => Some((key.clone(), settings.at(key)?.to_toml())),
        };
        Ok([&self.swept_keys, &self.plotted_keys].map(|keys| keys.iter().filter_map(value).collect()))
    }

    pub fn plan(&self, run: &RunSpec) -> Checked<Plan> {
        let of = |root: &Node, label: &str| {
            Plan::new(Experiment::read(root, &self.file, &self.sources)?, label, &self.sources)
        };
        let plan = || {
            let settings = self.settings(run)?;
            of(&choices::complete(&settings, &self.sources, |root| of(root, ""))?.unwrap_or(settings), &run.label())
        };
        plan().map_err(|refusal: Refusal| {
            if self.runs.len() > 1 { refusal.note(format!("in the run with {}", run.describe())) } else { refusal }
        })
    }

    pub fn file(&self) -> &Path {
        &self.file
    }
}

/// Each variant's name and table. Without any there is one, with no name, that changes nothing.
fn read_variants(tables: Option<Node>, root: &Node) -> Checked<Vec<(Option<String>, Node)>> {
    let misfit = |node: &Node| node.place.refuse("a variant is a table of settings").help("write `[variant.NAME]`");
    let tables = tables.filter(|tables| !tables.is_unset());
    let entries = tables
        .iter()
        .map(|tables| tables.entries().ok_or_else(|| misfit(tables)))
        .collect::<Checked<Vec<_>>>()?
        .concat();
    let mut variants = Vec::new();
    for entry in entries.into_iter().filter(|entry| !entry.node.is_unset()) {
        entry.node.entries().ok_or_else(|| misfit(&entry.node))?;
        if let Some(nested) = STUDY_KEYS[1..].iter().find_map(|key| entry.node.get(key)) {
            return Err(nested.place.refuse("this belongs at the top of the file, not within a variant"));
        }
        variants.push((Some(entry.key), entry.node));
    }
    if variants.is_empty() {
        variants.push((None, Node::empty(&root.place)));
    }
    Ok(variants)
}

/// Combination number `index`. The last axis changes fastest.
fn point(axes: &[Axis], mut index: usize, select: Option<&Select>) -> Vec<Coordinate> {
    let mut point = Vec::new();
    for axis in axes.iter().rev() {
        let is_selected = select.is_some_and(|select| select.over.iter().any(|path| axis.has(path)));
        let place = index % axis.length();
        index /= axis.length();
        point.extend(axis.0.iter().rev().map(|key| Coordinate {
            key: key.name(),
            value: key.values[place].to_toml(),
            is_selected,
            node: key.values[place].clone(),
        }));
    }
    point.reverse();
    point
}

impl Coordinate {
    pub fn text(&self) -> String {
        self.value.as_str().map_or_else(|| self.value.to_string(), String::from)
    }
}

impl RunSpec {
    /// Its swept keys, but for the seed.
    pub fn swept(&self) -> impl Iterator<Item = &Coordinate> + Clone {
        self.point.iter().filter(|own| own.key != "seed")
    }

    pub fn describe(&self) -> String {
        let variant = self.variant.iter().map(|name| format!("variant `{name}`"));
        variant
            .chain(self.point.iter().map(|own| format!("{} = {}", own.key, own.text())))
            .collect::<Vec<_>>()
            .join(", ")
    }

    /// What its folder's name starts with: only characters that every system and shell takes as they are.
    fn label(&self) -> String {
        let values =
            self.swept().map(|own| format!("{}{}", own.key.rsplit('.').next().unwrap_or_default(), own.text()));
        let text = self.variant.iter().cloned().chain(values).collect::<Vec<_>>().join("-");
        let words =
            text.split(|c: char| !c.is_ascii_alphanumeric() && !"_.".contains(c)).map(|word| word.trim_matches('.'));
        let label: String =
            words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-").chars().take(MAX_LABEL).collect();
        if label.is_empty() { label } else { label + "-" }
    }
}
