//! Places the legend, the panels and their axes, with margins from the widths of their texts.

use anyhow::Result;
use plotters::style::BLACK;
use plotters::style::text_anchor::HPos;

use super::canvas::{self, Canvas};
use super::marks::{Frame, KEY_WIDTH, corners, draw_key};
use super::scale::Scale;
use super::text::{NORMAL, SMALL, fit, width};
use super::{Figure, Mark, Panel, Style, WIDTHS};

const EDGE: f64 = 3.0;
const TICK: f64 = 2.5;
/// The heights of a line of small text, and of a label or a title.
const LINE: f64 = 10.0;
const LABEL: f64 = 13.0;
/// What a bar of shades takes beside its panel.
const BAR: f64 = 44.0;
/// The most that the names along `y` may take, and those along `x` when they are turned.
const NAMES: f64 = 110.0;
const TURNED: f64 = 70.0;

/// A panel's scales and the room that it needs around them.
struct Plan<'a> {
    scales: [Scale<'a>; 2],
    /// For the labels of the ticks, along `x` and `y`.
    room: [f64; 2],
    is_turned: bool,
}

impl<'a> Plan<'a> {
    fn new(panel: &'a Panel, cell: f64) -> Self {
        let scales = [(0, &panel.x), (1, &panel.y)]
            .map(|(along, axis)| axis.settle(panel.marks.iter().flat_map(|mark| mark.shape.values(along))));
        let labels = scales[1].ticks(panel.height.unwrap_or(cell), |_| SMALL);
        let left = labels
            .iter()
            .map(|(_, label)| width(label, SMALL))
            .fold(scales[1].widest(), f64::max)
            .min(NAMES.min(0.42 * cell));
        let each = (cell - left - 2.0 * LABEL - panel.shades.map_or(0.0, |_| BAR)) / scales[0].names().max(1) as f64;
        let is_turned = panel.x.has_names && scales[0].widest() + 2.0 > each;
        Self { room: [if is_turned { scales[0].widest().min(TURNED) } else { SMALL }, left], scales, is_turned }
    }

    /// Below the panel, or to its left.
    fn margin(&self, along: usize) -> f64 {
        let axis = self.scales[along].axis;
        if axis.is_hidden {
            EDGE
        } else {
            TICK + 3.0 + self.room[along] + if axis.label.is_empty() { EDGE } else { LABEL + 2.0 }
        }
    }
}

/// The SVG, and its size.
pub fn draw(figure: &Figure) -> Result<(String, [f64; 2])> {
    let total = WIDTHS[usize::from(figure.is_wide)];
    let (columns, cell) = (figure.columns, (total - EDGE) / figure.columns as f64);
    let (legend, mut top) = place_legend(figure, total);
    let plans = Vec::from_iter(figure.panels.iter().map(|panel| Plan::new(panel, cell)));
    let widest =
        |column: usize| plans.iter().skip(column).step_by(columns).map(|plan| plan.margin(1)).fold(0.0, f64::max);
    let lefts = Vec::from_iter((0..columns).map(widest));
    let has_heads = figure.panels.len() > 1 || !figure.panels[0].title.is_empty();

    let (mut plans, mut placed) = (plans.into_iter(), Vec::new());
    for panels in figure.panels.chunks(columns) {
        let (head, mut bottom) = (top + EDGE, top);
        top += if has_heads { LABEL + 6.0 } else { 6.0 };
        for (column, (panel, plan)) in panels.iter().zip(&mut plans).enumerate() {
            // The last label along `x` reaches past its axis.
            let (left, right) = (column as f64 * cell + EDGE, if panel.shades.is_some() { BAR } else { 12.0 });
            let room = cell - lefts[column] - right;
            let size = [room, panel.height.unwrap_or(room)];
            bottom = bottom.max(top + size[1] + plan.margin(0));
            let Plan { scales, room, is_turned } = plan;
            placed.push((
                Frame { scales, origin: [left + lefts[column], top + size[1]], size },
                room,
                is_turned,
                [left, head],
            ));
        }
        top = bottom + EDGE;
    }
    let size = [total, top.ceil()];
    let svg = canvas::draw(size, |canvas| {
        for (mark, label, [x, y]) in &legend {
            draw_key(canvas, mark, [*x, *y])?;
            canvas.text(label, [x + KEY_WIDTH + 3.0, *y], (SMALL, BLACK), HPos::Left, false)?;
        }
        for (index, (panel, (frame, room, is_turned, [left, head]))) in figure.panels.iter().zip(&placed).enumerate() {
            panel.marks.iter().try_for_each(|mark| frame.draw(canvas, mark))?;
            (0..2).try_for_each(|along| draw_axis(canvas, frame, along, room[along], *is_turned))?;
            panel.shades.into_iter().try_for_each(|label| draw_shades(canvas, frame, label))?;
            let (mut start, middle) = (frame.origin[0], head + LABEL / 2.0 - 1.0);
            if figure.panels.len() > 1 {
                let letter = format!("({})", char::from(b'a' + (index % 26) as u8).to_string().repeat(1 + index / 26));
                canvas.text(&letter, [*left, middle], (NORMAL + 1.0, BLACK), HPos::Left, false)?;
                start = start.max(left + width(&letter, NORMAL + 1.0) + 4.0);
            }
            canvas.text(
                &fit(&panel.title, NORMAL, left + cell - start - 4.0),
                [start, middle],
                (NORMAL, BLACK),
                HPos::Left,
                false,
            )?;
        }
        Ok(())
    })?;
    Ok((svg, size))
}

type Entry<'a> = (&'a Mark, String, [f64; 2]);

/// Each distinct label above the panels, in one centred line or else in columns. Also the height that they take.
fn place_legend(figure: &Figure, total: f64) -> (Vec<Entry<'_>>, f64) {
    let mut entries: Vec<Entry> = Vec::new();
    for mark in figure.panels.iter().flat_map(|panel| &panel.marks).filter(|mark| !mark.label.is_empty()) {
        if !entries.iter().any(|(own, ..)| own.label == mark.label && own.style.colour == mark.style.colour) {
            entries.push((mark, fit(&mark.label, SMALL, total - KEY_WIDTH - 6.0 * EDGE), [0.0; 2]));
        }
    }
    let widths = Vec::from_iter(entries.iter().map(|(_, label, _)| KEY_WIDTH + 12.0 + width(label, SMALL)));
    let by_column = |columns: usize| {
        Vec::from_iter((0..columns).map(|own| widths.iter().skip(own).step_by(columns).copied().fold(0.0, f64::max)))
    };
    let most = (1..=widths.len()).rfind(|&columns| by_column(columns).iter().sum::<f64>() <= total).unwrap_or(1);
    let rows = widths.len().div_ceil(most);
    let even = widths.len().div_ceil(rows.max(1)).max(1);
    let widths =
        Some(by_column(even)).filter(|own| own.iter().sum::<f64>() <= total).unwrap_or_else(|| by_column(most));
    let start = ((total - widths.iter().sum::<f64>() + 9.0) / 2.0).max(EDGE);
    for (index, (.., at)) in entries.iter_mut().enumerate() {
        *at = [
            start + widths[..index % widths.len()].iter().sum::<f64>(),
            EDGE + LINE * ((index / widths.len()) as f64 + 0.5),
        ];
    }
    (entries, if rows == 0 { 0.0 } else { EDGE + LINE * rows as f64 })
}

fn draw_axis(canvas: &Canvas, frame: &Frame, along: usize, room: f64, turns_x: bool) -> Result<()> {
    let (scale, is_x, line) = (&frame.scales[along], along == 0, Style::BLACK.thin());
    if scale.axis.is_hidden {
        return Ok(());
    }
    // A place along the axis, and a distance outside it.
    let at = |share: f64, out: f64| match is_x {
        true => [frame.at([share, 0.0])[0], frame.origin[1] + out],
        false => [frame.origin[0] - out, frame.at([0.0, share])[1]],
    };
    let is_lengthwise = is_x && !turns_x;
    canvas.line(&[at(0.0, 0.0), at(1.0, 0.0)], line)?;
    for (share, label) in
        scale.ticks(frame.size[along], |label| if is_lengthwise { width(label, SMALL) } else { SMALL })
    {
        canvas.line(&[at(share, 0.0), at(share, TICK)], line)?;
        match is_lengthwise {
            true => canvas.text(
                &fit(&label, SMALL, frame.size[0]),
                at(share, TICK + 2.0 + SMALL / 2.0),
                (SMALL, BLACK),
                HPos::Center,
                false,
            )?,
            false => canvas.text(
                &fit(&label, SMALL, room + 1.0),
                at(share, TICK + 2.0),
                (SMALL, BLACK),
                HPos::Right,
                is_x,
            )?,
        }
    }
    let label = fit(&scale.axis.label, NORMAL, frame.size[along] + 2.0 * LINE);
    canvas.text(&label, at(0.5, TICK + 4.0 + room + LABEL / 2.0), (NORMAL, BLACK), HPos::Center, !is_x)
}

fn draw_shades(canvas: &mut Canvas, frame: &Frame, label: &str) -> Result<()> {
    const STEPS: u8 = 40;
    let at = |out: f64, share: f64| [frame.origin[0] + frame.size[0] + out, frame.at([0.0, share])[1]];
    for [from, to] in (0..STEPS).map(|step| [step, step + 1].map(|own| f64::from(own) / f64::from(STEPS))) {
        canvas.ground([[at(6.0, from), at(12.0, to)]].into_iter(), Style::shade((from + to) / 2.0).colour, true);
    }
    let edge = corners([at(6.0, 0.0), at(12.0, 1.0)]);
    canvas.line(&[&edge[..], &edge[..2]].concat(), Style::BLACK.thin())?;
    for (share, text) in [(0.0, "0"), (0.5, "50"), (1.0, "100")] {
        canvas.text(text, at(14.0, share), (SMALL, BLACK), HPos::Left, false)?;
    }
    canvas.text(&fit(label, NORMAL, frame.size[1] + LINE), at(33.0, 0.5), (NORMAL, BLACK), HPos::Center, true)
}
