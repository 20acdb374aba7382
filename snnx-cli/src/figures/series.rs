//! Runs as series: their names and styles, and their means with the spread over seeds.

use crate::plot::{Axis, Panel, STYLES, Shape, Style};
use crate::results::{Measure, Row, Spread, Stage, group_by};

/// Of more series than can be told apart, so many are picked out.
const PICKED: usize = 5;
/// Longer curves are averaged down to so many points.
const POINTS: usize = 250;
pub const SPREAD: &str = "the mean and the standard deviation over seeds";

pub struct Series<'a> {
    pub rows: Vec<&'a Row>,
    pub label: String,
    pub style: Style,
}

/// The swept keys that differ within a variant, but for those whose values follow from another's, as a winner's
/// selected ones do.
pub fn axes<'a>(rows: &[&'a Row]) -> Vec<&'a str> {
    let mut axes: Vec<&str> = Vec::new();
    let count = |keys: &[&str]| {
        group_by(rows.iter(), |row| (&row.variant, Vec::from_iter(keys.iter().map(|key| row.text_of(key))))).len()
    };
    let is_settled =
        |key: &str| rows.iter().all(|row| row.stage == Stage::Final && row.selected.iter().any(|own| own == key));
    for key in Row::swept_keys(rows.iter().copied()).into_iter().filter(|key| !is_settled(key)) {
        let follows = |key: &str, other: &str| count(&[key, other]) == count(&[other]);
        if count(&[key]) > count(&[]) && !axes.iter().any(|other| follows(key, other)) {
            axes.retain(|other| !follows(other, key));
            axes.push(key);
        }
    }
    axes
}

/// A run's variant and its values of `keys`.
pub fn describe(row: &Row, keys: &[&str]) -> String {
    let value = |key: &&str| {
        Some(format!(
            "{} = {}",
            key.split_once('.').filter(|(_, rest)| rest.contains('.')).map_or(*key, |own| own.1),
            row.text_of(key)?
        ))
    };
    Vec::from_iter(row.variant.iter().cloned().chain(keys.iter().filter_map(value))).join(", ")
}

/// The rows by their labels. Of too many, the best are picked out, never by the test split. The faint ones come first.
pub fn series<'a>(rows: &[&'a Row], label: impl Fn(&Row) -> String) -> Vec<Series<'a>> {
    let mut groups = group_by(rows.iter().copied(), |row| label(row));
    let mut others = Vec::new();
    if groups.len() > STYLES {
        Row::rank(&mut groups);
        others = groups.split_off(PICKED);
    }
    let label_of_others = format!("{} others", others.len());
    let faint = others.into_iter().map(|rows| Series { rows, label: label_of_others.clone(), style: Style::FAINT });
    faint
        .chain(groups.into_iter().enumerate().map(|(index, rows)| Series {
            label: label(rows[0]),
            rows,
            style: Style::series(index),
        }))
        .collect()
}

/// What a caption must add about such series.
pub fn remark(series: &[Series]) -> &'static str {
    if series.len() > STYLES {
        " The settings in colour are the best on the validation split, or without one in training."
    } else {
        ""
    }
}

pub fn axis_of(measure: &Measure) -> Axis {
    let axis = Axis::new(measure.label());
    if measure.is_share() { axis.percent() } else { axis }
}

pub fn spread(rows: &[&Row], measure: &Measure) -> Option<Spread> {
    Spread::of(rows.iter().filter_map(|row| measure.of(row)))
}

/// Whether positive values span more than a ratio.
pub fn spans(values: impl Iterator<Item = f64>, ratio: f64) -> bool {
    let (low, high) = values.fold((f64::MAX, 0.0f64), |(low, high), value| (low.min(value), high.max(value)));
    low > 0.0 && high > ratio * low
}

impl Series<'_> {
    fn is_faint(&self) -> bool {
        self.style == Style::FAINT
    }

    /// Means at places along `x`, with whiskers.
    pub fn plot(&self, panel: &mut Panel, mut points: Vec<(f64, Spread)>, is_joined: bool) {
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        let means = Vec::from_iter(points.iter().map(|(x, own)| [*x, own.mean]));
        if self.is_faint() {
            panel.add(
                if is_joined && means.len() > 1 { Shape::Line(means) } else { Shape::Dots(means) },
                self.style,
                &self.label,
            );
        } else if points.len() > 30 && is_joined {
            self.plot_band(
                panel,
                &Vec::from_iter(points.iter().map(|(x, own)| [*x, own.mean, own.ends()[0], own.ends()[1]])),
            );
        } else {
            panel.add(
                Shape::Whiskers(points.iter().map(|(x, own)| own.ends().map(|y| [*x, y])).collect()),
                self.style,
                "",
            );
            panel.add(if is_joined { Shape::Joined(means) } else { Shape::Points(means) }, self.style, &self.label);
        }
    }

    /// Each point is `[x, mean, low, high]`.
    fn plot_band(&self, panel: &mut Panel, points: &[[f64; 4]]) {
        if !self.is_faint() && points.iter().any(|[.., low, high]| low < high) {
            panel.add(Shape::Band(points.iter().map(|&[x, _, low, high]| [x, low, high]).collect()), self.style, "");
        }
        panel.add(Shape::Line(points.iter().map(|&[x, mean, ..]| [x, mean]).collect()), self.style, &self.label);
    }

    /// A figure of a split by epoch, over the seeds that got that far. Each seed is tested once, at its best epoch.
    pub fn plot_curve(&self, panel: &mut Panel, measure: &Measure) {
        let curve = |row: &&Row| {
            let passes = row.record.passes().filter(|pass| Some(pass.1) == measure.split().map(|(split, _)| split));
            Vec::from_iter(
                passes.filter_map(|(epoch, _, pass)| Some([epoch as f64, measure.of_pass(&row.record, pass)?])),
            )
        };
        let curves = Vec::from_iter(self.rows.iter().map(curve));
        let length = curves.iter().map(Vec::len).max().unwrap_or(0);
        let stride = length.div_ceil(POINTS).max(1);
        let point = |first: usize| {
            let parts = curves.iter().filter_map(|curve| curve.get(first..curve.len().min(first + stride)));
            let over_seeds = |of: &dyn Fn(&[f64; 2]) -> f64| {
                Spread::of(parts.clone().filter_map(|part| Some(Spread::of(part.iter().map(of))?.mean)))
            };
            let values = over_seeds(&|own| own[1])?;
            let [low, high] = values.ends();
            // On a logarithmic axis, a mean less a standard deviation may have no place.
            let low = if panel.y.is_log { low.max(values.mean.powi(2) / high) } else { low };
            Some([over_seeds(&|own| own[0])?.mean, values.mean, low, high])
        };
        match Vec::from_iter((0..length).step_by(stride).filter_map(point))[..] {
            [] => {}
            [[x, mean, low, high]] if !self.is_faint() => {
                panel.add(Shape::Whiskers(vec![[[x, low], [x, high]]]), self.style, "");
                panel.add(Shape::Points(vec![[x, mean]]), self.style, &self.label);
            }
            ref points => self.plot_band(panel, points),
        }
    }
}

/// `y` against `x`, which may be any setting. Runs that differ only in their seed make one point.
pub fn against(series: &[Series], [x, y]: [&Measure; 2], is_log: Option<bool>) -> Panel {
    let rows = || series.iter().flat_map(|own| own.rows.iter().copied());
    let is_setting = !Measure::names().contains(&x.0);
    let named = rows().filter(|row| is_setting && row.value_of(&x.0).is_some());
    let are_numbers = named.clone().all(|row| x.of(row).is_some());
    let names = Vec::from_iter(
        group_by(named.filter_map(|row| row.text_of(&x.0)), String::clone).into_iter().map(|same| same[0].clone()),
    );
    let place = |row: &Row| {
        if are_numbers {
            x.of(row)
        } else {
            names.iter().position(|own| Some(own) == row.text_of(&x.0).as_ref()).map(|own| own as f64)
        }
    };
    let mut places = Vec::from_iter(rows().filter_map(place));
    places.sort_by(f64::total_cmp);
    places.dedup();
    // Values in equal ratios, such as widths or rates, ask for a logarithmic axis.
    let is_geometric = places.len() > 2 && places[0] > 0.0 && places.windows(2).all(|pair| pair[1] >= 1.9 * pair[0]);
    let axis = axis_of(x).log(is_log.unwrap_or(is_geometric || spans(places.iter().copied(), 100.0)));
    let axis = match (are_numbers, is_setting && places.len() <= 8) {
        (false, _) => Axis::of_names(&x.label(), names.iter().cloned()),
        (_, true) => axis.at_numbers(&places),
        _ => axis,
    };
    let mut panel = Panel::new(axis, axis_of(y));
    for (index, own) in series.iter().enumerate() {
        let key = |row: &&Row| {
            if is_setting || x.0 == "seed" {
                format!("{:?}", place(row))
            } else {
                format!("{:?} {:?}", row.variant, row.swept)
            }
        };
        let shift = if are_numbers { 0.0 } else { 0.5 * ((index as f64 + 0.5) / series.len() as f64 - 0.5) };
        let point = |same: Vec<&Row>| {
            Some((Spread::of(same.iter().filter_map(|row| place(row)))?.mean + shift, spread(&same, y)?))
        };
        own.plot(
            &mut panel,
            group_by(own.rows.iter().copied(), key).into_iter().filter_map(point).collect(),
            are_numbers,
        );
    }
    panel
}
