//! A rate network through time.

use super::widened;
use crate::plot::{Axis, Figure, Panel, Shape, Style};
use crate::results::portrait::{Course, Portrait};

const POPULATIONS: usize = 6;
const TIME: &str = "Time (intervals)";

fn in_time(course: &Course, values: &[f32], first_tick: usize) -> Shape {
    let points = widened(values).enumerate().map(|(tick, value)| [(first_tick + tick) as f64 * course.dt, value]);
    Shape::Line(points.step_by(values.len().div_ceil(1000).max(1)).collect())
}

fn subject(course: &Course) -> String {
    if course.pattern.is_empty() { "the first pattern".into() } else { format!("the pattern “{}”", course.pattern) }
}

pub fn trajectory(portrait: &Portrait) -> Option<Figure> {
    let course = portrait.course.as_ref()?;
    let (population, target) = course.path.as_ref()?;
    let [first, second] = &course.populations.get(*population)?.1[..] else { return None };
    let mut panel = Panel::new(Axis::new("Activation of unit 0"), Axis::new("Activation of unit 1")).high(None);
    panel.add(
        Shape::Dots(target.iter().take(2000).map(|point| point.map(f64::from)).collect()),
        Style::series(1),
        "target",
    );
    panel.add(
        Shape::Line(widened(first).zip(widened(second)).map(Into::into).collect()),
        Style::series(0).thin(),
        "network",
    );
    panel.add(
        Shape::Points(vec![[f64::from(*first.first()?), f64::from(*second.first()?)]]),
        Style::BLACK.open(),
        "start",
    );
    Figure::new("trajectory", format!("The path of the two scored units in {}.", subject(course)), vec![panel], 1)
}

pub fn activity(portrait: &Portrait) -> Option<Figure> {
    let course = portrait
        .course
        .as_ref()
        .filter(|course| course.populations.iter().flat_map(|own| &own.1).any(|unit| unit.len() > 1))?;
    let panel = |(name, units): &(String, Vec<Vec<f32>>)| {
        let is_signed = units.iter().flatten().any(|&activation| activation < 0.0);
        let y = Axis::new("Activation").between(if is_signed { -1.06 } else { -0.03 }, 1.03);
        let mut panel = Panel::new(Axis::new(TIME).starting_at_zero(), y).titled(name).high(Some(95.0));
        for (index, unit) in units.iter().enumerate() {
            let (style, label) = if units.len() <= 4 {
                (Style::series(index), format!("unit {index}"))
            } else {
                (Style::series(7).solid().thin(), String::new())
            };
            panel.add(in_time(course, unit, 0), style, label);
        }
        panel
    };
    let moving =
        course.populations.iter().filter(|own| own.1.iter().any(|unit| unit.iter().any(|value| *value != unit[0])));
    let (name, what) =
        if course.settles { ("settling", "The minus phase of") } else { ("activity", "The units through") };
    let caption = format!("{what} {}, with up to 24 units of each population.", subject(course));
    Figure::new(name, caption, moving.take(POPULATIONS).map(panel).collect(), 3)
}

pub fn errors(portrait: &Portrait) -> Option<Figure> {
    let course = portrait.course.as_ref()?;
    let mut panel = Panel::new(Axis::new(TIME).starting_at_zero(), Axis::new("Length of the errors δ").log(true));
    let sizes = course.errors.iter().filter(|(_, sizes)| sizes.iter().any(|&size| size > 0.0)).take(POPULATIONS);
    sizes
        .enumerate()
        .for_each(|(index, (name, sizes))| _ = panel.add(in_time(course, sizes, 1), Style::series(index), name));
    let caption = format!("The size of the gradient as it goes back through time, in {}.", subject(course));
    Figure::new("gradient", caption, Vec::from_iter(Some(panel).filter(|panel| !panel.marks.is_empty())), 1)
}
