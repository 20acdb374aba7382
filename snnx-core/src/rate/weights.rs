//! A network's weights, packed for products, and sums of outer products for their gradients.

use fearless_simd::{Level, dispatch};
use ndarray::{Array2, ArrayView2, Axis, s};

use super::float::{Float, PADDING};
use super::product::{Packed, for_each_part};
use super::{Network, Projection};
use crate::train::{Tensor, cut};

/// One direction of a projection.
#[derive(Clone, Copy)]
pub struct Link {
    pub projection: usize,
    pub from: usize,
    pub to: usize,
    pub is_reverse: bool,
}

/// By projection: as they are, and transposed.
pub struct Weights<F>(Vec<[Packed<F>; 2]>);

impl Link {
    /// Puts what belongs to its two ends in the order of its projection's.
    pub fn oriented<T>(self, [from, to]: [T; 2]) -> [T; 2] {
        if self.is_reverse { [to, from] } else { [from, to] }
    }
}

impl Network {
    pub(crate) fn links(&self) -> Vec<Link> {
        let mut links = Vec::new();
        for (projection, own) in self.projections.iter().enumerate() {
            links.push(Link { projection, from: own.from, to: own.to, is_reverse: false });
            if own.symmetric && own.from != own.to && self.populations[own.from].units.is_some() {
                links.push(Link { projection, from: own.to, to: own.from, is_reverse: true });
            }
        }
        links
    }
}

impl<F: Float> Weights<F> {
    pub fn new(network: &Network) -> Self {
        Self(network.projections.iter().map(|_| [Packed::new(), Packed::new()]).collect())
    }

    /// `goes_back` says whether errors will go back along the links.
    pub fn load(&mut self, level: Level, network: &Network, parameters: &[Tensor], goes_back: bool) {
        for ((own, [packed, transposed]), tensor) in network.projections.iter().zip(&mut self.0).zip(parameters) {
            let mean = own.is_mirrored().then(|| (tensor + &tensor.t()) / 2.0);
            packed.pack(level, mean.as_ref().unwrap_or(tensor).view());
            if network.populations[own.from].units.is_some() && (goes_back || (own.symmetric && own.from != own.to)) {
                transposed.pack_transpose_of(level, packed, tensor.ncols());
            }
        }
    }

    /// The weights of a link, or their transpose to go `back` along it.
    pub fn of(&self, link: Link, back: bool) -> &Packed<F> {
        &self.0[link.projection][usize::from(link.is_reverse != back)]
    }
}

/// Sets a projection's gradient to sums of outer products.
pub struct OuterProducts<F> {
    level: Level,
    packed: Packed<F>,
    sums: Array2<F>,
}

impl<F: Float> OuterProducts<F> {
    pub fn new(level: Level) -> Self {
        Self { level, packed: Packed::new(), sums: Array2::zeros((0, 0)) }
    }

    pub fn clear(&mut self, (sources, targets): (usize, usize)) {
        let shape = (sources, targets.next_multiple_of(PADDING));
        let mut values = std::mem::take(&mut self.sums).into_raw_vec_and_offset().0;
        values.clear();
        values.resize(shape.0 * shape.1, F::zero());
        self.sums = Array2::from_shape_vec(shape, values).expect("it has that size");
    }

    /// Adds `sourcesᵀ targets`. The rows of both are padded.
    pub fn add(&mut self, [sources, targets]: [ArrayView2<F>; 2]) {
        // So many rows of both stay in the cache.
        const ROWS: usize = 256;
        for (sources, targets) in sources.axis_chunks_iter(Axis(0), ROWS).zip(targets.axis_chunks_iter(Axis(0), ROWS)) {
            self.packed.pack(self.level, targets);
            self.packed.add_product(self.level, sources.slice(s![.., ..self.sums.nrows()]).t(), self.sums.view_mut());
        }
    }

    pub fn write(&self, projection: &Projection, gradient: &mut Tensor) {
        let (targets, width) = (gradient.ncols(), self.sums.ncols());
        let (wide, sums) =
            (gradient.as_slice_mut().expect("it is in standard layout"), self.sums.as_slice().expect("so is this"));
        for_each_part(wide.chunks_mut(64 * targets).zip(sums.chunks(64 * width)), sums.len(), |(wide, sums)| {
            dispatch!(self.level, _ => for (wide, sums) in wide.chunks_mut(targets).zip(sums.chunks(width)) {
                wide.iter_mut().zip(sums).for_each(|(wide, sum)| *wide = sum.wide());
            });
        });
        if projection.is_mirrored() {
            let mean = (&*gradient + &gradient.t()) / 2.0;
            gradient.assign(&mean);
        }
        cut(gradient, projection.mask.as_ref());
    }
}
