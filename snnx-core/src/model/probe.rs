//! Reads the matrix of an affine function off its values and tangents.

use std::array::from_fn;

use snnx_sdk::Dual;

use super::Affine;

/// The map that equals `function`, or `None` if it is not affine or not finite.
pub fn read_affine<const N: usize>(function: impl Fn(&[Dual; N]) -> [Dual; N]) -> Option<Affine<N>> {
    let columns: [_; N] = from_fn(|column| function(&from_fn(|k| Dual::new(0.0, f64::from(k == column)))));
    let map = Affine {
        matrix: from_fn(|row| from_fn(|column| columns[column][row].tangent)),
        offset: columns[0].map(|entry| entry.value),
    };
    // Uneven points of both signs and several sizes, where curvature or a kink would show.
    let agrees = [0.37, -0.81, 73.0, -59.0].into_iter().all(|scale| {
        let point = from_fn(|k| scale * (1.0 + 0.31 * k as f64));
        let (expected, found) = (map.at(&point), function(&point.map(Dual::from)));
        (0..N).all(|k| (found[k].value - expected[k]).abs() <= 1e-10 * (expected[k].abs() + map.norm() * scale.abs()))
    });
    agrees.then_some(map)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_affine_function_is_read_and_a_product_is_refused() {
        let map = read_affine(|&[x, y]| [x * Dual::from(2.0) - y, y + Dual::from(3.0)]);
        assert_eq!(map, Some(Affine { matrix: [[2.0, -1.0], [0.0, 1.0]], offset: [0.0, 3.0] }));
        assert_eq!(read_affine(|&[x, y]| [x * y, y]), None);
    }
}
