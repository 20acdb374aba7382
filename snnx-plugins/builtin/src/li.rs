use snnx_sdk::{Description, Neuron, Parameter, Real, Variable};

/// Leaky integrator: `tau_mem V' = -V + I`, with no spikes.
pub struct Li;

impl Neuron for Li {
    const DESCRIPTION: Description = Description {
        name: "li",
        variables: &[Variable::new("V")],
        parameters: &[Parameter::time_constant("tau_mem", 20.0)],
    };

    fn drift<R: Real>(state: &[R], current: R, parameters: &[R], rate: &mut [R]) {
        rate[0] = (current - state[0]) / parameters[0];
    }
}
