//! Writing, loading and mistreating plugins.

use crate::libraries::{EXAMPLES, cargo_build, example};
use crate::sandbox::{Sandbox, distance, numbers, repository};

const OWN: [&str; 2] = ["plugins=['own.so']", "population.hidden.neuron.model=own"];
const FIRES: &str = "snnx_fire_when(v, k(1)); snnx_reset(v, k(0)); snnx_hold(v);";

#[test]
fn a_new_plugin_builds_and_trains_as_it_is_and_gives_the_bits_of_lif() {
    let sandbox = Sandbox::new();
    sandbox.succeed(&["new", "plugin", "My-leak"]);
    let build = || cargo_build(&sandbox.path("My-leak"), &sandbox.path("My-leak/target"), &[]);
    build();
    let file = "My-leak/experiment.toml";
    sandbox.succeed(&["check", file, "--gradients"]);
    assert!(sandbox.run(file, &["train.epochs=5"]).summary("validation_accuracy") > 0.8);

    let loaded =
        ["plugins=['My-leak/target/release/my_leak_plugin']", "population.hidden.neuron={model='My-leak',tau_mem=10}"];
    for more in ["simulation.dt=0.5", "simulation.dt=false", "population.hidden.learn=['neuron.threshold']"] {
        let found = sandbox.run("x.toml", &[loaded[0], loaded[1], more]);
        assert!(found.bytes("last.safetensors") == sandbox.run("x.toml", &[more]).bytes("last.safetensors"), "{more}");
        // The resolved file names the plugin too.
        let again = sandbox.name(found.run_file("experiment.toml").to_str().unwrap(), &[]);
        assert!(found.run_file("").ends_with(again));
    }

    let (name, source) =
        (sandbox.name(file, &[]), std::fs::read_to_string(sandbox.path("My-leak/src/lib.rs")).unwrap());
    let rebuild = |old, new| {
        sandbox.write("My-leak/src/lib.rs", source.replace(old, new));
        build();
    };
    rebuild("reset(v, 0.0)", "reset(v, 0.1)");
    assert_ne!(sandbox.name(file, &[]), name);
    rebuild("neuron.hold(v);", "panic!(\"out of ideas\");");
    sandbox.fail(&["run", file], 2, &["my_leak_plugin", "panicked: out of ideas"]);
}

#[test]
fn the_manual_leads_to_a_trained_model() {
    let (sandbox, manual) = (Sandbox::new(), std::fs::read_to_string(repository().join("docs/plugins.md")).unwrap());
    sandbox.succeed(&["new", "plugin", "adex"]);
    let source = std::fs::read_to_string(sandbox.path("adex/src/lib.rs")).unwrap();
    let equations = manual.split("```").find_map(|block| block.strip_prefix("rust")).unwrap();
    sandbox.write("adex/src/lib.rs", [source.split("fn equations").next().unwrap(), equations.trim_start()].concat());
    cargo_build(&sandbox.path("adex"), &sandbox.path("adex/target"), &[]);
    let learn = "population.hidden.learn=['neuron.tau_mem','neuron.delta']";
    sandbox.succeed(&["check", "adex/experiment.toml", "--gradients", learn]);
    assert!(sandbox.run("adex/experiment.toml", &[learn, "train.epochs=5"]).summary("validation_accuracy") > 0.8);
}

#[test]
fn new_plugin_overwrites_nothing_and_refuses_what_is_no_name() {
    let sandbox = Sandbox::new();
    sandbox.write("taken/notes.txt", "mine");
    for (name, cause) in
        [("taken", "exists already"), ("lif", "built-in"), ("a\"b", "cannot name"), ("2fast", "cannot name")]
    {
        sandbox.fail(&["new", "plugin", name], 2, &[name, cause]);
    }
    assert_eq!(std::fs::read_dir(sandbox.path("taken")).unwrap().count(), 1);
}

#[test]
fn each_example_learns() {
    for name in ["izhikevich", "conductance", "quadratic"] {
        let file = example(name).join("experiment.toml");
        let results = Sandbox::new().run(file.to_str().unwrap(), &[&EXAMPLES, "train.epochs=5"]);
        assert!(results.summary("validation_accuracy") > 0.85, "{name}");
    }
}

#[test]
fn models_lists_equations_parameters_and_origins() {
    let listing = Sandbox::new().succeed(&["models", "x.toml", &EXAMPLES]).stdout;
    let words: Vec<_> = listing.split_whitespace().collect();
    for part in [
        "adlif (neuron, linear, built in)",
        "w' = (a * V - w) / tau_adapt, from 0",
        "a spike when V rises to threshold + A",
        "tau_mem 20 ms 0.001 to 1e6",
        "conductance (synapse, nonlinear, from ",
        "the current is g * (reversal - V)",
        "V' = (V * (V - critical) + I) / tau_mem",
    ] {
        assert!(words.join(" ").contains(part), "{part} is not in:\n{listing}");
    }
}

#[test]
fn what_is_no_plugin_is_refused_by_name() {
    let sandbox = Sandbox::new();
    let refused = |cause: &str| sandbox.fail(&["run", "x.toml", OWN[0]], 2, &["own.so", cause]);
    refused("has it been built");
    sandbox.write("own.so", "some text that is no library, and long enough to be taken for the header of one");
    refused("no library");
    for (source, cause) in [
        ("int answer(void) { return 42; }", "no snnx plugin"),
        ("const uint32_t SNNX_PLUGIN = 7;", "version 7"),
        ("SNNX_EXPORT(NULL);", "no function"),
        ("static void none(const snnx_host *host) {} SNNX_EXPORT(none);", "no model"),
        ("static void die(const snnx_host *host) { abort(); } SNNX_EXPORT(die);", "crashed"),
        ("static void leave(const snnx_host *host) { exit(0); } SNNX_EXPORT(leave);", "ended the program"),
    ] {
        sandbox.c_library(source);
        refused(cause);
    }
    let whole = std::fs::read(sandbox.path("own.so")).unwrap();
    sandbox.write("own.so", &whole[..2000]);
    refused("cannot use the plugin");
    // A bare name is a file beside the experiment, not one for the system to search for.
    sandbox.fail(&["check", "x.toml", "plugins=['libm.so.6']"], 2, &["libm.so.6", "has it been built"]);
    assert!(!sandbox.path("results").exists());
}

#[test]
fn faulty_equations_are_refused_by_name() {
    let sandbox = Sandbox::new();
    let sound = format!("snnx_drift(v, leak); {FIRES}");
    for (equations, cause) in [
        (
            format!(
                "{sound} snnx_begin(host, SNNX_NEURON, \"lif\", \"\"); v = snnx_variable(\"V\", k(0)); snnx_drift(v, v);"
            ),
            "same name as the built-in `lif`",
        ),
        (
            format!("snnx_drift(v, snnx_max(leak, k(-99))); snnx_claim_linear(host); {FIRES}"),
            "claims to be linear, `max((I - V) / tau, -99)` is not",
        ),
        (FIRES.into(), "`V` has no drift"),
        (format!("{sound} snnx_drift(v, v);"), "drift of `V` is given twice"),
        (format!("{sound} snnx_drift(tau, v);"), "no variable"),
        (format!("{sound} snnx_parameter(host, \"gain\", \"\", 5, 0, 1);"), "default of `gain`"),
        (format!("{sound} snnx_time_constant(host, \"tau\", 5);"), "`tau` is taken"),
        (format!("{sound} snnx_arrival(v, k(1));"), "other kind of model"),
        (format!("{sound} snnx_add(v, snnx_formula(host, 9999));"), "not one of its own"),
        (format!("{sound} snnx_fail(host, \"no licence\");"), "no licence"),
        (
            "snnx_drift(v, leak); snnx_fire_when(leak, k(1)); snnx_reset(v, k(0));".into(),
            "threshold depends on the current",
        ),
        ("snnx_drift(v, leak); snnx_fire_when(v, k(1)); snnx_reset(v, v);".into(), "not reset to below"),
        (format!("snnx_drift(v, snnx_ln(snnx_neg(tau))); {FIRES}"), "NaN"),
    ] {
        sandbox.c_neuron(&equations);
        sandbox.fail(&["run", "x.toml", OWN[0], OWN[1]], 2, &["own.so", cause]);
    }

    sandbox.c_neuron(&format!("{sound} puts(\"chatter\");"));
    assert!(sandbox.trace("x.toml", &OWN)["loss"].is_f64());
    for (setting, cause) in [
        ("plugins=['own.so','./own.so']", "same name"),
        ("population.hidden.neuron.taux=1", "did you mean `tau`"),
        ("population.hidden.neuron.tau=0", "from 0.001 to 1e6"),
    ] {
        sandbox.fail(&["check", "x.toml", OWN[0], OWN[1], setting], 2, &["own.so", cause]);
    }
}

#[test]
fn a_neuron_that_would_fire_without_crossing_its_threshold_is_stopped() {
    let sandbox = Sandbox::new();
    sandbox.c_neuron("snnx_drift(v, leak); snnx_fire_when(v, k(1)); snnx_reset(v, k(0));");
    sandbox.fail(
        &["check", "x.toml", OWN[0], OWN[1], "population.hidden.neuron.refractory=2"],
        2,
        &["own.so", "add `hold`"],
    );
    let bursting = "snnx_real w = snnx_variable(\"w\", k(0)); snnx_drift(w, k(0)); snnx_reset(w, snnx_add(w, k(0.6)));";
    sandbox.c_neuron(&format!("{bursting} snnx_drift(v, leak); snnx_fire_when(v, k(1)); snnx_reset(v, w);"));
    for learn in ["population.hidden.learn=[]", "population.hidden.learn=['neuron.tau']"] {
        let strong = ["simulation.dt=false", "projection.feed.weight=9", learn];
        sandbox.fail(&[&["run", "x.toml"], &OWN[..], &strong].concat(), 1, &["own.so", "at or above its threshold"]);
    }
}

#[test]
fn a_steep_upswing_keeps_its_gradient_on_the_grid() {
    let sandbox = Sandbox::new();
    let upswing = "snnx_div(snnx_exp(snnx_mul(k(20), snnx_sub(v, k(1)))), k(200))";
    sandbox.c_neuron(&format!(
        "snnx_drift(v, snnx_add(leak, {upswing})); snnx_fire_when(v, k(2)); snnx_reset(v, snnx_sub(v, k(2)));"
    ));
    let one =
        ["dataset.train=[{label=1,spikes=[[25,0]]}]", "projection.feed={weight=6,delay=0}", "projection.loop=false"];
    let gradient =
        |dt| numbers(&sandbox.trace("x.toml", &[&OWN[..], &one, &[dt]].concat())["gradients"]["feed"]["weight"]);
    for (dt, tolerance) in [("simulation.dt=0.1", 0.1), ("simulation.dt=0.01", 0.02)] {
        let error = distance(&gradient(dt), &gradient("simulation.dt=false"));
        assert!(error < tolerance, "{dt}: {error}");
    }
}

#[test]
fn a_nan_in_the_state_or_the_gradient_stops_the_run_and_names_the_plugin() {
    let sandbox = Sandbox::new();
    for (term, what) in [
        ("snnx_mul(k(0.01), snnx_sqrt(snnx_sub(k(0.5), v)))", "state"),
        ("snnx_sqrt(snnx_sub(tau, k(10)))", "gradient"),
    ] {
        sandbox.c_neuron(&format!("snnx_drift(v, snnx_add(leak, {term})); {FIRES}"));
        for clock in ["simulation.dt=0.5", "simulation.dt=false"] {
            sandbox.fail(
                &["run", "x.toml", OWN[0], OWN[1], "population.hidden.learn=['neuron.tau']", clock],
                1,
                &["epoch 1, batch 1", "`hidden`", "own.so", "NaN", what],
            );
        }
    }
}
