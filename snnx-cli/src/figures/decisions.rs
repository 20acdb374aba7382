//! Which class a network chooses: the confusion matrix, and the Yin-Yang map.

use std::collections::BTreeMap;

use snnx_core::data::yin_yang::{self, SIDE};

use super::Example;
use crate::plot::{Axis, Figure, Panel, Shape, Style};
use crate::results::portrait::Portrait;

/// The most classes that fit a journal column, and the most in any matrix.
const NARROW: usize = 12;
const CLASSES: usize = 200;

pub fn confusion(portrait: &Portrait) -> Option<Figure> {
    let Portrait { classes, confusion, split, .. } =
        Some(portrait).filter(|own| (1..=CLASSES).contains(&own.classes.len()))?;
    let tie = confusion.iter().any(|cell| cell.1.is_none()).then(|| "tie".to_owned());
    let x = Axis::of_names("Predicted class", classes.iter().cloned().chain(tie));
    let mut panel = Panel {
        shades: Some("Share of class (%)"),
        ..Panel::new(x, Axis::of_names("True class", classes.clone()).reversed()).high(None)
    };
    let (mut totals, mut texts) = (BTreeMap::new(), [Vec::new(), Vec::new()]);
    confusion.iter().for_each(|&(label, _, count)| *totals.entry(label).or_insert(0) += count);
    for &(label, prediction, count) in confusion {
        let ([x, y], share) =
            ([prediction.unwrap_or(classes.len()), label].map(|own| own as f64), count as f64 / totals[&label] as f64);
        panel.add(Shape::Cells(vec![[[x - 0.5, y - 0.5], [x + 0.5, y + 0.5]]]), Style::shade(share), "");
        texts[usize::from(share > 0.6)].push(([x, y], count.to_string()));
    }
    panel.add(Shape::Texts(texts), Style::BLACK, "");
    let caption = format!("The confusion of classes on the {split} split. Numbers are samples.");
    Figure::new("confusion", caption, vec![panel], 1).map(|figure| figure.wide(classes.len() > NARROW))
}

pub fn map(examples: &[Example]) -> Option<Figure> {
    let panel = |example: &Example| {
        let axis = |name| Axis::new(name).between(0.0, 1.0).at_numbers(&[0.0, 0.5, 1.0]);
        let (mut panel, Portrait { classes, plane, .. }) =
            (Panel::new(axis("x"), axis("y")).high(None).titled(&example.variant), &example.portrait);
        let cells = Vec::from_iter(yin_yang::cells().zip(plane));
        let runs = Vec::from_iter(cells.chunk_by(|a, b| a.0[1] == b.0[1] && a.1 == b.1));
        // Light, middling and dark, so that they differ in grey too.
        let kinds = classes
            .iter()
            .map(String::as_str)
            .zip([Style::series(1), Style::series(0), Style::BLACK])
            .zip((0..).map(Some));
        for ((name, style), class) in kinds.chain([(("tie", Style::FAINT), None)]) {
            let corner =
                |[column, row]: [usize; 2], shift: usize| [column, row].map(|own| (own + shift) as f64 / SIDE as f64);
            let own = Vec::from_iter(
                runs.iter()
                    .filter(|run| *run[0].1 == class)
                    .map(|run| [corner(run[0].0, 0), corner(run[run.len() - 1].0, 1)]),
            );
            let label = if own.is_empty() { "" } else { name };
            panel.add(Shape::Cells(own), style, label);
        }
        panel
    };
    let panels = examples.iter().filter(|example| !example.portrait.plane.is_empty()).map(panel).collect();
    Figure::new("decision-map", "The class that a trained network gives each point of the Yin-Yang figure.", panels, 4)
}
