//! Solves `x' = f(x)` by power series (the Taylor method; Jorba and Zou 2005).
//!
//! A series is accurate to rounding error over a step as long as a time constant, and also tells when anything
//! happens within that step.

use std::ops::Range;

use super::polynomial::Polynomial;
use super::recurrence::{Coefficients, INVERSES, ORDER, Rule, helper, rule};
use crate::algebra::{Formulas, Operation, Pace, Term};

pub struct Series {
    formulas: Formulas,
    /// The places of each variable and of its rate.
    variables: Vec<(usize, usize)>,
    /// Variables that are compared with each other's size. Any others only sum up.
    groups: Vec<Range<usize>>,
    watched: usize,
    rules: Vec<(usize, Rule)>,
    steady: Vec<usize>,
    /// The branches' tests. A series holds only until one changes its sign.
    tests: Vec<usize>,
    /// The arguments of `exp` and `tanh`, each with whether it is the latter. Where these are flat, their
    /// coefficients vanish and give no warning of the step ahead.
    arguments: Vec<(usize, bool)>,
    tolerance: f64,
}

/// Scratch space, which holds the last expansion.
#[derive(Default)]
pub struct Space {
    values: Vec<f64>,
    coefficients: Vec<Coefficients>,
}

/// The solution from some state on, as series in `time / unit`.
pub struct Expansion<'a> {
    series: &'a Series,
    coefficients: &'a [Coefficients],
    order: usize,
    unit: f64,
    /// How long it holds; NaN if the state or its rates are not finite.
    pub reach: f64,
}

impl Series {
    /// For `x' = rates`, which also depend on `parameters`. Expansions give the course of `watched` too.
    pub fn new<'g>(
        x: &[Term<'g>],
        rates: &[Term<'g>],
        parameters: &[Term<'g>],
        watched: Term<'g>,
        groups: Vec<Range<usize>>,
        tolerance: f64,
    ) -> Self {
        // Every term is an output, with the helper that its rule needs, so that their places are known.
        let mut terms = [x, rates, &[watched]].concat();
        let mut next = 0;
        while let Some(&term) = terms.get(next) {
            let operands = term.parts().filter(|_| term.pace() == Pace::Varying).map(|parts| parts.1);
            for needed in operands.into_iter().flatten().chain(helper(term)) {
                if !terms.contains(&needed) {
                    terms.push(needed);
                }
            }
            next += 1;
        }
        let formulas = watched.graph.extract(&[x, parameters].concat(), &terms);
        let place =
            |term: Term| formulas.outputs()[terms.iter().position(|&known| known == term).expect("it was added")];
        let mut rules: Vec<_> = terms.iter().filter_map(|&term| Some((place(term), rule(term, place)?))).collect();
        rules.sort_by_key(|(place, _)| *place);
        rules.dedup_by_key(|(place, _)| *place);
        let tests =
            rules.iter().filter_map(|(_, rule)| if let Rule::Branch { test, .. } = rule { Some(*test) } else { None });
        Self {
            variables: x.iter().zip(rates).map(|(&x, &rate)| (place(x), place(rate))).collect(),
            watched: place(watched),
            steady: terms.iter().filter(|term| term.pace() < Pace::Varying).map(|&term| place(term)).collect(),
            tests: tests.collect(),
            arguments: terms
                .iter()
                .filter(|term| term.pace() == Pace::Varying)
                .filter_map(|term| match term.parts()? {
                    (function @ (Operation::Exp | Operation::Tanh), [of, ..]) => {
                        Some((place(of), function == Operation::Tanh))
                    }
                    _ => None,
                })
                .collect(),
            groups,
            rules,
            formulas,
            tolerance,
        }
    }

    /// Expands from `inputs`, which are the state and then the parameters, for at most `span` ms.
    pub fn expand<'a>(&'a self, inputs: &[f64], span: f64, space: &'a mut Space) -> Expansion<'a> {
        let nodes = self.formulas.nodes().len();
        _ = self.formulas.evaluate(inputs, &mut space.values);
        space.coefficients.resize(nodes.max(space.coefficients.len()), [0.0; ORDER + 1]);
        let c = &mut space.coefficients[..nodes];
        self.steady.iter().for_each(|&place| c[place] = [0.0; ORDER + 1]);
        c.iter_mut().zip(&space.values).for_each(|(coefficients, &value)| coefficients[0] = value);

        let size = |c: &[Coefficients], group: &Range<usize>, pick: fn(&(usize, usize)) -> usize, k: usize| {
            self.variables[group.clone()].iter().map(|places| c[pick(places)][k].abs()).sum::<f64>()
        };
        // A unit in which the state changes little keeps the coefficients from overflowing.
        let mut unit = span.clamp(1e-100, 1.0);
        let mut bounds = [0.0; 2];
        for group in &self.groups {
            unit = unit.min((1.0 + size(c, group, |places| places.0, 0)) / size(c, group, |places| places.1, 0));
        }
        // What is searched for crossings must be as accurate as the state.
        let observed = |c: &[Coefficients], k: usize| {
            self.tests.iter().fold(c[self.watched][k].abs(), |sum, &test| sum + c[test][k].abs())
        };
        for (bound, group) in bounds.iter_mut().zip(&self.groups) {
            let scale = size(c, group, |places| places.0, 0) + unit * size(c, group, |places| places.1, 0);
            *bound = 1.0 / (self.tolerance * (scale + 1e-100));
        }

        let observed_bound = 1.0 / (1.0 / bounds[0] + self.tolerance * observed(c, 0));

        // The last two terms at the end of the span, in units of the error allowed.
        let (mut order, mut power, mut terms, mut ratios) = (0, 1.0, [f64::INFINITY; 2], [0.0; 2]);
        let reach = loop {
            order += 1;
            let factor = unit * INVERSES[order];
            self.variables.iter().for_each(|&(variable, rate)| c[variable][order] = c[rate][order - 1] * factor);
            self.rules.iter().for_each(|&(place, rule)| c[place][order] = rule.coefficient(c, place, order));
            let ratio = bounds
                .iter()
                .zip(&self.groups)
                .map(|(bound, group)| bound * size(c, group, |places| places.0, order))
                .sum::<f64>()
                + observed(c, order) * observed_bound;
            power *= span / unit;
            (terms, ratios) = ([terms[1], ratio * power], [ratios[1], ratio]);
            // Terms that are exactly zero say nothing of later ones, but for the first.
            if (terms[0] < 1.0 && terms[1] < 1.0 && ratios != [0.0; 2])
                || (order == 1 && ratio == 0.0 && self.is_at_rest(c))
            {
                break span;
            } else if !ratio.is_finite() {
                break f64::NAN;
            } else if order == ORDER {
                let reach = |k: usize| ratios[k].powf(-1.0 / (ORDER - 1 + k) as f64);
                break span.min(unit * reach(0).min(reach(1)));
            }
        };
        let mut expansion = Expansion { series: self, coefficients: c, order, unit, reach };
        self.stop_short(&mut expansion);
        expansion
    }

    /// Ends a step before whatever its coefficients cannot foresee.
    fn stop_short(&self, expansion: &mut Expansion) {
        for &(argument, is_tanh) in &self.arguments {
            // It may move by 1, or as far as its function stays flat to rounding error.
            let (course, flat) = (expansion.course(argument), if is_tanh { -20.0 } else { -60.0 });
            for course in std::iter::once(course).chain(is_tanh.then(|| course.negated())) {
                let (start, end) = (course.at(0.0), expansion.reach);
                let is_leaving = is_tanh && start > -flat;
                expansion.reach =
                    course.first_rise((start + 1.0).max(flat), 0.0, end).filter(|_| !is_leaving).unwrap_or(end);
            }
        }
        for &test in &self.tests {
            let course = expansion.course(test);
            let towards = if course.at(0.0) >= 0.0 { course.negated() } else { course };
            if let Some(time) = towards.first_rise(0.0, 0.0, expansion.reach) {
                expansion.reach = expansion.reach.min(time + 1e-9 * expansion.unit);
            }
        }
    }

    fn is_at_rest(&self, c: &[Coefficients]) -> bool {
        self.variables.iter().all(|&(variable, _)| c[variable][1] == 0.0)
    }
}

impl Expansion<'_> {
    fn course(&self, place: usize) -> Polynomial<{ ORDER + 1 }> {
        Polynomial { coefficients: self.coefficients[place], terms: self.order + 1, unit: self.unit }
    }

    pub fn watched(&self) -> Polynomial<{ ORDER + 1 }> {
        self.course(self.series.watched)
    }

    /// Writes the state `time` after the start.
    pub fn state_at(&self, time: f64, state: &mut [f64]) {
        let at = time / self.unit;
        for (value, &(variable, _)) in state.iter_mut().zip(&self.series.variables) {
            *value =
                self.coefficients[variable][..=self.order].iter().rfold(0.0, |sum, coefficient| sum * at + coefficient);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::algebra::Graph;

    /// Solves `x' = rate(x)` from `start` for `duration`.
    fn solve(rate: impl Fn(Term) -> Term, start: f64, mut duration: f64) -> f64 {
        let (graph, mut space, mut state) = (Graph::default(), Space::default(), [start]);
        let x = graph.inputs(1);
        let series = Series::new(&x, &[rate(x[0])], &[], x[0], std::iter::once(0..1).collect(), 1e-16);
        while duration > 0.0 {
            let expansion = series.expand(&state, duration, &mut space);
            expansion.state_at(expansion.reach, &mut state);
            duration -= expansion.reach;
        }
        state[0]
    }

    #[test]
    fn every_operation_matches_a_closed_form() {
        use Operation::{Cos, Exp, Ln, Sin, Sqrt, Tanh};
        let cases = [
            (solve(|x| -x / 5.0, 2.0, 100.0), 2.0 * f64::exp(-20.0)),
            (solve(|x| x * x + 1.0, 0.0, 1.57), f64::tan(1.57)),
            (solve(|x| x.recip(), 1.0, 12.0), 5.0),
            (solve(|x| x.unary(Exp), 0.0, 0.999), -f64::ln(0.001)),
            (solve(|x| x * x.unary(Ln), 2.0, 2.0), 2f64.powf(f64::exp(2.0))),
            (solve(|x| x.unary(Sqrt), 1.0, 8.0), 25.0),
            (solve(|x| x.unary(Tanh), 0.1, 6.0), (f64::sinh(0.1) * f64::exp(6.0)).asinh()),
            (solve(|x| x.unary(Sin), 0.2, 4.0), 2.0 * (f64::tan(0.1) * f64::exp(4.0)).atan()),
            (solve(|x| x.unary(Cos), 0.0, 3.0), f64::sinh(3.0).atan()),
            // A gate and a pulse that are flat at the start. Each is checked by the time that it takes to pass them.
            (solve(|x| ((x - 1.0) * 100.0).unary(Tanh) * 0.5 + 1.5, 0.0, 2.0), 3.0 + 0.005 * f64::ln(2.0)),
            (
                solve(|x| (((x - 1.0) * (x - 1.0) * -1e4).unary(Exp) + 1.0).recip(), 0.0, 3.0),
                3.0 - 0.01 * std::f64::consts::PI.sqrt(),
            ),
            (solve(|x| x.max(1.0).min(4.0), 0.0, 5.0), 4.0 + 4.0 * (4.0 - f64::ln(4.0))),
        ];
        for (case, (found, expected)) in cases.into_iter().enumerate() {
            assert!((found / expected - 1.0).abs() < 1e-12, "case {case}: {found} against {expected}");
        }
        assert!(solve(|x| x * x, 1.0, 2.0).is_nan());
    }
}
