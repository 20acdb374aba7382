use snnx_sdk::{Description, Parameter, Real, Synapse, Variable};

/// A current that jumps by the weight and decays: `tau I' = -I`.
pub struct Exponential;

impl Synapse for Exponential {
    const DESCRIPTION: Description = Description {
        name: "exponential",
        variables: &[Variable::new("I")],
        parameters: &[Parameter::time_constant("tau", 5.0)],
    };

    fn drift<R: Real>(state: &[R], parameters: &[R], rate: &mut [R]) {
        rate[0] = -state[0] / parameters[0];
    }

    fn arrival<R: Real>(_parameters: &[R], jump: &mut [R]) {
        jump[0] = R::from(1.0);
    }

    fn current<R: Real>(state: &[R], _voltage: R, _parameters: &[R]) -> R {
        state[0]
    }
}
