//! A Parquet table that a run has written.

use anyhow::Result;
use polars::prelude::{DataFrame, DataType, ParquetReader, SerReader};

pub struct Stored(DataFrame);

impl Stored {
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        Ok(Self(ParquetReader::new(std::io::Cursor::new(bytes)).finish()?))
    }

    /// Empty if there is no such column of numbers.
    pub fn numbers(&self, name: &str) -> Vec<Option<f64>> {
        let read = || Some(self.0.column(name).ok()?.cast(&DataType::Float64).ok()?.f64().ok()?.iter().collect());
        read().unwrap_or_default()
    }

    /// By row, the numbers in some columns.
    pub fn rows(&self, names: &[String]) -> Vec<Vec<f32>> {
        let mut rows = vec![Vec::new(); self.0.height()];
        for name in names {
            rows.iter_mut().zip(self.numbers(name)).for_each(|(row, cell)| row.push(cell.unwrap_or(0.0) as f32));
        }
        rows
    }
}
