//! Desired and obtained distributions, and images drawn from a network.

use std::collections::BTreeMap;

use super::parameters::histogram;
use super::{Example, widened};
use crate::plot::{Axis, Figure, Panel, Shape, Style};
use crate::results::portrait::Question;

/// The most answers that get a bar each, and the most variants.
const ANSWERS: usize = 16;
const VARIANTS: usize = 4;
/// The images in a row of a panel, and its rows.
const ACROSS: usize = 6;
const SAMPLED: &str = "drawn by its sampler";

/// A row for each variant, and a column for each input; or the other way round, if the variants are more.
pub fn distribution(examples: &[Example]) -> Option<Figure> {
    let is_shown = |own: &Question| {
        if own.bin.is_some() { own.mean.len() == 1 } else { own.answers.len() <= ANSWERS && own.mean.len() <= 1000 }
    };
    let examples = examples.iter().filter(|own| own.portrait.questions.first().is_some_and(is_shown));
    let examples = Vec::from_iter(examples.take(VARIANTS));
    let questions = examples.iter().map(|own| own.portrait.questions.len()).min()?;
    let mut cells =
        Vec::from_iter((0..examples.len()).flat_map(|example| (0..questions).map(move |question| [example, question])));
    if examples.len() > questions {
        cells.sort_by_key(|cell| cell[1]);
    }
    let panel = |[example, question]: [usize; 2]| {
        let (variant, question) = (&examples[example].variant, &examples[example].portrait.questions[question]);
        let title =
            [&variant[..], &question.name].into_iter().filter(|own| !own.is_empty()).collect::<Vec<_>>().join(": ");
        match question.bin {
            Some(bin) => density(question, bin),
            None if question.draws.is_empty() => average(question),
            None => bars(question),
        }
        .titled(title)
        .high(Some(80.0))
    };
    let caption = "The answers to the first inputs, from one run of each variant. A deterministic network has only one answer, whose units are shown.";
    let has_deterministic = examples.iter().any(|own| own.portrait.questions[0].draws.is_empty());
    let caption = if has_deterministic { caption } else { caption.split_inclusive('.').next()? };
    Figure::new("distribution", caption, cells.into_iter().map(panel).collect(), examples.len().max(questions))
}

/// Short states as their digits, and long ones by the units that are on.
fn name(values: &[f32]) -> String {
    let is_binary = values.iter().all(|value| [0.0, 1.0].contains(value));
    match values.len() <= 10 {
        true => Vec::from_iter(values.iter().map(f32::to_string)).join(if is_binary { "" } else { " " }),
        false => {
            Vec::from_iter((0..values.len()).filter(|&unit| values[unit] > 0.5).map(|unit| unit.to_string())).join(", ")
        }
    }
}

fn bar(place: usize, half: f64, height: f64) -> [[f64; 2]; 2] {
    [[place as f64 - half, 0.0], [place as f64 + half, height]]
}

fn bars(question: &Question) -> Panel {
    let names = question.answers.iter().map(|answer| name(&answer.values)).chain(["other".into()]);
    let label = if question.mean.len() <= 10 { "Answer" } else { "Units that are on" };
    let y = Axis::new("Probability").not_negative();
    let mut panel = Panel::new(
        Axis::of_names(label, names),
        if question.answers.len() <= 3 { y.between(0.0, 1.0) } else { y.starting_at_zero() },
    );
    let with_rest = |shares: Vec<f64>| {
        shares.iter().copied().chain([(1.0 - shares.iter().sum::<f64>()).max(0.0)]).enumerate().collect::<Vec<_>>()
    };
    let drawn = with_rest(question.answers.iter().map(|answer| answer.drawn).collect());
    panel.add(
        Shape::Bars(drawn.into_iter().map(|(place, share)| bar(place, 0.3, share)).collect()),
        Style::series(3),
        SAMPLED,
    );
    let desired = question.answers.iter().enumerate().map(|(place, answer)| bar(place, 0.38, answer.desired));
    panel.add(Shape::Bars(desired.collect()), Style::BLACK.open(), "desired");
    if let Some(obtained) = question.answers.iter().map(|answer| answer.obtained).collect() {
        panel.add(
            Shape::Points(with_rest(obtained).into_iter().map(|(place, share)| [place as f64, share]).collect()),
            Style::series(4),
            "at equilibrium",
        );
    }
    panel
}

fn average(question: &Question) -> Panel {
    let low = widened(&question.mean).fold(0.0, f64::min).floor();
    let mut panel = Panel::new(
        Axis::of_names("Unit", (0..question.mean.len()).map(|unit| unit.to_string())),
        Axis::new("Activation").between(low, 1.0),
    );
    panel.add(
        Shape::Bars(widened(&question.mean).enumerate().map(|(unit, mean)| bar(unit, 0.3, mean)).collect()),
        Style::series(7),
        "",
    );
    panel
}

fn density(question: &Question, bin: f64) -> Panel {
    let mut panel = Panel::new(
        Axis::new("Activation").between(-1.0, 1.0).at_numbers(&[-1.0, 0.0, 1.0]),
        Axis::new("Density").starting_at_zero(),
    );
    let (draws, reach) =
        (Vec::from_iter(question.draws.iter().flat_map(|draw| widened(draw))), (1.0 / bin - 1e-9).ceil());
    let cells = histogram(&draws, [-reach * bin, reach * bin], 2 * reach as usize);
    let bars = cells.iter().map(|&[from, to, count]| [[from, 0.0], [to, count / draws.len().max(1) as f64 / bin]]);
    panel.add(Shape::Cells(bars.collect()), Style::series(3), SAMPLED);
    let desired = |from: f64, to: f64| -> f64 {
        let is_within = |value: &f32| (from - 1e-6..to - 1e-6).contains(&f64::from(*value));
        question
            .answers
            .iter()
            .filter(|answer| answer.values.iter().all(is_within))
            .map(|answer| answer.desired / bin)
            .sum()
    };
    panel.add(
        Shape::Line(cells.iter().flat_map(|&[from, to, _]| [from, to].map(|x| [x, desired(from, to)])).collect()),
        Style::BLACK.thin(),
        "desired",
    );
    panel
}

/// For a network that generates square images.
pub fn samples(examples: &[Example]) -> Option<Figure> {
    let is_image = |own: &&Question| {
        !own.has_clamps
            && !own.draws.is_empty()
            && own.mean.len() >= 9
            && own.mean.len().isqrt().pow(2) == own.mean.len()
    };
    let shown = Vec::from_iter(
        examples
            .iter()
            .filter_map(|own| Some((&own.variant, own.portrait.questions.first().filter(is_image)?)))
            .take(VARIANTS),
    );
    let mut panels =
        vec![images(shown.first()?.1.answers.iter().map(|answer| &answer.values).collect()).titled("data")];
    let title = |variant: &String| if variant.is_empty() { "drawn".into() } else { format!("drawn: {variant}") };
    panels.extend(shown.iter().map(|(variant, own)| images(own.draws.iter().collect()).titled(title(variant))));
    Figure::new(
        "samples",
        "Images of the data, and the first that a trained network draws. Dark pixels are on.",
        panels,
        3,
    )
}

fn images(images: Vec<&Vec<f32>>) -> Panel {
    let side = images.first().map_or(1, |image| image.len().isqrt());
    let (step, mut by_shade) = (side as f64 * 1.3, BTreeMap::<u8, Vec<_>>::new());
    let extent = ACROSS as f64 * step - 0.3 * side as f64;
    let mut panel = Panel::new(Axis::hidden(0.0, extent), Axis::hidden(extent, 0.0)).high(None);
    for (index, image) in images.iter().take(ACROSS * ACROSS).enumerate() {
        let (corner, least) =
            ([index % ACROSS, index / ACROSS].map(|own| own as f64 * step), widened(image).fold(0.0, f64::min).floor());
        let shades = Vec::from_iter(
            widened(image).map(|value| (8.0 * (value - least) / (1.0 - least)).round() as u8).enumerate(),
        );
        for run in shades.chunks(side).flat_map(|row| row.chunk_by(|a, b| a.1 == b.1)) {
            let [x, y] = [corner[0] + (run[0].0 % side) as f64, corner[1] + (run[0].0 / side) as f64];
            by_shade.entry(run[0].1).or_default().push([[x, y], [x + run.len() as f64, y + 1.0]]);
        }
    }
    by_shade.into_iter().for_each(|(shade, cells)| {
        _ = panel.add(Shape::Cells(cells), Style::shade(0.12 + 0.11 * f64::from(shade)), "")
    });
    panel
}
