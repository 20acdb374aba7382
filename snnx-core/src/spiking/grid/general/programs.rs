//! A system's step, forward and backward, as programs.

use super::scheme::{at_spike, increment, sum};
use crate::algebra::{Formulas, Graph, Program, Term, dot};
use crate::model::{Crossing, System, Terms, VOLTAGE};
use crate::spiking::Surrogate;
use crate::spiking::grid::Clock;

/// The level of a neuron that cannot fire, where every surrogate is zero.
const FAR_BELOW: f64 = -1e30;

/// Where the inputs start, which are the same for all programs.
///
/// First comes what a step starts from: the state, with holds the steps that are left of one, and the drive.
pub struct Inputs {
    pub drive: usize,
    /// With holds, followed by what the end of the last one adds to the error of the spike that began it.
    pub adjoint: usize,
    /// `dL/dt` of a spike or, under BPTT, `dL/ds`.
    pub spike_error: usize,
    /// The level that the step reached.
    pub level: usize,
    pub coefficients: usize,
}

pub struct Programs {
    pub inputs: Inputs,
    /// From a neuron's parameters to its first state, then its coefficients.
    pub prologue: Formulas,
    /// Gives the next state and wait; a level that is not negative at a spike; and the rise to that level.
    pub forward: Program,
    /// From the adjoint after a step, gives that and the release error before it; `g`; its change; and `by_step`.
    pub backward: Program,
    /// Under EventProp: from the adjoint after a step's spike, gives that of the neuron's variables before it, then
    /// the spike's terms for the learned parameters.
    pub spike: Program,
    /// The number of derivatives by coefficients that each step gives. Spikes give one for each learned parameter.
    pub by_step: usize,
    /// Whether the backward pass needs what each step started from.
    pub tapes_state: bool,
    pub tapes_level: bool,
    /// Whether the change of `g` has a [`bend`] in it, so that `g` itself cannot stand in for it.
    pub is_bent: bool,
    /// From parameters, and the sums of the first adjoint, `by_step` and the spikes' terms, to the learned gradients.
    pub epilogue: Formulas,
}

impl Programs {
    pub fn new(system: &System, clock: &Clock, slope_floor: f64, surrogate: Option<Surrogate>, halvings: u32) -> Self {
        let (graph, hold) = (&Graph::default(), clock.nearest(system.refractory));
        let (terms, holds) = (Terms::new(system, graph), usize::from(hold > 0));
        let groups = [system.total, holds, 1, system.total, holds, 1, 1].map(|count| graph.inputs(count));
        let [x, wait, drive, p, release_error, spike_error, reached] = &groups;
        let one = graph.constant(1.0);

        let free = wait.first().map_or(one, |&wait| (-wait).select(1.0, 0.0));
        let y = terms.after_arrival(x, drive[0]);
        let change = increment(&terms, &y, free, clock.dt, halvings);
        let z = sum(&y, &change);
        let level = (-free).select(FAR_BELOW, terms.threshold(&z));
        let reset = terms.reset(&at_spike(&terms, &y, &change));
        let mut forward: Vec<_> = reset.iter().zip(&z).map(|(&reset, &z)| level.select(reset, z)).collect();
        forward.extend(wait.iter().map(|&wait| level.select(f64::from(hold), (wait - 1.0).max(0.0))));
        forward.extend([level, terms.threshold(&z) - terms.threshold(&y)]);

        let learned = terms.learned();
        // What the backward step differentiates, each with its weight.
        let (mut ends, mut weights) = (z.clone(), p.clone());
        if let Some(surrogate) = surrogate.filter(|_| system.fires()) {
            let attached = (0..system.own).filter(|&k| k != VOLTAGE || !surrogate.detaches_reset);
            let by_spike = attached.fold(spike_error[0], |sum, k| sum + p[k] * (reset[k] - z[k]));
            ends = reset
                .iter()
                .zip(&z)
                .map(|(&reset, &z)| reached[0].select(reset, z))
                .chain([terms.threshold(&z)])
                .collect();
            weights.push(by_spike * surrogate.at(reached[0]));
        }
        let moving: Vec<_> = graph.coefficients(&ends).into_iter().filter(|term| term.uses(&learned)).collect();
        let (mut backward, spike, is_bent);
        if surrogate.is_some() {
            backward = graph.pull_back(&ends, &weights, x);
            let g = dot(&backward, &terms.arrival());
            backward.extend(release_error.iter().copied().chain([g, dot(p, &terms.arrival()) - g]));
            (spike, is_bent) = (Vec::new(), false);
        } else {
            // Taken from the change alone, `g[n + 1] - g[n]` suffers no cancellation.
            let (gained, bend) = (graph.pull_back(&change, p, x), bend(&terms, x, drive[0], free, p));
            backward = sum(p, &gained);
            let lack = (-free).select(0.0, upswing(&terms, [&y, &z], [&backward, p], clock.dt));
            backward[VOLTAGE] = backward[VOLTAGE] + reached[0].select(0.0, lack);
            let sensitivities = [dot(&backward, &terms.arrival()), bend * clock.dt - dot(&gained, &terms.arrival())];
            // Going back, the first held step is the hold's last; the others keep what it found.
            let at_release = terms.release_error(&z, p);
            backward.extend(
                wait.iter()
                    .zip(release_error)
                    .map(|(&wait, &kept)| ((wait - 1.0) * (-wait + 1.0)).select(at_release, kept))
                    .chain(sensitivities),
            );

            let error = release_error.iter().fold(spike_error[0], |sum, &more| sum + more);
            let mut crossing = crossing(&terms, x, &y, &change, clock);
            crossing.least_slope = crossing.least_slope.max(slope_floor);
            (spike, is_bent) =
                (terms.before_spike(&crossing, hold > 0, &p[..system.own], error), bend.value().is_none());
        }
        backward.extend(graph.pull_back(&ends, &weights, &moving));

        // Those of the busiest program come first, since a program is fed only as far as it needs.
        let mut coefficients = Vec::new();
        for term in [&forward, &backward, &spike].into_iter().flat_map(|outputs| graph.coefficients(outputs)) {
            coefficients.extend(Some(term).filter(|term| !coefficients.contains(term)));
        }
        let all = [&groups.concat()[..], &coefficients].concat();
        let compile = |outputs: &[Term]| Program::new(&graph.extract(&all, outputs));
        let summed = [terms.start(), moving.clone(), learned.clone()].concat();
        let sums = graph.inputs(summed.len());
        let kept = system.total + holds;
        Self {
            inputs: Inputs {
                drive: kept,
                adjoint: kept + 1,
                spike_error: 2 * kept + 1,
                level: 2 * kept + 2,
                coefficients: 2 * kept + 3,
            },
            prologue: graph.extract(&terms.parameters, &[terms.start(), coefficients].concat()),
            forward: compile(&forward),
            backward: compile(&backward),
            spike: compile(&spike),
            by_step: moving.len(),
            is_bent,
            tapes_level: backward.iter().any(|term| term.uses(reached)),
            tapes_state: backward.iter().chain(&spike).any(|term| term.uses(&groups[..3].concat())),
            epilogue: graph
                .extract(&[&terms.parameters[..], &sums].concat(), &graph.pull_back(&summed, &sums, &learned)),
        }
    }
}

/// A later arrival costs `p · (f(x⁻) - f(x⁺))`. Per unit of weight that is `g'`, unless the drift is curved
/// along the arrival's jump, as in a saturating synapse. This is the rest.
fn bend<'g>(terms: &Terms<'g>, x: &[Term<'g>], drive: Term<'g>, free: Term<'g>, p: &[Term<'g>]) -> Term<'g> {
    let (graph, jump, own) = (terms.graph, terms.arrival(), terms.system.own);
    let cost = |state: &[Term<'g>]| dot(p, &terms.holding(&terms.drift(state), free));
    let after = cost(&terms.after_arrival(x, drive));
    let slope = graph.push_forward(&[after], x, &jump)[0];
    if !slope.uses(&[drive]) {
        return graph.constant(0.0);
    }
    // Across a jump that is small beside the state, the secant is the tangent and rounding.
    let is_small = dot(&x[own..], &x[own..]) * 1e-6 - drive * drive * dot(&jump, &jump);
    is_small.select(0.0, slope - (after - cost(x)) / drive)
}

/// The spike in a step from `y`, which is `x` with the step's arrivals.
fn crossing<'g>(terms: &Terms<'g>, x: &[Term<'g>], y: &[Term<'g>], change: &[Term<'g>], clock: &Clock) -> Crossing<'g> {
    let (graph, z) = (terms.graph, sum(y, change));
    let (from, to) = (terms.threshold(y), terms.threshold(&z));
    let secant = (to - from) / clock.dt;
    if terms.system.is_linear {
        // As for alike neurons, it lies on the secant, whose slope is never negative.
        let state: Vec<_> =
            y.iter().zip(change).map(|(&y, &change)| y + from.select(0.0, from / (from - to)) * change).collect();
        let before: Vec<_> = change.iter().map(|&change| change / clock.dt).collect();
        let jumps = terms.drift(&terms.reset(&state)).into_iter().zip(terms.drift(&state));
        let after = jumps.zip(&before).map(|((after, at), &before)| before + (after - at)).collect();
        return Crossing { state, rates: [before, after], least_slope: graph.constant(0.0) };
    }
    // An upswing can overshoot by any amount. The rates that the step itself carries forward are as inflated as
    // the adjoint will be, so that the two cancel. Where the rise slows down instead, the secant is steeper.
    let at_start = terms.drift(y);
    let least_slope = secant.min(graph.push_forward(&[from], x, &at_start)[0]);
    let state = at_spike(terms, y, change);
    Crossing { rates: [graph.push_forward(&z, x, &at_start), terms.drift(&terms.reset(&state))], state, least_slope }
}

/// What `dL/dV` lacks after a step back from `later` at `z` to `earlier` at `y`.
///
/// Along a trajectory `p · f` is constant. The last steps of an upswing are too long for that at any `dt`,
/// and each would lose a share of the gradient.
fn upswing<'g>(terms: &Terms<'g>, [y, z]: [&[Term<'g>]; 2], [earlier, later]: [&[Term<'g>]; 2], dt: f64) -> Term<'g> {
    /// A step counts as too long if the voltage's own growth rate, times `dt`, rises by this much in it.
    const STEEPENING: f64 = 0.02;
    let (graph, x) = (terms.graph, terms.graph.inputs(y.len()));
    let growth = graph.jacobian(&terms.drift(&x)[..=VOLTAGE], &x)[VOLTAGE][VOLTAGE];
    if !growth.uses(&[x[VOLTAGE]]) {
        return graph.constant(0.0);
    }
    let [before, after] = [y, z].map(|state| graph.substitute(&[growth], &x, state)[0]);
    let rates = terms.drift(y);
    let lack = (dot(later, &terms.drift(z)) - dot(earlier, &rates)) / rates[VOLTAGE];
    (after - before.max(0.0) - STEEPENING / dt).min(rates[VOLTAGE] - 1e-30).select(lack, 0.0)
}
