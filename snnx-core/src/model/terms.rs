//! A system's equations as terms, from which the engines build their formulas.

use super::{Configured, Setting, System, VOLTAGE};
use crate::algebra::{Formulas, Graph, Pace, Term, dot};

pub struct Terms<'g> {
    pub system: &'g System,
    pub graph: &'g Graph,
    pub parameters: Vec<Term<'g>>,
    /// The neuron's and the synapse's: constants, or some of `parameters`.
    settings: [Vec<Term<'g>>; 2],
}

/// How a neuron meets its threshold.
pub struct Crossing<'g> {
    pub state: Vec<Term<'g>>,
    /// Its rates just before the spike, and just after it if there were no hold.
    pub rates: [Vec<Term<'g>>; 2],
    /// A spike that crossed more slowly is treated as one that crossed at this slope.
    pub least_slope: Term<'g>,
}

impl<'g> Terms<'g> {
    pub fn new(system: &'g System, graph: &'g Graph) -> Self {
        let mut parameters = Vec::new();
        let settings = [&system.neuron, &system.synapse].map(|configured| {
            let term = |setting: &Setting| match *setting {
                Setting::Fixed(value) => graph.constant(value),
                Setting::PerNeuron { .. } => *parameters.push_mut(graph.input(Pace::Parameter)),
            };
            configured.settings.iter().map(term).collect()
        });
        Self { system, graph, parameters, settings }
    }

    pub fn learned(&self) -> Vec<Term<'g>> {
        self.system.learned.iter().map(|&parameter| self.parameters[parameter]).collect()
    }

    pub fn zeros(&self, count: usize) -> Vec<Term<'g>> {
        vec![self.graph.constant(0.0); count]
    }

    /// Calls formulas of the neuron. The integral, if there is one, gets `integral`.
    fn neuron(&self, formulas: &Formulas, x: &[Term<'g>], current: Term<'g>, integral: Term<'g>) -> Vec<Term<'g>> {
        let Configured { model, .. } = &self.system.neuron;
        let mut terms =
            formulas.call(self.graph, &[&x[..model.variables.len()], &[current], &self.settings[0]].concat());
        terms.extend(self.system.integral.map(|_| integral));
        terms
    }

    fn synapse(&self, formulas: &Formulas, x: &[Term<'g>]) -> Vec<Term<'g>> {
        formulas.call(self.graph, &[&x[self.system.own..], &[x[VOLTAGE]], &self.settings[1]].concat())
    }

    pub fn start(&self) -> Vec<Term<'g>> {
        let (system, x) = (self.system, self.zeros(self.system.total));
        [self.neuron(&system.neuron.model.start, &x, x[0], x[0]), self.synapse(&system.synapse.model.start, &x)]
            .concat()
    }

    /// What an arrival of weight 1 adds to the state.
    pub fn arrival(&self) -> Vec<Term<'g>> {
        let system = self.system;
        [self.zeros(system.own), self.synapse(&system.synapse.model.event, &self.zeros(system.total))].concat()
    }

    pub fn after_arrival(&self, x: &[Term<'g>], weight: Term<'g>) -> Vec<Term<'g>> {
        x.iter().zip(self.arrival()).map(|(&x, jump)| x + weight * jump).collect()
    }

    pub fn drift(&self, x: &[Term<'g>]) -> Vec<Term<'g>> {
        let (system, (growth, gain)) = (self.system, self.system.integral.unwrap_or_default());
        let current = self.synapse(&system.synapse.model.signal, x)[0];
        let integral = x[system.integral()] * growth + x[VOLTAGE] * gain;
        [self.neuron(&system.neuron.model.drift, x, current, integral), self.synapse(&system.synapse.model.drift, x)]
            .concat()
    }

    /// `rates` with those of the held variables times `free`, which is 0 during a hold and else 1.
    pub fn holding(&self, rates: &[Term<'g>], free: Term<'g>) -> Vec<Term<'g>> {
        rates.iter().enumerate().map(|(k, &rate)| if self.system.is_held(k) { rate * free } else { rate }).collect()
    }

    /// Negative below threshold, and -1 for a neuron that has none.
    pub fn threshold(&self, x: &[Term<'g>]) -> Term<'g> {
        let never = self.graph.constant(-1.0);
        self.neuron(&self.system.neuron.model.signal, x, never, never).first().copied().unwrap_or(never)
    }

    pub fn reset(&self, x: &[Term<'g>]) -> Vec<Term<'g>> {
        let system = self.system;
        [&self.neuron(&system.neuron.model.event, x, x[0], x[system.integral()])[..], &x[system.own..]].concat()
    }

    /// What the end of a hold at `x` adds to the error of the spike that began it: `p · (f_held - f_free)`.
    pub fn release_error(&self, x: &[Term<'g>], adjoint: &[Term<'g>]) -> Term<'g> {
        let free = self.drift(x);
        let held = self.holding(&free, self.graph.constant(0.0));
        dot(adjoint, &held.into_iter().zip(free).map(|(held, free)| held - free).collect::<Vec<_>>())
    }

    /// The [`SpikeRule`](super::SpikeRule) of any model: from the `adjoint` of the neuron's own variables after a spike
    /// with `dL/dt = error` to that before it, followed by `p⁺ · dr/dθ - c (dg/dθ) / slope` for each learned `θ`.
    pub fn before_spike(
        &self,
        crossing: &Crossing<'g>,
        holds: bool,
        adjoint: &[Term<'g>],
        error: Term<'g>,
    ) -> Vec<Term<'g>> {
        let (graph, own, x) = (self.graph, self.system.own, self.graph.inputs(self.system.total));
        let by = [&x[..own], &self.learned()].concat();
        let at_crossing = |outputs: &[Term<'g>], weights: &[Term<'g>]| {
            graph.substitute(&graph.pull_back(outputs, weights, &by), &x, &crossing.state)
        };
        let (normal, carried) =
            (at_crossing(&[self.threshold(&x)], &[graph.constant(1.0)]), at_crossing(&self.reset(&x), adjoint));
        // What `Rᵀ p⁺` has along `∇g` cancels. Taken out first, it leaves no rounding for an upswing to magnify.
        let along = dot(&normal[..own], &carried) / dot(&normal[..own], &normal);
        let carried: Vec<_> = carried.iter().zip(&normal).map(|(&carried, &normal)| carried - along * normal).collect();
        let found = dot(&normal[..own], &crossing.rates[0]);
        let slope = found.max(crossing.least_slope);
        let steeper = (slope - found) / dot(&normal[..own], &normal);
        let [before, after]: [Vec<_>; 2] =
            crossing.rates.each_ref().map(|rates| (0..own).map(|k| rates[k] + steeper * normal[k]).collect());
        let cost =
            error + dot(&before, &carried) - dot(adjoint, &self.holding(&after, graph.constant(f64::from(!holds))));
        carried.iter().zip(normal).map(|(&carried, normal)| carried - cost / slope * normal).collect()
    }
}
