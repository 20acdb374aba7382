//! The user's own figures.

use super::series::{SPREAD, against, axes, axis_of, describe, remark, series};
use crate::experiment::{EPOCH, FigureSpec};
use crate::plot::{Axis, Figure, Panel, STYLES, Shape, Style};
use crate::results::{Measure, Row, group_by};

pub fn figure(spec: &FigureSpec, finals: &[&Row], candidates: &[&Row]) -> Option<Figure> {
    let x = Measure(spec.x.clone());
    // A key that `[select]` settles has all its values only among the candidates, and those have no test split.
    let is_selected = axes(candidates).contains(&&spec.x[..]) && !spec.y.iter().any(|name| name.starts_with("test_"));
    let rows = if is_selected { candidates } else { finals };
    let count = |keys: &[&str]| {
        let along = |row: &Row| {
            row.text_of(&spec.x).or_else(|| x.of(row).filter(|_| spec.x == "parameters").map(|own| own.to_string()))
        };
        group_by(rows.iter(), |row| (describe(row, keys), along(row))).len()
    };
    // Keys that change with `x` make no series. Against a figure such as a time, the first swept key runs along it.
    let mut keys = axes(rows);
    match &spec.x[..] {
        EPOCH | "seed" => {}
        _ if spec.x == "parameters" || rows.iter().any(|row| row.value_of(&spec.x).is_some()) => {
            keys.retain(|key| count(&[key]) > count(&[]))
        }
        _ => keys = keys.into_iter().skip(1).collect(),
    }
    let series = series(rows, |row| match spec.series.as_deref() {
        None => describe(row, &keys),
        Some("variant") => describe(row, &[]),
        Some(key) => format!(
            "{key} = {}",
            row.text_of(key).or_else(|| Some(Measure(key.into()).of(row)?.to_string())).unwrap_or_default()
        ),
    });
    let panel = |(index, name): (usize, &String)| {
        let y = Measure(name.clone());
        let mut panel = if spec.x == EPOCH {
            let mut panel = Panel::new(Axis::new("Epoch").whole().log(spec.is_log[0]), axis_of(&y).log(spec.is_log[1]));
            series.iter().for_each(|own| own.plot_curve(&mut panel, &y));
            panel
        } else {
            against(&series, [&x, &y], Some(spec.is_log[0]))
        };
        // A cost is told by its distance from nothing.
        let is_cost = ["train_seconds", "epoch_seconds", "peak_memory"].contains(&&name[..]) && !spec.is_log[1];
        panel.y = if is_cost { panel.y.starting_at_zero() } else { panel.y.log(spec.is_log[1]) };
        let references = spec.references.iter().filter(|_| index == 0);
        for (number, same) in group_by(references, |own| &own.label).into_iter().enumerate() {
            let style = Style::series(series.len().min(STYLES) + number).open();
            let at = |own: &&crate::experiment::Reference, side: f64| {
                [x.factor() * own.at[0], y.factor() * (own.at[1] + side * own.error)]
            };
            panel.add(Shape::Whiskers(same.iter().map(|own| [at(own, -1.0), at(own, 1.0)]).collect()), style, "");
            panel.add(Shape::Points(same.iter().map(|own| at(own, 0.0)).collect()), style, &same[0].label);
            panel.x = panel.x.with_ticks_at(same.iter().map(|own| at(own, 0.0)[0]));
        }
        let [x_label, y_label] = &spec.labels;
        Panel {
            x: panel.x.renamed(x_label.as_ref()),
            y: panel.y.renamed(y_label.as_ref().filter(|_| index == 0)),
            ..panel
        }
    };
    let panels = Vec::from_iter(spec.y.iter().enumerate().filter(|_| !rows.is_empty()).map(panel).zip(&spec.y));
    let is_shown = |(panel, name): &(Panel, &String)| {
        let cause = match &name[..] {
            "peak_memory" => "runs side by side have no memory of their own",
            _ => "no run has a value that fits its axes",
        };
        let is_shown = !panel.is_empty();
        if !is_shown {
            say!("warning: the figure `{}` has no panel for `{name}`: {cause}", spec.name);
        }
        is_shown
    };
    // What differs among the runs of one point.
    let points = series.iter().flat_map(|own| group_by(own.rows.iter().copied(), |row| row.text_of(&spec.x)));
    let is_mixed = spec.series.is_some() && points.into_iter().any(|same| Row::groups(same.into_iter()).len() > 1);
    let caption = spec.caption.clone().unwrap_or_else(|| match Row::groups(rows.iter().copied()).len() < rows.len() {
        _ if is_mixed => format!("Each point is {SPREAD} and the settings that the figure does not tell apart."),
        true => format!("Each point is {SPREAD}{}.", if is_selected { " and folds" } else { "" }),
        false => "Each point is one run.".into(),
    });
    Figure::new(
        &spec.name,
        caption + remark(&series),
        panels.into_iter().filter(is_shown).map(|own| own.0).collect(),
        3,
    )
}
