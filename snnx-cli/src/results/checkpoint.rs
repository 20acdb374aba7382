//! Tensors in safetensors files: float64, shaped [source, target] or [neuron].

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};
use snnx_core::train::{Moments, Tensor, TensorSpec};

use super::{FORMAT_VERSION, check_format_version};

/// The one key of the metadata. With more, their order and so the file's bytes would vary.
const KEY: &str = "snnx";

#[derive(Serialize, Deserialize)]
struct Header {
    format_version: u32,
    #[serde(flatten)]
    stamp: Stamp,
    /// Of the tensors' bytes, in the order of their names.
    blake3: String,
}

/// When a checkpoint was taken.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Stamp {
    pub epoch: usize,
    pub best_epoch: usize,
}

fn moment_name(spec: &TensorSpec, moment: usize) -> String {
    format!("optimizer.{}.moment{}", spec.name, moment + 1)
}

fn shape<'a>(spec: &TensorSpec, tensor: &'a Tensor) -> &'a [usize] {
    &tensor.shape()[usize::from(spec.is_list)..]
}

fn checksum(views: &mut [(String, TensorView)]) -> String {
    views.sort_by(|a, b| a.0.cmp(&b.0));
    views.iter().fold(&mut blake3::Hasher::new(), |hasher, (_, view)| hasher.update(view.data())).finalize().to_string()
}

/// `moments` may be empty.
pub fn encode(
    specs: &[TensorSpec],
    parameters: &[Tensor],
    moments: &[Option<Moments>],
    stamp: Stamp,
) -> Result<Vec<u8>> {
    const { assert!(cfg!(target_endian = "little"), "safetensors files are little-endian") };
    let mut named: Vec<_> =
        specs.iter().zip(parameters).map(|(spec, tensor)| (spec.name.clone(), spec, tensor)).collect();
    for (spec, moments) in specs.iter().zip(moments) {
        named.extend(moments.iter().flatten().enumerate().map(|(k, moment)| (moment_name(spec, k), spec, moment)));
    }
    let mut views = Vec::new();
    for (name, spec, tensor) in named {
        let bytes = bytemuck::cast_slice(tensor.as_slice().expect("tensors are in standard layout"));
        views.push((name, TensorView::new(Dtype::F64, shape(spec, tensor).to_vec(), bytes)?));
    }
    let header = Header { format_version: FORMAT_VERSION, stamp, blake3: checksum(&mut views) };
    Ok(safetensors::serialize(views, Some(HashMap::from([(KEY.into(), serde_json::to_string(&header)?)])))?)
}

/// Overwrites `parameters` and `moments`, which have the right shapes already. `moments` may be empty.
pub fn decode(
    bytes: &[u8],
    specs: &[TensorSpec],
    parameters: &mut [Tensor],
    moments: &mut [Option<Moments>],
) -> Result<Stamp> {
    let metadata = SafeTensors::read_metadata(bytes)?.1;
    let header =
        metadata.metadata().as_ref().and_then(|metadata| metadata.get(KEY)).context("it has no snnx metadata")?;
    let header: Header = serde_json::from_str(header)?;
    check_format_version(header.format_version)?;
    let stored = SafeTensors::deserialize(bytes)?;
    ensure!(checksum(&mut stored.tensors()) == header.blake3, "its checksum is wrong");
    let fill = |name: &str, spec: &TensorSpec, tensor: &mut Tensor| {
        let view = stored.tensor(name)?;
        ensure!(
            view.dtype() == Dtype::F64 && view.shape() == shape(spec, tensor),
            "`{name}` has the wrong type or shape"
        );
        tensor.iter_mut().zip(view.data().as_chunks().0).for_each(|(value, &bytes)| *value = f64::from_le_bytes(bytes));
        Ok(())
    };
    specs.iter().zip(parameters).try_for_each(|(spec, tensor)| fill(&spec.name, spec, tensor))?;
    for (spec, moments) in specs.iter().zip(moments) {
        moments
            .iter_mut()
            .flatten()
            .enumerate()
            .try_for_each(|(k, moment)| fill(&moment_name(spec, k), spec, moment))?;
    }
    Ok(header.stamp)
}
