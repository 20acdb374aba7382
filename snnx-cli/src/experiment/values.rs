//! The first values of a tensor: weights, delays, a mask, or a model's parameter.

use anyhow::{bail, ensure};
use ndarray::{ArrayD, Dimension};
use rand::RngExt;
use rand_distr::StandardNormal;
use snnx_core::random::Stream;
use snnx_core::train::Tensor;

use super::bound::Bound;
use super::section::Section;
use super::tree::Node;
use crate::datasets::npy::Npy;
use crate::refusal::{Checked, Place};

const FORMS: &str = "a value is a number, `{ mean = 0, sd = 1 }`, `{ min = 0, max = 1 }`, a list or rows of numbers, or `{ file = \"w.npy\" }`; \
                     `--set` replaces it whole";

pub struct Values {
    form: Form,
    name: String,
    place: Place,
}

enum Form {
    Constant(f64),
    Normal { mean: f64, sd: f64 },
    Uniform { min: f64, max: f64 },
    Literal(ArrayD<f64>),
    File(ArrayD<f64>, blake3::Hash),
}

/// What there is a value for.
#[derive(Clone, Copy)]
pub enum Extent {
    Synapses(usize, usize),
    Sources(usize),
    Targets(usize),
    Neurons(usize),
}

impl Extent {
    fn shape(self) -> (usize, usize) {
        match self {
            Self::Synapses(sources, targets) => (sources, targets),
            Self::Sources(count) => (count, 1),
            Self::Targets(count) | Self::Neurons(count) => (1, count),
        }
    }
}

impl Values {
    /// `bound` holds for every number that is written out. Draws from a normal distribution may pass it.
    pub fn read(section: &Section, key: &str, bound: Bound, default: Option<f64>) -> Checked<Self> {
        let name = section.name(key);
        let form = match section.get(key) {
            Some(node) if node.entries().is_some() => read_table(&section.required_table(key)?, bound)?,
            Some(node) if node.list().is_some() => {
                let array = read_literal(node, &name, bound)?;
                let mut rows: Vec<toml::Value> = array.rows().into_iter().map(|row| row.to_vec().into()).collect();
                section.record(key, if array.ndim() == 1 { rows.remove(0) } else { rows.into() }, false);
                Form::Literal(array)
            }
            Some(node) if node.number().is_none() => {
                return Err(node.place.refuse(format!("{name} is no value")).help(FORMS));
            }
            _ => Form::Constant(match default {
                Some(default) if section.get(key).is_none() && !bound.allows(default) => {
                    let cause = format!("{name} is {default} by default, but must be {}", bound.wanted());
                    return Err(section.place.refuse(cause).help("set it"));
                }
                Some(default) => section.number_or(key, bound, default)?,
                None => section.number(key, bound)?.ok_or_else(|| section.missing(key).help(FORMS))?,
            }),
        };
        Ok(Self { form, name, place: section.place_of(key).clone() })
    }

    /// The hash of the file that they came from.
    pub fn contents(&self) -> Option<blake3::Hash> {
        if let Form::File(_, hash) = self.form { Some(hash) } else { None }
    }

    /// The number, if it is the same everywhere.
    pub fn constant(&self) -> Option<f64> {
        if let Form::Constant(value) = self.form { Some(value) } else { None }
    }

    pub fn is_random(&self) -> bool {
        matches!(self.form, Form::Normal { .. } | Form::Uniform { .. })
    }

    /// Draws them. Those from a normal distribution are clipped to `range`; a model's parameter is first drawn again,
    /// since the end of its range, such as a time constant of a microsecond, is rarely a value that works.
    pub fn draw(&self, extent: Extent, range: (f64, f64), mut random: Stream) -> Checked<Tensor> {
        let (shape, retries) = (extent.shape(), if let Extent::Neurons(_) = extent { 100 } else { 0 });
        Ok(match self.form {
            Form::Constant(value) => Tensor::from_elem(shape, value),
            Form::Normal { mean, sd } => Tensor::from_shape_simple_fn(shape, || {
                let mut draw = || mean + sd * random.sample::<f64, _>(StandardNormal);
                let within = (0..retries).map(|_| draw()).find(|value| (range.0..=range.1).contains(value));
                within.unwrap_or_else(|| draw().clamp(range.0, range.1))
            }),
            Form::Uniform { min, max } => {
                Tensor::from_shape_simple_fn(shape, || min + (max - min) * random.random::<f64>())
            }
            Form::Literal(ref array) | Form::File(ref array, _) => self.fit(array, extent)?,
        })
    }

    fn fit(&self, array: &ArrayD<f64>, extent: Extent) -> Checked<Tensor> {
        let (rows, columns) = extent.shape();
        if array.shape() == [rows, columns]
            || (array.shape() == [rows * columns] && !matches!(extent, Extent::Synapses(..)))
        {
            return Ok(
                Tensor::from_shape_vec((rows, columns), array.iter().copied().collect()).expect("the sizes agree")
            );
        }
        let list = |each| format!("give a list with a number for each {each}");
        let (wanted, help) = match extent {
            Extent::Synapses(..) => (
                format!("the projection is {rows} x {columns}"),
                "give a row for each source, with a number for each target".into(),
            ),
            Extent::Sources(count) => (format!("the projection has {count} sources"), list("source")),
            Extent::Targets(count) => (format!("the projection has {count} targets"), list("target")),
            Extent::Neurons(count) => (format!("the population has {count} neurons"), list("neuron")),
        };
        let found = match array.shape() {
            [count] => format!("a list of {count}"),
            sizes => sizes.iter().map(usize::to_string).collect::<Vec<_>>().join(" x "),
        };
        Err(self.place.refuse(format!("{} is {found}, but {wanted}", self.name)).help(help))
    }
}

fn read_table(table: &Section, bound: Bound) -> Checked<Form> {
    table.allow(&["mean", "sd", "min", "max", "file"])?;
    let mut keys: Vec<_> =
        table.node.and_then(Node::entries).unwrap_or_default().iter().map(|entry| &entry.key[..]).collect();
    keys.sort_unstable();
    match keys[..] {
        ["mean", "sd"] => Ok(Form::Normal {
            mean: table.required_number("mean", bound)?,
            sd: table.required_number("sd", Bound::NotNegative)?,
        }),
        ["max", "min"] => {
            let (min, max) = (table.required_number("min", bound)?, table.required_number("max", bound)?);
            if max < min {
                return Err(table.place_of("max").refuse("`max` is below `min`"));
            }
            Ok(Form::Uniform { min, max })
        }
        ["file"] => {
            let path = table.path("file")?.ok_or_else(|| table.missing("file"))?;
            read_file(&path, bound)
                .map(|(array, hash)| Form::File(array, hash))
                .map_err(|cause| table.place_of("file").refuse(format!("{}: {cause}", path.display())))
        }
        _ => Err(table.place.refuse("these keys make no value").help(FORMS)),
    }
}

fn read_file(path: &std::path::Path, bound: Bound) -> anyhow::Result<(ArrayD<f64>, blake3::Hash)> {
    let file = Npy::read(path)?;
    let array = file.view()?.whole();
    ensure!((1..=2).contains(&array.ndim()), "expected an array of one or two dimensions, not {}", array.ndim());
    if let Some((index, number)) = array.indexed_iter().find(|(_, number)| !bound.allows(**number)) {
        bail!("entry {:?} is {number}, but must be {}", index.slice(), bound.wanted());
    }
    Ok((array, file.hash()))
}

/// A list of numbers, or rows of them.
pub fn read_literal(node: &Node, name: &str, bound: Bound) -> Checked<ArrayD<f64>> {
    let rows = node.list().unwrap_or_default();
    let (mut items, mut shape) = (Vec::new(), vec![rows.len()]);
    shape.extend(rows.first().and_then(Node::list).map(<[Node]>::len));
    for row in rows {
        match (row.list(), shape.get(1)) {
            (None, None) => items.push(row),
            (Some(row), Some(&columns)) if row.len() == columns => items.extend(row),
            (Some(own), Some(columns)) => {
                return Err(row
                    .place
                    .refuse(format!("this row has {} numbers, but the first has {columns}", own.len())));
            }
            _ => return Err(row.place.refuse(format!("{name} mixes rows and numbers"))),
        }
    }
    let numbers =
        items.into_iter().map(|item| bound.read(item, &format!("each entry of {name}"))).collect::<Checked<_>>()?;
    Ok(ArrayD::from_shape_vec(shape, numbers).expect("all rows have one length"))
}
