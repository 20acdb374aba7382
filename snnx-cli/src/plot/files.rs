//! A figure as SVG, PDF and PNG.

use anyhow::{Result, anyhow};
use resvg::{tiny_skia, usvg};

use super::{Figure, layout, text};

pub const EXTENSIONS: [&str; 3] = ["svg", "pdf", "png"];
const PNG_DPI: f64 = 300.0;

pub struct Drawing {
    /// In points.
    pub size: [f64; 2],
    /// By extension.
    pub files: [Vec<u8>; 3],
    /// The letters that no font has, and that PDF and PNG therefore lack.
    pub lacks: Vec<char>,
}

impl Figure {
    pub fn draw(&self) -> Result<Drawing> {
        let (svg, size) = layout::draw(self)?;
        let mut options = usvg::Options { dpi: 72.0, ..usvg::Options::default() };
        let (fonts, mut lacks) =
            (options.fontdb_mut(), Vec::from_iter(svg.chars().filter(|&own| !text::is_built_in(own))));
        fonts.load_font_data(dejavu::sans::regular().to_vec());
        if !lacks.is_empty() {
            fonts.load_system_fonts();
            let has = |letter: char, data: &[u8], index| {
                ab_glyph::FontRef::try_from_slice_and_index(data, index)
                    .is_ok_and(|font| ab_glyph::Font::glyph_id(&font, letter).0 != 0)
            };
            for face in fonts.faces() {
                fonts.with_face_data(face.id, |data, index| lacks.retain(|&letter| !has(letter, data, index)));
            }
        }
        let tree = usvg::Tree::from_str(&svg, &options)?;
        let pdf = svg2pdf::to_pdf(&tree, svg2pdf::ConversionOptions::default(), svg2pdf::PageOptions::default());
        let pdf = pdf.map_err(|cause| anyhow!("cannot make a PDF: {cause}"))?;

        let (scale, [width, height]) = ((PNG_DPI / 72.0) as f32, size.map(|points| (points * PNG_DPI / 72.0) as u32));
        let mut pixmap = tiny_skia::Pixmap::new(width, height).expect("a figure is not empty");
        resvg::render(&tree, tiny_skia::Transform::from_scale(scale, scale), &mut pixmap.as_mut());
        Ok(Drawing { files: [svg.into_bytes(), pdf, encode(&pixmap)?], size, lacks })
    }
}

/// With its resolution, so that it is placed at its true size.
fn encode(pixmap: &tiny_skia::Pixmap) -> Result<Vec<u8>> {
    let (mut bytes, per_metre) = (Vec::new(), (PNG_DPI / 0.0254).round() as u32);
    let mut encoder = png::Encoder::new(&mut bytes, pixmap.width(), pixmap.height());
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_pixel_dims(Some(png::PixelDimensions { xppu: per_metre, yppu: per_metre, unit: png::Unit::Meter }));
    let opaque = Vec::from_iter(pixmap.data().as_chunks().0.iter().map(|&[red, green, blue, _]| [red, green, blue]));
    encoder.write_header()?.write_image_data(opaque.as_flattened())?;
    Ok(bytes)
}
