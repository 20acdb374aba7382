//! The solution of `x' = A x + c` over any time, to rounding error: a short power series for the
//! remainder, and tables of propagators for the whole ticks, one table per base-256 digit.

use crate::model::Affine;

/// Ticks per unit of `1 / |A|`. The series then runs to 1/64 of that, and its first missing term is 5e-17.
const TICKS: f64 = 32.0;
const TERMS: usize = 7;

pub struct Flow<const N: usize> {
    pub drift: Affine<N>,
    pub tick: f64,
    ticks_per_ms: f64,
    series: [Affine<N>; TERMS],
    digits: Vec<Box<[Affine<N>; 256]>>,
}

impl<const N: usize> Flow<N> {
    /// For times up to `duration`.
    pub fn new(drift: Affine<N>, duration: f64) -> Self {
        let ticks_per_ms = (TICKS * drift.norm()).max(1.0 / duration);
        let tick = 1.0 / ticks_per_ms;
        let table = |digit: u32| {
            let unit = tick * 256f64.powi(digit as i32);
            Box::new(std::array::from_fn(|count| drift.propagator(unit * count as f64)))
        };
        let most = (duration * ticks_per_ms) as u64 + 2;
        Self { drift, tick, ticks_per_ms, series: drift.series(), digits: (0..=most.ilog(256)).map(table).collect() }
    }

    /// Passes `value` through maps that together span `time`. They commute, so any order will do.
    #[inline(always)]
    fn through(&self, mut value: [f64; N], time: f64, apply: impl Fn(&Affine<N>, &[f64; N]) -> [f64; N]) -> [f64; N] {
        let mut ticks = (time * self.ticks_per_ms + 0.5) as i64;
        // Estrin's scheme: the next step of a walk waits for this sum.
        let (rest, [a, b, c, d, e, f, g]) = (time - ticks as f64 * self.tick, &self.series);
        let square = rest * rest;
        let low = d.scaled_plus(rest, c).scaled_plus(square, &b.scaled_plus(rest, a));
        let remainder = g.scaled_plus(square, &f.scaled_plus(rest, e)).scaled_plus(square * square, &low);
        for table in &self.digits {
            value = apply(&table[ticks as usize % 256], &value);
            ticks >>= 8;
            if ticks == 0 {
                break;
            }
        }
        apply(&remainder, &value)
    }

    /// The state `time` later.
    #[inline(always)]
    pub fn advance(&self, state: [f64; N], time: f64) -> [f64; N] {
        self.through(state, time, Affine::at)
    }

    /// The adjoint `time` earlier.
    #[inline(always)]
    pub fn rewind(&self, adjoint: [f64; N], time: f64) -> [f64; N] {
        self.through(adjoint, time, Affine::pull_back)
    }
}
