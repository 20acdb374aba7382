//! Figures, drawn from stored results only.

mod canvas;
mod learning_curve;

use std::path::Path;

use anyhow::Result;

use crate::results::Record;

pub fn draw_all(record: &Record, folder: &Path) -> Result<()> {
    canvas::save(&folder.join("learning-curve"), learning_curve::SIZE, |area| learning_curve::draw(area, record))
}
