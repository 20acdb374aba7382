//! The two precisions: single for training, double for checking.

use fearless_simd::prelude::*;
use fearless_simd::{Level, SimdFloatElement, dispatch, f32x16, f64x8};
use ndarray::NdFloat;

use super::Activation;
use crate::algebra::vector_functions::{exp, tanh};

/// Rows are padded to a multiple of this.
pub const PADDING: usize = 16;

pub trait Float: NdFloat + Default + SimdFloatElement {
    type Vector<S: Simd>: SimdFloat<S, Element = Self>;

    fn of(value: f64) -> Self;

    fn wide(self) -> f64;

    /// Replaces each of `values`, whose number is padded, with its activation.
    fn activate(level: Level, activation: Activation, values: &mut [Self]);

    /// The activation function's slope where its value is `self`.
    #[inline(always)]
    fn slope(self, activation: Activation) -> Self {
        let complement = if activation == Activation::Tanh { Self::one() + self } else { self };
        complement * (Self::one() - self)
    }
}

impl Float for f32 {
    type Vector<S: Simd> = f32x16<S>;

    #[inline(always)]
    fn of(value: f64) -> Self {
        value as f32
    }

    #[inline(always)]
    fn wide(self) -> f64 {
        self.into()
    }

    fn activate(level: Level, activation: Activation, values: &mut [Self]) {
        dispatch!(level, simd => for values in values.as_chunks_mut().0 {
            let net = f32x16::load_array_ref(simd, values);
            match activation {
                Activation::Logistic => (f32x16::splat(simd, 1.0) / (exp(-net) + 1.0)).store_array(values),
                Activation::Tanh => tanh(net).store_array(values),
            }
        });
    }
}

impl Float for f64 {
    type Vector<S: Simd> = f64x8<S>;

    fn of(value: f64) -> Self {
        value
    }

    fn wide(self) -> f64 {
        self
    }

    fn activate(_: Level, activation: Activation, values: &mut [Self]) {
        for value in values {
            *value = if activation == Activation::Tanh { value.tanh() } else { 1.0 / (1.0 + (-*value).exp()) };
        }
    }
}
