//! One drawing, saved as SVG, PDF and PNG.

use std::path::Path;

use anyhow::{Result, anyhow};
use plotters::coord::Shift;
use plotters::prelude::*;
use resvg::{tiny_skia, usvg};

use crate::results::write_whole;

pub type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

/// Drawing units per point. plotters rounds to whole units, so they must be small.
pub const POINT: u32 = 10;
const FONT: &str = "DejaVu Sans";
const PNG_DPI: f32 = 300.0;

pub fn text(points: f64) -> TextStyle<'static> {
    // plotters divides every size by 1.24 when it writes SVG.
    (FONT, 1.24 * points * f64::from(POINT)).into_font().color(&BLACK)
}

/// `size` is in points, and `stem` gets each extension.
pub fn save(stem: &Path, size: (u32, u32), draw: impl FnOnce(&Area) -> Result<()>) -> Result<()> {
    plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular())
        .map_err(|_| anyhow!("the built-in font is damaged"))?;
    let units = (size.0 * POINT, size.1 * POINT);
    let mut svg = String::new();
    {
        let area = SVGBackend::with_string(&mut svg, units).into_drawing_area();
        area.fill(&WHITE)?;
        draw(&area)?;
        area.present()?;
    }
    // The view box keeps the units; the outer size becomes that on paper.
    let svg = svg
        .replacen(
            &format!(r#"width="{}" height="{}""#, units.0, units.1),
            &format!(r#"width="{}pt" height="{}pt""#, size.0, size.1),
            1,
        )
        .replace(&format!(r#"font-family="{FONT}""#), &format!(r#"font-family="{FONT}, Verdana, sans-serif""#));
    write_whole(&stem.with_extension("svg"), svg.as_bytes())?;

    let mut options = usvg::Options { dpi: 72.0, ..usvg::Options::default() };
    options.fontdb_mut().load_font_data(dejavu::sans::regular().to_vec());
    let tree = usvg::Tree::from_str(&svg, &options)?;
    let pdf = svg2pdf::to_pdf(&tree, svg2pdf::ConversionOptions::default(), svg2pdf::PageOptions::default());
    write_whole(&stem.with_extension("pdf"), &pdf.map_err(|cause| anyhow!("cannot make a PDF: {cause}"))?)?;

    let scale = PNG_DPI / 72.0;
    let pixels = |points: u32| (points as f32 * scale) as u32;
    let mut pixmap = tiny_skia::Pixmap::new(pixels(size.0), pixels(size.1)).expect("a figure is not empty");
    resvg::render(&tree, tiny_skia::Transform::from_scale(scale, scale), &mut pixmap.as_mut());
    write_whole(&stem.with_extension("png"), &pixmap.encode_png()?)
}
