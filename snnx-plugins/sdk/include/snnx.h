/* Neuron and synapse models for snnx, in C99 or C++. Times are in milliseconds.
 *
 * A plugin is a shared library that exports one symbol, with SNNX_EXPORT(describe). snnx calls `describe` once, on one
 * thread, and the plugin tells it the equations of its models. Arithmetic on an snnx_real computes nothing, but builds a
 * formula, which snnx differentiates and compiles. So no author writes a derivative.
 *
 * The host may be used only on that thread, and only until `describe` returns. It copies the strings, which are UTF-8.
 * Mistakes are noted and reported afterwards, so no call needs checking. No exception may leave `describe`.
 */
#ifndef SNNX_H
#define SNNX_H

#include <stdint.h>

#define SNNX_ABI_VERSION 1

enum snnx_kind { SNNX_NEURON, SNNX_SYNAPSE };

/* From SNNX_NEGATE on they take one operand, which is passed twice. */
enum snnx_operation {
    SNNX_ADD, SNNX_SUBTRACT, SNNX_MULTIPLY, SNNX_DIVIDE, SNNX_MIN, SNNX_MAX,
    SNNX_NEGATE, SNNX_EXP, SNNX_LN, SNNX_SQRT, SNNX_TANH, SNNX_SIN, SNNX_COS
};

enum snnx_role {
    SNNX_START, SNNX_DRIFT, SNNX_RESET, SNNX_ARRIVAL, SNNX_HOLD, SNNX_THRESHOLD, SNNX_CURRENT, SNNX_LINEAR
};

/* Formulas are known by number, and belong to the model that was begun last. 0 stands for none. */
typedef struct {
    void *context;
    void (*begin)(void *context, uint32_t kind, const char *name, const char *summary);
    uint32_t (*parameter)(void *context, const char *name, const char *unit, double preset, double least, double most);
    uint32_t (*variable)(void *context, const char *name);
    uint32_t (*input)(void *context);
    uint32_t (*constant)(void *context, double value);
    uint32_t (*apply)(void *context, uint32_t operation, uint32_t left, uint32_t right);
    void (*define)(void *context, uint32_t role, uint32_t variable, uint32_t value);
    void (*fail)(void *context, const char *message);
} snnx_host;

typedef struct {
    uint32_t version;
    void (*describe)(const snnx_host *host);
} snnx_entry;

#ifdef _WIN32
#define SNNX_VISIBLE __declspec(dllexport)
#else
#define SNNX_VISIBLE __attribute__((visibility("default")))
#endif
#ifdef __cplusplus
#define SNNX_LINKAGE extern "C"
#else
#define SNNX_LINKAGE
#endif
#define SNNX_EXPORT(describe) SNNX_LINKAGE SNNX_VISIBLE const snnx_entry SNNX_PLUGIN = {SNNX_ABI_VERSION, describe}

/* The rest is for convenience, and mirrors the Rust SDK. */

typedef struct {
    const snnx_host *host;
    uint32_t number;
} snnx_real;

static inline snnx_real snnx_formula(const snnx_host *host, uint32_t number) {
    snnx_real formula = {host, number};
    return formula;
}

static inline snnx_real snnx_constant(const snnx_host *host, double value) {
    return snnx_formula(host, host->constant(host->context, value));
}

static inline snnx_real snnx_apply(enum snnx_operation operation, snnx_real left, snnx_real right) {
    return snnx_formula(left.host, left.host->apply(left.host->context, operation, left.number, right.number));
}

static inline snnx_real snnx_add(snnx_real a, snnx_real b) { return snnx_apply(SNNX_ADD, a, b); }
static inline snnx_real snnx_sub(snnx_real a, snnx_real b) { return snnx_apply(SNNX_SUBTRACT, a, b); }
static inline snnx_real snnx_mul(snnx_real a, snnx_real b) { return snnx_apply(SNNX_MULTIPLY, a, b); }
static inline snnx_real snnx_div(snnx_real a, snnx_real b) { return snnx_apply(SNNX_DIVIDE, a, b); }
static inline snnx_real snnx_min(snnx_real a, snnx_real b) { return snnx_apply(SNNX_MIN, a, b); }
static inline snnx_real snnx_max(snnx_real a, snnx_real b) { return snnx_apply(SNNX_MAX, a, b); }
static inline snnx_real snnx_neg(snnx_real a) { return snnx_apply(SNNX_NEGATE, a, a); }
static inline snnx_real snnx_exp(snnx_real a) { return snnx_apply(SNNX_EXP, a, a); }
static inline snnx_real snnx_ln(snnx_real a) { return snnx_apply(SNNX_LN, a, a); }
static inline snnx_real snnx_sqrt(snnx_real a) { return snnx_apply(SNNX_SQRT, a, a); }
static inline snnx_real snnx_tanh(snnx_real a) { return snnx_apply(SNNX_TANH, a, a); }
static inline snnx_real snnx_sin(snnx_real a) { return snnx_apply(SNNX_SIN, a, a); }
static inline snnx_real snnx_cos(snnx_real a) { return snnx_apply(SNNX_COS, a, a); }

/* Begins a model. `name` is what experiment files call it, and `summary` a line for `snnx models`. */
static inline void snnx_begin(const snnx_host *host, enum snnx_kind kind, const char *name, const char *summary) {
    host->begin(host->context, kind, name, summary);
}

/* A number that experiments may set or learn, from `least` to `most`. `unit` may be empty. */
static inline snnx_real snnx_parameter(const snnx_host *host, const char *name, const char *unit, double preset,
                                       double least, double most) {
    return snnx_formula(host, host->parameter(host->context, name, unit, preset, least, most));
}

static inline snnx_real snnx_time_constant(const snnx_host *host, const char *name, double preset) {
    return snnx_parameter(host, name, "ms", preset, 1e-3, 1e6);
}

/* A state variable; a neuron's first is its voltage. `start` may depend on parameters. */
static inline snnx_real snnx_variable(const char *name, snnx_real start) {
    const snnx_host *host = start.host;
    uint32_t number = host->variable(host->context, name);
    host->define(host->context, SNNX_START, number, start.number);
    return snnx_formula(host, number);
}

/* For a neuron's drift, the synapse's current. For a synapse's current, the neuron's voltage. */
static inline snnx_real snnx_input(const snnx_host *host) { return snnx_formula(host, host->input(host->context)); }

/* variable' = rate. Every variable needs one. */
static inline void snnx_drift(snnx_real variable, snnx_real rate) {
    rate.host->define(rate.host->context, SNNX_DRIFT, variable.number, rate.number);
}

/* A neuron fires when `value` rises to `threshold`. The resets must take it below again. */
static inline void snnx_fire_when(snnx_real value, snnx_real threshold) {
    value.host->define(value.host->context, SNNX_THRESHOLD, 0, snnx_sub(value, threshold).number);
}

/* At a spike, variable = value. All resets read the state from before the spike. */
static inline void snnx_reset(snnx_real variable, snnx_real value) {
    value.host->define(value.host->context, SNNX_RESET, variable.number, value.number);
}

/* The variable stands still while the neuron is refractory. */
static inline void snnx_hold(snnx_real variable) {
    variable.host->define(variable.host->context, SNNX_HOLD, variable.number, 0);
}

/* When a spike arrives at a synapse, variable += weight * jump. `jump` may depend on parameters. */
static inline void snnx_arrival(snnx_real variable, snnx_real jump) {
    jump.host->define(jump.host->context, SNNX_ARRIVAL, variable.number, jump.number);
}

/* A synapse's current into its neuron. */
static inline void snnx_current(snnx_real current) {
    current.host->define(current.host->context, SNNX_CURRENT, 0, current.number);
}

/* Has snnx refuse the model unless it is linear in its state and its input. */
static inline void snnx_claim_linear(const snnx_host *host) { host->define(host->context, SNNX_LINEAR, 0, 0); }

/* Has snnx refuse the plugin, with this message. */
static inline void snnx_fail(const snnx_host *host, const char *message) { host->fail(host->context, message); }

#endif
