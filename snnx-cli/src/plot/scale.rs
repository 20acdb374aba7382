//! Axes: their ranges and ticks.

use super::text::{self, SMALL};

#[derive(Clone, Default)]
pub struct Axis {
    pub(super) label: String,
    pub is_log: bool,
    is_whole: bool,
    /// Its ends, where they are not to follow the data. The first may be the greater.
    ends: [Option<f64>; 2],
    /// What the data cannot pass, and the ticks do not.
    limits: [Option<f64>; 2],
    /// Unless they are to be round numbers.
    ticks: Option<Vec<(f64, String)>>,
    /// Whether each tick must have its label, if need be turned or shortened.
    pub(super) has_names: bool,
    pub(super) is_hidden: bool,
}

/// An axis with its range settled.
pub struct Scale<'a> {
    pub axis: &'a Axis,
    /// Logarithms, if the axis is such.
    ends: [f64; 2],
}

impl Axis {
    pub fn new(label: impl Into<String>) -> Self {
        Self { label: label.into(), ..Self::default() }
    }

    /// With `names` at 0, 1 and so on.
    pub fn of_names(label: &str, names: impl IntoIterator<Item = String>) -> Self {
        let ticks = Vec::from_iter(
            text::tell_apart(names.into_iter().collect()).zip(0..).map(|(name, place)| (f64::from(place), name)),
        );
        Self { has_names: true, ..Self::new(label).between(-0.5, ticks.len() as f64 - 0.5).at(ticks) }
    }

    pub fn hidden(from: f64, to: f64) -> Self {
        Self { is_hidden: true, ..Self::new("").between(from, to).at(Vec::new()) }
    }

    pub fn log(self, is_log: bool) -> Self {
        Self { is_log, ..self }
    }

    pub fn whole(self) -> Self {
        Self { is_whole: true, ..self }
    }

    pub fn between(self, from: f64, to: f64) -> Self {
        Self { ends: [Some(from), Some(to)], ..self }
    }

    pub fn starting_at_zero(self) -> Self {
        Self { ends: [Some(0.0), None], ..self }
    }

    pub fn percent(self) -> Self {
        Self { limits: [Some(0.0), Some(100.0)], ..self }
    }

    pub fn not_negative(self) -> Self {
        Self { limits: [Some(0.0), None], ..self }
    }

    pub fn reversed(self) -> Self {
        Self { ends: [self.ends[1], self.ends[0]], ..self }
    }

    pub fn at(self, ticks: Vec<(f64, String)>) -> Self {
        Self { ticks: Some(ticks), ..self }
    }

    pub fn at_numbers(self, values: &[f64]) -> Self {
        self.at(values.iter().map(|&value| (value, number(value))).collect())
    }

    /// If it has ticks at numbers of its own, also at these.
    pub fn with_ticks_at(mut self, values: impl Iterator<Item = f64>) -> Self {
        if let Some(ticks) = self.ticks.as_mut().filter(|_| !self.has_names) {
            ticks.extend(values.map(|value| (value, number(value))));
            ticks.sort_by(|a, b| a.0.total_cmp(&b.0));
            ticks.dedup();
        }
        self
    }

    pub fn renamed(self, label: Option<&String>) -> Self {
        Self { label: label.cloned().unwrap_or(self.label), ..self }
    }

    fn transform(&self, value: f64) -> f64 {
        if self.is_log { value.log10() } else { value }
    }

    pub(super) fn settle(&self, values: impl Iterator<Item = f64>) -> Scale<'_> {
        let values = values.map(|value| self.transform(self.limit(value))).filter(|value| value.abs() < 1e300);
        let (low, high) = values.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
        let (low, high) = if low > high { (0.0, 1.0) } else { (low, high) };
        let given = self.ends.map(|end| end.map(|end| self.transform(end)).filter(|end| end.is_finite()));
        let (low, high) = (given[0].unwrap_or(low), given[1].unwrap_or(high));
        let is_flat = (high - low).abs() <= 1e-9 * high.abs();
        let least = if self.is_whole || high == 0.0 { 1.0 } else { 0.05 * high.abs() };
        let margin = if !is_flat {
            0.04 * (high - low)
        } else if self.is_log {
            0.5
        } else {
            least
        };
        let top = (high + margin)
            .min(self.limits[1].map_or(f64::MAX, |limit| self.transform(limit) + 0.1 * margin.max(high - low)));
        Scale { axis: self, ends: [given[0].unwrap_or(low - margin), given[1].filter(|_| !is_flat).unwrap_or(top)] }
    }

    fn limit(&self, value: f64) -> f64 {
        value.clamp(self.limits[0].unwrap_or(f64::NEG_INFINITY), self.limits[1].unwrap_or(f64::INFINITY))
    }
}

impl Scale<'_> {
    /// From 0 to 1 along the axis, or `None` for a value that it has no place for.
    pub fn share(&self, value: f64) -> Option<f64> {
        let place = Some(self.axis.transform(self.axis.limit(value))).filter(|place| place.is_finite())?;
        Some(((place - self.ends[0]) / (self.ends[1] - self.ends[0])).clamp(0.0, 1.0))
    }

    /// A difference of values as a share of a linear axis.
    pub fn span(&self, difference: f64) -> f64 {
        (difference / (self.ends[1] - self.ends[0])).abs()
    }

    /// Shares along an axis of that `length`, with labels. `extent` is the room that a label takes along it.
    pub fn ticks(&self, length: f64, extent: impl Fn(&str) -> f64) -> Vec<(f64, String)> {
        let (low, high) = (self.ends[0].min(self.ends[1]), self.ends[0].max(self.ends[1]));
        let placed = |ticks: Vec<(f64, String)>| {
            let is_within = |value: f64| {
                self.axis.limit(value) == value
                    && (low - 1e-9 * (high - low)..=high + 1e-9 * (high - low)).contains(&self.axis.transform(value))
            };
            Vec::from_iter(
                ticks
                    .into_iter()
                    .filter(|tick| is_within(tick.0))
                    .filter_map(|(value, label)| Some((self.share(value)?, label))),
            )
        };
        let fits = |ticks: &[(f64, String)], gap: f64| {
            ticks.windows(2).all(|pair| {
                (pair[1].0 - pair[0].0).abs() * length >= (extent(&pair[0].1) + extent(&pair[1].1)) / 2.0 + gap
            })
        };
        if let Some(ticks) = self.axis.ticks.clone().map(placed) {
            let every = |stride| Vec::from_iter(ticks.iter().step_by(stride).cloned());
            let gap = if self.axis.has_names { 0.0 } else { 3.0 };
            return (1..=ticks.len()).map(every).find(|own| fits(own, gap)).unwrap_or_default();
        }
        let numbers = |values: Vec<f64>| placed(values.into_iter().map(|value| (value, number(value))).collect());
        let mut choices = Vec::new();
        if self.axis.is_log && high - low > 0.7 {
            let decades = || low.floor() as i32..=high.ceil() as i32;
            for factors in [&[1.0, 2.0, 5.0][..], &[1.0, 3.0]] {
                choices.push(numbers(
                    decades().flat_map(|power| factors.iter().map(move |own| own * 10f64.powi(power))).collect(),
                ));
            }
            choices.extend([1, 2, 5, 10, 50].map(|stride| {
                numbers(decades().filter(|power| power % stride == 0).map(|power| 10f64.powi(power)).collect())
            }));
        } else {
            let [from, to] = [low, high].map(|end| if self.axis.is_log { 10f64.powf(end) } else { end });
            let unit = 10f64.powf(((to - from) / 10.0).log10().floor());
            for factor in [1.0, 2.0, 2.5, 5.0, 10.0, 20.0, 25.0, 50.0, 100.0] {
                let step = factor * unit;
                let is_round = ![2.5, 25.0].contains(&factor) || step == 25.0;
                if is_round && (!self.axis.is_whole || step >= 1.0 || step == 100.0 * unit) {
                    choices.push(numbers(
                        ((from / step).ceil() as i64..=(to / step + 1e-9).floor() as i64)
                            .map(|k| k as f64 * step)
                            .collect(),
                    ));
                }
            }
        }
        // Airy if that leaves three, and otherwise as many as fit.
        let airy = choices
            .iter()
            .position(|ticks| ticks.len() <= 7 && fits(ticks, 12.0))
            .filter(|&own| choices[own].len() >= 3);
        airy.or_else(|| choices.iter().position(|ticks| ticks.len() <= 7 && fits(ticks, 3.0)))
            .map_or(Vec::new(), |own| choices.swap_remove(own))
    }

    /// The width of its widest name.
    pub fn widest(&self) -> f64 {
        self.axis.ticks.iter().flatten().map(|(_, name)| text::width(name, SMALL)).fold(0.0, f64::max)
    }

    pub fn names(&self) -> usize {
        self.axis.ticks.as_ref().map_or(0, Vec::len)
    }
}

/// Without the noise of its binary form, and with a true minus.
pub fn number(value: f64) -> String {
    let rounded = format!("{value:.9e}").parse().unwrap_or(value) + 0.0;
    let text = match rounded.abs() {
        1e4..1e6 if rounded % 100.0 == 0.0 => format!("{}k", rounded / 1e3),
        0.0 | 1e-3..1e6 => rounded.to_string(),
        1e6..1e9 => format!("{}M", rounded / 1e6),
        _ => format!("{rounded:e}"),
    };
    text.replace('-', "−")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(axis: Axis, values: &[f64], length: f64) -> String {
        let ticks = axis.settle(values.iter().copied()).ticks(length, |label| text::width(label, SMALL));
        Vec::from_iter(ticks.into_iter().map(|(_, label)| label)).join(" ")
    }

    #[test]
    fn ticks_are_round_and_keep_to_their_limits() {
        assert_eq!(labels(Axis::new(""), &[-0.31, 0.3], 200.0), "−0.3 −0.2 −0.1 0 0.1 0.2 0.3");
        assert_eq!(labels(Axis::new("").percent(), &[97.0, 103.0], 200.0), "97 97.5 98 98.5 99 99.5 100");
        assert_eq!(labels(Axis::new("").log(true), &[0.0, 1e-4, 20.0], 200.0), "1e−4 0.001 0.01 0.1 1 10");
        assert_eq!(labels(Axis::new("").whole(), &[1.0], 200.0), "0 1 2");
    }

    #[test]
    fn any_range_gets_a_few_ticks() {
        for values in [
            &[][..],
            &[0.0],
            &[f64::NAN],
            &[1e-300, 2e-300],
            &[-1e299, 1e299],
            &[1.0, 1.0 + 1e-12],
            &[f64::INFINITY, 3.0],
        ] {
            for is_log in [false, true] {
                assert!((1..=7).contains(&labels(Axis::new("").log(is_log), values, 200.0).split(' ').count()));
            }
        }
    }
}
