use snnx_sdk::{Description, Neuron, Parameter, Real, Variable};

/// Leaky integrate-and-fire: `tau_mem V' = -V + I`; at `V = threshold`, a spike and `V = 0`.
pub struct Lif;

const TAU_MEM: usize = 0;
const THRESHOLD: usize = 1;

impl Neuron for Lif {
    const DESCRIPTION: Description = Description {
        name: "lif",
        variables: &[Variable::new("V").held_while_refractory()],
        parameters: &[Parameter::time_constant("tau_mem", 20.0), Parameter::number("threshold", 1.0, (1e-6, 1e9))],
    };

    fn drift<R: Real>(state: &[R], current: R, parameters: &[R], rate: &mut [R]) {
        rate[0] = (current - state[0]) / parameters[TAU_MEM];
    }

    fn threshold<R: Real>(state: &[R], parameters: &[R]) -> Option<R> {
        Some(state[0] - parameters[THRESHOLD])
    }

    fn reset<R: Real>(state: &mut [R], _parameters: &[R]) {
        state[0] = R::from(0.0);
    }
}
