//! Parquet tables.

use anyhow::{Result, bail, ensure};
use polars::prelude::{ArrowDataType, DataType, ParquetReader, SerReader};

use super::{Sheet, Use};

/// Dates, lists and the like are not even decoded, so that a table may have them beside its numbers and words.
fn is_plain(kind: &ArrowDataType) -> bool {
    use ArrowDataType::*;
    let is_integer = matches!(kind, Int8 | Int16 | Int32 | Int64 | UInt8 | UInt16 | UInt32 | UInt64);
    let is_text = matches!(kind, Utf8 | LargeUtf8 | Utf8View | BinaryView | Dictionary(..));
    is_integer || is_text || matches!(kind, Null | Boolean | Float16 | Float32 | Float64)
}

impl Sheet {
    pub fn of_parquet(bytes: &[u8]) -> Result<Self> {
        let mut reader = ParquetReader::new(std::io::Cursor::new(bytes));
        let (schema, mut sheet) = (reader.schema()?, Self { rows: reader.num_rows()?, ..Self::default() });
        let plain = schema.iter_values().filter(|field| is_plain(field.dtype())).map(|field| field.name.to_string());
        let frame = reader.with_columns(Some(plain.collect())).finish()?;
        ensure!(frame.width() == 0 || frame.height() == sheet.rows, "it is damaged");
        for field in schema.iter_values() {
            let column = frame.column(&field.name).ok();
            let numeric = column.filter(|own| own.dtype().is_primitive_numeric() || own.dtype().is_bool());
            match (sheet.add(&field.name)?, numeric, column) {
                (Use::Numbers(own), Some(column), _) => {
                    for part in column.cast(&DataType::Float64)?.f64()?.downcast_iter() {
                        sheet.numbers[own].cells.extend(part.iter().map(|cell| cell.copied().unwrap_or(f64::NAN)));
                    }
                }
                (Use::Numbers(own), ..) => {
                    sheet.numbers[own].fault = Some((0, format!("the type {:?} is no plain number", field.dtype())));
                }
                (Use::Words(own), Some(column), _) if column.dtype() == &DataType::Int64 => {
                    // A sample's number stands in thousands of rows, and is spelled once.
                    let words = &mut sheet.words[own].1;
                    let mut last = None;
                    for cell in column.i64()?.downcast_iter().flat_map(|part| part.iter()) {
                        match last.replace(cell) == Some(cell) {
                            true => words.codes.push(words.codes[words.codes.len() - 1]),
                            false => words.push(&cell.map(i64::to_string).unwrap_or_default()),
                        }
                    }
                }
                (Use::Words(own), _, Some(column)) => {
                    let words = &mut sheet.words[own].1;
                    for part in column.cast(&DataType::String)?.str()?.downcast_iter() {
                        part.iter().for_each(|cell| words.push(cell.unwrap_or_default().trim()));
                    }
                }
                (Use::Words(_), ..) => bail!("the column `{}` holds neither words nor numbers", field.name),
                (Use::Nothing, ..) => {}
            }
        }
        Ok(sheet)
    }
}
