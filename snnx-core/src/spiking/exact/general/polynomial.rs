//! The course of one quantity through a step.

use super::super::watch::{TOLERANCE, safe_step};

/// `Σ coefficients[k] (time / unit)^k` over the first `terms`.
#[derive(Clone, Copy)]
pub struct Polynomial<const N: usize> {
    pub coefficients: [f64; N],
    pub terms: usize,
    pub unit: f64,
}

impl<const N: usize> Polynomial<N> {
    pub fn at(&self, time: f64) -> f64 {
        self.sum(time, |coefficient| coefficient)
    }

    fn sum(&self, time: f64, term: impl Fn(f64) -> f64) -> f64 {
        let at = time / self.unit;
        self.coefficients[..self.terms].iter().rfold(0.0, |sum, &coefficient| sum * at + term(coefficient))
    }

    /// A bound from above, from time 0 to `time`.
    fn ceiling(&self, time: f64) -> f64 {
        self.coefficients[0].min(0.0) + self.sum(time, |coefficient| coefficient.max(0.0))
    }

    pub fn negated(self) -> Self {
        Self { coefficients: self.coefficients.map(|coefficient| -coefficient), ..self }
    }

    pub fn slope(&self) -> Self {
        let per_ms = 1.0 / self.unit;
        let coefficient =
            |k: usize| if k + 1 < self.terms { (k + 1) as f64 * per_ms * self.coefficients[k + 1] } else { 0.0 };
        Self { coefficients: std::array::from_fn(coefficient), ..*self }
    }

    /// When it first rises through `level` between two times. No crossing is missed, however brief.
    pub fn first_rise(&self, level: f64, mut time: f64, end: f64) -> Option<f64> {
        let can_cross = self.ceiling(end) >= level;
        let slopes = can_cross.then(|| self.slope())?;
        let bend = slopes.slope().ceiling(end).max(0.0);
        loop {
            let (value, slope) = (self.at(time) - level, slopes.at(time));
            let tolerance = TOLERANCE * self.sum(time, f64::abs) + f64::MIN_POSITIVE;
            if value >= -tolerance && slope > 0.0 {
                return Some(time);
            }
            let step = safe_step((-value).max(tolerance), slope, bend);
            // A start with no slope, as from rest, must still be left behind.
            let next = time + step.max(f64::EPSILON * end);
            time = (step > 0.0 && next <= end).then_some(next)?;
        }
    }
}
