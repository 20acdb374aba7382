//! `snnx data`

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Args, Subcommand};
use indicatif::HumanCount;
use snnx_core::data::{Dataset, Sample, Spikes};

use super::columns;
use crate::datasets::{self, Loaded, Needs, heidelberg};
use crate::experiment::{Study, number};
use crate::figures::dataset::{self, Census};
use crate::refusal::Refusal;
use crate::results::SPLITS;
use crate::results::events::Events;
use crate::whole::write_with;

/// The samples that are converted at once.
const BATCH: usize = 64;

#[derive(Subcommand)]
pub enum Action {
    /// Download a named set into the cache folder, unless it is there
    Fetch(Source),
    /// Count a set's samples, classes, channels and spikes, and draw it
    Describe {
        #[command(flatten)]
        source: Source,

        /// The folder for the picture [default: results/data-<the source's name>]
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
    },
    /// Write a set's spikes in another format
    Convert {
        #[command(flatten)]
        source: Source,

        /// The file to make: .parquet, .csv, .tsv or .h5
        to: PathBuf,

        /// The split to take
        #[arg(long, default_value = "train", value_parser = SPLITS)]
        split: String,
    },
}

#[derive(Args)]
pub struct Source {
    /// A named set such as shd, a data file, or an experiment
    source: PathBuf,

    /// A setting, as in --set dataset.time_unit=s; repeatable
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

impl Source {
    /// Unless it `is_encoded`, values stay values.
    fn load(&self, is_encoded: bool) -> Result<Loaded> {
        let (path, text) = (&self.source, toml::Value::from(self.source.to_string_lossy().as_ref()));
        let study = match path.extension() {
            Some(extension) if extension == "toml" => Study::read(path, &self.set, &[])?,
            Some(_) => Study::of_text(
                format!("dataset = {{ kind = \"files\", train = {text} }}"),
                Path::new("SOURCE"),
                &self.set,
                &[],
            )?,
            None => Study::of_text(format!("dataset.kind = {text}"), Path::new("SOURCE"), &self.set, &[])?,
        };
        let (mut spec, duration, dt) = study.dataset()?;
        spec.needs_labels = false;
        let sets_validation = self.set.iter().any(|setting| setting.contains("validation"));
        if path.extension().is_none()
            && !sets_validation
            && matches!(spec.source, crate::experiment::DataSource::Official(_))
        {
            spec.validation = crate::experiment::Validation::Given;
        }
        let load = if is_encoded { datasets::load } else { datasets::gather };
        let loaded = load(&spec, &Needs { duration, dt, ..Needs::default() }, &study.sources)?;
        loaded.notes.iter().for_each(|note| say!("note: {note}"));
        Ok(loaded)
    }
}

fn splits(dataset: &Dataset) -> impl Iterator<Item = (&str, &[Sample])> {
    SPLITS
        .into_iter()
        .zip([&dataset.train[..], &dataset.validation, &dataset.test])
        .filter(|(_, samples)| !samples.is_empty())
}

pub fn execute(action: &Action) -> Result<String> {
    match action {
        Action::Fetch(source) => {
            let dataset = source.load(false)?.dataset;
            Ok(columns(&Vec::from_iter(
                splits(&dataset).map(|(name, samples)| vec![name.into(), format!("{} samples", samples.len())]),
            )))
        }
        Action::Describe { source, out } => {
            let stem = source.source.file_prefix().unwrap_or_default().to_string_lossy();
            describe(
                &source.load(false)?.dataset,
                &out.clone().unwrap_or_else(|| Path::new("results").join(format!("data-{stem}"))),
            )
        }
        Action::Convert { source, to, split } => convert(source, split, to),
    }
}

fn describe(dataset: &Dataset, out: &Path) -> Result<String> {
    let censuses = Vec::from_iter(splits(dataset).map(|(name, samples)| (name, Census::of(samples, dataset))));
    let mut rows = vec![
        ["split", "samples", "classes", "speakers", "spikes", "spikes in a sample", "last spike (ms)"]
            .map(String::from)
            .to_vec(),
    ];
    for ((name, census), (_, samples)) in censuses.iter().zip(splits(dataset)) {
        let span = |sorted: &[f64]| {
            let [least, median, most] =
                [0, sorted.len() / 2, sorted.len() - 1].map(|place| number((sorted[place] * 1e3).round() / 1e3));
            format!("{least} to {most}, median {median}")
        };
        let row = rows.push_mut(vec![name.to_string(), samples.len().to_string()]);
        row.push(census.by_class.iter().filter(|&&count| count > 0).count().to_string());
        row.push(BTreeSet::from_iter(samples.iter().filter_map(|sample| sample.speaker)).len().to_string());
        row.extend([
            HumanCount(census.spikes.iter().sum::<f64>() as u64).to_string(),
            span(&census.spikes),
            span(&census.ends),
        ]);
    }
    rows.iter_mut().filter(|_| !dataset.pools.is_empty()).for_each(|row| row.truncate(4));
    let mut facts =
        Vec::from_iter(dataset.pools.iter().map(|pool| vec![pool.name.clone(), format!("{} values", pool.size)]));
    facts.extend(dataset.pools.is_empty().then(|| vec!["channels".into(), dataset.channels.to_string()]));
    let names =
        if dataset.class_names.is_empty() { String::new() } else { format!(" ({})", dataset.class_names.join(", ")) };
    facts.push(vec!["classes".into(), format!("{}{names}", dataset.classes)]);
    for (extension, bytes) in crate::plot::EXTENSIONS.iter().zip(dataset::figure(dataset, &censuses).draw()?.files) {
        crate::whole::write_whole(&out.join("dataset").with_extension(extension), &bytes)?;
    }
    say!("its picture is {}", out.join("dataset.png").display());
    Ok(format!("{}\n{}", columns(&rows), columns(&facts)))
}

fn convert(source: &Source, split: &str, to: &Path) -> Result<String> {
    let extension = to.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    if !["parquet", "csv", "tsv", "h5", "hdf5"].contains(&&extension[..]) {
        return Err(Refusal::new(format!("cannot tell the format of {}", to.display()))
            .help("end it in .parquet, .csv, .tsv or .h5")
            .into());
    }
    super::new::check_is_new(to)?;
    let Loaded { dataset, shape, .. } = source.load(true)?;
    let (_, samples) = splits(&dataset)
        .find(|own| own.0 == split)
        .ok_or_else(|| Refusal::new(format!("there is no {split} split")))?;
    if extension.starts_with('h') {
        write_with(to, |part| heidelberg::write(part.path(), samples, &dataset.class_names, dataset.classes > 0))?;
    } else {
        let spikes = |sample: &Sample| {
            let mut spikes = Spikes::default();
            sample.append_to(&mut spikes);
            spikes
        };
        let labels = (dataset.classes > 0).then_some(if shape.has_words { &dataset.class_names[..] } else { &[] });
        Events { samples, labels }
            .write(to, samples.chunks(BATCH).map(|batch| Ok(batch.iter().map(spikes).collect())))?;
    }
    Ok(format!("{} samples are in {}\n", samples.len(), to.display()))
}
