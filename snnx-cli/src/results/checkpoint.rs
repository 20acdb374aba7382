//! Tensors in safetensors files: float64, shaped [source, target] or [neuron].

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, bail, ensure};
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
    /// A checksum of the stamp. The first files of format 1 have none.
    seal: Option<String>,
}

/// When a checkpoint was taken.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Stamp {
    pub epoch: usize,
    pub best_epoch: usize,
}

impl Stamp {
    fn seal(self, checksum: &str) -> String {
        blake3::hash(format!("{} {} {checksum}", self.epoch, self.best_epoch).as_bytes()).to_hex()[..16].into()
    }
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
    let blake3 = checksum(&mut views);
    let header = Header { format_version: FORMAT_VERSION, stamp, seal: Some(stamp.seal(&blake3)), blake3 };
    Ok(safetensors::serialize(views, Some(HashMap::from([(KEY.into(), serde_json::to_string(&header)?)])))?)
}

/// Only if it is whole.
fn open(bytes: &[u8]) -> Result<(SafeTensors<'_>, Header)> {
    let metadata = SafeTensors::read_metadata(bytes)?.1;
    let header =
        metadata.metadata().as_ref().and_then(|metadata| metadata.get(KEY)).context("it has no snnx metadata")?;
    let header: Header = serde_json::from_str(header)?;
    check_format_version(header.format_version)?;
    let stored = SafeTensors::deserialize(bytes)?;
    ensure!(checksum(&mut stored.tensors()) == header.blake3, "its checksum is wrong");
    ensure!(
        header.seal.as_ref().is_none_or(|seal| *seal == header.stamp.seal(&header.blake3)),
        "its header's checksum is wrong"
    );
    Ok((stored, header))
}

/// Each tensor but the optimisers', by name. A list has one row.
pub fn read_parameters(bytes: &[u8]) -> Result<BTreeMap<String, Tensor>> {
    let tensor = |(name, view): (String, TensorView)| {
        let ([columns] | [_, columns]) = *view.shape() else { bail!("`{name}` is no list or matrix") };
        let values = Vec::from_iter(view.data().as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes)));
        Ok((name, Tensor::from_shape_vec((values.len() / columns.max(1), columns), values)?))
    };
    open(bytes)?
        .0
        .tensors()
        .into_iter()
        .filter(|(name, _)| !name.ends_with(".moment1") && !name.ends_with(".moment2"))
        .map(tensor)
        .collect()
}

/// Overwrites `parameters` and `moments`, which have the right shapes already. `moments` may be empty.
pub fn decode(
    bytes: &[u8],
    specs: &[TensorSpec],
    parameters: &mut [Tensor],
    moments: &mut [Option<Moments>],
) -> Result<Stamp> {
    let (stored, header) = open(bytes)?;
    let fill = |name: &str, spec: &TensorSpec, tensor: &mut Tensor| {
        let view = stored.tensor(name)?;
        ensure!(
            view.dtype() == Dtype::F64 && view.shape() == shape(spec, tensor),
            "`{name}` has the wrong type or shape"
        );
        tensor.iter_mut().zip(view.data().as_chunks().0).for_each(|(value, &bytes)| *value = f64::from_le_bytes(bytes));
        Ok(())
    };
    // Release 0.2.0 kept no chains for a population that only some patterns clamp. Those start afresh.
    let is_stored = |spec: &TensorSpec| !spec.name.ends_with(".chains") || stored.tensor(&spec.name).is_ok();
    specs
        .iter()
        .zip(parameters)
        .filter(|(spec, _)| is_stored(spec))
        .try_for_each(|(spec, tensor)| fill(&spec.name, spec, tensor))?;
    for (spec, moments) in specs.iter().zip(moments) {
        moments
            .iter_mut()
            .flatten()
            .enumerate()
            .try_for_each(|(k, moment)| fill(&moment_name(spec, k), spec, moment))?;
    }
    Ok(header.stamp)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_checkpoint_may_lack_chains_and_nothing_else() {
        let spec = |name: &str| TensorSpec {
            name: name.into(),
            is_list: false,
            optimizer: None,
            range: (0.0, 1.0),
            epochs: None,
        };
        let [one, zero] = [Tensor::ones((1, 1)), Tensor::zeros((1, 1))];
        let bytes =
            encode(&[spec("a.chains")], std::slice::from_ref(&one), &[], Stamp { epoch: 1, best_epoch: 1 }).unwrap();
        let mut parameters = [zero.clone(), zero.clone()];
        decode(&bytes, &[spec("b.chains"), spec("a.chains")], &mut parameters, &mut []).unwrap();
        assert_eq!(parameters, [zero, one]);
        assert!(decode(&bytes, &[spec("b.weight")], &mut parameters, &mut []).is_err());
    }
}
