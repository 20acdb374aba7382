//! The number type of a model's equations.

use std::ops::{Add, Div, Mul, Neg, Sub};

/// What equations may do with a number. Write a constant as `R::from(1.0)`.
pub trait Real:
    Copy
    + From<f64>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
}

impl Real for f64 {}
impl Real for Dual {}

/// A value with its derivative along one direction: `value + tangent ε`, where `ε² = 0`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct Dual {
    pub value: f64,
    pub tangent: f64,
}

impl Dual {
    pub const fn new(value: f64, tangent: f64) -> Self {
        Self { value, tangent }
    }
}

impl From<f64> for Dual {
    fn from(value: f64) -> Self {
        Self::new(value, 0.0)
    }
}

impl Add for Dual {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self::new(self.value + other.value, self.tangent + other.tangent)
    }
}

impl Sub for Dual {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self::new(self.value - other.value, self.tangent - other.tangent)
    }
}

impl Mul for Dual {
    type Output = Self;
    fn mul(self, other: Self) -> Self {
        Self::new(self.value * other.value, self.tangent * other.value + self.value * other.tangent)
    }
}

impl Div for Dual {
    type Output = Self;
    fn div(self, other: Self) -> Self {
        let value = self.value / other.value;
        Self::new(value, (self.tangent - value * other.tangent) / other.value)
    }
}

impl Neg for Dual {
    type Output = Self;
    fn neg(self) -> Self {
        Self::new(-self.value, -self.tangent)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rational<R: Real>(x: R) -> R {
        -(x * x - R::from(3.0)) / (x + R::from(2.0))
    }

    #[test]
    fn a_tangent_is_the_derivative() {
        let result = rational(Dual::new(0.7, 1.0));
        let difference = (rational(0.7 + 1e-6) - rational(0.7 - 1e-6)) / 2e-6;
        assert_eq!(result.value, rational(0.7));
        assert!((result.tangent - difference).abs() < 1e-9);
    }
}
