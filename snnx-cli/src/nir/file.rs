//! A graph in the HDF5 layout that Python's `nir` reads.

use std::path::Path;

use anyhow::Result;
use ndarray::ArrayD;
use rust_hdf5::{H5File, H5Group};

const VERSION: &str = "1.0.0";

pub enum Field {
    Text(String),
    Shape(usize),
    Numbers(ArrayD<f64>),
    /// The weights of one delay, which are mostly zeros.
    Sparse(Box<dyn Fn() -> ArrayD<f64>>),
}

pub struct Node {
    pub name: String,
    pub kind: &'static str,
    pub fields: Vec<(&'static str, Field)>,
}

#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub edges: Vec<[String; 2]>,
    pub metadata: Vec<(&'static str, Field)>,
}

pub fn write(path: &Path, graph: &Graph) -> Result<()> {
    let file = H5File::options().no_locking().create(path)?;
    file.write_vlen_strings_nd("version", &[VERSION], &[])?;
    let top = file.create_group("node")?;
    write_field(&top, "type", &Field::Text("NIRGraph".into()))?;
    let ends = Vec::from_iter(graph.edges.as_flattened().iter().map(String::as_str));
    top.write_vlen_strings_nd("edges", &ends, &[graph.edges.len() as u64, 2])?;
    let (metadata, nodes) = (top.create_group("metadata")?, top.create_group("nodes")?);
    graph.metadata.iter().try_for_each(|(name, field)| write_field(&metadata, name, field))?;
    for node in &graph.nodes {
        let group = nodes.create_group(&node.name)?;
        write_field(&group, "type", &Field::Text(node.kind.into()))?;
        node.fields.iter().try_for_each(|(name, field)| write_field(&group, name, field))?;
    }
    Ok(file.close()?)
}

fn write_field(group: &H5Group, name: &str, field: &Field) -> Result<()> {
    let numbers = |array: &ArrayD<f64>, is_packed: bool| {
        let (shape, builder) =
            (Vec::from_iter(array.shape().iter().map(|&size| size as u64)), group.new_dataset::<f32>());
        let builder = if shape.is_empty() { builder.scalar() } else { builder.shape(&shape) };
        let dataset = if is_packed { builder.chunk(&shape).deflate(1) } else { builder }.create(name)?;
        dataset.write_raw(&Vec::from_iter(array.iter().map(|&value| value as f32)))
    };
    Ok(match field {
        Field::Text(text) => group.write_vlen_strings_nd(name, &[text], &[]).map(drop),
        Field::Shape(size) => group.new_dataset::<i64>().shape([1]).create(name)?.write_raw(&[*size as i64]),
        Field::Numbers(array) => numbers(array, false),
        Field::Sparse(make) => numbers(&make(), true),
    }?)
}
