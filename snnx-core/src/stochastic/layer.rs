//! The units of one population, given their net inputs.

use fearless_simd::{Level, dispatch};
use ndarray::{Array2, ArrayViewMut2};
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use super::Kind;
use crate::random::Stream;
use crate::rate::{Activation, Float, PADDING, for_each_part};

pub struct Layer<F> {
    pub size: usize,
    pub kind: Kind,
    /// As hidden units, and as the visible ones of a stack's next machine. Padded, like every row.
    pub biases: [Vec<F>; 2],
    /// The weights among its own units.
    pub lateral: Option<Array2<F>>,
    /// For diffusion units, the nodes of a quadrature, each with the logarithm of its weight and measure.
    nodes: Vec<[f64; 2]>,
}

impl Kind {
    pub fn is_continuous(self) -> bool {
        matches!(self, Self::Diffusion { .. })
    }

    pub fn coupling(self) -> f64 {
        if let Self::Diffusion { noise, .. } = self { 2.0 / (noise * noise) } else { 1.0 }
    }

    /// `ln m(a) = -c ((1 + a) ln(1 + a) + (1 - a) ln(1 - a)) / gain`
    pub(super) fn log_measure(self, a: f64) -> f64 {
        let Self::Diffusion { gain, .. } = self else { return 0.0 };
        let term = |x: f64| if x > 0.0 { x * x.ln() } else { 0.0 };
        -self.coupling() * (term(1.0 + a) + term(1.0 - a)) / gain
    }

    /// With `a = tanh(sinh t)` the trapezoid rule converges fast, also where the density hugs an end.
    fn nodes(self) -> Vec<[f64; 2]> {
        let Self::Diffusion { gain, noise } = self else { return Vec::new() };
        // Two thirds of the narrowest standard deviation.
        let step = (noise * gain.sqrt() / 3.0).min(0.1);
        let count = (3.0 / step).ceil() as i32;
        let node = |t: f64| {
            let a = t.sinh().tanh();
            [a, (step * t.cosh() / t.sinh().cosh().powi(2)).ln() + self.log_measure(a)]
        };
        (-count..=count).map(|k| node(f64::from(k) * step)).collect()
    }
}

/// Turns logarithms into probabilities, and returns the logarithm of their sum.
pub fn normalise(logs: &mut [f64]) -> f64 {
    let top = logs.iter().copied().fold(f64::MIN, f64::max);
    logs.iter_mut().for_each(|log| *log = (*log - top).exp());
    let sum: f64 = logs.iter().sum();
    logs.iter_mut().for_each(|share| *share /= sum);
    top + sum.ln()
}

/// The place of one of `probabilities`, at random.
pub fn pick(probabilities: &[f64], random: &mut Stream) -> usize {
    let mut rest = random.random::<f64>();
    let is_reached = |probability: &f64| {
        rest -= probability;
        rest < 0.0
    };
    probabilities.iter().position(is_reached).unwrap_or(probabilities.len() - 1)
}

pub fn slices<'a, F>(rows: ArrayViewMut2<'a, F>) -> std::slice::ChunksMut<'a, F> {
    let width = rows.ncols();
    rows.into_slice().expect("states are in standard layout").chunks_mut(width)
}

/// For threads to share.
fn parts<'a, F>(rows: ArrayViewMut2<'a, F>) -> std::slice::ChunksMut<'a, F> {
    rows.into_slice().expect("states are in standard layout").chunks_mut(1024 * PADDING)
}

impl<F: Float> Layer<F> {
    pub fn new(size: usize, kind: Kind) -> Self {
        let row = vec![F::zero(); size.next_multiple_of(PADDING)];
        Self { size, kind, biases: [row.clone(), row], lateral: None, nodes: kind.nodes() }
    }

    pub fn width(&self) -> usize {
        self.biases[0].len()
    }

    /// The number of states that an enumeration goes through.
    pub fn states(&self) -> f64 {
        match self.kind {
            Kind::OneHot => self.size as f64,
            _ => (self.nodes.len().max(2) as f64).powi(self.size as i32),
        }
    }

    /// The operations that summing the population out takes, roughly.
    pub fn summing_work(&self) -> f64 {
        (self.size * if self.kind == Kind::Binary { 16 } else { 100 * self.nodes.len().max(1) }) as f64
    }

    /// Writes state number `state` into a row of zeros, and returns the logarithm of its weight.
    pub fn write_state(&self, mut state: usize, row: &mut [F]) -> f64 {
        let (row, mut log_weight) = (&mut row[..self.size], 0.0);
        match self.kind {
            Kind::OneHot => row[state] = F::one(),
            Kind::Binary => row.iter_mut().enumerate().for_each(|(k, unit)| *unit = F::of((state >> k & 1) as f64)),
            Kind::Diffusion { .. } => {
                for unit in row {
                    let [a, own] = self.nodes[state % self.nodes.len()];
                    (*unit, log_weight, state) = (F::of(a), log_weight + own, state / self.nodes.len());
                }
            }
        }
        log_weight
    }

    /// Sets `shares` to the probabilities of a diffusion unit's nodes, and returns the logarithm of their sum.
    fn node_shares(&self, net: F, shares: &mut Vec<f64>) -> f64 {
        shares.clear();
        shares.extend(self.nodes.iter().map(|[a, own]| own + self.kind.coupling() * net.wide() * a));
        normalise(shares)
    }

    /// Replaces nets with the means of units that do not interact. Adds to each of `log_sums`, unless there are
    /// none, the logarithm of the sum over its row's states.
    pub fn expect(&self, level: Level, nets: ArrayViewMut2<F>, log_sums: &mut [f64]) {
        if self.kind == Kind::Binary && log_sums.is_empty() {
            let (values, parts) = (nets.len(), parts(nets));
            return for_each_part(parts, values, |part| F::activate(level, Activation::Logistic, part));
        }
        let mut shares = Vec::new();
        for (index, row) in slices(nets).enumerate() {
            let log_sum = match self.kind {
                Kind::Binary => softplus(level, row) - (row.len() - self.size) as f64 * std::f64::consts::LN_2,
                Kind::OneHot => {
                    shares.clear();
                    shares.extend(row[..self.size].iter().map(|net| net.wide()));
                    let log_sum = normalise(&mut shares);
                    row.iter_mut().zip(&shares).for_each(|(mean, &share)| *mean = F::of(share));
                    log_sum
                }
                Kind::Diffusion { .. } => {
                    let unit = |net: &mut F| {
                        let log_sum = self.node_shares(*net, &mut shares);
                        *net = F::of(shares.iter().zip(&self.nodes).map(|(share, [a, _])| share * a).sum());
                        log_sum
                    };
                    row[..self.size].iter_mut().map(unit).sum()
                }
            };
            log_sums.get_mut(index).into_iter().for_each(|sum| *sum += log_sum);
        }
    }

    /// Replaces nets with a draw of units that do not interact.
    pub fn draw(&self, level: Level, mut nets: ArrayViewMut2<F>, random: &mut Stream) {
        if self.kind.is_continuous() {
            let mut shares = Vec::new();
            for net in slices(nets).flat_map(|row| &mut row[..self.size]) {
                self.node_shares(*net, &mut shares);
                *net = F::of(self.nodes[pick(&shares, random)][0]);
            }
        } else {
            self.expect(level, nets.view_mut(), &mut []);
            self.draw_from_means(level, nets, random);
        }
    }

    /// For binary units.
    pub fn draw_from_means(&self, level: Level, means: ArrayViewMut2<F>, random: &mut Stream) {
        if self.kind == Kind::OneHot {
            for row in slices(means) {
                let on = pick(&Vec::from_iter(row[..self.size].iter().map(|mean| mean.wide())), random);
                row.fill(F::zero());
                row[on] = F::one();
            }
            return;
        }
        let (values, parts) = (means.len(), parts(means).map(|part| (part, Stream::seed_from_u64(random.random()))));
        for_each_part(parts, values, |(part, mut random)| {
            dispatch!(level, _ => for part in part.chunks_mut(16 * PADDING) {
                let mut words = [0u64; 8 * PADDING];
                words[..part.len() / 2].fill_with(|| random.random());
                for (mean, &bits) in part.iter_mut().zip(bytemuck::cast_slice::<_, u32>(&words)) {
                    let uniform = F::of(f64::from((bits >> 8) as f32 / (1 << 24) as f32));
                    *mean = if uniform < *mean { F::one() } else { F::zero() };
                }
            });
        });
    }

    /// Updates each unit of one row in turn. `nets` follow the changes, and count `coldness` times.
    ///
    /// A diffusion unit takes `steps` Metropolis steps of size `noise √dt`. Those tend to its equation as `dt`
    /// shrinks, and unlike Euler's have its equilibrium at any `dt`.
    pub fn update(&self, row: &mut [F], nets: &mut [F], coldness: f64, (dt, steps): (f64, usize), random: &mut Stream) {
        for unit in 0..self.size {
            let (before, net) = (row[unit], coldness * self.kind.coupling() * nets[unit].wide());
            if let Kind::Diffusion { noise, .. } = self.kind {
                let log_density = |a: f64| net * a + self.kind.log_measure(a);
                let mut own = log_density(before.wide());
                for _ in 0..steps {
                    let next = F::of(row[unit].wide() + noise * dt.sqrt() * random.sample::<f64, _>(StandardNormal));
                    let new = log_density(next.wide());
                    if next.abs() < F::one() && (new >= own || random.random::<f64>() < (new - own).exp()) {
                        (row[unit], own) = (next, new);
                    }
                }
            } else {
                row[unit] = if random.random::<f64>() * (1.0 + (-net).exp()) < 1.0 { F::one() } else { F::zero() };
            }
            if let Some(lateral) = self.lateral.as_ref().filter(|_| row[unit] != before) {
                let weights = lateral.row(unit).to_slice().expect("a row is contiguous");
                nets.iter_mut().zip(weights).for_each(|(net, &weight)| *net += weight * (row[unit] - before));
            }
        }
    }
}

/// Replaces nets `z` with `p = σ(z)`, and returns `Σ ln(1 + e^z) = Σ max(z, 0) - ln Π max(p, 1 - p)`.
fn softplus<F: Float>(level: Level, row: &mut [F]) -> f64 {
    // No factor is below a half, so the product of a part does not underflow.
    let part = |part: &mut [F]| {
        let (mut sums, mut products) = ([F::zero(); PADDING], [F::one(); PADDING]);
        dispatch!(level, _ => {
            for nets in part.as_chunks::<PADDING>().0 {
                sums.iter_mut().zip(nets).for_each(|(sum, &net)| *sum += if net > F::zero() { net } else { F::zero() });
            }
            F::activate(level, Activation::Logistic, part);
            for means in part.as_chunks::<PADDING>().0 {
                let factors = means.map(|p| if p < F::of(0.5) { F::one() - p } else { p });
                products.iter_mut().zip(factors).for_each(|(product, factor)| *product *= factor);
            }
        });
        sums.iter().map(|sum| sum.wide()).sum::<f64>() - products.iter().map(|own| own.wide()).product::<f64>().ln()
    };
    row.chunks_mut(32 * PADDING).map(part).sum()
}
