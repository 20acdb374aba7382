//! The numbers of a model's equations.

use std::ops::{Add, Div, Mul, Neg, Sub};

use crate::abi::Operation;
use crate::host::call;

/// A formula of the model's variables and parameters. It mixes with `f64`: `0.04 * v * v + 5.0`.
///
/// There are no comparisons, since the gradient would miss a jump. Use [`min`](Self::min) and [`max`](Self::max).
#[derive(Clone, Copy, Debug)]
pub struct Real(pub(crate) u32);

impl From<f64> for Real {
    fn from(value: f64) -> Self {
        Self(call!(constant(value)))
    }
}

macro_rules! functions {
    ($($name:ident: $operation:ident),*) => {$(
        #[doc = concat!("As [`f64::", stringify!($name), "`].")]
        pub fn $name(self) -> Self {
            self.apply(Operation::$operation, self)
        }
    )*};
}

impl Real {
    fn apply(self, operation: Operation, other: Self) -> Self {
        Self(call!(apply(operation as u32, self.0, other.0)))
    }

    functions!(exp: Exp, ln: Ln, sqrt: Sqrt, tanh: Tanh, sin: Sin, cos: Cos);

    pub fn min(self, other: impl Into<Self>) -> Self {
        self.apply(Operation::Min, other.into())
    }

    pub fn max(self, other: impl Into<Self>) -> Self {
        self.apply(Operation::Max, other.into())
    }

    pub fn abs(self) -> Self {
        self.max(-self)
    }

    pub fn powi(self, exponent: i32) -> Self {
        let power = std::iter::repeat_n(self, exponent.unsigned_abs() as usize).reduce(Mul::mul);
        let power = power.unwrap_or_else(|| 1.0.into());
        if exponent < 0 { 1.0 / power } else { power }
    }

    /// A base below 1e-30 counts as that, so a rectified one is safe. `sqrt` is not: its slope at 0 is infinite.
    pub fn powf(self, exponent: impl Into<Self>) -> Self {
        (exponent.into() * self.max(1e-30).ln()).exp()
    }

    /// `1 / (1 + exp(-x))`, with no overflow.
    pub fn sigmoid(self) -> Self {
        0.5 + 0.5 * (0.5 * self).tanh()
    }
}

macro_rules! operators {
    ($($trait:ident::$method:ident: $operation:ident),*) => {$(
        impl<Other: Into<Real>> $trait<Other> for Real {
            type Output = Real;
            fn $method(self, other: Other) -> Real {
                self.apply(Operation::$operation, other.into())
            }
        }

        impl $trait<Real> for f64 {
            type Output = Real;
            fn $method(self, other: Real) -> Real {
                Real::from(self).apply(Operation::$operation, other)
            }
        }
    )*};
}

operators!(Add::add: Add, Sub::sub: Subtract, Mul::mul: Multiply, Div::div: Divide);

impl Neg for Real {
    type Output = Self;
    fn neg(self) -> Self {
        self.apply(Operation::Negate, self)
    }
}
