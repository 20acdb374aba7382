//! Finds when a linear function `φ` of the state first rises through zero.
//!
//! Between events `φ(t) ≤ φ + φ' t + ½ K t²`, where `K` bounds `φ''` from the present rates. A step
//! to the root of that parabola can never pass a crossing, however brief. Once the bounds show that
//! a short span holds exactly one crossing, steps of fifth order find it.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::flow::Flow;
use crate::model::{Linear, dot};

/// How near to zero `φ` must come, relative to the size of its terms.
pub const TOLERANCE: f64 = 1e-14;
/// An unstable model's bounds are kept only until it has grown this much.
const MAX_GROWTH: f64 = 100.0;
/// If `φ'` changes by at most this share over Newton's step, `φ` rises through zero within that share more of it.
const STRAIGHT: f64 = 0.375;

#[derive(Clone)]
pub struct Watch<const N: usize> {
    pub function: Linear<N>,
    /// Over the horizon, `φ(t)` as a function of the present state.
    value: Envelope<N>,
    /// Likewise `φ''(t)`, as a function of the present rates.
    curvature: Envelope<N>,
    /// The coefficients of `t²`, `t³` and `t⁴` in `φ(t)`, likewise.
    taylor: [[f64; N]; 3],
    horizon: f64,
}

/// `φ` less a level, at one state.
#[derive(Clone, Copy)]
struct Look<const N: usize> {
    value: f64,
    slope: f64,
    tolerance: f64,
    rates: [f64; N],
}

/// An upper bound on a family of linear functions.
#[derive(Clone)]
struct Envelope<const N: usize> {
    least: [f64; N],
    greatest: [f64; N],
    offset: f64,
}

impl<const N: usize> Envelope<N> {
    /// From close samples of the family, with a margin for what lies between them.
    fn around(samples: &[Linear<N>]) -> Self {
        let range = |entry: &dyn Fn(&Linear<N>) -> f64| {
            let widen = |(low, high): (f64, f64), value: f64| (low.min(value), high.max(value));
            let (low, high) = samples.iter().map(entry).fold((f64::INFINITY, f64::NEG_INFINITY), widen);
            (low - 1e-3 * (high - low), high + 1e-3 * (high - low))
        };
        let ranges: [_; N] = std::array::from_fn(|k| range(&|sample| sample.weights[k]));
        Self { least: ranges.map(|r| r.0), greatest: ranges.map(|r| r.1), offset: range(&|sample| sample.offset).1 }
    }

    #[inline(always)]
    fn at(&self, x: &[f64; N]) -> f64 {
        (0..N).fold(self.offset, |sum, k| sum + x[k] * if x[k] > 0.0 { self.greatest[k] } else { self.least[k] })
    }
}

/// When `slope t + ½ bend t²` reaches `gap`.
#[inline(always)]
pub fn safe_step(gap: f64, slope: f64, bend: f64) -> f64 {
    let root = (slope * slope + 2.0 * bend * gap).sqrt();
    if slope > 0.0 { 2.0 * gap / (slope + root) } else { (root - slope) / bend }
}

impl<const N: usize> Watch<N> {
    pub fn new(function: Linear<N>, flow: &Flow<N>, duration: f64) -> Self {
        let slope = function.after(&flow.drift).weights;
        let (mut values, mut curvatures) = (Vec::new(), Vec::new());
        let mut time = 0.0;
        let horizon = loop {
            let propagator = flow.drift.propagator(time);
            values.push(function.after(&propagator));
            curvatures.push(Linear { weights: propagator.pull_back(&slope), offset: 0.0 });
            if time >= duration {
                break f64::INFINITY;
            } else if propagator.norm() > MAX_GROWTH {
                break time;
            }
            // Fast modes have died out by the time that the samples grow sparse.
            time = (time + flow.tick.max(time / 256.0)).min(duration);
        };
        let mut term = function.weights;
        let taylor = [2.0, 3.0, 4.0].map(|order| {
            term = flow.drift.pull_back(&term).map(|own| own / order);
            term
        });
        Self { function, value: Envelope::around(&values), curvature: Envelope::around(&curvatures), taylor, horizon }
    }

    #[inline(always)]
    fn look(&self, flow: &Flow<N>, state: &[f64; N], level: f64) -> Look<N> {
        let rates = flow.drift.at(state);
        let terms = (0..N).map(|k| (self.function.weights[k] * state[k]).abs()).sum::<f64>();
        Look {
            value: self.function.at(state) - level,
            slope: dot(&self.function.weights, &rates),
            tolerance: TOLERANCE * (terms + self.function.offset.abs()) + f64::MIN_POSITIVE,
            rates,
        }
    }

    /// The time and the state of the crossing, if it is certain to be the only one in a short span within `reach`.
    #[inline(always)]
    fn home_in(
        &self,
        flow: &Flow<N>,
        start: &[f64; N],
        mut look: Look<N>,
        reach: f64,
        level: f64,
    ) -> Option<(f64, [f64; N])> {
        let (newton, mut time) = (-look.value / look.slope, 0.0);
        let (bend, latest) =
            (self.curvature.at(&look.rates).max(self.concavity(&look.rates)), (1.0 + STRAIGHT) * newton);
        if !(look.slope > 0.0 && bend * newton <= STRAIGHT * look.slope && latest <= reach) {
            return None;
        }
        for _ in 0..4 {
            // The Taylor series, reverted.
            let per_slope = 1.0 / look.slope;
            let (u, [a, b, c]) = (-look.value * per_slope, self.taylor.map(|row| dot(&row, &look.rates) * per_slope));
            time += u - a * (u * u) + (u * u * u) * (2.0 * a * a - b + u * (5.0 * a * (b - a * a) - c));
            let state = (0.0..=latest).contains(&time).then(|| flow.advance(*start, time))?;
            look = self.look(flow, &state, level);
            if look.value.abs() <= look.tolerance {
                return Some((time, state));
            }
        }
        None
    }

    /// The most that `φ` bends downwards from these rates on.
    #[inline(always)]
    pub fn concavity(&self, rates: &[f64; N]) -> f64 {
        self.curvature.at(&rates.map(|own| -own)).max(0.0)
    }

    /// A bit for each way between two states on which `φ` might reach zero. It leaves from the first at `rates`.
    /// Over a short `span`, `φ` bulges above its chord by at most `concavity span² / 8`, and by `more` for the arrivals.
    #[inline(always)]
    pub fn may_rise<S: Simd>(
        &self,
        ends: [&[f64x8<S>; N]; 2],
        rates: &[f64x8<S>; N],
        span: f64,
        more: f64x8<S>,
    ) -> u64 {
        let (Envelope { least, greatest, .. }, mut bend) = (&self.curvature, f64x8::splat(more.simd, 0.0));
        for k in 0..N {
            bend -= (rates[k] * least[k]).min(rates[k] * greatest[k]);
        }
        let higher = self.function.at_each(ends[0]).max(self.function.at_each(ends[1]));
        (higher + bend.max(0.0).mul_add(span * span / 8.0, more))
            .simd_ge(-1e-9 * self.function.offset.abs())
            .to_bitmask()
    }

    /// Advances `state` by `span`, or only to where `φ` rises through `level`; then returns the time to there.
    #[inline(always)]
    pub fn advance(&self, flow: &Flow<N>, state: &mut [f64; N], span: f64, level: f64) -> Option<f64> {
        let mut left = span;
        loop {
            let look @ Look { value, slope, tolerance, rates } = self.look(flow, state, level);
            if value >= -tolerance && slope > 0.0 {
                return Some(span - left);
            }
            let (gap, bend) = ((-value).max(tolerance), self.curvature.at(&rates).max(0.0));
            let reach = left.min(self.horizon);
            let mut step = reach;
            if reach * (slope + 0.5 * bend * reach) >= gap && self.value.at(state) >= level {
                if let Some((time, found)) = self.home_in(flow, state, look, reach, level) {
                    *state = found;
                    return Some(span - left + time);
                }
                let safe = safe_step(gap, slope, bend);
                // A state that has overflowed gives no step. It runs on, and the loss or the gradient shows it.
                if safe > 0.0 {
                    step = safe.min(reach);
                }
            }
            *state = flow.advance(*state, step);
            if step >= left {
                return None;
            }
            left -= step;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Affine;

    /// With tau_mem = 2 tau = 10 and I(0) = w, V = w (u - u²) for u = exp(-t/10), which peaks at w/4.
    fn crossing(weight: f64) -> Option<f64> {
        let flow = Flow::new(Affine { matrix: [[-0.1, 0.1], [0.0, -0.2]], offset: [0.0; 2] }, 5000.0);
        Watch::new(Linear::variable(0), &flow, 5000.0).advance(&flow, &mut [0.0, weight], 5000.0, 1.0)
    }

    #[test]
    fn crossings_match_the_closed_form_even_when_they_graze() {
        for (weight, tolerance) in [(1000f64, 1e-12), (5.0, 1e-12), (4.0 + 1e-8, 1e-8)] {
            let expected = -10.0 * (0.5 + (0.25 - 1.0 / weight).sqrt()).ln();
            assert!((crossing(weight).unwrap() - expected).abs() < tolerance, "weight {weight}");
        }
        assert_eq!(crossing(4.0 - 1e-8), None);
    }

    /// `x = amplitude sin(t + phase)` crosses 1 again and again.
    #[test]
    fn an_oscillation_is_stopped_at_its_first_crossing_and_never_past_the_span() {
        let flow = Flow::new(Affine { matrix: [[0.0, 1.0], [-1.0, 0.0]], offset: [0.0; 2] }, 50.0);
        let watch = Watch::new(Linear::variable(0), &flow, 50.0);
        for amplitude in [1.001f64, 1.1, 3.0, 100.0] {
            let rising = (1.0 / amplitude).asin();
            for share in [1e-6, 0.01, 0.05, 0.2, 0.5, 0.9] {
                let expected = share * (std::f64::consts::PI + 2.0 * rising);
                let start = [(rising - expected).sin(), (rising - expected).cos()].map(|own| amplitude * own);
                let within = |span| watch.advance(&flow, &mut start.clone(), span, 1.0);
                assert!((within(50.0).unwrap() - expected).abs() < 1e-11, "{amplitude} {share}");
                assert_eq!(within(0.999 * expected), None);
            }
        }
    }
}
