//! Lesions, and the memory task.

use super::series::{Series, axes, describe, remark, series};
use crate::experiment::{BASE_RATE, Recalled};
use crate::plot::{Axis, Figure, Panel, Shape, Style};
use crate::results::{Damage, Row, Spread, group_by};

const SETTINGS: usize = 4;

pub fn damage(rows: &[&Row]) -> Option<Figure> {
    let keys = axes(rows);
    let rows = Vec::from_iter(rows.iter().copied().filter(|row| !row.damage.is_empty() && !row.record.is_regression));
    let (settings, mut panels) = (series(&rows, |row| describe(row, &keys)), Vec::new());
    for same in group_by(rows.iter().flat_map(|row| &row.damage), |mask| &mask.kind) {
        let (kind, split) = (&same[0].kind, &same[0].split);
        let panel = |label: &str| {
            Panel::new(Axis::new(format!("Lost {kind} (%)")), Axis::new(label).between(-3.0, 103.0).percent())
        };
        let points = |own: &Series, figure: &dyn Fn(&Damage) -> Option<f64>| {
            let masks = own.rows.iter().flat_map(|row| &row.damage).filter(|mask| mask.kind == *kind);
            let point = |level: Vec<&Damage>| {
                Some((100.0 * level[0].share, Spread::of(level.iter().filter_map(|mask| Some(100.0 * figure(mask)?)))?))
            };
            group_by(masks, |mask| mask.share.to_bits()).into_iter().filter_map(point).collect()
        };
        let accuracy = panels.push_mut(panel(&format!("Accuracy, {split} split (%)")));
        // Alone, it would share its look with a kind of answer.
        let style = |own: &Series| if settings.len() == 1 { Style::series(7) } else { own.style };
        settings.iter().for_each(|own| {
            Series { rows: Vec::new(), label: own.label.clone(), style: style(own) }.plot(
                accuracy,
                points(own, &|mask| Some(mask.accuracy)),
                true,
            )
        });
        for own in settings.iter().rev().take(SETTINGS).rev().filter(|_| !same[0].naming.is_empty()) {
            let answers = panels.push_mut(panel("Answers in naming (%)").titled(&own.label));
            for (index, (answer, _)) in same[0].naming.iter().enumerate() {
                let style = Style::series(index + if settings.len() > 1 { 3 } else { 0 });
                Series { rows: Vec::new(), label: answer.replace('_', "-"), style }.plot(
                    answers,
                    points(own, &|mask| Some(mask.naming.get(index)?.1)),
                    true,
                );
            }
        }
    }
    let caption = format!(
        "The trained networks under damage: the mean and the standard deviation over seeds and lesions.{}",
        remark(&settings)
    );
    Figure::new("damage", caption, panels, 3)
}

pub fn recall(rows: &[&Row]) -> Option<Figure> {
    let keys = axes(rows);
    let panel = |setting: Vec<&Row>| {
        let all = || setting.iter().flat_map(|row| &row.recall);
        let eases = Vec::from_iter(group_by(all(), |own| &own.ease).into_iter().map(|same| same[0].ease.clone()));
        let y = Axis::new("Recalled (%)").between(-3.0, 103.0).percent();
        let mut panel = Panel::new(Axis::of_names("Ease of association", eases.iter().cloned()), y)
            .titled(describe(setting[0], &keys))
            .high(Some(150.0));
        let names = group_by(all(), |own| own.group.to_lowercase());
        for group in group_by(all(), |own| (&own.group, own.is_human)) {
            let point = |same: Vec<&&Recalled>| {
                let spread = Spread::of(same.iter().map(|own| 100.0 * own.probability))?;
                let deviation = if spread.count > 1 {
                    spread.deviation / (spread.count as f64).sqrt()
                } else {
                    100.0 * same[0].error
                };
                Some((eases.iter().position(|ease| *ease == same[0].ease)? as f64, Spread { deviation, ..spread }))
            };
            let points = group_by(group.iter(), |own| &own.ease).into_iter().filter_map(point).collect();
            let (name, place) = (
                &group[0].group,
                names.iter().position(|same| same[0].group.to_lowercase() == group[0].group.to_lowercase()),
            );
            let style = Style::series(place.unwrap_or(0));
            match group[0].is_human {
                true => Series { rows: Vec::new(), label: format!("{name}, human data"), style: style.open() }
                    .plot(&mut panel, points, false),
                false if name == BASE_RATE => {
                    _ = panel.add(
                        Shape::Line(Vec::from_iter(points.iter().map(|(x, own): &(f64, Spread)| [*x, own.mean]))),
                        style,
                        name,
                    )
                }
                false => Series { rows: Vec::new(), label: name.clone(), style }.plot(&mut panel, points, true),
            }
        }
        panel
    };
    let settings = Row::groups(rows.iter().copied().filter(|row| !row.recall.is_empty()));
    let caption = "Recall of studied pairs by their ease of association, with the standard error over subjects or, if there are several, over seeds.";
    Figure::new("recall", caption, settings.into_iter().take(SETTINGS).map(panel).collect(), 2)
}
