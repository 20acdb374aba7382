//! Draws marks within a panel's axes, and their keys in the legend.

use anyhow::Result;
use plotters::style::text_anchor::HPos;
use plotters::style::{BLACK, WHITE};

use super::canvas::Canvas;
use super::scale::Scale;
use super::text::{self, SMALL};
use super::{Mark, Shape, Style};

const MARKER: f64 = 2.3;
pub const KEY_WIDTH: f64 = 20.0;

/// The area within a panel's axes.
pub struct Frame<'a> {
    pub scales: [Scale<'a>; 2],
    /// Its bottom left corner.
    pub origin: [f64; 2],
    pub size: [f64; 2],
}

pub fn corners([[left, top], [right, bottom]]: [[f64; 2]; 2]) -> [[f64; 2]; 4] {
    [[left, top], [right, top], [right, bottom], [left, bottom]]
}

fn marker(canvas: &Canvas, [x, y]: [f64; 2], style: Style, radius: f64) -> Result<()> {
    canvas.shape(&Vec::from_iter(style.outline().into_iter().map(|[dx, dy]| [x + radius * dx, y + radius * dy])), style)
}

impl Frame<'_> {
    pub fn at(&self, [x, y]: [f64; 2]) -> [f64; 2] {
        [self.origin[0] + x * self.size[0], self.origin[1] - y * self.size[1]]
    }

    fn place(&self, point: &[f64; 2]) -> Option<[f64; 2]> {
        Some(self.at([self.scales[0].share(point[0])?, self.scales[1].share(point[1])?]))
    }

    pub fn draw(&self, canvas: &mut Canvas, Mark { shape, style, .. }: &Mark) -> Result<()> {
        let (style, placed) =
            (*style, |points: &[[f64; 2]]| Vec::from_iter(points.iter().filter_map(|point| self.place(point))));
        // What reaches below a logarithmic axis ends at its edge.
        let floored = |point: &[f64; 2]| self.at([0, 1].map(|k| self.scales[k].share(point[k]).unwrap_or(0.0)));
        let pairs = |pairs: &[[[f64; 2]; 2]]| Vec::from_iter(pairs.iter().map(|pair| pair.each_ref().map(floored)));
        match shape {
            Shape::Line(points) if points.len() > 1 => canvas.line(&placed(points), style)?,
            Shape::Line(points) | Shape::Points(points) | Shape::Joined(points) => {
                if let Shape::Joined(_) = shape {
                    canvas.line(&placed(points), style)?;
                }
                placed(points).into_iter().try_for_each(|point| marker(canvas, point, style, MARKER))?;
            }
            Shape::Dots(points) => {
                for [x, y] in placed(points) {
                    canvas.fill(
                        &Vec::from_iter(
                            Style::BLACK.outline().into_iter().step_by(2).map(|[dx, dy]| [x + 1.2 * dx, y + 1.2 * dy]),
                        ),
                        style.colour,
                        0.45,
                    )?;
                }
            }
            Shape::Band(rows) => {
                let edge = |side: usize| rows.iter().map(move |row| floored(&[row[0], row[side]]));
                canvas.fill(&Vec::from_iter(edge(1).chain(edge(2).rev())), style.colour, 0.18)?;
            }
            Shape::Whiskers(ends) => {
                for [from, to] in pairs(ends).into_iter().filter(|[from, to]| from != to) {
                    let [dx, dy] = if from[0] == to[0] { [1.6, 0.0] } else { [0.0, 1.6] };
                    let cap = |[x, y]: [f64; 2]| [[x - dx, y - dy], [x + dx, y + dy], [x, y]];
                    canvas.line(&[&cap(from)[..], &[to], &cap(to)].concat(), style.solid().thin())?;
                }
            }
            Shape::Bars(bars) => pairs(bars).into_iter().try_for_each(|bar| canvas.shape(&corners(bar), style))?,
            Shape::Cells(cells) => canvas.ground(pairs(cells).into_iter(), style.colour, true),
            Shape::Strokes(points, height) => {
                let half = (self.scales[1].span(*height) * self.size[1]).clamp(0.7, 7.0) / 2.0;
                let stroke = |[x, y]: [f64; 2]| [[x - 0.25, y - half], [x + 0.25, y + half]];
                canvas.ground(placed(points).into_iter().map(stroke), style.colour, false);
            }
            Shape::Rules(places) => {
                for share in places.iter().filter_map(|&x| self.scales[0].share(x)) {
                    canvas.line(&[self.at([share, 0.0]), self.at([share, 1.0])], style.thin())?;
                }
            }
            Shape::Texts(texts) => {
                let room = self.scales[0].span(1.0) * self.size[0] - 1.0;
                let fits =
                    |&size: &f64| size < room && texts.iter().flatten().all(|(_, own)| text::width(own, size) < room);
                let Some(size) = [SMALL, 6.0, 5.0].into_iter().find(fits) else { return Ok(()) };
                for (texts, colour) in texts.iter().zip([BLACK, WHITE]) {
                    texts
                        .iter()
                        .try_for_each(|(at, own)| canvas.text(own, floored(at), (size, colour), HPos::Center, false))?;
                }
            }
        }
        Ok(())
    }
}

/// A mark's key, from the middle of its left edge.
pub fn draw_key(canvas: &Canvas, Mark { shape, style, .. }: &Mark, [x, y]: [f64; 2]) -> Result<()> {
    let middle = x + KEY_WIDTH / 2.0;
    match shape {
        Shape::Bars(_) | Shape::Cells(_) | Shape::Band(_) => {
            canvas.shape(&corners([[x + 8.0, y - 3.0], [x + KEY_WIDTH, y + 3.0]]), *style)
        }
        Shape::Rules(_) | Shape::Strokes(..) => canvas.line(&[[x + 16.0, y - 4.0], [x + 16.0, y + 4.0]], style.thin()),
        Shape::Line(points) if points.len() > 1 => canvas.line(&[[x, y], [x + KEY_WIDTH, y]], *style),
        Shape::Joined(_) => {
            canvas.line(&[[x, y], [x + KEY_WIDTH, y]], *style).and(marker(canvas, [middle, y], *style, MARKER))
        }
        Shape::Dots(_) => marker(canvas, [middle + 6.0, y], Style { marker: 0, ..*style }, 1.2),
        _ => marker(canvas, [middle + 6.0, y], *style, MARKER),
    }
}
