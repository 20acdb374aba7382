//! NumPy's `.npy` files.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use ndarray::{ArrayD, ArrayViewD, Dimension};
use ndarray_npy::{ViewElement, ViewNpyError, ViewNpyExt};

use super::bound::Bound;

/// An array of one or two dimensions, and the hash of its file.
pub fn read(path: &Path, bound: Bound) -> Result<(ArrayD<f64>, blake3::Hash)> {
    let bytes = std::fs::read(path)?;
    // Viewed in place, since a reader would first take as much memory as a damaged header claims.
    let mut words = vec![0u64; bytes.len().div_ceil(8)];
    let aligned = &mut bytemuck::cast_slice_mut(&mut words)[..bytes.len()];
    aligned.copy_from_slice(&bytes);
    let array = (view::<f64>(aligned, f64::from).or_else(|| view::<f32>(aligned, f64::from)))
        .or_else(|| view::<i64>(aligned, |number| number as f64))
        .or_else(|| view::<i32>(aligned, f64::from))
        .or_else(|| view::<u8>(aligned, f64::from))
        .or_else(|| view::<bool>(aligned, f64::from));
    let array = match array {
        Some(Ok(array)) => array,
        Some(Err(cause)) => bail!("expected a NumPy array ({cause})"),
        None => bail!("expected an array of float64, float32, int64, int32, uint8 or bool"),
    };
    ensure!((1..=2).contains(&array.ndim()), "expected an array of one or two dimensions, not {}", array.ndim());
    if let Some((index, number)) = array.indexed_iter().find(|(_, number)| !bound.allows(**number)) {
        bail!("entry {:?} is {number}, but must be {}", index.slice(), bound.wanted());
    }
    Ok((array, blake3::hash(&bytes)))
}

/// `None` if the elements are of another type.
fn view<T: ViewElement + Copy>(bytes: &[u8], widen: fn(T) -> f64) -> Option<Result<ArrayD<f64>, ViewNpyError>> {
    let array = ArrayViewD::<T>::view_npy(bytes).map(|view| view.mapv(widen));
    Some(array).filter(|array| !matches!(array, Err(ViewNpyError::WrongDescriptor(_))))
}
