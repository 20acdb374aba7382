//! A system's step, forward and backward, as programs.

use super::scheme::{increment, sum};
use crate::algebra::{Formulas, Graph, Program, Term, dot};
use crate::model::{Crossing, System, Terms};
use crate::spiking::grid::Clock;

/// Where the inputs start, which are the same for all programs.
///
/// First comes what a step leaves on the tape: the state, with holds the steps that are left of one, and the drive.
pub struct Inputs {
    pub drive: usize,
    /// With holds, followed by what the end of the last one adds to the error of the spike that began it.
    pub adjoint: usize,
    pub spike_error: usize,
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
    /// From the adjoint after a step's spike, gives that of the neuron's variables before it, then `by_spike`.
    pub spike: Program,
    /// The number of derivatives by coefficients that each step gives. Spikes give one for each learned parameter.
    pub by_step: usize,
    /// Whether the change of `g` has a [`bend`] in it, so that `g` itself cannot stand in for it.
    pub is_bent: bool,
    /// From parameters, and the sums of the first adjoint, `by_step` and `by_spike`, to the learned ones' gradients.
    pub epilogue: Formulas,
}

impl Programs {
    pub fn new(system: &System, clock: &Clock, slope_floor: f64, halvings: u32) -> Self {
        let (graph, hold) = (&Graph::default(), clock.nearest(system.refractory));
        let (terms, holds) = (Terms::new(system, graph), usize::from(hold > 0));
        let groups = [system.total, holds, 1, system.total, holds, 1].map(|count| graph.inputs(count));
        let [x, wait, drive, p, release_error, spike_error] = &groups;
        let one = graph.constant(1.0);

        let free = wait.first().map_or(one, |&wait| (-wait).select(1.0, 0.0));
        let y = terms.after_arrival(x, drive[0]);
        let change = increment(&terms, &y, free, clock.dt, halvings);
        let z = sum(&y, &change);
        let level = (-free).select(-1.0, terms.threshold(&z));
        let mut forward: Vec<_> =
            terms.reset(&z).into_iter().zip(&z).map(|(reset, &z)| level.select(reset, z)).collect();
        forward.extend(wait.iter().map(|&wait| level.select(f64::from(hold), (wait - 1.0).max(0.0))));
        forward.extend([level, terms.threshold(&z) - terms.threshold(&y)]);

        let learned = terms.learned();
        let moving: Vec<_> = graph.coefficients(&z).into_iter().filter(|term| term.uses(&learned)).collect();
        // Taken from the change alone, `g[n + 1] - g[n]` suffers no cancellation.
        let gained = graph.pull_back(&change, p, x);
        let mut backward = sum(p, &gained);
        let bend = bend(&terms, x, drive[0], free, p);
        let sensitivities = [dot(&backward, &terms.arrival()), bend * clock.dt - dot(&gained, &terms.arrival())];
        // Going back, the first held step is the hold's last; the others keep what it found.
        let at_release = terms.release_error(&z, p);
        backward.extend(
            wait.iter()
                .zip(release_error)
                .map(|(&wait, &kept)| ((wait - 1.0) * (-wait + 1.0)).select(at_release, kept)),
        );
        backward.extend(sensitivities.into_iter().chain(graph.pull_back(&z, p, &moving)));

        let error = release_error.iter().fold(spike_error[0], |sum, &more| sum + more);
        let mut crossing = crossing(&terms, x, &y, &change, clock);
        crossing.least_slope = crossing.least_slope.max(slope_floor);
        let spike = terms.before_spike(&crossing, hold > 0, &p[..system.own], error);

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
            inputs: Inputs { drive: kept, adjoint: kept + 1, spike_error: 2 * kept + 1, coefficients: 2 * kept + 2 },
            prologue: graph.extract(&terms.parameters, &[terms.start(), coefficients].concat()),
            forward: compile(&forward),
            backward: compile(&backward),
            spike: compile(&spike),
            by_step: moving.len(),
            is_bent: bend.value().is_none(),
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
        let state: Vec<_> = y.iter().zip(change).map(|(&y, &change)| y + from / (from - to) * change).collect();
        let before: Vec<_> = change.iter().map(|&change| change / clock.dt).collect();
        let jumps = terms.drift(&terms.reset(&state)).into_iter().zip(terms.drift(&state));
        let after = jumps.zip(&before).map(|((after, at), &before)| before + (after - at)).collect();
        return Crossing { state, rates: [before, after], least_slope: graph.constant(0.0) };
    }
    // An upswing can overshoot by any amount. The rates that the step itself carries forward are as inflated as
    // the adjoint will be, so that the two cancel. Where the rise slows down instead, the secant is steeper.
    let at_start = terms.drift(y);
    let least_slope = secant.min(graph.push_forward(&[from], x, &at_start)[0]);
    Crossing { rates: [graph.push_forward(&z, x, &at_start), terms.drift(&terms.reset(&z))], state: z, least_slope }
}
