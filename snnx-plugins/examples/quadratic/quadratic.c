/* A neuron in plain C: quadratic integrate-and-fire. It rests at 0, and above `critical` it runs away to `peak`.
 *
 *     cc -shared -fPIC -I ../../sdk/include quadratic.c -o libquadratic.so
 */
#include "snnx.h"

static void describe(const snnx_host *host) {
    snnx_begin(host, SNNX_NEURON, "quadratic", "Quadratic integrate-and-fire");
    snnx_real tau_mem = snnx_time_constant(host, "tau_mem", 10);
    snnx_real critical = snnx_parameter(host, "critical", "", 1, 0, 100);
    snnx_real peak = snnx_parameter(host, "peak", "", 3, 0.01, 1000);
    snnx_real reset = snnx_parameter(host, "reset", "", 0, -1000, 1000);
    snnx_real v = snnx_variable("V", snnx_constant(host, 0));

    /* tau_mem V' = V (V - critical) + I */
    snnx_real pull = snnx_mul(v, snnx_sub(v, critical));
    snnx_drift(v, snnx_div(snnx_add(pull, snnx_input(host)), tau_mem));
    snnx_fire_when(v, peak);
    snnx_reset(v, reset);
    snnx_hold(v);
}

SNNX_EXPORT(describe);
