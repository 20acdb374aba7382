//! Functions that vectors lack, to single precision.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

/// `(2^n, exp(r) - 1)` for `x = n ln 2 + r`, with `x` from -87 to 88.
#[inline(always)]
fn reduced<S: Simd>(x: f32x16<S>) -> (f32x16<S>, f32x16<S>) {
    // Adding 1.5 * 2^23 rounds, and leaves the biased exponent in the low bits.
    const SHIFT: f32 = 12_582_912.0 + 127.0;
    let shifted = x.mul_add(std::f32::consts::LOG2_E, SHIFT);
    let n = shifted - SHIFT;
    // ln 2 in two parts, of which the first has so few bits that its product is exact.
    let r = n.mul_add(2.121_944_4e-4, n.mul_add(-355.0 / 512.0, x));
    let mut series = r.mul_add(1.0 / 5040.0, 1.0 / 720.0);
    for coefficient in [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0] {
        series = series.mul_add(r, coefficient);
    }
    (f32x16::from_bits(shifted.to_bits() << 23), series * r)
}

#[inline(always)]
pub fn exp<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    let (power, rest) = reduced(x);
    let [zero, infinity] = [f32x16::splat(x.simd, 0.0), f32x16::splat(x.simd, f32::INFINITY)];
    x.simd_lt(-87.0).select(zero, x.simd_gt(88.0).select(infinity, rest.mul_add(power, power)))
}

/// From `exp(-2 |x|) - 1`, which keeps small values accurate.
#[inline(always)]
pub fn tanh<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    let exponent = x.abs() * -2.0;
    let (power, rest) = reduced(exponent.simd_lt(-80.0).select(f32x16::splat(x.simd, -80.0), exponent));
    let less_one = rest.mul_add(power, power - 1.0);
    (less_one / (less_one + 2.0)).copysign(x)
}
