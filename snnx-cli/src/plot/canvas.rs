//! Lines, shapes and text at places in points, from the top left.

use std::fmt::Write;

use anyhow::{Result, anyhow};
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::Style;

/// Drawing units per point. plotters rounds to whole units, so they must be small.
const POINT: f64 = 20.0;
pub const FONT: &str = "DejaVu Sans";

pub struct Canvas<'a> {
    area: DrawingArea<SVGBackend<'a>, Shift>,
    /// Paths of many parts, which plotters would write as an element each. They lie below all else.
    ground: String,
}

fn units(point: [f64; 2]) -> (i32, i32) {
    ((point[0] * POINT).round() as i32, (point[1] * POINT).round() as i32)
}

/// The SVG of a drawing of that `size`.
pub fn draw(size: [f64; 2], paint: impl FnOnce(&mut Canvas) -> Result<()>) -> Result<String> {
    plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular())
        .map_err(|_| anyhow!("the built-in font is damaged"))?;
    let ((width, height), mut svg) = (units(size), String::new());
    let ground = {
        let area = SVGBackend::with_string(&mut svg, (width as u32, height as u32)).into_drawing_area();
        let mut canvas = Canvas { area, ground: String::new() };
        paint(&mut canvas)?;
        canvas.area.present()?;
        canvas.ground
    };
    // The view box keeps the units; the outer size becomes that on paper.
    let body = svg.split_once('>').map_or("", |(_, body)| body);
    Ok(format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{}pt\" height=\"{}pt\" viewBox=\"0 0 {width} {height}\" stroke-linejoin=\"round\">\n\
         <rect width=\"{width}\" height=\"{height}\" fill=\"#FFFFFF\"/>{ground}{}",
        size[0],
        size[1],
        body.replace(&format!("font-family=\"{FONT}\""), &format!("font-family=\"{FONT}, Verdana, sans-serif\""))
    ))
}

impl Canvas<'_> {
    pub fn line(&self, points: &[[f64; 2]], style: Style) -> Result<()> {
        let stroke = style.colour.stroke_width((style.width * POINT) as u32);
        for dash in dashed(points, style.dashes) {
            self.area.draw(&PathElement::new(Vec::from_iter(dash.into_iter().map(units)), stroke))?;
        }
        Ok(())
    }

    pub fn fill(&self, corners: &[[f64; 2]], colour: RGBColor, opacity: f64) -> Result<()> {
        Ok(self
            .area
            .draw(&Polygon::new(Vec::from_iter(corners.iter().copied().map(units)), colour.mix(opacity).filled()))?)
    }

    /// Filled, or an outline if the style is open.
    pub fn shape(&self, corners: &[[f64; 2]], style: Style) -> Result<()> {
        if !style.is_open {
            return self.fill(corners, style.colour, 1.0);
        }
        self.line(&[corners, &corners[..2]].concat(), Style { width: 0.8, ..style.solid() })
    }

    /// Rectangles by opposite corners.
    pub fn ground(
        &mut self,
        rectangles: impl Iterator<Item = [[f64; 2]; 2]>,
        RGBColor(red, green, blue): RGBColor,
        is_crisp: bool,
    ) {
        let rendering = if is_crisp { " shape-rendering=\"crispEdges\"" } else { "" };
        _ = write!(self.ground, "\n<path fill=\"#{red:02X}{green:02X}{blue:02X}\"{rendering} d=\"");
        for [from, to] in rectangles.map(|corners| corners.map(units)) {
            let (width, height) = ((to.0 - from.0).abs(), (to.1 - from.1).abs());
            _ = write!(self.ground, "M{} {}h{width}v{height}h-{width}z", from.0.min(to.0), from.1.min(to.1));
        }
        self.ground += "\"/>";
    }

    /// `at` is the middle of its height, and its start, middle or end. Turned, it reads upwards.
    pub fn text(
        &self,
        text: &str,
        at: [f64; 2],
        (size, colour): (f64, RGBColor),
        anchor: HPos,
        is_turned: bool,
    ) -> Result<()> {
        if text.is_empty() {
            return Ok(());
        }
        // plotters divides every size by 1.24 when it writes SVG.
        let font = (FONT, 1.24 * size * POINT).into_font().transform(if is_turned {
            FontTransform::Rotate270
        } else {
            FontTransform::None
        });
        Ok(self.area.draw(&Text::new(text, units(at), font.color(&colour).pos(Pos::new(anchor, VPos::Center))))?)
    }
}

/// The strokes of a line, given the lengths of strokes and gaps in turn.
fn dashed(points: &[[f64; 2]], pattern: &[f64]) -> Vec<Vec<[f64; 2]>> {
    let (Some(&first), Some(mut left)) = (points.first(), pattern.first().copied()) else {
        return vec![points.to_vec()];
    };
    let mut parts = vec![vec![first]];
    for pair in points.windows(2) {
        let (length, mut done) = ((pair[1][0] - pair[0][0]).hypot(pair[1][1] - pair[0][1]), 0.0);
        while length - done > left {
            done += left;
            let point = [0, 1].map(|k| pair[0][k] + (pair[1][k] - pair[0][k]) * done / length);
            parts.last_mut().into_iter().for_each(|part| part.push(point));
            left = pattern[parts.len() % pattern.len()];
            parts.push(vec![point]);
        }
        left -= length - done;
        parts.last_mut().into_iter().for_each(|part| part.push(pair[1]));
    }
    parts.into_iter().step_by(2).collect()
}
