//! Figures, drawn from stored results only.

mod canvas;
mod learning_curve;

use std::path::Path;

use anyhow::Result;

use crate::results::Row;

pub fn draw_all(rows: &[Row], folder: &Path) -> Result<()> {
    let curves = learning_curve::curves(rows);
    canvas::save(&folder.join("learning-curve"), learning_curve::SIZE, |area| learning_curve::draw(area, &curves))
}
