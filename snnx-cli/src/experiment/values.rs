//! The first values of a projection's weights or delays.

use std::path::Path;

use ndarray::ArrayView2;
use ndarray_npy::{ViewNpyError, ViewNpyExt};
use rand::RngExt;
use rand_distr::StandardNormal;
use snnx_core::random::Stream;
use snnx_core::train::Tensor;

use super::section::{Bound, Section};
use super::tree::Node;
use crate::refusal::{Checked, Place};

const FORMS: &str = "a value is a number, `{ mean = 0, sd = 1 }`, `{ min = 0, max = 1 }`, rows of numbers, or `{ file = \"w.npy\" }`; \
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
    Literal(Tensor),
    File(Tensor, blake3::Hash),
}

impl Values {
    /// `bound` holds for every number that is written out. Draws from a normal distribution may pass it.
    pub fn read(section: &Section, key: &str, bound: Bound, default: Option<f64>) -> Checked<Self> {
        let name = section.name(key);
        let form = match section.get(key) {
            Some(node) if node.entries().is_some() => read_table(&section.required_table(key)?, bound)?,
            Some(node) if node.list().is_some() => {
                let tensor = read_rows(node, &name, bound)?;
                section.record(key, tensor.rows().into_iter().map(|row| row.to_vec()).collect::<Vec<_>>(), false);
                Form::Literal(tensor)
            }
            Some(node) if node.number().is_none() => {
                return Err(node.place.refuse(format!("{name} is no value")).help(FORMS));
            }
            _ => Form::Constant(match default {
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

    /// Draws them; those from a normal distribution are clipped to `range`.
    pub fn draw(&self, shape: (usize, usize), range: (f64, f64), mut random: Stream) -> Checked<Tensor> {
        Ok(match self.form {
            Form::Constant(value) => Tensor::from_elem(shape, value),
            Form::Normal { mean, sd } => Tensor::from_shape_simple_fn(shape, || {
                (mean + sd * random.sample::<f64, _>(StandardNormal)).clamp(range.0, range.1)
            }),
            Form::Uniform { min, max } => {
                Tensor::from_shape_simple_fn(shape, || min + (max - min) * random.random::<f64>())
            }
            Form::Literal(ref tensor) | Form::File(ref tensor, _) if tensor.dim() == shape => tensor.clone(),
            Form::Literal(ref tensor) | Form::File(ref tensor, _) => {
                let ((rows, columns), (sources, targets)) = (tensor.dim(), shape);
                let cause = format!("{} is {rows} x {columns}, but the projection is {sources} x {targets}", self.name);
                return Err(self.place.refuse(cause).help("give a row for each source, with a number for each target"));
            }
        })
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
            read_npy(&path, bound)
                .map_err(|cause| table.place_of("file").refuse(format!("{}: {cause}", path.display())))
        }
        _ => Err(table.place.refuse("these keys make no value").help(FORMS)),
    }
}

fn read_rows(node: &Node, name: &str, bound: Bound) -> Checked<Tensor> {
    let rows = node.list().unwrap_or_default();
    let columns = rows.first().and_then(Node::list).map_or(0, <[Node]>::len);
    let mut numbers = Vec::new();
    for row in rows {
        let items = row
            .list()
            .ok_or_else(|| row.place.refuse(format!("{name} must be a list of rows, one for each source")))?;
        if items.len() != columns {
            return Err(row.place.refuse(format!("this row has {} numbers, but the first has {columns}", items.len())));
        }
        for item in items {
            numbers.push(bound.read(item, &format!("each entry of {name}"))?);
        }
    }
    Ok(Tensor::from_shape_vec((rows.len(), columns), numbers).expect("all rows have one length"))
}

fn read_npy(path: &Path, bound: Bound) -> anyhow::Result<Form> {
    let bytes = std::fs::read(path)?;
    // Viewed in place, since a reader would first take as much memory as a damaged header claims.
    let mut words = vec![0u64; bytes.len().div_ceil(8)];
    let aligned = &mut bytemuck::cast_slice_mut(&mut words)[..bytes.len()];
    aligned.copy_from_slice(&bytes);
    let or_else = |result: Result<Tensor, ViewNpyError>, next: &dyn Fn() -> Result<Tensor, ViewNpyError>| match result {
        Err(ViewNpyError::WrongDescriptor(_)) => next(),
        other => other,
    };
    let tensor = ArrayView2::<f64>::view_npy(aligned).map(|view| view.to_owned());
    let tensor = or_else(tensor, &|| Ok(ArrayView2::<f32>::view_npy(aligned)?.mapv(f64::from)));
    let tensor = or_else(tensor, &|| Ok(ArrayView2::<i64>::view_npy(aligned)?.mapv(|number| number as f64)))
        .map_err(|cause| anyhow::anyhow!("expected a two-dimensional array of float64, float32 or int64 ({cause})"))?;
    if let Some(((row, column), number)) = tensor.indexed_iter().find(|(_, number)| !bound.allows(**number)) {
        anyhow::bail!("entry [{row}, {column}] is {number}, but must be {}", bound.wanted());
    }
    Ok(Form::File(tensor.as_standard_layout().into_owned(), blake3::hash(&bytes)))
}
