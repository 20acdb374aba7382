//! NumPy's `.npy` files, of any kind of number.

use std::io::Read;
use std::path::Path;

use anyhow::{Result, bail};
use ndarray::{ArrayD, ArrayViewD, Axis};
use ndarray_npy::{ViewElement, ViewNpyError, ViewNpyExt};

/// It is viewed in place, since a reader would first take as much memory as a damaged header claims.
pub struct Npy {
    /// Its bytes, aligned for any number.
    words: Vec<u64>,
    length: usize,
}

type Widen<'a> = dyn Fn(Option<usize>) -> ArrayD<f64> + Sync + 'a;

pub struct View<'a> {
    pub shape: Vec<usize>,
    widen: Box<Widen<'a>>,
}

impl Npy {
    pub fn read(path: &Path) -> Result<Self> {
        let mut file = std::fs::File::open(path)?;
        let length = file.metadata()?.len() as usize;
        let mut words = vec![0u64; length.div_ceil(8)];
        file.read_exact(&mut bytemuck::cast_slice_mut(&mut words)[..length])?;
        Ok(Self { words, length })
    }

    fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..self.length]
    }

    pub fn hash(&self) -> blake3::Hash {
        blake3::hash(self.bytes())
    }

    pub fn view(&self) -> Result<View<'_>> {
        macro_rules! first_of {
            ($($number:ty),*) => { None$(.or_else(|| self.view_as::<$number>(|number| number as f64)))* };
        }
        match first_of!(f32, i64, i32, i16, i8, u64, u32, u16, u8)
            .or_else(|| self.view_as::<f64>(f64::from))
            .or_else(|| self.view_as::<bool>(f64::from))
        {
            Some(Ok(view)) => Ok(view),
            Some(Err(cause)) => bail!("expected a NumPy array ({cause})"),
            None => {
                bail!(
                    "expected an array of float64, float32, integers or bool; words go into a table, and other numbers need `.astype(\"float32\")`"
                )
            }
        }
    }

    /// `None` if the elements are of another type.
    fn view_as<T: ViewElement + Copy + Sync + 'static>(
        &self,
        widen: fn(T) -> f64,
    ) -> Option<Result<View<'_>, ViewNpyError>> {
        let view = ArrayViewD::<T>::view_npy(self.bytes()).map(|view| View {
            shape: view.shape().into(),
            widen: Box::new(move |row| row.map_or(view.view(), |row| view.index_axis(Axis(0), row)).mapv(widen)),
        });
        Some(view).filter(|view| !matches!(view, Err(ViewNpyError::WrongDescriptor(_))))
    }
}

impl View<'_> {
    pub fn whole(&self) -> ArrayD<f64> {
        (self.widen)(None)
    }

    /// One entry along its first axis.
    pub fn row(&self, row: usize) -> ArrayD<f64> {
        (self.widen)(Some(row))
    }
}
