//! How one step of the grid changes the state of any model, as terms.

use crate::algebra::{Term, dot};
use crate::model::Terms;

/// `1 - 1/√2`, which damps the fastest modes entirely and keeps the error small.
const GAMMA: f64 = 1.0 - std::f64::consts::FRAC_1_SQRT_2;
const SERIES_TERMS: usize = 10;

/// The change of `y` over `dt`, taken in `2^halvings` parts. `free` is 0 during a hold, else 1.
pub fn increment<'g>(terms: &Terms<'g>, y: &[Term<'g>], free: Term<'g>, dt: f64, halvings: u32) -> Vec<Term<'g>> {
    let part = dt / f64::from(1 << halvings);
    if terms.system.is_linear {
        let [free_change, held_change] = [1.0, 0.0].map(|free| propagated(terms, y, free, part, halvings));
        return free_change.into_iter().zip(held_change).map(|(own, held)| (-free).select(held, own)).collect();
    }
    let (mut state, mut change) = (y.to_vec(), terms.zeros(y.len()));
    for left in (0..1 << halvings).rev() {
        let mut more = rosenbrock(terms, &state, free, part);
        if left > 0 {
            more = short_of_threshold(terms, &state, &more);
        }
        change = sum(&change, &more);
        state = sum(y, &change);
    }
    change
}

/// The state that a spike resets. An upswing's overshoot is an error of the step, and is left out.
pub fn at_spike<'g>(terms: &Terms<'g>, y: &[Term<'g>], change: &[Term<'g>]) -> Vec<Term<'g>> {
    sum(y, &if terms.system.is_linear { change.to_vec() } else { short_of_threshold(terms, y, change) })
}

pub fn sum<'g>(left: &[Term<'g>], right: &[Term<'g>]) -> Vec<Term<'g>> {
    left.iter().zip(right).map(|(&left, &right)| left + right).collect()
}

/// The exact change of a linear system, `(exp(A dt) - 1) y`, by scaling and squaring. Its matrix depends on
/// parameters alone, so it is computed once for each neuron, and its zeros cost nothing.
fn propagated<'g>(terms: &Terms<'g>, y: &[Term<'g>], free: f64, part: f64, halvings: u32) -> Vec<Term<'g>> {
    type Matrix<'g> = Vec<Vec<Term<'g>>>;
    let (graph, x) = (terms.graph, terms.graph.inputs(y.len()));
    let drift = terms.holding(&terms.drift(&x), graph.constant(free));
    let offsets = graph.substitute(&drift, &x, &terms.zeros(x.len()));
    // The offsets are one more column, for a variable that stays 1 and needs no row.
    let scaled =
        |(row, offset): (Vec<Term<'g>>, _)| row.into_iter().chain([offset]).map(|entry| entry * part).collect();
    let first: Matrix = graph.jacobian(&drift, &x).into_iter().zip(offsets).map(scaled).collect();
    // `share a + factor a b`
    let combined = |a: &Matrix<'g>, share: f64, factor: f64, b: &Matrix<'g>| -> Matrix<'g> {
        let column = |k: usize| b.iter().map(|row| row[k]).collect::<Vec<_>>();
        a.iter().map(|row| (0..row.len()).map(|k| row[k] * share + dot(row, &column(k)) * factor).collect()).collect()
    };
    let short = (2..=SERIES_TERMS).rev().fold(first.clone(), |rest, k| combined(&first, 1.0, 1.0 / k as f64, &rest));
    let whole = (0..halvings).fold(short, |change, _| combined(&change, 2.0, 1.0, &change));
    whole.iter().map(|row| y.iter().zip(row).fold(row[y.len()], |sum, (&y, &entry)| sum + y * entry)).collect()
}

/// The two-stage method ROS2 (Verwer and others 1999), which is of second order with any matrix in place of the
/// Jacobian. Here that is each variable's own decay, so that a large conductance cannot make a step unstable.
fn rosenbrock<'g>(terms: &Terms<'g>, y: &[Term<'g>], free: Term<'g>, step: f64) -> Vec<Term<'g>> {
    let (graph, x) = (terms.graph, terms.graph.inputs(y.len()));
    let own_slopes: Vec<_> = graph.jacobian(&terms.drift(&x), &x).iter().enumerate().map(|(k, row)| row[k]).collect();
    let damping = |slope: Term<'g>| (slope.min(0.0) * -GAMMA + 1.0 / step).recip();
    // For the state it is only a device of the method, and its change is no part of the gradient.
    let damped: Vec<_> =
        graph.substitute(&own_slopes, &x, y).into_iter().map(|slope| damping(slope).frozen()).collect();
    let moved = |at: &[Term<'g>]| -> Vec<_> {
        terms.holding(&terms.drift(at), free).into_iter().zip(&damped).map(|(rate, &damped)| rate * damped).collect()
    };
    let first = moved(y);
    let second = moved(&sum(y, &short_of_threshold(terms, y, &first)));
    (0..y.len()).map(|k| first[k] * (damped[k] * (-1.0 / step) + 1.5) + second[k] * 0.5).collect()
}

/// `change`, cut where it would carry `y` past the threshold. Beyond it, an upswing's equations may overflow.
fn short_of_threshold<'g>(terms: &Terms<'g>, y: &[Term<'g>], change: &[Term<'g>]) -> Vec<Term<'g>> {
    let (below, above) = (terms.threshold(y).min(-1e-20), terms.threshold(&sum(y, change)).max(0.0));
    let (share, x) = ((below / (below - above)).frozen(), terms.graph.inputs(y.len()));
    let threshold = terms.threshold(&x);
    change.iter().zip(x).map(|(&change, x)| if threshold.uses(&[x]) { change * share } else { change }).collect()
}
